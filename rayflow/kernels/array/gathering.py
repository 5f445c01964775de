"""Kernels that read or write an array at indices that are themselves arrays."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_index

from rayflow.kernels.array.filling import zeros
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_at
from rayflow.kernels.variables import VariableState


def check_indices(indices: Array, limit: int, what: str = "indices") -> None:
    """Raise IndexError, naming the first culprit, unless every index is in [0, limit)."""
    # Seen as unsigned, a negative index is huge, so one pass finds both faults.
    if indices.size and indices.view(f"u{indices.itemsize}").max() >= min(limit, 1 << (8 * indices.itemsize - 1)):
        at = np.argwhere((indices < 0) | (indices >= limit))[0].tolist()
        raise IndexError(
            f"{what}{at or ''} = {indices[tuple(at)]} is not in [0, {limit}). "
            "Each must be less than the size that it indexes, and negative ones do not wrap around."
        )


@kernel("GatherV2")
def gather(params: Array, indices: Array, axis: Array, *, batch_dims: int, xp: Any) -> Array:
    at = normalize_axis_index(int(axis), params.ndim)
    check_indices(indices, params.shape[at])
    if not batch_dims:
        return params.take(indices, at)
    batch_dims += indices.ndim if batch_dims < 0 else 0
    if not 0 <= batch_dims <= at or params.shape[:batch_dims] != indices.shape[:batch_dims]:
        raise ValueError(
            f"The first {batch_dims} axes of params {params.shape} and indices {indices.shape} must be equal, "
            f"and come before axis {at}."
        )
    blocks, key = _block_key(params.shape, indices, at, batch_dims, xp)
    return params.reshape(blocks)[key].reshape(params.shape[:at] + indices.shape[batch_dims:] + params.shape[at + 1 :])


@kernel("ResourceGather")
def gather_from_variable(variable: VariableState, indices: Array, axis: Array, *, batch_dims: int, xp: Any) -> Array:
    with variable.lock:
        return gather(variable.value(), indices, axis, batch_dims=batch_dims, xp=xp)


@kernel("_GatherGrad")
def gather_grad(dy: Array, indices: Array, axis: Array, shape: Array, *, batch_dims: int, xp: Any) -> Array:
    sizes = shape.tolist()
    batch_dims += indices.ndim if batch_dims < 0 else 0
    blocks, key = _block_key(sizes, indices, int(axis) % len(sizes), batch_dims, xp)
    dx = xp.zeros(blocks, dy.dtype)
    rows = (key[0] * blocks[1] + key[1]) * blocks[2] + key[2]
    combine_at(np.add, dx.reshape(math.prod(blocks[:3]), blocks[3]), rows, dy.reshape(*rows.shape, blocks[3]))
    return dx.reshape(sizes)


def _block_key(sizes: Any, indices: Array, axis: int, batch_dims: int, xp: Any) -> tuple[Any, Any]:
    """Any gather's params as four axes (batch, outer, gathered, inner), and the key that gathers from those."""
    batch, outer = math.prod(sizes[:batch_dims]), math.prod(sizes[batch_dims:axis])
    chosen = indices.reshape(batch, 1, math.prod(indices.shape[batch_dims:]))
    key = xp.arange(batch)[:, None, None], xp.arange(outer)[:, None], chosen
    return (batch, outer, sizes[axis], math.prod(sizes[axis + 1 :])), key


def flat_rows(indices: Array, sizes: Any, xp: Any) -> Array:
    """For coordinates along the last axis of `indices`, their rows once the axes that they index are merged."""
    if not indices.ndim or indices.shape[-1] > len(sizes):
        raise ValueError(
            f"Indices of shape {indices.shape} do not fit a tensor of shape {tuple(sizes)}. "
            f"Their last axis holds the coordinates, at most {len(sizes)} of them."
        )
    rows = xp.zeros(indices.shape[:-1], np.int64)
    for axis in range(indices.shape[-1]):
        check_indices(indices[..., axis], sizes[axis], f"Coordinate {axis} of indices")
        rows = rows * sizes[axis] + indices[..., axis]
    return rows


@kernel("GatherNd")
def gather_nd(params: Array, indices: Array, *, xp: Any) -> Array:
    rows, depth = flat_rows(indices, params.shape, xp), indices.shape[-1]
    return params.reshape(math.prod(params.shape[:depth]), *params.shape[depth:]).take(rows, 0)


def _as_rows(x: Array, indices: Array, updates: Array, xp: Any) -> tuple[Array, Array]:
    """A view of a contiguous array with the axes that `indices` index merged, and the row of each update in it."""
    rows, depth = flat_rows(indices, x.shape, xp), indices.shape[-1]
    if updates.shape != rows.shape + x.shape[depth:]:
        raise ValueError(
            f"For indices of shape {indices.shape} into {x.shape}, updates must have shape "
            f"{rows.shape + x.shape[depth:]}, not {updates.shape}."
        )
    return x.reshape(math.prod(x.shape[:depth]), *x.shape[depth:]), rows


@kernel("ScatterNd")
def scatter_nd(indices: Array, updates: Array, shape: Array, *, xp: Any) -> Array:
    result = zeros(shape.tolist(), updates.dtype, xp)
    combine_at(np.add, *_as_rows(result, indices, updates, xp), updates)
    return result


def _scatter_into_copy(ufunc: np.ufunc | None) -> Callable[..., Array]:
    def scatter(x: Array, indices: Array, updates: Array, *, xp: Any) -> Array:
        result = xp.array(x, order="C")
        combine_at(ufunc, *_as_rows(result, indices, updates, xp), updates)
        return result

    return scatter


kernel("TensorScatterUpdate")(_scatter_into_copy(None))
kernel("TensorScatterAdd")(_scatter_into_copy(np.add))
kernel("TensorScatterSub")(_scatter_into_copy(np.subtract))
kernel("TensorScatterMax")(_scatter_into_copy(np.maximum))
kernel("TensorScatterMin")(_scatter_into_copy(np.minimum))
