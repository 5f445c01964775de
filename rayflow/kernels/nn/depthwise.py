"""Convolution of each channel by itself, one place in the window at a time."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from rayflow.kernels.nn import windows
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# Images go through in groups of about this many elements, which stay in the cache for every place in the window.
_GROUP_ELEMENTS = 1 << 16


class _Depthwise(windows.Geometry):
    """It works on images that have one channel for each output channel."""

    filter_form = "[height, width, the images' channels, multiplier]"

    @property
    def multiplier(self) -> int:
        return self.filter_shape[3]

    @property
    def features(self) -> int:
        return self.filter_shape[2] * self.multiplier

    @property
    def input_shape(self) -> tuple[int, ...]:
        return self.output_shape[0], *[way.size for way in self.slides], self.features

    def taps(self) -> Iterator[tuple[Any, Any, Any]]:
        """For each group of images and place in the window: the place, its outputs and its inputs."""
        batch, height, width, features = self.input_shape
        count, taps = max(1, _GROUP_ELEMENTS // max(1, height * width * features)), list(windows.taps(self.slides))
        for start in range(0, batch, count):
            group = slice(start, start + count)
            yield from ((place, (group, *stops), (group, *inputs)) for place, stops, inputs in taps)

    def images(self, images: Array, xp: Any) -> Array:
        images = images.transpose(self.order)
        return xp.ascontiguousarray(images) if self.multiplier == 1 else images.repeat(self.multiplier, 3)

    def weights(self, weights: Array) -> Array:
        """Each place's weights, repeated for a whole row of outputs, which lengthens NumPy's inner loop."""
        return weights.reshape(*weights.shape[:2], 1, self.features).repeat(self.output_shape[2], 2)


@kernel("DepthwiseConv2dNative")
@widened
def depthwise(
    images: Array, weights: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    conv = _Depthwise(images.shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    images, weights = conv.images(images, xp), conv.weights(weights)
    result = xp.zeros(conv.output_shape, images.dtype)
    for place, stops, inputs in conv.taps():
        result[stops] += images[inputs] * weights[place][stops[2]]
    return result.transpose(conv.inverse_order)


@kernel("DepthwiseConv2dNativeBackpropFilter")
@widened
def depthwise_filter_gradient(
    images: Array, filter_sizes: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = filter_sizes.tolist()
    conv = _Depthwise(images.shape, shape, strides, padding, explicit_paddings, data_format, dilations)
    images, gradient = conv.images(images, xp), xp.ascontiguousarray(conv.output_gradient(gradient))
    by_column = xp.zeros((*shape[:2], *conv.output_shape[2:]), images.dtype)
    for place, stops, inputs in conv.taps():
        by_column[place][stops[2]] += xp.einsum("nhwc,nhwc->wc", images[inputs], gradient[stops])
    return by_column.sum(2).reshape(shape)


def depthwise_input_gradient(
    image_sizes: Array, weights: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = image_sizes.tolist()
    conv = _Depthwise(shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    weights, gradient = conv.weights(weights), xp.ascontiguousarray(conv.output_gradient(gradient))
    result = xp.zeros(conv.input_shape, weights.dtype)
    for place, stops, inputs in conv.taps():
        result[inputs] += gradient[stops] * weights[place][stops[2]]
    if conv.multiplier != 1:
        result = result.reshape(*result.shape[:3], *conv.filter_shape[2:]).sum(4)
    return result.transpose(conv.inverse_order)


kernel("DepthwiseConv2dNativeBackpropInput")(widened(depthwise_input_gradient, at=1))
