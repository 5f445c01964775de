"""Kernels that draw random values.

Each element takes a fixed number of the stream's words, in the order of the flat tensor. So its value follows
from its offset alone, and a smaller draw is a prefix of a larger one. That rules out rejection sampling, which
NumPy's own normals and bounded integers use.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rayflow.kernels.precision import float_info
from rayflow.kernels.registry import Array, StepContext, kernel
from rayflow.kernels.streams import RandomStream

# The chance that a normal value is more than two deviations below the mean.
_LOWER_TAIL = math.erfc(math.sqrt(2)) / 2


def _sizes(shape: Array) -> list[int]:
    if shape.ndim != 1:
        raise ValueError(f"The shape of a random tensor must be a vector, not {shape.tolist()}.")
    sizes = shape.tolist()
    if min(sizes, default=0) < 0:
        raise ValueError(f"The sizes of a random tensor must be >= 0, but are {sizes}.")
    return sizes


def _unit_interval(generator: np.random.Generator, sizes: Any, dtype: Any) -> Array:
    """Values in [0, 1), of float64 if `dtype` is and of float32 otherwise."""
    return generator.random(sizes, np.float64 if dtype == np.float64 else np.float32)


@kernel("RandomUniform")
def uniform(shape: Array, *, dtype: Any, stream: RandomStream, step: StepContext) -> Array:
    values = _unit_interval(stream.next(step), _sizes(shape), dtype)
    if values.dtype == dtype:
        return values
    # Rounding to the nearest 16-bit float could reach 1.
    levels = 2 ** float_info(dtype).nmant
    return (np.floor(values * levels) / levels).astype(dtype)


@kernel("RandomUniformInt")
def uniform_integers(shape: Array, minval: Array, maxval: Array, *, stream: RandomStream, step: StepContext) -> Array:
    sizes = _sizes(shape)
    if minval.ndim or maxval.ndim or (minval >= maxval and 0 not in sizes):
        raise ValueError(f"Random integers need scalar bounds with minval < maxval, but got {minval} and {maxval}.")
    words = stream.next(step).bit_generator.random_raw(math.prod(sizes))
    # A span beyond the dtype's highest value wraps around, and the sum wraps back.
    offsets = words % np.uint64(max(int(maxval) - int(minval), 1))
    return (offsets.astype(minval.dtype) + minval).reshape(sizes)


@kernel("RandomStandardNormal")
def standard_normal(shape: Array, *, dtype: Any, stream: RandomStream, step: StepContext) -> Array:
    """The Box-Muller transform, which makes two normal values of two uniform ones."""
    sizes = _sizes(shape)
    count = math.prod(sizes)
    pairs = _unit_interval(stream.next(step), ((count + 1) // 2, 2), dtype)
    radius, angle = np.sqrt(-2 * np.log(1 - pairs[:, 0])), math.tau * pairs[:, 1]
    pairs[:, 0], pairs[:, 1] = radius * np.sin(angle), radius * np.cos(angle)
    return pairs.reshape(-1)[:count].reshape(sizes).astype(dtype, copy=False)


@kernel("TruncatedNormal")
def truncated_normal(shape: Array, *, dtype: Any, stream: RandomStream, step: StepContext) -> Array:
    from scipy.special import ndtri

    quantiles = _LOWER_TAIL + (1 - 2 * _LOWER_TAIL) * _unit_interval(stream.next(step), _sizes(shape), dtype)
    return np.clip(ndtri(quantiles), -2, 2).astype(dtype, copy=False)


@kernel("Multinomial")
def multinomial(
    logits: Array, num_samples: Array, *, output_dtype: Any, stream: RandomStream, step: StepContext
) -> Array:
    if logits.ndim != 2 or not logits.shape[1] or num_samples.ndim or num_samples < 0:
        raise ValueError(
            "Sampling needs logits of shape [batch, classes], with at least one class, and a scalar num_samples >= 0, "
            f"but got shape {logits.shape} and {num_samples}."
        )
    # As in TF1, a class whose logit is not finite is never drawn, and a row of those gives the number of classes.
    finite = np.isfinite(logits)
    scores = np.where(finite, logits.astype(np.float64), -np.inf)
    totals = np.where(finite, np.exp(scores - scores.max(1, keepdims=True)), 0).cumsum(1)
    targets = stream.next(step).random((len(logits), int(num_samples))) * totals[:, -1:]
    samples = np.empty_like(targets, output_dtype)
    for row in range(len(logits)):
        samples[row] = totals[row].searchsorted(targets[row], "right")
    return samples


@kernel("RandomShuffle")
def shuffle(value: Array, *, stream: RandomStream, step: StepContext) -> Array:
    generator = stream.next(step)
    return value[generator.bit_generator.random_raw(len(value)).argsort(kind="stable")] if value.ndim else value
