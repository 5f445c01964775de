"""Sparse tensors as strings, so that a queue can batch them.

A string is the rank and the number of entries, the dense shape, the indices and then the values. Values that are
themselves strings are their lengths and then their bytes.
"""

from __future__ import annotations

import io
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.sparse_rows import stacked, unstacked


@kernel("_PackSparse")
def pack(indices: Array, values: Array, dense_shape: Array) -> bytes:
    numbers = [[len(dense_shape), len(values)], dense_shape, indices]
    if values.dtype.hasobject:
        numbers.append([len(value) for value in values])
    data = b"".join(values) if values.dtype.hasobject else values.tobytes()
    return b"".join(np.asarray(part, np.int64).tobytes() for part in numbers) + data


@kernel("_PackSparseRows")
def pack_rows(indices: Array, values: Array, dense_shape: Array) -> Array:
    return np.array([pack(*row) for row in unstacked(indices, values, dense_shape)], object)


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
