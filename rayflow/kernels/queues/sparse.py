"""Sparse tensors as strings, so that a queue can batch them.

A string is the rank and the number of entries, the dense shape, the indices and then the values. Values that are
themselves strings are their lengths and then their bytes.
"""

from __future__ import annotations

import io
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel


@kernel("_PackSparse")
def pack(indices: Array, values: Array, dense_shape: Array) -> bytes:
    numbers = [[len(dense_shape), len(values)], dense_shape, indices]
    if values.dtype.hasobject:
        numbers.append([len(value) for value in values])
    data = b"".join(values) if values.dtype.hasobject else values.tobytes()
    return b"".join(np.asarray(part, np.int64).tobytes() for part in numbers) + data


def rows_of_entries(indices: Array, dense_shape: Array) -> list[Array]:
    """For each row of a sparse tensor, the places of its entries."""
    order = np.argsort(indices[:, 0], kind="stable")
    return np.split(order, np.searchsorted(indices[order, 0], np.arange(1, dense_shape[0] + 1)))[:-1]


@kernel("_PackSparseRows")
def pack_rows(indices: Array, values: Array, dense_shape: Array) -> Array:
    rows = rows_of_entries(indices, dense_shape)
    return np.array([pack(indices[row, 1:], values[row], dense_shape[1:]) for row in rows], object)


def _unpack(packed: bytes, dtype: np.dtype) -> tuple[Array, Array, Array]:
    stream = io.BytesIO(packed)

    def numbers(count: int) -> Array:
        return np.frombuffer(stream.read(8 * count), np.int64)

    rank, count = numbers(2)
    dense_shape, indices = numbers(rank), numbers(count * rank).reshape(count, rank)
    if dtype.hasobject:
        return indices, np.array([stream.read(length) for length in numbers(count)], object), dense_shape
    return indices, np.frombuffer(stream.read(), dtype), dense_shape


@kernel("_StackPackedSparse", many=True)
def stack(packed: Array, *, dtype: Any) -> list[Array]:
    return stacked([_unpack(item, np.dtype(dtype)) for item in packed])


def stacked(tensors: Sequence[Sequence[Array]]) -> list[Array]:
    """The indices, values and shape of one sparse tensor that has these as its rows."""
    if not tensors:
        raise ValueError("A batch of sparse tensors needs at least one.")
    indices, values, shapes = zip(*tensors, strict=True)
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"Sparse tensors in one batch must have one rank, not {sorted(set(map(len, shapes)))}.")
    rows = np.repeat(np.arange(len(tensors), dtype=np.int64), [len(part) for part in values])
    dense_shape = np.array([len(tensors), *np.max(shapes, axis=0)], np.int64)
    return [np.column_stack([rows, np.concatenate(indices)]), np.concatenate(values), dense_shape]
