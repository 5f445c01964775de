"""Convolution of each channel by itself, one place in the window at a time."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rayflow.kernels.nn import windows
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# Images go through in groups of about this many elements, which stay in the cache for every place in the window.
_GROUP_ELEMENTS = 1 << 16


class _Depthwise:
    """The geometry of one convolution. It works on images with the channels last, one for each output channel."""

    def __init__(
        self,
        image_shape: Sequence[int],
        filter_shape: Sequence[int],
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int],
        data_format: str,
        dilations: Sequence[int],
    ) -> None:
        self._order = [data_format.index(letter) for letter in "NHWC"]
        self._inverse_order = ["NHWC".index(letter) for letter in data_format]
        if len(image_shape) != 4 or len(filter_shape) != 4 or image_shape[self._order[3]] != filter_shape[2]:
            raise ValueError(
                f"{data_format} images of shape {tuple(image_shape)} do not fit a depthwise filter of shape "
                f"{tuple(filter_shape)}, which must be [height, width, the images' channels, multiplier]."
            )
        slides = [
            windows.slide(image_shape[axis], window, strides[axis], dilations[axis], amounts)
            for axis, window in zip(self._order[1:3], filter_shape[:2], strict=True)
            for amounts in [windows.padding_of(axis, padding, explicit_paddings)]
        ]
        self._taps = list(windows.taps(slides))
        self.channels, self.multiplier = filter_shape[2:]
        self.features = self.channels * self.multiplier
        self.input_shape = (image_shape[0], *[way.size for way in slides], self.features)
        self.output_shape = (image_shape[0], *[way.stops for way in slides], self.features)

    def taps(self) -> Iterator[tuple[Any, Any, Any]]:
        """For each group of images and place in the window: the place, its outputs and its inputs."""
        batch, height, width, features = self.input_shape
        count = max(1, _GROUP_ELEMENTS // max(1, height * width * features))
        for start in range(0, batch, count):
            group = slice(start, start + count)
            yield from ((place, (group, *stops), (group, *inputs)) for place, stops, inputs in self._taps)

    def images(self, images: Array, xp: Any) -> Array:
        images = images.transpose(self._order)
        return xp.ascontiguousarray(images) if self.multiplier == 1 else images.repeat(self.multiplier, 3)

    def weights(self, weights: Array, xp: Any) -> Array:
        """Each place's weights, repeated for a whole row of outputs, which lengthens NumPy's inner loop."""
        return weights.reshape(*weights.shape[:2], 1, self.features).repeat(self.output_shape[2], 2)

    def output_gradient(self, gradient: Array, xp: Any) -> Array:
        expected = tuple(self.output_shape[axis] for axis in self._inverse_order)
        if gradient.shape != expected:
            raise ValueError(f"These sizes, strides and padding give shape {expected}, not {gradient.shape}.")
        return xp.ascontiguousarray(gradient.transpose(self._order))

    def formatted(self, images: Array) -> Array:
        return images.transpose(self._inverse_order)


@kernel("DepthwiseConv2dNative")
@widened
def depthwise(
    images: Array, weights: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    conv = _Depthwise(images.shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    images, weights = conv.images(images, xp), conv.weights(weights, xp)
    result = xp.zeros(conv.output_shape, images.dtype)
    for place, stops, inputs in conv.taps():
        result[stops] += images[inputs] * weights[place][stops[2]]
    return conv.formatted(result)


@kernel("DepthwiseConv2dNativeBackpropFilter")
@widened
def depthwise_filter_gradient(
    images: Array, filter_sizes: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = filter_sizes.tolist()
    conv = _Depthwise(images.shape, shape, strides, padding, explicit_paddings, data_format, dilations)
    images, gradient = conv.images(images, xp), conv.output_gradient(gradient, xp)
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
    weights, gradient = conv.weights(weights, xp), conv.output_gradient(gradient, xp)
    result = xp.zeros(conv.input_shape, weights.dtype)
    for place, stops, inputs in conv.taps():
        result[inputs] += gradient[stops] * weights[place][stops[2]]
    if conv.multiplier != 1:
        result = result.reshape(*result.shape[:3], conv.channels, conv.multiplier).sum(4)
    return conv.formatted(result)


kernel("DepthwiseConv2dNativeBackpropInput")(widened(depthwise_input_gradient, at=1))
