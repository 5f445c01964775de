"""Convolution as a matrix product: each position of the window is copied out to a row, and BLAS does the rest."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

from rayflow.kernels import windows
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# Images go through in groups whose rows hold about this many elements, which bounds the memory for them.
_GROUP_ELEMENTS = 1 << 20


class _Convolution:
    """The geometry of one convolution. Its methods take and give images with their channels last."""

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
        self.order = [data_format.index(letter) for letter in "NHWC"]
        self.inverse_order = ["NHWC".index(letter) for letter in data_format]
        if len(image_shape) != 4 or len(filter_shape) != 4 or image_shape[self.order[3]] != filter_shape[2]:
            raise ValueError(
                f"{data_format} images of shape {tuple(image_shape)} do not fit a filter of shape "
                f"{tuple(filter_shape)}, which must be [height, width, the images' channels, output channels]."
            )
        self.down, self.across = self.slides = [
            windows.slide(
                image_shape[axis],
                window,
                strides[axis],
                dilations[axis],
                windows.padding_of(axis, padding, explicit_paddings),
            )
            for axis, window in zip(self.order[1:3], filter_shape[:2], strict=True)
        ]
        self.batch, self.channels, self.features = image_shape[0], filter_shape[2], filter_shape[3]
        self.row_length = self.down.window * self.across.window * self.channels
        self.output_shape = (self.batch, self.down.stops, self.across.stops, self.features)

    def groups(self) -> Iterator[slice]:
        per_image = self.down.stops * self.across.stops * self.row_length
        if per_image and self.features:
            count = max(1, _GROUP_ELEMENTS // per_image)
            yield from (slice(start, start + count) for start in range(0, self.batch, count))

    def rows(self, images: Array, xp: Any) -> Array:
        """A matrix with the elements under the window in each row, for each stop in each image."""
        down, across = self.slides
        if down.before or down.after or across.before or across.after:
            padded_sizes = [way.before + way.size + way.after for way in self.slides]
            padded = xp.zeros((len(images), *padded_sizes, self.channels), images.dtype)
            padded[:, down.before : down.before + down.size, across.before : across.before + across.size] = images
            images = padded
        image, row, column, channel = images.strides
        patches = xp.lib.stride_tricks.as_strided(
            images,
            (len(images), down.stops, across.stops, down.window, across.window, self.channels),
            (image, row * down.stride, column * across.stride, row * down.dilation, column * across.dilation, channel),
        )
        return xp.ascontiguousarray(patches).reshape(-1, self.row_length)

    def output_gradient(self, gradient: Array) -> Array:
        expected = tuple(self.output_shape[axis] for axis in self.inverse_order)
        if gradient.shape != expected:
            raise ValueError(
                f"With these sizes, strides and padding a convolution gives shape {expected}, not {gradient.shape}. "
                "For conv2d_transpose, change output_shape."
            )
        return gradient.transpose(self.order)


@kernel("Conv2D")
@widened
def conv2d(
    images: Array, weights: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    conv = _Convolution(images.shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    images, matrix = images.transpose(conv.order), weights.reshape(conv.row_length, conv.features)
    result = xp.zeros(conv.output_shape, images.dtype)
    for group in conv.groups():
        xp.matmul(conv.rows(images[group], xp), matrix, result[group].reshape(-1, conv.features))
    return result.transpose(conv.inverse_order)


@kernel("Conv2DBackpropFilter")
@widened
def conv2d_filter_gradient(
    images: Array, filter_sizes: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = filter_sizes.tolist()
    conv = _Convolution(images.shape, shape, strides, padding, explicit_paddings, data_format, dilations)
    images, gradient = images.transpose(conv.order), conv.output_gradient(gradient)
    result = xp.zeros((conv.row_length, conv.features), images.dtype)
    for group in conv.groups():
        result += conv.rows(images[group], xp).T @ gradient[group].reshape(-1, conv.features)
    return result.reshape(shape)


def conv2d_input_gradient(
    image_sizes: Array, weights: Array, gradient: Array, *,
    strides: Any, padding: str, explicit_paddings: Any, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = image_sizes.tolist()
    if shape[0] == -1:
        shape[0] = len(gradient)
    conv = _Convolution(shape, weights.shape, strides, padding, explicit_paddings, data_format, dilations)
    gradient = conv.output_gradient(gradient)
    result = xp.zeros([shape[axis] for axis in conv.order], weights.dtype)
    for group in conv.groups():
        # One product for each place in the window, so that what is added back to the images is contiguous.
        flat = gradient[group].reshape(-1, conv.features)
        for place, stops, inputs in windows.taps(conv.slides):
            shares = (flat @ weights[place].T).reshape(-1, conv.down.stops, conv.across.stops, conv.channels)
            result[group, *inputs] += shares[:, *stops]
    return result.transpose(conv.inverse_order)


kernel("Conv2DBackpropInput")(widened(conv2d_input_gradient, at=1))
