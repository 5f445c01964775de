"""Large convolutions with about half the multiplications, by Winograd's method along the images' rows.

A run of eight pixels and a row of the filter are both taken as polynomials, and eight products of their values give
several neighbouring results. The sums over channels and down the filter stay matrix products. Along one axis only,
the transforms are cheap and cost about one decimal digit.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import NamedTuple, TypeAlias

import numpy as np

from rayflow.kernels.hot import HotLoop
from rayflow.kernels.nn.window_products import multiply_windows
from rayflow.kernels.nn.windows import Slide, patches
from rayflow.kernels.registry import Array

_Matrix: TypeAlias = tuple[tuple[float, ...], ...]

# Where the polynomials are evaluated. The eighth place is infinity, where the value is the leading coefficient.
_POINTS = (0, 1, -1, 2, -2, 0.5, -0.5)
_RUN = len(_POINTS) + 1
_MIN_MULTIPLICATIONS = 30_000_000
# The transforms cost about as much as this many multiplications, for each channel of a transformed pixel.
_COST_OF_A_TRANSFORM = 45
# A smaller saving is not worth the lost digit.
_MAX_RELATIVE_COST = 0.85
_MAX_PIECES = 8


def pays(images: Array, features: int, slides: Sequence[Slide]) -> bool:
    """Whether this is the way to convolve `images`."""
    (down, across), channels = slides, images.shape[3]
    if type(images) is not np.ndarray or images.dtype != np.float32:
        return False
    if across.stride > 1 or across.dilation > 1 or across.window >= _RUN:
        return False
    for_a_place = down.window * channels * features
    direct = across.stops * across.window * for_a_place
    transformed = _runs(across).stops * _RUN * (for_a_place + _COST_OF_A_TRANSFORM * (channels + features))
    return transformed < _MAX_RELATIVE_COST * direct and len(images) * down.stops * direct >= _MIN_MULTIPLICATIONS


def convolve(images: Array, weights: Array, slides: Sequence[Slide], result: Array) -> None:
    """Write the convolution to a contiguous `result`."""
    (down, across), features = slides, result.shape[3]
    transforms, pieces = _transforms(across.window), math.gcd(len(images), _MAX_PIECES)
    left, right = _left_matrices(images, slides, pieces), np.empty((_RUN, *weights[:, 0].shape), images.dtype)
    _combine(*right, *weights.swapaxes(0, 1), transforms.of_filter)
    values = np.empty((*left.shape[:5], features), images.dtype)
    right = np.broadcast_to(right.reshape(_RUN, -1, features), (pieces, _RUN, math.prod(left.shape[5:]), features))
    multiply_windows(left, right, values.reshape(pieces, _RUN, -1, features), 5, False)

    step, values = len(transforms.to_results), values.swapaxes(0, 1)
    whole, rest = divmod(across.stops, step)
    result = result.reshape(pieces, -1, down.stops, across.stops, features)
    columns = [result[..., at : whole * step : step, :] for at in range(step)]
    _combine(*columns, *values[..., :whole, :], transforms.to_results)
    if rest:
        columns = [result[..., whole * step + at, :] for at in range(rest)]
        _combine(*columns, *values[..., whole, :], transforms.to_results[:rest])


def filter_gradient(images: Array, gradient: Array, slides: Sequence[Slide]) -> Array:
    """The same steps, with those for the results and for the filter taken backwards."""
    (down, across), features = slides, gradient.shape[3]
    transforms, pieces = _transforms(across.window), math.gcd(len(images), 2)
    step = len(transforms.to_results)
    runs = _runs(across)._replace(size=across.stops, window=step, before=0, after=-across.stops % step)
    right = _transformed(gradient, (_line(down.stops), runs), transforms.from_results, pieces)
    values = np.empty((pieces, _RUN, down.window * images.shape[3], features), images.dtype)
    multiply_windows(_left_matrices(images, slides, pieces), right.reshape(pieces, _RUN, -1, features), values, 5, True)
    result = np.empty((across.window, *values.shape[2:]), images.dtype)
    _combine(*result, *values.sum(0), transforms.to_filter)
    return result.reshape(across.window, down.window, -1, features).swapaxes(0, 1)


def _line(size: int, before: int = 0, after: int = 0) -> Slide:
    """A way that stops at each pixel."""
    return Slide(size, 1, 1, 1, before, after, before + size + after)


def _runs(across: Slide) -> Slide:
    """The way of a run of pixels, which moves on by as many as the results that it gives."""
    step = _RUN + 1 - across.window
    after = across.after + -across.stops % step
    return Slide(across.size, _RUN, step, 1, across.before, after, -(-across.stops // step))


def _transformed(images: Array, slides: Sequence[Slide], matrix: _Matrix, pieces: int) -> Array:
    """By piece, point, image, row, run and channel. A thread keeps to its pieces, and so to its own cache."""
    runs = patches(images, slides, np)[:, :, :, 0]
    runs = runs.reshape(pieces, -1, *runs.shape[1:])
    values = np.empty((pieces, _RUN, *runs.shape[1:4], images.shape[3]), images.dtype)
    _combine(*values.swapaxes(0, 1), *runs.transpose(4, 0, 1, 2, 3, 5), matrix)
    return values


def _left_matrices(images: Array, slides: Sequence[Slide], pieces: int) -> Array:
    """By piece and point: a row for each image, stop down and run, and a column for each place down and channel."""
    down, across = slides
    ways = _line(down.size, down.before, down.after), _runs(across)
    values = _transformed(images, ways, _transforms(across.window).of_pixels, pieces)
    ways = down._replace(size=ways[0].stops, before=0, after=0), _line(ways[1].stops)
    matrices = patches(values.reshape(-1, *values.shape[3:]), ways, np)
    return matrices.reshape(*values.shape[:3], *matrices.shape[1:])


@HotLoop
def _combine(*arguments: Array) -> None:
    """Takes arrays to write, arrays to read, and a matrix with a row of factors for each of the first."""
    *arrays, matrix = arguments
    for target, factors in zip(arrays, matrix, strict=False):
        terms = [
            x if factor == 1 else x * factor for x, factor in zip(arrays[len(matrix) :], factors, strict=True) if factor
        ]
        target[...] = sum(terms[1:], terms[0])


class _Transforms(NamedTuple):
    of_pixels: _Matrix
    of_filter: _Matrix
    to_filter: _Matrix
    to_results: _Matrix
    from_results: _Matrix


@functools.cache
def _transforms(window: int) -> _Transforms:
    def powers(count: int) -> np.ndarray:
        return np.vstack([np.vander(_POINTS, count, increasing=True), np.arange(count) == count - 1])

    others = [[other for other in _POINTS if other != point] for point in (*_POINTS, math.inf)]
    of_pixels = np.array([np.pad(np.poly(roots)[::-1], (0, len(_POINTS) - len(roots))) for roots in others])
    scales = [math.prod(point - other for other in roots) for point, roots in zip(_POINTS, others, strict=False)]
    of_filter, from_results = powers(window) / np.c_[[*scales, 1]], powers(_RUN + 1 - window)
    matrices = of_pixels, of_filter, of_filter.T, from_results.T, from_results
    return _Transforms(*[tuple(map(tuple, matrix.tolist())) for matrix in matrices])
