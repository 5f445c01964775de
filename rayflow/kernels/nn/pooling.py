"""Pooling, a few places in the window at a time. Padding is never read: it wins no maximum and counts in no average."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.hot import HotLoop
from rayflow.kernels.nn import windows
from rayflow.kernels.precision import limits, widened
from rayflow.kernels.registry import Array, kernel

_MAX_PLACES_IN_A_PASS = 9


def _slides(shape: Sequence[int], ksize: Any, strides: Any, padding: str, explicit: Any = ()) -> list[windows.Slide]:
    if len(shape) != 4:
        raise ValueError(f"Pooling takes a batch of images, of rank 4, but got shape {tuple(shape)}.")
    return [
        windows.slide(size, ksize[axis], strides[axis], 1, windows.padding_of(axis, padding, explicit))
        for axis, size in enumerate(shape)
    ]


def _passes(slides: list[windows.Slide], writes: bool = False) -> Iterator[tuple[Any, list[Any]]]:
    """Runs of places in the window that have the same stops: those stops, and each place's inputs.

    A pass that `writes` to inputs must not have two places over one of them.
    """
    most = 1 if writes and any(way.window > way.stride for way in slides) else _MAX_PLACES_IN_A_PASS
    for stops, run in itertools.groupby(windows.taps(slides), lambda tap: tap[1]):
        inputs = [tap[2] for tap in run]
        yield from ((stops, inputs[start : start + most]) for start in range(0, len(inputs), most))


@HotLoop
def _raise_to(maxima: Array, *places: Array) -> None:
    for values in places:
        np.maximum(maxima, values, out=maxima)


@HotLoop
def _add_all(totals: Array, *places: Array) -> None:
    for values in places:
        totals += values


@HotLoop
def _add_to_each(shares: Array, *places: Array) -> None:
    for totals in places:
        totals += shares


def _claim(undecided: Array, values: Array, maxima: Array) -> Array:
    """Where this place is the first to hold the maximum."""
    wins = values == maxima
    wins &= undecided
    undecided ^= wins
    return wins


@HotLoop
def _give_to_winners(undecided: Array, maxima: Array, gradient: Array, *places: Array) -> None:
    """For each place, `places` has its values and then their gradient."""
    for values, result in zip(places[::2], places[1::2], strict=True):
        result += gradient * _claim(undecided, values, maxima)


@HotLoop
def _fill_by_winners(maxima: Array, gradient: Array, *places: Array) -> None:
    """The same for a whole window, whose inputs are under no other."""
    undecided = maxima == maxima  # A NaN equals no input, so it has no winner anyway.
    for values, result in zip(places[::2], places[1::2], strict=True):
        result[...] = gradient * _claim(undecided, values, maxima)


@kernel("MaxPool")
def max_pool(images: Array, *, ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any) -> Array:
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    result = xp.full([way.stops for way in slides], limits(images.dtype)[0], images.dtype)
    for stops, places in _passes(slides):
        _raise_to(result[stops], *[images[inputs] for inputs in places])
    return result


@kernel("MaxPoolGrad")
def max_pool_gradient(
    images: Array, maxima: Array, gradient: Array, *,
    ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any,
) -> Array:  # fmt: skip
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    if math.prod(ksize) <= _MAX_PLACES_IN_A_PASS and all(way.tiles() for way in slides):
        result = xp.empty(images.shape, gradient.dtype)
        _fill_by_winners(maxima, gradient, *[side[tap[2]] for tap in windows.taps(slides) for side in (images, result)])
        return result
    result, undecided = xp.zeros(images.shape, gradient.dtype), xp.ones(maxima.shape, bool)
    for stops, places in _passes(slides, writes=True):
        views = [side[inputs] for inputs in places for side in (images, result)]
        _give_to_winners(undecided[stops], maxima[stops], gradient[stops], *views)
    return result


@kernel("MaxPoolGradGrad")
def values_at_maxima(
    images: Array, maxima: Array, values: Array, *,
    ksize: Any, strides: Any, padding: str, explicit_paddings: Any, xp: Any,
) -> Array:  # fmt: skip
    slides = _slides(images.shape, ksize, strides, padding, explicit_paddings)
    result, undecided = xp.zeros(maxima.shape, values.dtype), xp.ones(maxima.shape, bool)
    for _, stops, inputs in windows.taps(slides):
        xp.copyto(result[stops], values[inputs], where=_claim(undecided[stops], images[inputs], maxima[stops]))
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
    for stops, places in _passes(slides):
        _add_all(result[stops], *[images[inputs] for inputs in places])
    result /= _counts(slides, images.dtype, xp)
    return result


def average_pool_gradient(sizes: Array, gradient: Array, *, ksize: Any, strides: Any, padding: str, xp: Any) -> Array:
    slides = _slides(sizes.tolist(), ksize, strides, padding)
    shares = gradient / _counts(slides, gradient.dtype, xp)
    result = xp.zeros(sizes.tolist(), gradient.dtype)
    for stops, places in _passes(slides, writes=True):
        _add_to_each(shares[stops], *[result[inputs] for inputs in places])
    return result


kernel("AvgPoolGrad")(widened(average_pool_gradient, at=1))
