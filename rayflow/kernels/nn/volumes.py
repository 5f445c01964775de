"""Convolution and pooling of volumes, by the kernels for images.

A convolution is a sum over the filter's depth of convolutions of planes. Pooling goes over each plane and then along
the depth, which gives the same maxima, winners and means as one pass would.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.nn import windows
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import KERNELS, Array, kernel


class _Layout:
    """Takes volumes, and numbers for their axes, to the order with the channels last and back."""

    def __init__(self, data_format: str, padding: str, xp: Any) -> None:
        self._format = data_format
        self._options = {"padding": padding, "explicit_paddings": (), "data_format": "NHWC", "xp": xp}

    def numbers(self, numbers: Sequence[int]) -> tuple[int, ...]:
        if len(numbers) != 5:
            raise ValueError(f"A batch of volumes and its filter have rank 5, but got shape {tuple(numbers)}.")
        return tuple(numbers[self._format.index(letter)] for letter in "NDHWC")

    def taken(self, volumes: Array) -> Array:
        self.numbers(volumes.shape)
        return volumes.transpose(self.numbers(range(5)))

    def given(self, volumes: Array) -> Array:
        return volumes.transpose(["NDHWC".index(letter) for letter in self._format])

    def on_images(self, op_type: str, *inputs: Array, **attrs: Any) -> Array:
        found, offered = KERNELS[op_type, "CPU"], self._options | attrs
        return found.function(*inputs, **{key: offered[key] for key in found.keywords})


def _planes(volumes: Array) -> Array:
    return volumes.reshape(volumes.shape[0] * volumes.shape[1], *volumes.shape[2:])


def _of_planes(numbers: Sequence[int]) -> tuple[int, ...]:
    return (1, *numbers[2:])


class _Convolution(_Layout):
    def __init__(
        self, shape: Any, filter_shape: Any, strides: Any, padding: str, data_format: str, dilations: Any, xp: Any
    ) -> None:
        super().__init__(data_format, padding, xp)
        self.input_shape, strides, dilations = self.numbers(shape), self.numbers(strides), self.numbers(dilations)
        if len(filter_shape) != 5 or filter_shape[3] != self.input_shape[4]:
            raise ValueError(
                f"{data_format} volumes of shape {tuple(shape)} do not fit a filter of shape {tuple(filter_shape)}, "
                "which must be [depth, height, width, the volumes' channels, output channels]."
            )
        self._slides = [
            windows.slide(self.input_shape[axis], filter_shape[axis - 1], strides[axis], dilations[axis], padding)
            for axis in (1, 2, 3)
        ]
        self.output_shape = (shape[0], *[way.stops for way in self._slides], filter_shape[4])
        self._options |= {"strides": _of_planes(strides), "dilations": _of_planes(dilations)}

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        return self._slides[0].taps()

    def output_gradient(self, gradient: Array) -> Array:
        gradient = self.taken(gradient)
        if gradient.shape != self.output_shape:
            raise ValueError(
                f"With these sizes, strides and padding a convolution gives NDHWC shape {self.output_shape}, "
                f"not {gradient.shape}. For conv3d_transpose, change output_shape."
            )
        return gradient


@kernel("Conv3D")
@widened
def conv3d(
    volumes: Array, weights: Array, *, strides: Any, padding: str, data_format: str, dilations: Any, xp: Any
) -> Array:
    conv = _Convolution(volumes.shape, weights.shape, strides, padding, data_format, dilations, xp)
    volumes, result = conv.taken(volumes), xp.zeros(conv.output_shape, volumes.dtype)
    for place, stops, inputs in conv.taps():
        part = result[:, stops]
        part += conv.on_images("Conv2D", _planes(volumes[:, inputs]), weights[place]).reshape(part.shape)
    return conv.given(result)


@kernel("Conv3DBackpropFilterV2")
@widened
def conv3d_filter_gradient(
    volumes: Array, filter_sizes: Array, gradient: Array, *,
    strides: Any, padding: str, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    conv = _Convolution(volumes.shape, filter_sizes.tolist(), strides, padding, data_format, dilations, xp)
    volumes, gradient = conv.taken(volumes), conv.output_gradient(gradient)
    result = xp.zeros(filter_sizes.tolist(), volumes.dtype)
    for place, stops, inputs in conv.taps():
        images, incoming = _planes(volumes[:, inputs]), _planes(gradient[:, stops])
        result[place] = conv.on_images("Conv2DBackpropFilter", images, filter_sizes[1:], incoming)
    return result


def conv3d_input_gradient(
    sizes: Array, weights: Array, gradient: Array, *,
    strides: Any, padding: str, data_format: str, dilations: Any, xp: Any,
) -> Array:  # fmt: skip
    shape = sizes.tolist()
    if shape[0] == -1:
        shape[0] = len(gradient)
    conv = _Convolution(shape, weights.shape, strides, padding, data_format, dilations, xp)
    gradient, result = conv.output_gradient(gradient), xp.zeros(conv.input_shape, weights.dtype)
    for place, stops, inputs in conv.taps():
        part, incoming = result[:, inputs], _planes(gradient[:, stops])
        plane_sizes = np.array([len(incoming), *part.shape[2:]])
        part += conv.on_images("Conv2DBackpropInput", plane_sizes, weights[place], incoming).reshape(part.shape)
    return conv.given(result)


kernel("Conv3DBackpropInputV2")(widened(conv3d_input_gradient, at=1))


class _Pooling(_Layout):
    """The two passes. For the second, each volume is an image with a row for each plane."""

    def __init__(self, shape: Any, ksize: Any, strides: Any, padding: str, data_format: str, xp: Any) -> None:
        super().__init__(data_format, padding, xp)
        self.input_shape, ksize, strides = self.numbers(shape), self.numbers(ksize), self.numbers(strides)
        self.output_shape = tuple(
            windows.slide(*numbers, 1, padding).stops for numbers in zip(self.input_shape, ksize, strides, strict=True)
        )
        batch, depth, height, width, channels = *self.input_shape[:2], *self.output_shape[2:]
        self.as_planes = (batch * depth, height, width, channels)
        self.as_rows = (batch, depth, height * width, channels)
        self._in_planes = {"ksize": _of_planes(ksize), "strides": _of_planes(strides)}
        self._in_depth = {"ksize": (1, ksize[1], 1, 1), "strides": (1, strides[1], 1, 1)}

    def planes(self, volumes: Array) -> Array:
        return _planes(self.taken(volumes))

    def rows(self, pooled: Array) -> Array:
        return self.taken(pooled).reshape(*self.output_shape[:2], *self.as_rows[2:])

    def in_planes(self, op_type: str, *inputs: Array) -> Array:
        return self.on_images(op_type, *inputs, **self._in_planes)

    def in_depth(self, op_type: str, *inputs: Array) -> Array:
        return self.on_images(op_type, *inputs, **self._in_depth)


def _pooled_by(op_type: str) -> Any:
    def pool(volumes: Array, *, ksize: Any, strides: Any, padding: str, data_format: str, xp: Any) -> Array:
        passes = _Pooling(volumes.shape, ksize, strides, padding, data_format, xp)
        halfway = passes.in_planes(op_type, passes.planes(volumes)).reshape(passes.as_rows)
        return passes.given(passes.in_depth(op_type, halfway).reshape(passes.output_shape))

    return pool


kernel("MaxPool3D")(_pooled_by("MaxPool"))
kernel("AvgPool3D")(widened(_pooled_by("AvgPool")))


@kernel("MaxPool3DGrad")
def max_pool3d_gradient(
    volumes: Array, maxima: Array, gradient: Array, *, ksize: Any, strides: Any, padding: str, data_format: str, xp: Any
) -> Array:
    passes = _Pooling(volumes.shape, ksize, strides, padding, data_format, xp)
    planes = passes.planes(volumes)
    halfway = passes.in_planes("MaxPool", planes)
    shares = passes.in_depth("MaxPoolGrad", halfway.reshape(passes.as_rows), passes.rows(maxima), passes.rows(gradient))
    result = passes.in_planes("MaxPoolGrad", planes, halfway, shares.reshape(passes.as_planes))
    return passes.given(result.reshape(passes.input_shape))


@kernel("MaxPool3DGradGrad")
def values_at_maxima(
    volumes: Array, maxima: Array, values: Array, *, ksize: Any, strides: Any, padding: str, data_format: str, xp: Any
) -> Array:
    passes = _Pooling(volumes.shape, ksize, strides, padding, data_format, xp)
    planes = passes.planes(volumes)
    halfway = passes.in_planes("MaxPool", planes)
    chosen = passes.in_planes("MaxPoolGradGrad", planes, halfway, passes.planes(values)).reshape(passes.as_rows)
    result = passes.in_depth("MaxPoolGradGrad", halfway.reshape(passes.as_rows), passes.rows(maxima), chosen)
    return passes.given(result.reshape(passes.output_shape))


def average_pool3d_gradient(
    sizes: Array, gradient: Array, *, ksize: Any, strides: Any, padding: str, data_format: str, xp: Any
) -> Array:
    passes = _Pooling(sizes.tolist(), ksize, strides, padding, data_format, xp)
    shares = passes.in_depth("AvgPoolGrad", np.array(passes.as_rows), passes.rows(gradient))
    plane_sizes = np.array([passes.as_planes[0], *passes.input_shape[2:]])
    result = passes.in_planes("AvgPoolGrad", plane_sizes, shares.reshape(passes.as_planes))
    return passes.given(result.reshape(passes.input_shape))


kernel("AvgPool3DGrad")(widened(average_pool3d_gradient, at=1))
