"""Batch normalization and local response normalization."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.columns import Columns, sum_rows
from rayflow.kernels.hot import HotLoop
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


class _Channels:
    """A batch as a matrix with a column for each channel. With the channels first, each pixel has its own column."""

    def __init__(self, x: Array, vectors: list[Array], data_format: str) -> None:
        if x.ndim != len(data_format):
            raise ValueError(f"{data_format} needs a tensor of rank {len(data_format)}, not one of shape {x.shape}.")
        axis = data_format.index("C")
        self._depth, self._pixels = x.shape[axis], math.prod(x.shape[axis + 1 :])
        if any(vector.shape != (self._depth,) for vector in vectors):
            raise ValueError(
                f"Batch normalization of {data_format} shape {x.shape} needs a scale, offset, mean and variance of "
                f"shape ({self._depth},), but got {[vector.shape for vector in vectors]}."
            )
        self._dtype = np.float64 if x.dtype == np.float64 else np.float32
        self._columns = Columns(1, math.prod(x.shape[:axis]), self._depth * self._pixels)
        self.count = math.prod(x.shape[:axis]) * self._pixels

    def view(self, x: Array) -> Array:
        return self._columns.view(x.astype(self._dtype, copy=False))

    def spread(self, *vectors: Array) -> list[Array]:
        return [self._columns.spread(each.astype(self._dtype, copy=False).repeat(self._pixels)) for each in vectors]

    def totals(self, loop: Callable[..., None], count: int, *operands: Array) -> list[Array]:
        return [sums.reshape(self._depth, self._pixels).sum(1) for sums in self._columns.totals(loop, count, *operands)]


@HotLoop
def _sum_squares(totals: Array, x: Array, mean: Array) -> None:
    np.square(x - mean).sum(1, out=totals, keepdims=True)


@HotLoop
def _normalize(y: Array, x: Array, mean: Array, factor: Array, offset: Array) -> None:
    y[...] = (x - mean) * factor + offset


@HotLoop
def _sum_gradients(for_offset: Array, for_factor: Array, gradient: Array, x: Array, mean: Array) -> None:
    gradient.sum(1, out=for_offset, keepdims=True)
    ((x - mean) * gradient).sum(1, out=for_factor, keepdims=True)


@HotLoop
def _pass_back(
    result: Array, gradient: Array, x: Array, mean: Array, slope: Array, shift: Array, factor: Array
) -> None:
    result[...] = ((x - mean) * slope + shift + gradient) * factor


def _register_batch_norm(version: str, spares: int) -> None:
    @kernel("FusedBatchNorm" + version)
    def batch_norm(
        x: Array, scale: Array, offset: Array, mean: Array, variance: Array, *,
        epsilon: float, exponential_avg_factor: float, data_format: str, is_training: bool, xp: Any,
    ) -> list[Array]:  # fmt: skip
        factor = exponential_avg_factor if is_training else 0
        given = [mean, variance] if factor != 1 else []
        channels = _Channels(x, [scale, offset, *given], data_format)
        view, count = channels.view(x), channels.count
        used, reported = [mean, variance], given
        if is_training:
            used[0] = channels.totals(sum_rows, 1, view)[0] / count
            used[1] = channels.totals(_sum_squares, 1, view, *channels.spread(used[0]))[0] / count
            reported = [used[0], used[1] * (count / max(count - 1, 1))]
            if given:
                reported = [(1 - factor) * old + factor * new for old, new in zip(given, reported, strict=True)]
        y = xp.empty_like(view)
        _normalize(y, view, *channels.spread(used[0], scale / xp.sqrt(used[1].astype(y.dtype) + epsilon), offset))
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
    channels = _Channels(x, [scale, mean, variance], data_format)
    operands = channels.view(gradient), channels.view(x), *channels.spread(mean)
    inverse = 1 / xp.sqrt(variance.astype(operands[0].dtype) + epsilon)
    for_offset, for_factor = channels.totals(_sum_gradients, 2, *operands)
    for_scale = for_factor * inverse
    if is_training:
        result, share = xp.empty_like(operands[0]), -1 / max(channels.count, 1)
        _pass_back(
            result, *operands, *channels.spread(for_scale * inverse * share, for_offset * share, scale * inverse)
        )
    else:
        result = operands[0] * channels.spread(scale * inverse)[0]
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
