"""Means and variances, and normalization by given ones."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import identity, stop_gradient
from rayflow.ops.build import convert_index, convert_to_tensor, renamed_argument

__all__ = [
    "batch_norm_with_global_normalization", "batch_normalization", "moments", "normalize_moments",
    "sufficient_statistics", "weighted_moments", "zero_fraction",
]  # fmt: skip


def _widened(x: Tensor) -> Tensor:
    """float16 is too narrow for sums of squares."""
    return math.cast(x, dtypes.float32) if x.dtype is dtypes.float16 else x


def moments(
    x: Any,
    axes: Any,
    shift: Any = None,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`. The mean is subtracted first, so `shift` is not needed."""
    keep = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims))
    with name_scope(name, "moments", [x, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        mean = math.reduce_mean(wide, axes, keepdims=True, name="mean")
        # The deviations sum to zero, so nothing would flow back through the mean.
        squares = math.squared_difference(wide, stop_gradient(mean))
        variance = math.reduce_mean(squares, axes, keepdims=keep, name="variance")
        if not keep:
            # A moving average is named after its tensor, so TF1's checkpoints hold these names.
            mean, variance = (identity(y, "Squeeze") for y in (array.reshape_like(mean, variance), variance))
        return math.cast(mean, x.dtype), math.cast(variance, x.dtype)


def weighted_moments(
    x: Any,
    axes: Any,
    frequency_weights: Any,
    name: str | None = None,
    keep_dims: bool | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor]:
    """The mean and the variance along `axes`, where each element counts `frequency_weights` times."""
    keep = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims))
    with name_scope(name, "weighted_moments", [x, frequency_weights, axes]):
        x = convert_to_tensor(x, name="x")
        wide = _widened(x)
        weights = math.cast(frequency_weights, wide.dtype) + array.zeros_like(wide)

        def average(values: Tensor, keep: bool) -> Tensor:
            return math.div_no_nan(
                math.reduce_sum(weights * values, axes, keepdims=keep), math.reduce_sum(weights, axes, keepdims=keep)
            )

        mean = average(wide, True)
        variance = average(math.squared_difference(wide, mean), keep)
        return math.cast(array.reshape_like(mean, variance), x.dtype), math.cast(variance, x.dtype)


def sufficient_statistics(
    x: Any,
    axes: Any,
    shift: Any = None,
    keep_dims: bool | None = None,
    name: str | None = None,
    keepdims: bool | None = None,
) -> tuple[Tensor, Tensor, Tensor, Tensor | None]:
    """The count, the sum of x - shift and the sum of its squares along `axes`, and `shift`."""
    keep, axes = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)), sorted(set(axes))
    with name_scope(name, "sufficient_statistics", [x, shift]):
        x = convert_to_tensor(x, name="x")
        sizes = array.gather(array.shape(x), convert_index(axes) % array.rank(x))
        count = math.reduce_prod(math.cast(sizes, x.dtype), name="count")
        if shift is not None:
            shift = convert_to_tensor(shift, x.dtype, name="shift")
            x = x - shift
        sums = math.reduce_sum(x, axes, keepdims=keep, name="mean_ss")
        return count, sums, math.reduce_sum(math.square(x), axes, keepdims=keep, name="var_ss"), shift


def normalize_moments(
    counts: Any, mean_ss: Any, variance_ss: Any, shift: Any, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The mean and the variance, from what `sufficient_statistics` gives."""
    with name_scope(name, "normalize", [counts, mean_ss, variance_ss, shift]):
        share = math.reciprocal(counts, name="divisor")
        centre = share * mean_ss
        variance = math.subtract(share * variance_ss, math.square(centre), name="variance")
        return centre if shift is None else math.add(centre, shift, name="mean"), variance


def batch_normalization(
    x: Any, mean: Any, variance: Any, offset: Any, scale: Any, variance_epsilon: Any, name: str | None = None
) -> Tensor:
    """(x - mean) / sqrt(variance + variance_epsilon) * scale + offset. `scale` and `offset` may be None."""
    with name_scope(name, "batchnorm", [x, mean, variance, scale, offset]):
        x = convert_to_tensor(x, name="x")
        factor = math.rsqrt(convert_to_tensor(variance, preferred_dtype=x.dtype) + variance_epsilon)
        if scale is not None:
            factor = factor * scale
        moved = factor * mean
        return x * math.cast(factor, x.dtype) + math.cast(-moved if offset is None else offset - moved, x.dtype)


def batch_norm_with_global_normalization(
    t: Any = None,
    m: Any = None,
    v: Any = None,
    beta: Any = None,
    gamma: Any = None,
    variance_epsilon: Any = None,
    scale_after_normalization: bool | None = None,
    name: str | None = None,
    input: Any = None,
    mean: Any = None,
    variance: Any = None,
) -> Tensor:
    """`batch_normalization` under its older arguments. `gamma` counts only with `scale_after_normalization`."""
    x, mean = renamed_argument("input", input, "t", t), renamed_argument("mean", mean, "m", m)
    variance, scale = renamed_argument("variance", variance, "v", v), gamma if scale_after_normalization else None
    return batch_normalization(x, mean, variance, beta, scale, variance_epsilon, name)


def zero_fraction(value: Any, name: str | None = None) -> Tensor:
    """The share of the elements that are zero, as a float32. It is NaN if there are none."""
    with name_scope(name, "zero_fraction", [value]):
        value = convert_to_tensor(value, name="value")
        size = array.size(value, out_type=dtypes.int64)
        zeros = size - math.count_nonzero(value)
        return math.truediv(math.cast(zeros, dtypes.float32), math.cast(size, dtypes.float32), name="fraction")
