"""Kernels for segments whose rows are next to each other, and for the product of any segments."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np

from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


def _sorted(ufunc: np.ufunc, empty_value: int) -> Callable[[Array, Array], Array]:
    def combine(data: Array, ids: Array) -> Array:
        if ids.ndim != 1 or data.shape[:1] != ids.shape:
            raise ValueError(f"segment_ids must be a vector with an id for each row of {data.shape}, not {ids.shape}.")
        steps = np.diff(ids, prepend=-1)
        if ids.size and (ids[0] < 0 or steps.min() < 0):
            raise ValueError(
                "segment ids are not increasing, or are negative. Sort them, or use tf.unsorted_segment_*."
            )
        starts = steps.nonzero()[0]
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


@kernel("UnsortedSegmentProd")
@widened
def unsorted_segment_prod(data: Array, ids: Array, num_segments: Array) -> Array:
    if data.shape[: ids.ndim] != ids.shape or ids.max(initial=-1) >= num_segments:
        raise ValueError(f"The shape {data.shape} must start with that of segment_ids, each less than {num_segments}.")
    result = np.ones((int(num_segments), *data.shape[ids.ndim :]), data.dtype)
    np.multiply.at(result, ids[ids >= 0], data[ids >= 0])
    return result
