"""Convolution of each channel of an image by itself."""

from __future__ import annotations

from typing import Any

from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.nn.convolutions import IMAGE_SAMPLES, conv2d, convolution_attrs, define_convolution

__all__ = [
    "depthwise_conv2d", "depthwise_conv2d_backprop_filter", "depthwise_conv2d_backprop_input",
    "depthwise_conv2d_native", "depthwise_conv2d_native_backprop_filter", "depthwise_conv2d_native_backprop_input",
    "separable_conv2d",
]  # fmt: skip

_FORWARD = "DepthwiseConv2dNative"
_FOR_IMAGES, _FOR_WEIGHTS = _FORWARD + "BackpropInput", _FORWARD + "BackpropFilter"

define_convolution(_FORWARD, _FOR_IMAGES, _FOR_WEIGHTS, IMAGE_SAMPLES, depthwise=True)


def depthwise_conv2d_native(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    data_format: str | None = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """`depthwise_conv2d`, with the arguments of its op."""
    return make(_FORWARD, input, filter, name=name, **convolution_attrs(strides, padding, data_format, dilations))


def depthwise_conv2d_backprop_input(
    input_sizes: Any,
    filter: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its images."""
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return make(_FOR_IMAGES, input_sizes, filter, out_backprop, name=name, **attrs)


def depthwise_conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `depthwise_conv2d` for its filter."""
    attrs = convolution_attrs(strides, padding, data_format, dilations)
    return make(_FOR_WEIGHTS, input, filter_sizes, out_backprop, name=name, **attrs)


depthwise_conv2d_native_backprop_input = depthwise_conv2d_backprop_input
depthwise_conv2d_native_backprop_filter = depthwise_conv2d_backprop_filter


def depthwise_conv2d(
    input: Any,
    filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """Each channel correlated with its own m filters, of [height, width, channels, m]. Those m outputs are adjacent."""
    rate = renamed_argument("dilations", dilations, "rate", rate)
    return depthwise_conv2d_native(input, filter, strides, padding, data_format, rate, name or "depthwise")


def separable_conv2d(
    input: Any,
    depthwise_filter: Any,
    pointwise_filter: Any,
    strides: Any,
    padding: Any,
    rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Any = None,
) -> Tensor:
    """`depthwise_conv2d`, and then a 1 x 1 convolution that mixes the channels."""
    with name_scope(name, "separable_conv2d", [input, depthwise_filter, pointwise_filter]) as scope:
        apart = depthwise_conv2d(input, depthwise_filter, strides, padding, rate, None, data_format, dilations)
        mixing = convert_to_tensor(pointwise_filter, name="pointwise_filter", preferred_dtype=apart.dtype)
        if not mixing.shape.is_compatible_with([1, 1, None, None]):
            raise ValueError(f"pointwise_filter must have shape [1, 1, channels in, channels out], not {mixing.shape}.")
        return conv2d(apart, mixing, 1, "VALID", data_format=data_format or "NHWC", name=scope)
