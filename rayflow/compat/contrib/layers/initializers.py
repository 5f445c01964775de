"""Contrib's initializers, which scale a little differently from `tf.variance_scaling_initializer`."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops.variables.initializers import _TRUNCATED_STDDEV, VarianceScaling

__all__ = ["variance_scaling_initializer", "xavier_initializer", "xavier_initializer_conv2d"]

# Contrib makes up for the cut-off tails of a normal distribution by this round factor on the variance.
_TRUNCATION_ALLOWANCE = 1.3


class _ByOwnShape(VarianceScaling):
    """Each part of a partitioned Variable is scaled as if it were the whole."""

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return super()._make(shape, dtype, shape)


def variance_scaling_initializer(
    factor: float = 2.0,
    mode: str = "FAN_IN",
    uniform: bool = False,
    seed: int | None = None,
    dtype: Any = dtypes.float32,
) -> VarianceScaling:
    """Values whose variance is about `factor` over a layer's inputs (FAN_IN), outputs (FAN_OUT) or their mean."""
    if mode not in ("FAN_IN", "FAN_OUT", "FAN_AVG"):
        raise TypeError(f"The mode must be FAN_IN, FAN_OUT or FAN_AVG, not {mode!r}.")
    if not dtypes.as_dtype(dtype).is_floating:
        raise TypeError(f"This initializer makes floating-point values, not {dtypes.as_dtype(dtype).name}.")
    if uniform:
        return _ByOwnShape(factor, mode.lower(), "uniform", seed, dtype)
    scale = factor * _TRUNCATION_ALLOWANCE * _TRUNCATED_STDDEV**2
    return _ByOwnShape(scale, mode.lower(), "truncated_normal", seed, dtype)


def xavier_initializer(uniform: bool = True, seed: int | None = None, dtype: Any = dtypes.float32) -> VarianceScaling:
    """Values of variance 2 / (inputs + outputs), after Glorot and Bengio (2010)."""
    return variance_scaling_initializer(1.0, "FAN_AVG", uniform, seed, dtype)


xavier_initializer_conv2d = xavier_initializer
