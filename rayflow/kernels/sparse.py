"""Kernels for sparse tensors."""

from __future__ import annotations

import collections
import itertools
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.array.filling import filled
from rayflow.kernels.array.gathering import flat_rows
from rayflow.kernels.array.shaping import resolve_sizes
from rayflow.kernels.precision import is_half
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_at


def _check_order(coordinates: Array, places: Array) -> None:
    if (disordered := (places[1:] <= places[:-1]).nonzero()[0]).size:
        at = int(disordered[0]) + 1
        raise ValueError(
            f"indices[{at}] = {coordinates[at].tolist()} is repeated or out of order. "
            "Sort the indices in row-major order with tf.sparse_reorder, or pass validate_indices=False."
        )


@kernel("SparseToDense")
def to_dense(indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool, xp: Any) -> Array:
    coordinates = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    if shape.ndim != 1 or coordinates.shape[1:] != shape.shape:
        raise ValueError(f"Indices of shape {indices.shape} need a coordinate for each axis of the shape {shape}.")
    if values.shape not in ((), coordinates.shape[:1]) or default.ndim:
        raise ValueError(
            f"Expected {len(coordinates)} values or a scalar, and a scalar default, "
            f"but got shapes {values.shape} and {default.shape}."
        )
    places = flat_rows(coordinates, shape.tolist(), xp)
    if validate_indices:
        _check_order(coordinates, places)
    dense = filled(shape.tolist(), default, xp)
    combine_at(None, dense.reshape(-1), places, xp.broadcast_to(values, places.shape))
    return dense


@kernel("_RowMajorOrder")
def row_major_order(indices: Array, *, xp: Any) -> Array:
    return (xp.lexsort(indices.T[::-1]) if indices.size else xp.arange(len(indices))).astype(np.int64, copy=False)


@kernel("_DistinctRows")
def distinct_rows(indices: Array, *, xp: Any) -> tuple[Array, Array]:
    order = row_major_order(indices, xp=xp)
    ordered, is_new = indices[order], xp.ones(len(order), bool)
    is_new[1:] = (ordered[1:] != ordered[:-1]).any(1)
    places = xp.empty_like(order)
    places[order] = is_new.cumsum(0) - 1
    return ordered[is_new], places


@kernel("SparseReshape")
def reshape(indices: Array, shape: Array, new_shape: Array, *, xp: Any) -> tuple[Array, Array]:
    sizes = resolve_sizes(tuple(shape.tolist()), new_shape.tolist())
    places, coordinates = flat_rows(indices, shape.tolist(), xp), xp.empty((len(indices), len(sizes)), np.int64)
    for axis in reversed(range(len(sizes))):
        places, coordinates[:, axis] = divmod(places, sizes[axis])
    return coordinates, np.array(sizes, np.int64)


def check_factors(
    indices: Array, values: Array, shape: Array, b: Array, adjoint_a: bool, adjoint_b: bool
) -> tuple[tuple[int, ...], Array]:
    """The shape of a product's sparse factor, and its dense one, after any adjoints."""
    if shape.shape != (2,) or b.ndim != 2 or values.ndim != 1 or indices.shape != (len(values), 2):
        raise ValueError(
            f"Both factors must be matrices, but the sparse one has shape {shape} and the other {b.shape}."
        )
    sizes, b = tuple(shape.tolist())[:: -1 if adjoint_a else 1], b.T.conj() if adjoint_b else b
    if sizes[1] != len(b):
        raise ValueError(f"Cannot multiply a sparse matrix of shape {sizes} by one of {b.shape}, after any adjoints.")
    return sizes, b


@kernel("SparseTensorDenseMatMul")
def matmul(indices: Array, values: Array, shape: Array, b: Array, *, adjoint_a: bool, adjoint_b: bool) -> Array:
    from scipy.sparse import coo_array

    dtype = b.dtype
    if is_half(dtype):
        values, b = values.astype(np.float32), b.astype(np.float32)
    sizes, b = check_factors(indices, values, shape, b, adjoint_a, adjoint_b)
    entries = (values.conj(), tuple(indices.T)[::-1]) if adjoint_a else (values, tuple(indices.T))
    return (coo_array(entries, sizes) @ b).reshape(sizes[0], b.shape[1]).astype(dtype, copy=False)


def _rows(indices: Array, values: Array, shape: Array) -> dict[tuple[int, ...], list[Any]]:
    """The values of each row along the last axis that has any. As in TF1, a row may outgrow the shape."""
    flat_rows(indices[:, :-1], shape[:-1].tolist(), np)
    rows = collections.defaultdict(list)
    for coordinates, value in zip(indices.tolist(), values.tolist(), strict=True):
        rows[tuple(coordinates[:-1])].append(value)
    return rows


def _levenshtein(first: list[Any], second: list[Any]) -> int:
    items, steps = np.array(second, object), np.arange(len(second) + 1)
    costs = steps
    for item in first:
        without_insertions = np.append(costs[0] + 1, np.minimum(costs[1:] + 1, costs[:-1] + (items != item)))
        costs = np.minimum.accumulate(without_insertions - steps) + steps
    return int(costs[-1])


@kernel("EditDistance")
def edit_distance(*parts: Array, normalize: bool) -> Array:
    guesses, truths = _rows(*parts[:3]), _rows(*parts[3:])
    distances = np.zeros(np.maximum(parts[2], parts[5])[:-1], np.float32)
    for at in {*guesses, *truths}:
        distances[at] = np.float32(_levenshtein(guesses[at], truths[at])) / (len(truths[at]) if normalize else 1)
    return distances


_SET_OPERATIONS: dict[str, Callable[[set[Any], set[Any]], set[Any]]] = {
    "a-b": operator.sub,
    "b-a": lambda a, b: b - a,
    "intersection": operator.and_,
    "union": operator.or_,
}


@kernel("SparseToSparseSetOperation")
def combine_sets(*parts: Array, set_operation: str, validate_indices: bool) -> tuple[Array, Array, Array]:
    leading = parts[2][:-1].tolist()
    if not leading or leading != parts[5][:-1].tolist():
        raise ValueError(f"Sets need shapes of rank 2 or more that differ only at the end, not {parts[2]}, {parts[5]}.")
    for indices, shape in (parts[0:3:2], parts[3::2]) if validate_indices else ():
        _check_order(indices, flat_rows(indices, shape.tolist(), np))
    a, b = _rows(*parts[:3]), _rows(*parts[3:])
    rows = {at: sorted(_SET_OPERATIONS[set_operation](set(a[at]), set(b[at]))) for at in sorted({*a, *b})}
    coordinates = [(*at, place) for at, row in rows.items() for place in range(len(row))]
    return (
        np.array(coordinates, np.int64).reshape(-1, len(leading) + 1),
        np.array([value for row in rows.values() for value in row], parts[1].dtype),
        np.array([*leading, max(map(len, rows.values()), default=0)], np.int64),
    )


@kernel("_SparseCross", many=True)
def cross(*parts: Array) -> list[Array]:
    sizes = [shape.tolist() for shape in parts[2::3]]
    if any(len(shape) != 2 or shape[0] != sizes[0][0] for shape in sizes):
        raise ValueError(f"Only matrices with equally many rows can be crossed, but the shapes are {sizes}.")
    matrices = [_rows(*parts[at : at + 3]) for at in range(0, len(parts), 3)]
    indices, values = [], []
    for row in range(sizes[0][0]):
        for column, choice in enumerate(itertools.product(*[matrix.get((row,), ()) for matrix in matrices])):
            indices.append((row, column))
            values.append(b"_X_".join(item if isinstance(item, bytes) else b"%d" % item for item in choice))
    shape = sizes[0][0], max((column + 1 for _, column in indices), default=0)
    return [np.array(indices, np.int64).reshape(-1, 2), np.array(values, object), np.array(shape, np.int64)]
