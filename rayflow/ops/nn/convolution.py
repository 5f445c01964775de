"""Convolution of images. Its op and its two gradient ops are each other's gradients."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.build import make, renamed_argument
from rayflow.ops.math.families import sizes_in
from rayflow.ops.nn import windows
from rayflow.ops.static import partial_value

__all__ = ["conv2d", "conv2d_backprop_filter", "conv2d_backprop_input", "conv2d_transpose"]


def _attrs(strides: Any, padding: Any, data_format: str | None, dilations: Any) -> dict[str, Any]:
    data_format = windows.checked_format(data_format)
    attrs = windows.padding_attrs(padding, data_format) | {"data_format": data_format}
    for what, value in (("strides", strides), ("dilations", dilations)):
        attrs[what] = windows.for_each_axis(value, what, data_format)
        if attrs[what][data_format.index("C")] != 1:
            raise ValueError(f"{what} must be 1 for the channel axis of {data_format} images, but is {value!r}.")
    return attrs


def _convolved_sizes(
    images: Sizes,
    weights: Sizes,
    *,
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int],
    data_format: str,
    dilations: Sequence[int],
) -> Sizes:
    sizes = list(shapes.with_rank(images, 4))
    height, width, channels, features = shapes.with_rank(weights, 4)
    depth = data_format.index("C")
    if not shapes.compatible((sizes[depth],), (channels,)):
        raise ValueError(f"The images have {sizes[depth]} channels, but the filter is for {channels}")
    sizes[depth] = features
    for axis, window in ((data_format.index("H"), height), (data_format.index("W"), width)):
        sizes[axis] = windows.stops(sizes[axis], window, axis, strides, dilations[axis], padding, explicit_paddings)
    return tuple(sizes)


def _transposed_shape(sizes: Tensor, weights: Tensor, g: Tensor, **attrs: Any) -> Sizes:
    """The batch size is that of `g`, so programs may give -1 for it."""
    shapes.merge(sizes_of(sizes), (4,))
    given = partial_value(sizes)
    image = [None] * 3 if given is None else given.tolist()[1:]
    return shapes.as_sizes([shapes.with_rank(sizes_of(g), 4)[0], *image])


def _images_gradient(op: Operation, images: Tensor, weights: Tensor, g: Tensor) -> Tensor:
    result = make("Conv2DBackpropInput", array.shape(images), weights, g, **attrs_of(op))
    result.set_shape(images.shape)
    return result


def _weights_gradient(op: Operation, images: Tensor, weights: Tensor, g: Tensor) -> Tensor:
    result = make("Conv2DBackpropFilter", images, array.shape(weights), g, **attrs_of(op))
    result.set_shape(weights.shape)
    return result


def _conv_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    images, weights = op.inputs
    return [_images_gradient(op, images, weights, g), _weights_gradient(op, images, weights, g)]


def _backprop_input_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    _, weights, incoming = op.inputs
    return [None, _weights_gradient(op, g, weights, incoming), make("Conv2D", g, weights, **attrs_of(op))]


def _backprop_filter_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    images, _, incoming = op.inputs
    return [_images_gradient(op, images, g, incoming), None, make("Conv2D", images, g, **attrs_of(op))]


_STRIDED = _attrs(2, "SAME", "NHWC", 1)
_DILATED = _attrs(1, [[0, 0], [0, 0], [1, 0], [0, 2]], "NCHW", 2)

define_op(
    "Conv2D",
    "T T",
    types=dtypes.FLOATS,
    shape=lambda images, weights, **attrs: _convolved_sizes(sizes_of(images), sizes_of(weights), **attrs),
    gradient=_conv_gradient,
    costly=True,
    samples=[Sample((2, 3, 4, 2), (3, 2, 2, 3), **_STRIDED), Sample((2, 2, 3, 4), (2, 2, 2, 3), **_DILATED)],
)
define_op(
    "Conv2DBackpropInput",
    "index T T",
    types=dtypes.FLOATS,
    shape=_transposed_shape,
    gradient=_backprop_input_gradient,
    costly=True,
    samples=[
        Sample([2, 3, 4, 2], (3, 2, 2, 3), (2, 2, 2, 3), **_STRIDED),
        Sample([2, 2, 3, 4], (2, 2, 2, 3), (2, 3, 2, 4), **_DILATED),
    ],
)
define_op(
    "Conv2DBackpropFilter",
    "T index T",
    types=dtypes.FLOATS,
    shape=lambda images, sizes, g, **attrs: shapes.with_rank(sizes_in(sizes), 4),
    gradient=_backprop_filter_gradient,
    costly=True,
    samples=[Sample((2, 3, 4, 2), [3, 2, 2, 3], (2, 2, 2, 3), **_STRIDED)],
)


def conv2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """A batch of images correlated with a filter of shape [height, width, channels in, channels out]."""
    weights = renamed_argument("filters", filters, "filter", filter)
    return make("Conv2D", input, weights, name=name, **_attrs(strides, padding, data_format, dilations))


def conv2d_backprop_input(
    input_sizes: Any,
    filter: Any = None,
    out_backprop: Any = None,
    strides: Any = None,
    padding: Any = None,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
    filters: Any = None,
) -> Tensor:
    """The gradient of `conv2d` for its images."""
    weights = renamed_argument("filters", filters, "filter", filter)
    attrs = _attrs(strides, padding, data_format, dilations)
    return make("Conv2DBackpropInput", input_sizes, weights, out_backprop, name=name, **attrs)


def conv2d_backprop_filter(
    input: Any,
    filter_sizes: Any,
    out_backprop: Any,
    strides: Any,
    padding: Any,
    use_cudnn_on_gpu: bool = True,
    data_format: str = "NHWC",
    dilations: Any = (1, 1, 1, 1),
    name: str | None = None,
) -> Tensor:
    """The gradient of `conv2d` for its filter."""
    attrs = _attrs(strides, padding, data_format, dilations)
    return make("Conv2DBackpropFilter", input, filter_sizes, out_backprop, name=name, **attrs)


def conv2d_transpose(
    value: Any = None,
    filter: Any = None,
    output_shape: Any = None,
    strides: Any = None,
    padding: Any = "SAME",
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """The transpose of the `conv2d` that takes images of `output_shape` to the shape of `value`."""
    value = renamed_argument("input", input, "value", value)
    weights = renamed_argument("filters", filters, "filter", filter)
    with name_scope(name, "conv2d_transpose", [value, weights, output_shape]) as scope:
        return conv2d_backprop_input(
            output_shape, weights, value, strides, padding, True, data_format, dilations, scope
        )
