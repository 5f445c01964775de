"""Convolution of sequences and of volumes, and the functions that take any of the three ranks."""

from __future__ import annotations

from typing import Any

from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample
from rayflow.graph.tensors import Tensor
from rayflow.ops import array
from rayflow.ops.build import convert_index, convert_together, make, renamed_argument
from rayflow.ops.nn import windows
from rayflow.ops.nn.convolutions import conv2d, conv2d_transpose, convolution_attrs, define_convolution

__all__ = [
    "conv1d", "conv1d_transpose", "conv3d", "conv3d_backprop_filter", "conv3d_backprop_filter_v2", "conv3d_transpose",
    "conv_transpose", "convolution",
]  # fmt: skip

define_convolution(
    "Conv3D",
    "Conv3DBackpropInputV2",
    "Conv3DBackpropFilterV2",
    [
        Sample((2, 3, 2, 3, 2), (3, 2, 2, 2, 3), **convolution_attrs([2, 1, 2], "SAME", "NDHWC", 1, 3)),
        Sample((1, 2, 4, 3, 2), (2, 2, 1, 2, 3), **convolution_attrs(1, "VALID", "NCDHW", 2, 3)),
    ],
)


def _as_images(strides: Any, padding: str, data_format: str, dilations: Any) -> dict[str, Any]:
    """The arguments that convolve sequences as images of one row."""
    return {
        "strides": windows.as_one_row(strides, "strides", data_format),
        "dilations": windows.as_one_row(dilations, "dilations", data_format),
        "padding": windows.named_padding(padding),
        "data_format": windows.format_like(data_format, 2),
    }


def conv1d(
    value: Any = None,
    filters: Any = None,
    stride: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool | None = None,
    data_format: str | None = None,
    name: str | None = None,
    input: Any = None,
    dilations: Any = None,
) -> Tensor:
    """A batch of sequences correlated with a filter of shape [width, channels in, channels out]."""
    value, data_format = renamed_argument("input", input, "value", value), windows.format_like(data_format, 1)
    row = data_format.index("W")
    with name_scope(name, "conv1d", [value, filters]) as scope:
        value, filters = convert_together(value, filters)
        options = _as_images(stride, padding, data_format, dilations)
        result = conv2d(array.expand_dims(value, row), array.expand_dims(filters, 0), name=scope, **options)
        return array.squeeze(result, [row])


def conv1d_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str = "NWC",
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of the `conv1d` that takes sequences of `output_shape` to the shape of `input`."""
    data_format = windows.format_like(data_format, 1)
    row = data_format.index("W")
    with name_scope(name, "conv1d_transpose", [input, filters, output_shape]) as scope:
        (input, filters), sizes = convert_together(input, filters), convert_index(output_shape)
        sizes = array.concat([sizes[:row], [1], sizes[row:]], 0)
        options = _as_images(strides, padding, data_format, dilations)
        images, weights = array.expand_dims(input, row), array.expand_dims(filters, 0)
        return array.squeeze(conv2d_transpose(images, weights, sizes, name=scope, **options), [row])


def conv3d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    data_format: str = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """A batch of volumes correlated with a filter of shape [depth, height, width, channels in, channels out]."""
    weights = renamed_argument("filters", filters, "filter", filter)
    return make("Conv3D", input, weights, name=name, **convolution_attrs(strides, padding, data_format, dilations, 3))


def conv3d_backprop_filter_v2(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: str,
    data_format: str = "NDHWC",
    dilations: Any = (1, 1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv3d` for its filter."""
    attrs = convolution_attrs(strides, padding, data_format, dilations, 3)
    return make("Conv3DBackpropFilterV2", input, filter_sizes, out_backprop, name=name, **attrs)


conv3d_backprop_filter = conv3d_backprop_filter_v2


def conv3d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: str = "SAME",
    data_format: str = "NDHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of the `conv3d` that takes volumes of `output_shape` to the shape of `value`."""
    value = renamed_argument("input", input, "value", value)
    weights = renamed_argument("filters", filters, "filter", filter)
    attrs = convolution_attrs(strides, padding, data_format, dilations, 3)
    return make("Conv3DBackpropInputV2", output_shape, weights, value, name=name or "conv3d_transpose", **attrs)


def convolution(
    input: Any,
    filter: Any = None,
    padding: Any = None,
    strides: Any = None,
    dilation_rate: Any = None,
    name: str | None = None,
    data_format: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """`conv1d`, `conv2d` or `conv3d`, as the rank of `input` or of the filter says."""
    weights = renamed_argument("filters", filters, "filter", filter)
    dilations = renamed_argument("dilations", dilations, "dilation_rate", dilation_rate)
    with name_scope(name, "convolution", [input, weights]) as scope:
        input, weights = convert_together(input, weights)
        spatial = windows.spatial_count(input, weights)
        convolve: Any = (conv1d, conv2d, conv3d)[spatial - 1]
        data_format = windows.format_like(data_format, spatial)
        return convolve(input, weights, strides, padding, data_format=data_format, dilations=dilations, name=scope)


def conv_transpose(
    input: Any,
    filters: Any,
    output_shape: Any,
    strides: Any,
    padding: str = "SAME",
    data_format: str | None = None,
    dilations: Any = None,
    name: str | None = None,
) -> Tensor:
    """The transpose of the `convolution` that takes a batch of `output_shape` to the shape of `input`."""
    with name_scope(name, "conv_transpose", [input, filters, output_shape]) as scope:
        input, filters = convert_together(input, filters)
        spatial = windows.spatial_count(input, filters)
        spread: Any = (conv1d_transpose, conv2d_transpose, conv3d_transpose)[spatial - 1]
        data_format = windows.format_like(data_format, spatial)
        return spread(input, filters, output_shape, strides, padding, data_format, dilations=dilations, name=scope)
