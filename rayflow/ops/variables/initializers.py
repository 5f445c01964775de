"""Functions of a shape and a dtype that make initial values."""

from __future__ import annotations

import inspect
from math import prod, sqrt
from typing import Any, Self

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, linalg, math, random
from rayflow.ops.build import constant

__all__ = [
    "constant_initializer",
    "glorot_normal_initializer",
    "glorot_uniform_initializer",
    "ones_initializer",
    "orthogonal_initializer",
    "random_normal_initializer",
    "random_uniform_initializer",
    "truncated_normal_initializer",
    "uniform_unit_scaling_initializer",
    "variance_scaling_initializer",
    "zeros_initializer",
]

# The standard deviation that is left of a unit normal when it is cut off at -2 and 2.
_TRUNCATED_STDDEV = 0.87962566103423978


class Initializer:
    """The base of the initializers. Each keeps its constructor's arguments as attributes."""

    def __init__(self, dtype: Any = dtypes.float32) -> None:
        self.dtype = dtypes.as_dtype(dtype)

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        """An initial value. For a part of a partitioned Variable, `partition_info.full_shape` sets the scale."""
        whole = shape if partition_info is None else partition_info.full_shape
        return self._make(shape, self.dtype if dtype is None else dtypes.as_dtype(dtype), whole)

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        raise NotImplementedError

    def get_config(self) -> dict[str, Any]:
        """The arguments that make one like it."""
        config = {name: getattr(self, name) for name in inspect.signature(type(self)).parameters}
        return {name: value.name if isinstance(value, dtypes.DType) else value for name, value in config.items()}

    @classmethod
    def from_config(cls, config: dict[str, Any]) -> Self:
        """The initializer that `get_config` describes."""
        return cls(**config)


def _floating(dtype: Any) -> dtypes.DType:
    if not dtypes.as_dtype(dtype).is_floating:
        raise ValueError(f"This initializer makes floating-point values, not {dtypes.as_dtype(dtype).name}.")
    return dtypes.as_dtype(dtype)


def _sizes(shape: Any) -> list[int]:
    return [int(size) for size in shape]


class _Filling(Initializer):
    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        """Before TF 1.0 these were functions of a shape, which gave the tensor itself."""
        initializer = super().__new__(cls)
        if "shape" in kwargs or (args and isinstance(args[0], (list, tuple, TensorShape))):
            initializer.dtype = dtypes.float32
            return initializer(*args, **kwargs)
        return initializer


class Zeros(_Filling):
    """Zeros."""

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return array.zeros(shape, dtype)


class Ones(_Filling):
    """Ones."""

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return array.ones(shape, dtype)


class Constant(Initializer):
    """`value`, reshaped, with its last element repeated if it is too short."""

    def __init__(self, value: Any = 0, dtype: Any = dtypes.float32, verify_shape: bool = False) -> None:
        if not (np.isscalar(value) or isinstance(value, (list, tuple, np.ndarray))):
            raise TypeError(
                f"constant_initializer takes a number, a list or an array, not a {type(value).__name__}. "
                "Pass a tensor to get_variable as the initializer itself."
            )
        super().__init__(dtype)
        self.value = value
        self.verify_shape = verify_shape

    def __call__(
        self, shape: Any, dtype: Any = None, partition_info: Any = None, verify_shape: bool | None = None
    ) -> Tensor:
        """An initial value. With `verify_shape`, `value` must already have the shape."""
        verify_shape = self.verify_shape if verify_shape is None else verify_shape
        if np.isscalar(self.value) and not verify_shape and len(shape):
            return array.fill(_sizes(shape), constant(self.value, dtype or self.dtype))
        return constant(self.value, dtype or self.dtype, shape, verify_shape=verify_shape)


class RandomUniform(Initializer):
    """Values that are uniform from `minval` up to `maxval`."""

    def __init__(
        self, minval: Any = 0.0, maxval: Any = None, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(dtype)
        self.minval, self.maxval, self.seed = minval, maxval, seed

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return random.random_uniform(shape, self.minval, self.maxval, dtype, seed=self.seed)


class RandomNormal(Initializer):
    """Normally distributed values."""

    def __init__(
        self, mean: Any = 0.0, stddev: Any = 1.0, seed: int | None = None, dtype: Any = dtypes.float32
    ) -> None:
        super().__init__(_floating(dtype))
        self.mean, self.stddev, self.seed = mean, stddev, seed

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return random.random_normal(shape, self.mean, self.stddev, dtype, seed=self.seed)


class TruncatedNormal(RandomNormal):
    """Normally distributed values, of which those beyond two standard deviations are drawn again."""

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        return random.truncated_normal(shape, self.mean, self.stddev, dtype, seed=self.seed)


class UniformUnitScaling(Initializer):
    """Uniform values that keep the variance of a layer's input, times `factor`."""

    def __init__(self, factor: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(_floating(dtype))
        self.factor, self.seed = factor, seed

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        limit = sqrt(3 / max(1, prod(_sizes(whole)[:-1]))) * self.factor
        return random.random_uniform(shape, -limit, limit, dtype, seed=self.seed)


class VarianceScaling(Initializer):
    """Values whose variance is `scale` over the number of a layer's inputs, its outputs, or their mean."""

    _MODES = ("fan_in", "fan_out", "fan_avg")
    _DISTRIBUTIONS = ("normal", "truncated_normal", "untruncated_normal", "uniform")

    def __init__(
        self,
        scale: float = 1.0,
        mode: str = "fan_in",
        distribution: str = "truncated_normal",
        seed: int | None = None,
        dtype: Any = dtypes.float32,
    ) -> None:
        if scale <= 0:
            raise ValueError(f"The scale must be positive, not {scale}.")
        if mode not in self._MODES:
            raise ValueError(f"The mode must be one of {self._MODES}, not {mode!r}.")
        if distribution.lower() not in self._DISTRIBUTIONS:
            raise ValueError(f"The distribution must be one of {self._DISTRIBUTIONS}, not {distribution!r}.")
        super().__init__(_floating(dtype))
        self.scale, self.mode, self.distribution, self.seed = scale, mode, distribution.lower(), seed

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        sizes = _sizes(whole)
        fan_in = fan_out = prod(sizes)
        if len(sizes) > 1:
            fan_in, fan_out = prod(sizes[:-1]), prod(sizes[:-2]) * sizes[-1]
        fan = {"fan_in": fan_in, "fan_out": fan_out, "fan_avg": (fan_in + fan_out) / 2}[self.mode]
        stddev = sqrt(self.scale / max(1, fan))
        if self.distribution == "uniform":
            return random.random_uniform(shape, -sqrt(3) * stddev, sqrt(3) * stddev, dtype, seed=self.seed)
        if self.distribution == "untruncated_normal":
            return random.random_normal(shape, 0.0, stddev, dtype, seed=self.seed)
        return random.truncated_normal(shape, 0.0, stddev / _TRUNCATED_STDDEV, dtype, seed=self.seed)


class GlorotUniform(VarianceScaling):
    """Uniform values of variance 2 / (inputs + outputs), also named after Xavier."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "uniform", seed, dtype)


class GlorotNormal(VarianceScaling):
    """Truncated normal values of variance 2 / (inputs + outputs)."""

    def __init__(self, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(1.0, "fan_avg", "truncated_normal", seed, dtype)


def he_normal(seed: int | None = None) -> VarianceScaling:
    """Truncated normal values of variance 2 / inputs."""
    return VarianceScaling(2.0, seed=seed)


def he_uniform(seed: int | None = None) -> VarianceScaling:
    """Uniform values of variance 2 / inputs."""
    return VarianceScaling(2.0, distribution="uniform", seed=seed)


def lecun_normal(seed: int | None = None) -> VarianceScaling:
    """Truncated normal values of variance 1 / inputs."""
    return VarianceScaling(seed=seed)


def lecun_uniform(seed: int | None = None) -> VarianceScaling:
    """Uniform values of variance 1 / inputs."""
    return VarianceScaling(distribution="uniform", seed=seed)


class Orthogonal(Initializer):
    """A random orthogonal matrix times `gain`. All axes but the last count as its rows."""

    def __init__(self, gain: float = 1.0, seed: int | None = None, dtype: Any = dtypes.float32) -> None:
        super().__init__(_floating(dtype))
        self.gain, self.seed = gain, seed

    def _make(self, shape: Any, dtype: dtypes.DType, whole: Any) -> Tensor:
        sizes = _sizes(shape)
        if len(sizes) < 2:
            raise ValueError(f"An orthogonal initializer needs two or more axes, and the shape is {sizes}.")
        rows, columns = prod(sizes[:-1]), sizes[-1]
        noise = random.random_normal([max(rows, columns), min(rows, columns)], dtype=dtype, seed=self.seed)
        q, r = linalg.qr(noise if dtype is dtypes.float64 else math.cast(noise, dtypes.float32))
        # Without the signs of r's diagonal, the factorization would favour some matrices.
        q = math.cast(q * math.sign(array.matrix_diag_part(r)), dtype)
        return self.gain * array.reshape(array.transpose(q) if rows < columns else q, sizes)


class Identity(Initializer):
    """The identity matrix times `gain`."""

    def __init__(self, gain: float = 1.0, dtype: Any = dtypes.float32) -> None:
        super().__init__(_floating(dtype))
        self.gain = gain

    def __call__(self, shape: Any, dtype: Any = None, partition_info: Any = None) -> Tensor:
        """An initial value, or the part of it that `partition_info` describes."""
        whole = _sizes(shape if partition_info is None else partition_info.full_shape)
        if len(whole) != 2:
            raise ValueError(f"An identity initializer makes matrices, and the shape is {whole}.")
        matrix = array.eye(whole[0], whole[1], dtype=dtype or self.dtype)
        return self.gain * (matrix if partition_info is None else array.slice(matrix, partition_info.var_offset, shape))


constant_initializer = Constant
glorot_normal_initializer = GlorotNormal
glorot_uniform_initializer = GlorotUniform
ones_initializer = Ones
orthogonal_initializer = Orthogonal
random_normal_initializer = RandomNormal
random_uniform_initializer = RandomUniform
truncated_normal_initializer = TruncatedNormal
uniform_unit_scaling_initializer = UniformUnitScaling
variance_scaling_initializer = VarianceScaling
zeros_initializer = Zeros
