"""Kernels that combine the rows that share a segment id, always in the order in which the rows come."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.precision import float_info, widened
from rayflow.kernels.registry import Array, kernel

# From this many elements in a row, moving whole rows is quicker than `ufunc.at`.
_WIDE_ROW = 16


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


def _combine_into(result: Array, ufunc: np.ufunc, rows: Array, ids: Array) -> None:
    width = rows.shape[1]
    if width >= _WIDE_ROW:
        # Ids mostly occur once, so each id's first row goes in at one stroke and only the repeats are left.
        distinct, first = np.unique(ids, return_index=True)
        result[distinct] = rows[first]
        rows, ids = np.delete(rows, first, 0), np.delete(ids, first)
    # `ufunc.at` has a quick loop for vectors only.
    positions = ids.astype(np.intp)[:, None] * width + np.arange(width)
    ufunc.at(result.reshape(-1), positions.reshape(-1), rows.reshape(-1))


def _finite_limits(dtype: np.dtype) -> Any:
    return np.iinfo(dtype) if dtype.kind in "iu" else float_info(dtype)


def _unsorted(ufunc: np.ufunc, empty_value: Callable[[np.dtype], Any]) -> Callable[..., Array]:
    def combine(data: Array, ids: Array, num_segments: Array) -> Array:
        count, fill = num_segments.item(), empty_value(data.dtype)
        if count < 0:
            raise ValueError(f"num_segments must not be negative, but is {count}.")
        rows, kept_ids = _rows_and_ids(data, ids, count)
        shape = (count, rows.shape[1])
        result = np.full(shape, fill, data.dtype) if fill else np.zeros(shape, data.dtype)
        _combine_into(result, ufunc, rows, kept_ids)
        return result.reshape(count, *data.shape[ids.ndim :])

    return combine


kernel("UnsortedSegmentSum")(widened(_unsorted(np.add, lambda dtype: 0)))
kernel("UnsortedSegmentMax")(_unsorted(np.maximum, lambda dtype: _finite_limits(dtype).min))
kernel("UnsortedSegmentMin")(_unsorted(np.minimum, lambda dtype: _finite_limits(dtype).max))
