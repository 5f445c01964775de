"""Kernels that count."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_at


@kernel("Bincount")
def bincount(values: Array, size: Array, weights: Array, *, xp: Any) -> Array:
    if size < 0 or (values < 0).any():
        raise ValueError("tf.bincount counts values that are not negative, into a number of bins that is not.")
    if weights.size and weights.shape != values.shape:
        raise ValueError(f"The weights must be shaped like the values, {values.shape}, not {weights.shape}.")
    kept, counts = values < size, xp.zeros(int(size), weights.dtype)
    bins = values[kept]
    combine_at(np.add, counts, bins, weights[kept] if weights.size else xp.ones(bins.shape, counts.dtype))
    return counts


@kernel("HistogramFixedWidth")
def histogram(values: Array, value_range: Array, nbins: Array, *, dtype: Any, xp: Any) -> Array:
    if value_range.shape != (2,) or not value_range[0] < value_range[1] or nbins < 1:
        raise ValueError(f"A histogram needs a range [low, high] and nbins >= 1, but got {value_range} and {nbins}.")
    if (values != values).any():
        raise ValueError("The values of a histogram must not hold NaN.")
    low, high = value_range.tolist()
    bins = ((values.astype(np.float64) - low) / ((high - low) / int(nbins))).clip(0, int(nbins) - 1)
    return xp.bincount(bins.astype(np.int64).reshape(-1), minlength=int(nbins)).astype(dtype)
