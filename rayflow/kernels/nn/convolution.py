"""Convolution as a matrix product, whose left matrix has a row for each stop of the window."""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

from rayflow.kernels.hot import copy
from rayflow.kernels.math.products import multiply
from rayflow.kernels.nn import windows, winograd
from rayflow.kernels.nn.window_products import multiply_windows
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# Images go through in groups whose rows hold about this many elements, which bounds the memory for a copy of them.
_GROUP_ELEMENTS = 12 << 20
# The gradient of a filter up to this size is too small to share out, so threads take some images each.
_SMALL_FILTER = 1 << 14
_MAX_PIECES = 8
# Products with fewer columns than this waste most of each vector.
_FEW_CHANNELS = 8


def _groups(images: Array, slides: Sequence[windows.Slide]) -> Iterator[slice]:
    if per_image := images.shape[3] * math.prod(way.stops * way.window for way in slides):
        # A power of two divides the usual batches, so that all groups have one shape.
        count = 1 << max(0, (_GROUP_ELEMENTS // per_image).bit_length() - 1)
        yield from (slice(start, start + count) for start in range(0, len(images), count))


def _product_for(slides: Sequence[windows.Slide]) -> Callable[..., None]:
    """Windows of one pixel that skip none are the images themselves, which is a plain matrix."""
    return multiply if all(way.window == way.stride == 1 for way in slides) else multiply_windows


def _convolved(images: Array, weights: Array, slides: Sequence[windows.Slide], xp: Any) -> Array:
    shape = (len(images), slides[0].stops, slides[1].stops, weights.shape[3])
    if not weights.size:
        return xp.zeros(shape, images.dtype)
    result, matrix = xp.empty(shape, images.dtype), xp.ascontiguousarray(weights).reshape(-1, shape[3])
    for group in _groups(images, slides):
        if winograd.pays(images[group], shape[3], slides):
            winograd.convolve(images[group], matrix.reshape(weights.shape), slides, result[group])
        else:
            patches = windows.patches(images[group], slides, xp)
            _product_for(slides)(patches, matrix, result[group].reshape(-1, shape[3]), 3, False)
    return result


@kernel("Conv2D")
@widened
def conv2d(
    images: Array, weights: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    conv = windows.Geometry(images.shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    return _convolved(images.transpose(conv.order), weights, conv.slides, xp).transpose(conv.inverse_order)


@kernel("Conv2DBackpropFilter")
@widened
def conv2d_filter_gradient(
    images: Array, filter_sizes: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = filter_sizes.tolist()
    conv = windows.Geometry(images.shape, shape, strides, padding, explicit_paddings, data_format, dilations)
    images, gradient = images.transpose(conv.order), conv.output_gradient(gradient)
    result = xp.zeros(shape, images.dtype)
    for group in _groups(images, conv.slides) if result.size else ():
        if winograd.pays(images[group], shape[3], conv.slides):
            result += winograd.filter_gradient(images[group], gradient[group], conv.slides)
        else:
            result += _filter_gradient(images[group], gradient[group], conv.slides, xp).reshape(shape)
    return result


def _filter_gradient(images: Array, gradient: Array, slides: Sequence[windows.Slide], xp: Any) -> Array:
    patches, features = windows.patches(images, slides, xp), gradient.shape[3]
    rows = math.prod(patches.shape[3:])
    pieces = math.gcd(len(images), _MAX_PIECES) if rows * features <= _SMALL_FILTER else 1
    shares = xp.empty((pieces, rows, features), images.dtype)
    patches = patches.reshape(pieces, -1, *patches.shape[1:])
    _product_for(slides)(patches, gradient.reshape(pieces, -1, features), shares, 4, True)
    return shares.sum(0) if pieces > 1 else shares


def conv2d_input_gradient(
    image_sizes: Array, weights: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = image_sizes.tolist()
    if shape[0] == -1:
        shape[0] = len(gradient)
    conv = windows.Geometry(shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    gradient = conv.output_gradient(gradient)
    back = _gathered_back if weights.shape[2] >= _FEW_CHANNELS else _scattered_back
    sizes = tuple(shape[axis] for axis in conv.order)
    return back(gradient, weights, conv.slides, sizes, xp).transpose(conv.inverse_order)


def _gathered_back(gradient: Array, weights: Array, slides: list[windows.Slide], sizes: Any, xp: Any) -> Array:
    """The images' gradient, as convolutions of the result's: one for each set of pixels that are a stride apart."""
    result = None
    for phase in itertools.product(*[way.reversed_phases() for way in slides]):
        pixels, places, ways = zip(*phase, strict=True)
        share = _convolved(gradient, weights[places].swapaxes(2, 3), ways, xp)
        if share.shape == sizes:
            return share
        result = xp.zeros(sizes, share.dtype) if result is None else result
        copy(result[:, *pixels], share)
    return xp.zeros(sizes, weights.dtype) if result is None else result


def _scattered_back(gradient: Array, weights: Array, slides: list[windows.Slide], sizes: Any, xp: Any) -> Array:
    """The images' gradient, as what each place in the window gives back. The channels go first, for long loops."""
    result = xp.zeros((sizes[3], *sizes[:3]), weights.dtype)
    for group in _groups(result.transpose(1, 2, 3, 0), slides) if weights.size else ():
        part = gradient[group]
        shares = weights.reshape(-1, part.shape[3]) @ part.reshape(-1, part.shape[3]).T
        shares = shares.reshape(*weights.shape[:3], *part.shape[:3])
        for place, stops, inputs in windows.taps(slides):
            result[:, group, *inputs] += shares[*place, :, :, *stops]
    return xp.ascontiguousarray(result.transpose(1, 2, 3, 0))


kernel("Conv2DBackpropInput")(widened(conv2d_input_gradient, at=1))
