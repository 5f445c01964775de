"""Pooling, one place in the window at a time. Padding is never read: it wins no maximum and counts in no average."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rayflow.kernels import windows
from rayflow.kernels.precision import limits, widened
from rayflow.kernels.registry import Array, kernel


def _slides(shape: Sequence[int], ksize: Any, strides: Any, padding: str, explicit: Any = ()) -> list[windows.Slide]:
    if len(shape) != 4:
        raise ValueError(f"Pooling takes a batch of images, of rank 4, but got shape {tuple(shape)}.")
    return [
        windows.slide(size, ksize[axis], strides[axis], 1, windows.padding_of(axis, padding, explicit))
        for axis, size in enumerate(shape)
    ]


@kernel("MaxPool")
def max_pool(images: Array, *, ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any) -> Array:
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    result = xp.full([way.stops for way in slides], limits(images.dtype)[0], images.dtype)
    for _, stops, inputs in windows.taps(slides):
        np.maximum(result[stops], images[inputs], out=result[stops])
    return result


def _winners(images: Array, maxima: Array, slides: list[windows.Slide], xp: Any) -> Iterator[tuple[Any, Any, Array]]:
    """For each place in the window: its stops, its inputs, and where it is the first to hold the maximum."""
    undecided = xp.ones(maxima.shape, bool)
    for _, stops, inputs in windows.taps(slides):
        wins = images[inputs] == maxima[stops]
        wins &= undecided[stops]
        undecided[stops] ^= wins
        yield stops, inputs, wins


@kernel("MaxPoolGrad")
def max_pool_gradient(
    images: Array, maxima: Array, gradient: Array, *,
    ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any,
) -> Array:  # fmt: skip
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    result = xp.zeros(images.shape, gradient.dtype)
    for stops, inputs, wins in _winners(images, maxima, slides, xp):
        result[inputs] += gradient[stops] * wins
    return result


@kernel("MaxPoolGradGrad")
def values_at_maxima(
    images: Array, maxima: Array, values: Array, *,
    ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any,
) -> Array:  # fmt: skip
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    result = xp.zeros(maxima.shape, values.dtype)
    for stops, inputs, wins in _winners(images, maxima, slides, xp):
        xp.copyto(result[stops], values[inputs], where=wins)
    return result


def _counts(slides: list[windows.Slide], dtype: Any, xp: Any) -> Array:
    """How many inputs are under the window at each stop, in a shape that broadcasts."""
    counts = xp.zeros([way.stops if way.window > 1 else 1 for way in slides], dtype)
    for _, stops, _ in windows.taps(slides):
        counts[stops] += 1
    return counts


@kernel("AvgPool")
@widened
def average_pool(images: Array, *, ksize: Any, strides: Any, padding: str, xp: Any) -> Array:
    slides = _slides(images.shape, ksize, strides, padding)
    result = xp.zeros([way.stops for way in slides], images.dtype)
    for _, stops, inputs in windows.taps(slides):
        result[stops] += images[inputs]
    result /= _counts(slides, images.dtype, xp)
    return result


def average_pool_gradient(sizes: Array, gradient: Array, *, ksize: Any, strides: Any, padding: str, xp: Any) -> Array:
    slides = _slides(sizes.tolist(), ksize, strides, padding)
    shares = gradient / _counts(slides, gradient.dtype, xp)
    result = xp.zeros(sizes.tolist(), gradient.dtype)
    for _, stops, inputs in windows.taps(slides):
        result[inputs] += shares[stops]
    return result


kernel("AvgPoolGrad")(widened(average_pool_gradient, at=1))
