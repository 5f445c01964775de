"""Convolution of images, and what all convolutions share: an op and its two gradient ops are each other's gradients."""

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
from rayflow.ops.nn import windows
from rayflow.ops.static import partial_value

__all__ = [
    "atrous_conv2d", "atrous_conv2d_transpose", "conv2d", "conv2d_backprop_filter", "conv2d_backprop_input",
    "conv2d_transpose",
]  # fmt: skip


def convolution_attrs(
    strides: Any, padding: Any, data_format: str | None, dilations: Any, spatial: int = 2
) -> dict[str, Any]:
    """The attributes of a convolution's ops. Only those of images take amounts of padding."""
    data_format = windows.checked_format(data_format, spatial)
    attrs = windows.padding_attrs(padding, data_format) if spatial == 2 else {"padding": windows.named_padding(padding)}
    return attrs | {
        "data_format": data_format,
        "strides": windows.within_channels(strides, "strides", data_format),
        "dilations": windows.within_channels(dilations, "dilations", data_format),
    }


def _convolved_sizes(
    images: Sizes,
    weights: Sizes,
    depthwise: bool,
    *,
    strides: Sequence[int],
    padding: str,
    data_format: str,
    dilations: Sequence[int],
    explicit_paddings: Sequence[int] = (),
) -> Sizes:
    sizes = list(shapes.with_rank(images, len(data_format)))
    *extents, channels, features = shapes.with_rank(weights, len(data_format))
    depth = data_format.index("C")
    if not shapes.compatible((sizes[depth],), (channels,)):
        raise ValueError(f"The images have {sizes[depth]} channels, but the filter is for {channels}")
    sizes[depth] = shapes.element_count((channels or sizes[depth], features)) if depthwise else features
    for axis, window in zip(windows.spatial_axes(data_format), extents, strict=True):
        sizes[axis] = windows.stops(sizes[axis], window, axis, strides, dilations[axis], padding, explicit_paddings)
    return tuple(sizes)


def _transposed_shape(sizes: Tensor, weights: Tensor, g: Tensor, *, data_format: str, **attrs: Any) -> Sizes:
    """The batch size is that of `g`, so programs may give -1 for it."""
    rank = len(data_format)
    shapes.merge(sizes_of(sizes), (rank,))
    given = partial_value(sizes)
    image = [None] * (rank - 1) if given is None else given.tolist()[1:]
    return shapes.as_sizes([shapes.with_rank(sizes_of(g), rank)[0], *image])


def define_convolution(
    forward: str, for_images: str, for_weights: str, samples: Sequence[Sample], depthwise: bool = False
) -> None:
    """Define a convolution and its gradient ops. The samples are the convolution's, and the others' follow."""

    def images_gradient(op: Operation, images: Tensor, weights: Tensor, g: Tensor) -> Tensor:
        result = make(for_images, array.shape(images), weights, g, **attrs_of(op))
        result.set_shape(images.shape)
        return result

    def weights_gradient(op: Operation, images: Tensor, weights: Tensor, g: Tensor) -> Tensor:
        result = make(for_weights, images, array.shape(weights), g, **attrs_of(op))
        result.set_shape(weights.shape)
        return result

    def of_forward(op: Operation, g: Tensor) -> list[Tensor]:
        images, weights = op.inputs
        return [images_gradient(op, images, weights, g), weights_gradient(op, images, weights, g)]

    def of_images_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
        _, weights, incoming = op.inputs
        return [None, weights_gradient(op, g, weights, incoming), make(forward, g, weights, **attrs_of(op))]

    def of_weights_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
        images, _, incoming = op.inputs
        return [images_gradient(op, images, g, incoming), None, make(forward, images, g, **attrs_of(op))]

    tried: list[Any] = [
        (*each.inputs, _convolved_sizes(each.inputs[0], each.inputs[1], depthwise, **each.attrs), each.attrs)
        for each in samples
    ]
    shared: dict[str, Any] = {"types": dtypes.FLOATS, "costly": True}
    define_op(
        forward,
        "T T",
        shape=lambda x, weights, **attrs: _convolved_sizes(sizes_of(x), sizes_of(weights), depthwise, **attrs),
        gradient=of_forward,
        samples=samples,
        **shared,
    )
    define_op(
        for_images,
        "index T T",
        shape=_transposed_shape,
        gradient=of_images_gradient,
        samples=[Sample(list(x), weights, y, **attrs) for x, weights, y, attrs in tried],
        **shared,
    )
    define_op(
        for_weights,
        "T index T",
        shape=lambda x, sizes, g, *, data_format, **attrs: shapes.with_rank(
            array.shape_from_tensor(sizes), len(data_format)
        ),
        gradient=of_weights_gradient,
        samples=[Sample(x, list(weights), y, **attrs) for x, weights, y, attrs in tried],
        **shared,
    )


IMAGE_SAMPLES = [
    Sample((2, 3, 4, 2), (3, 2, 2, 3), **convolution_attrs(2, "SAME", "NHWC", 1)),
    Sample((2, 2, 3, 4), (2, 2, 2, 3), **convolution_attrs(1, [[0, 0], [0, 0], [1, 0], [0, 2]], "NCHW", 2)),
]
define_convolution("Conv2D", "Conv2DBackpropInput", "Conv2DBackpropFilter", IMAGE_SAMPLES)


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
    return make("Conv2D", input, weights, name=name, **convolution_attrs(strides, padding, data_format, dilations))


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
    attrs = convolution_attrs(strides, padding, data_format, dilations)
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
    attrs = convolution_attrs(strides, padding, data_format, dilations)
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


def atrous_conv2d(value: Any, filters: Any, rate: int, padding: str, name: str | None = None) -> Tensor:
    """`conv2d` with stride 1, and with the filter's elements `rate` apart."""
    with name_scope(name, "convolution", [value, filters]) as scope:
        return conv2d(value, filters, 1, padding, dilations=rate, name=scope)


def atrous_conv2d_transpose(
    value: Any, filters: Any, output_shape: Any, rate: int, padding: str, name: str | None = None
) -> Tensor:
    """The transpose of the `atrous_conv2d` that takes images of `output_shape` to the shape of `value`."""
    name = name or "atrous_conv2d_transpose"
    return conv2d_transpose(value, filters, output_shape, 1, padding, name=name, dilations=rate)
