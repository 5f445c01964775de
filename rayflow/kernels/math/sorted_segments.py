"""Kernels for segments whose rows are next to each other."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


def starts_of(data: Array, ids: Array) -> Array:
    """The first row of each segment that has any."""
    if ids.ndim != 1 or data.shape[:1] != ids.shape:
        raise ValueError(f"segment_ids must be a vector with an id for each row of {data.shape}, not {ids.shape}.")
    steps = np.diff(ids, prepend=-1)
    if ids.size and (ids[0] < 0 or steps.min() < 0):
        raise ValueError("segment ids are not increasing, or are negative. Sort them, or use tf.unsorted_segment_*.")
    return steps.nonzero()[0]


def _sorted(ufunc: np.ufunc, empty_value: int) -> Callable[[Array, Array], Array]:
    def combine(data: Array, ids: Array) -> Array:
        starts = starts_of(data, ids)
        result = np.full((ids.max(initial=-1) + 1, *data.shape[1:]), empty_value, data.dtype)
        result[ids[starts]] = ufunc.reduceat(data, starts, 0, data.dtype)
        return result

    return widened(combine)


segment_sum = kernel("SegmentSum")(_sorted(np.add, 0))
segment_prod = kernel("SegmentProd")(_sorted(np.multiply, 1))
kernel("SegmentMax")(_sorted(np.maximum, 0))
kernel("SegmentMin")(_sorted(np.minimum, 0))


@kernel("SegmentMean")
@widened
def segment_mean(data: Array, ids: Array) -> Array:
    sums = segment_sum(data, ids)
    counts = np.maximum(np.bincount(ids), 1).reshape(-1, *[1] * (data.ndim - 1))
    return (sums / counts).astype(data.dtype)
