"""Kernels that combine the rows that share a segment id, always in the order in which the rows come."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.precision import float_info, widened
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_rows


def _rows_and_ids(data: Array, ids: Array, count: int) -> tuple[Array, Array]:
    """A matrix with a row for each id that is not negative, and those ids."""
    if data.shape[: ids.ndim] != ids.shape:
        raise ValueError(f"The shape of data, {data.shape}, must start with that of segment_ids, {ids.shape}.")
    rows, ids = data.reshape(ids.size, math.prod(data.shape[ids.ndim :])), ids.reshape(-1)
    if ids.size and ids.max() >= count:
        raise ValueError(f"The segment id {ids.max()} is out of range [0, {count}). Raise num_segments.")
    if ids.size and ids.min() < 0:
        return rows[ids >= 0], ids[ids >= 0]
    return rows, ids


def _finite_limits(dtype: np.dtype) -> Any:
    return np.iinfo(dtype) if dtype.kind in "iu" else float_info(dtype)


def _unsorted(ufunc: np.ufunc, empty_value: Callable[[np.dtype], Any]) -> Callable[..., Array]:
    def combine(data: Array, ids: Array, num_segments: Array, *, xp: Any) -> Array:
        count, fill = num_segments.item(), empty_value(data.dtype)
        if count < 0:
            raise ValueError(f"num_segments must not be negative, but is {count}.")
        rows, kept_ids = _rows_and_ids(data, ids, count)
        shape = (count, rows.shape[1])
        result = xp.full(shape, fill, data.dtype) if fill else xp.zeros(shape, data.dtype)
        combine_rows(ufunc, result, kept_ids, rows)
        return result.reshape(count, *data.shape[ids.ndim :])

    return combine


kernel("UnsortedSegmentSum")(widened(_unsorted(np.add, lambda dtype: 0)))
kernel("UnsortedSegmentProd")(widened(_unsorted(np.multiply, lambda dtype: 1)))
kernel("UnsortedSegmentMax")(_unsorted(np.maximum, lambda dtype: _finite_limits(dtype).min))
kernel("UnsortedSegmentMin")(_unsorted(np.minimum, lambda dtype: _finite_limits(dtype).max))
