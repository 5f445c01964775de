"""The largest or the average element in each window of a sequence, an image or a volume."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.nn import windows
from rayflow.ops.nn.atrous import with_space_to_batch

__all__ = [
    "avg_pool", "avg_pool1d", "avg_pool2d", "avg_pool3d", "avg_pool_v2", "max_pool", "max_pool1d", "max_pool2d",
    "max_pool3d", "max_pool_v2", "pool",
]  # fmt: skip


def _attrs(ksize: Any, strides: Any, padding: Any, data_format: str | None) -> dict[str, Any]:
    data_format = windows.checked_format(data_format)
    return windows.padding_attrs(padding, data_format) | {
        "ksize": windows.for_each_axis(ksize, "ksize", data_format),
        "strides": windows.for_each_axis(strides, "strides", data_format),
        "data_format": data_format,
    }


def _volume_attrs(ksize: Any, strides: Any, padding: Any, data_format: str | None) -> dict[str, Any]:
    data_format = windows.checked_format(data_format, 3)
    return {
        "ksize": windows.within_channels(ksize, "ksize", data_format),
        "strides": windows.within_channels(strides, "strides", data_format),
        "padding": windows.named_padding(padding),
        "data_format": data_format,
    }


def pooled_sizes(
    images: Sizes,
    *,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int] = (),
    **attrs: Any,
) -> Sizes:
    """The shape that has an element for each stop of a window."""
    return tuple(
        windows.stops(size, ksize[axis], axis, strides, 1, padding, explicit_paddings)
        for axis, size in enumerate(shapes.with_rank(images, len(ksize)))
    )


def _pooled_shape(images: Tensor, *others: Tensor, **attrs: Any) -> Sizes:
    return pooled_sizes(sizes_of(images), **attrs)


def _transposed_by(op_type: str) -> Callable[..., list[Tensor | None]]:
    """The gradient of an op that moves values to or from the maxima: the op that moves them the other way."""
    return lambda op, g: [None, None, make(op_type, *op.inputs[:2], g, **attrs_of(op))]


def _define_pooling(maximum: str, average: str, overlapping: Sample, apart: Sample) -> None:
    """Define the two poolings of one rank, with their gradient ops. `apart` has windows of 2, with channels first."""

    def average_gradient(op: Operation, g: Tensor) -> list[Tensor]:
        result = make(average + "Grad", array.shape(op.inputs[0]), g, **attrs_of(op))
        result.set_shape(op.inputs[0].shape)
        return [result]

    # Two windows side by side, of which the first has a tie.
    rank = len(apart.attrs["ksize"])
    image = np.broadcast_to([[1.0, 3.0, 0.0, 2.0], [3.0, 2.0, 4.0, 1.0]], (1, 1, *[2] * (rank - 3), 4))
    maxima = np.array([3.0, 4.0], ndmin=rank)
    (sizes,) = overlapping.inputs
    define_op(
        maximum,
        "T",
        types=dtypes.REALS,
        shape=_pooled_shape,
        gradient=lambda op, g: [make(maximum + "Grad", op.inputs[0], op.outputs[0], g, **attrs_of(op))],
        samples=[overlapping, apart],
    )
    define_op(
        maximum + "Grad",
        "T T T",
        types=dtypes.FLOATS,
        shape=lambda images, *others, **attrs: shapes.with_rank(sizes_of(images), rank),
        gradient=_transposed_by(maximum + "GradGrad"),
        samples=[Sample(image.tolist(), maxima.tolist(), maxima.shape, **apart.attrs)],
    )
    define_op(
        maximum + "GradGrad",
        "T T T",
        types=dtypes.FLOATS,
        shape=_pooled_shape,
        gradient=_transposed_by(maximum + "Grad"),
        samples=[Sample(image.tolist(), maxima.tolist(), image.shape, **apart.attrs)],
    )
    define_op(
        average, "T", types=dtypes.FLOATS, shape=_pooled_shape, gradient=average_gradient, samples=[overlapping, apart]
    )
    define_op(
        average + "Grad",
        "index T",
        types=dtypes.FLOATS,
        shape=lambda sizes, g, **attrs: shapes.with_rank(array.shape_from_tensor(sizes), rank),
        gradient=lambda op, g: [None, make(average, g, **attrs_of(op))],
        samples=[Sample(list(sizes), pooled_sizes(sizes, **overlapping.attrs), **overlapping.attrs)],
    )


_define_pooling(
    "MaxPool",
    "AvgPool",
    Sample((2, 3, 4, 2), **_attrs(3, [2, 1], "SAME", "NHWC")),
    Sample((2, 1, 5, 4), **_attrs(2, 2, "VALID", "NCHW")),
)
_define_pooling(
    "MaxPool3D",
    "AvgPool3D",
    Sample((2, 3, 3, 2, 2), **_volume_attrs([2, 3, 2], [1, 2, 1], "SAME", "NDHWC")),
    Sample((1, 2, 5, 2, 4), **_volume_attrs(2, 2, "VALID", "NCDHW")),
)


def max_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: Any,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The largest element in each window of a batch of images. In a tie, the first gets the gradient."""
    value = renamed_argument("input", input, "value", value)
    return make("MaxPool", value, name=name, **_attrs(ksize, strides, padding, data_format))


def max_pool2d(
    input: Any, ksize: Any, strides: Any, padding: Any, data_format: str = "NHWC", name: str | None = None
) -> Tensor:
    """The same as `max_pool`."""
    return max_pool(input, ksize, strides, padding, data_format, name or "MaxPool2d")


def avg_pool(
    value: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    name: str | None = None,
    input: Any = None,
) -> Tensor:
    """The mean of each window of a batch of images. Padding does not count in it."""
    value = renamed_argument("input", input, "value", value)
    return make("AvgPool", value, name=name, **_attrs(ksize, strides, windows.named_padding(padding), data_format))


avg_pool2d = avg_pool


def _pool_sequences(
    pool_images: Callable[..., Tensor], input: Any, ksize: Any, strides: Any, padding: str, data_format: str, name: str
) -> Tensor:
    data_format = windows.format_like(data_format, 1)
    row = data_format.index("W")
    with name_scope(name, values=[input]) as scope:
        window, steps = (
            windows.as_one_row(ksize, "ksize", data_format),
            windows.as_one_row(strides, "strides", data_format),
        )
        pooled = pool_images(array.expand_dims(input, row), window, steps, padding, windows.format_like(data_format, 2))
        return array.squeeze(pooled, [row], name=scope)


def max_pool1d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """`max_pool` for a batch of sequences."""
    return _pool_sequences(max_pool, input, ksize, strides, padding, data_format, name or "MaxPool1d")


def avg_pool1d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NWC", name: str | None = None
) -> Tensor:
    """`avg_pool` for a batch of sequences."""
    return _pool_sequences(avg_pool, input, ksize, strides, padding, data_format, name or "AvgPool1D")


def max_pool3d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """`max_pool` for a batch of volumes."""
    return make("MaxPool3D", input, name=name, **_volume_attrs(ksize, strides, padding, data_format))


def avg_pool3d(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str = "NDHWC", name: str | None = None
) -> Tensor:
    """`avg_pool` for a batch of volumes."""
    return make("AvgPool3D", input, name=name, **_volume_attrs(ksize, strides, padding, data_format))


_BY_SPATIAL_AXES: dict[str, dict[int, Callable[..., Tensor]]] = {
    "MAX": {1: max_pool1d, 2: max_pool, 3: max_pool3d},
    "AVG": {1: avg_pool1d, 2: avg_pool, 3: avg_pool3d},
}


def _of_any_rank(
    kind: str, input: Any, ksize: Any, strides: Any, padding: str, layout: str | None, name: Any
) -> Tensor:
    input = convert_to_tensor(input)
    spatial = len(layout) - 2 if layout and input.shape.ndims is None else windows.spatial_count(input)
    return _BY_SPATIAL_AXES[kind][spatial](input, ksize, strides, padding, windows.format_like(layout, spatial), name)


def max_pool_v2(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`max_pool` for sequences, images or volumes, as the rank of `input` says."""
    return _of_any_rank("MAX", input, ksize, strides, padding, data_format, name)


def avg_pool_v2(
    input: Any, ksize: Any, strides: Any, padding: str, data_format: str | None = None, name: str | None = None
) -> Tensor:
    """`avg_pool` for sequences, images or volumes, as the rank of `input` says."""
    return _of_any_rank("AVG", input, ksize, strides, padding, data_format, name)


def pool(
    input: Any,
    window_shape: Sequence[int],
    pooling_type: str,
    padding: str,
    dilation_rate: Sequence[int] | None = None,
    strides: Sequence[int] | None = None,
    name: str | None = None,
    data_format: str | None = None,
    dilations: Sequence[int] | None = None,
) -> Tensor:
    """The "MAX" or "AVG" of each window, whose elements are `dilation_rate` apart, along 1, 2 or 3 axes."""
    spatial = len(window_shape)
    if pooling_type not in _BY_SPATIAL_AXES or spatial not in (1, 2, 3):
        raise ValueError(f"pool takes 'MAX' or 'AVG' and 1, 2 or 3 sizes, not {pooling_type!r} and {window_shape!r}.")
    data_format = windows.format_like(data_format, spatial)
    rates = windows.within_channels(
        renamed_argument("dilations", dilations, "dilation_rate", dilation_rate), "dilation_rate", data_format
    )
    if max(rates) > 1 and (padding != "VALID" or max(windows.for_each_axis(strides, "strides", data_format)) > 1):
        raise ValueError("Pooling with a dilation_rate above 1 needs VALID padding and strides of 1.")
    with name_scope(name, f"{pooling_type.lower()}_pool", [input]) as scope:

        def pooled(x: Any, _: int, padding: str) -> Tensor:
            return _BY_SPATIAL_AXES[pooling_type][spatial](x, window_shape, strides, padding, data_format, scope)

        axes = windows.spatial_axes(data_format)
        return with_space_to_batch(input, [rates[axis] for axis in axes], padding, pooled, window_shape, axes)
