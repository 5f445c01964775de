"""Batch normalization and local response normalization."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


class _Channels:
    """A batch seen so that NumPy's inner loops are long, however few its channels are.

    With the channels last, a row is a whole line of pixels, and a vector over the channels is repeated to match.
    """

    def __init__(self, x: Array, vectors: list[Array], data_format: str, xp: Any) -> None:
        if x.ndim != len(data_format):
            raise ValueError(f"{data_format} needs a tensor of rank {len(data_format)}, not one of shape {x.shape}.")
        self._first, self._xp = data_format.startswith("NC"), xp
        self._depth = x.shape[1 if self._first else -1]
        if any(vector.shape != (self._depth,) for vector in vectors):
            raise ValueError(
                f"Batch normalization of {data_format} shape {x.shape} needs a scale, offset, mean and variance of "
                f"shape ({self._depth},), but got {[vector.shape for vector in vectors]}."
            )
        self._dtype = np.float64 if x.dtype == np.float64 else np.float32
        self.count = math.prod(size for size, letter in zip(x.shape, data_format, strict=True) if letter != "C")
        if self._first:
            self._shape: tuple[int, ...] = (len(x), self._depth, math.prod(x.shape[2:]))
        else:
            self._width = x.shape[-2]
            self._shape = (math.prod(x.shape[:-2]), self._width * self._depth)

    def view(self, x: Array) -> Array:
        return x.astype(self._dtype, copy=False).reshape(self._shape)

    def spread(self, vector: Array) -> Array:
        vector = vector.astype(self._dtype, copy=False)
        return vector[:, None] if self._first else vector[None].repeat(self._width, 0).reshape(-1)

    def total(self, *factors: Array) -> Array:
        """The sum for each channel of a product of views."""
        if self._first:
            return self._xp.einsum(",".join(["ncp"] * len(factors)) + "->nc", *factors).sum(0)
        by_column = self._xp.einsum(",".join(["rk"] * len(factors)) + "->k", *factors)
        return by_column.reshape(self._width, self._depth).sum(0)


def _register_batch_norm(version: str, spares: int) -> None:
    @kernel("FusedBatchNorm" + version)
    def batch_norm(
        x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *,
        epsilon: float, exponential_avg_factor: float, data_format: str, is_training: bool, xp: Any,
    ) -> list[Array]:  # fmt: skip
        factor = exponential_avg_factor if is_training else 0
        given = [mean, variance] if factor != 1 else []
        channels = _Channels(x, [scale, offset, *given], data_format, xp)
        view, count = channels.view(x), channels.count
        used = [channels.total(view) / count if is_training else mean, variance]
        y = view - channels.spread(used[0])
        reported = given
        if is_training:
            used[1] = channels.total(y, y) / count
            reported = [used[0], used[1] * (count / max(count - 1, 1))]
            if given:
                reported = [(1 - factor) * old + factor * new for old, new in zip(given, reported, strict=True)]
        y *= channels.spread(scale / xp.sqrt(used[1].astype(y.dtype) + epsilon))
        y += channels.spread(offset)
        vectors = [vector.astype(scale.dtype, copy=False) for vector in (*reported, *used)]
        return [y.reshape(x.shape).astype(x.dtype, copy=False), *vectors, *[xp.zeros(0, scale.dtype)] * spares]


_register_batch_norm("", 0)
_register_batch_norm("V2", 0)
_register_batch_norm("V3", 1)


@kernel("FusedBatchNormGrad", "FusedBatchNormGradV2", "FusedBatchNormGradV3")
def batch_norm_gradient(
    gradient: Array, x: Array, scale: Array, mean: Array, variance: Array, *spares: Array,
    epsilon: float, data_format: str, is_training: bool, xp: Any,
) -> list[Array]:  # fmt: skip
    channels = _Channels(x, [scale, mean, variance], data_format, xp)
    gradient, result = channels.view(gradient), channels.view(x) - channels.spread(mean)
    inverse = 1 / xp.sqrt(variance.astype(result.dtype) + epsilon)
    for_offset, for_scale = channels.total(gradient), channels.total(gradient, result) * inverse
    if is_training:
        result *= channels.spread(-for_scale * inverse / channels.count)
        result -= channels.spread(for_offset / channels.count)
        result += gradient
    xp.multiply(result if is_training else gradient, channels.spread(scale * inverse), out=result)
    vectors = [vector.astype(scale.dtype, copy=False) for vector in (for_scale, for_offset)]
    return [result.reshape(x.shape).astype(x.dtype, copy=False), *vectors, *[xp.zeros(0, scale.dtype)] * 2]


def _nearby_sums(x: Array, radius: int, xp: Any) -> Array:
    """For each channel, the sum over those within `radius` of it. One product with a band beats many short adds."""
    if x.ndim != 4:
        raise ValueError(f"Local response normalization takes a batch of images, of rank 4, not shape {x.shape}.")
    channels = xp.arange(x.shape[3])
    band = (abs(channels[:, None] - channels) <= radius).astype(x.dtype)
    return (x.reshape(math.prod(x.shape[:3]), len(band)) @ band).reshape(x.shape)


def _energy(x: Array, radius: int, bias: float, alpha: float, xp: Any) -> Array:
    energy = _nearby_sums(x * x, radius, xp)
    energy *= alpha
    energy += bias
    return energy


def _over_power(x: Array, energy: Array, beta: float, xp: Any) -> Array:
    """x / energy ** beta. The usual powers are made of square roots, which are many times quicker."""
    if beta not in (0.5, 0.75):
        return x * energy**-beta
    power = xp.sqrt(energy)
    if beta == 0.75:
        power *= xp.sqrt(power)
    return xp.divide(x, power, out=power)


@kernel("LRN")
@widened
def local_response(x: Array, *, depth_radius: int, bias: float, alpha: float, beta: float, xp: Any) -> Array:
    return _over_power(x, _energy(x, depth_radius, bias, alpha, xp), beta, xp)


@kernel("LRNGrad")
@widened
def local_response_gradient(
    gradient: Array, x: Array, y: Array, *, depth_radius: int, bias: float, alpha: float, beta: float, xp: Any
) -> Array:
    energy = _energy(x, depth_radius, bias, alpha, xp)
    result = _nearby_sums(gradient * y / energy, depth_radius, xp)
    result *= x
    result *= -2 * alpha * beta
    result += _over_power(gradient, energy, beta, xp)
    return result
