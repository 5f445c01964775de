"""The largest or the average element in each window of an image."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.build import make, renamed_argument
from rayflow.ops.math.families import sizes_in
from rayflow.ops.nn import windows

__all__ = ["avg_pool", "avg_pool2d", "max_pool", "max_pool2d"]


def _attrs(ksize: Any, strides: Any, padding: Any, data_format: str | None) -> dict[str, Any]:
    data_format = windows.checked_format(data_format)
    return windows.padding_attrs(padding, data_format) | {
        "ksize": windows.for_each_axis(ksize, "ksize", data_format),
        "strides": windows.for_each_axis(strides, "strides", data_format),
        "data_format": data_format,
    }


def _pooled_shape(
    images: Tensor,
    *others: Tensor,
    ksize: Sequence[int],
    strides: Sequence[int],
    padding: str,
    explicit_paddings: Sequence[int],
    data_format: str,
) -> Sizes:
    return tuple(
        windows.stops(size, ksize[axis], axis, strides, 1, padding, explicit_paddings)
        for axis, size in enumerate(shapes.with_rank(sizes_of(images), 4))
    )


def _transposed_by(op_type: str) -> Callable[..., list[Tensor | None]]:
    """The gradient of an op that moves values to or from the maxima: the op that moves them the other way."""
    return lambda op, g: [None, None, make(op_type, *op.inputs[:2], g, **attrs_of(op))]


def _average_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    result = make("AvgPoolGrad", array.shape(op.inputs[0]), g, **attrs_of(op))
    result.set_shape(op.inputs[0].shape)
    return [result]


_OVERLAPPING = _attrs(3, [2, 1], "SAME", "NHWC")
_APART = _attrs(2, 2, "VALID", "NCHW")
_POOLS = [Sample((2, 3, 4, 2), **_OVERLAPPING), Sample((2, 1, 5, 4), **_APART)]
_IMAGE_AND_MAXIMA = [[[[1.0, 3.0, 0.0, 2.0], [3.0, 2.0, 4.0, 1.0]]]], [[[[3.0, 4.0]]]]

define_op(
    "MaxPool",
    "T",
    types=dtypes.REALS,
    shape=_pooled_shape,
    gradient=lambda op, g: [make("MaxPoolGrad", op.inputs[0], op.outputs[0], g, **attrs_of(op))],
    samples=_POOLS,
)
define_op(
    "MaxPoolGrad",
    "T T T",
    types=dtypes.FLOATS,
    shape=lambda images, *others, **attrs: shapes.with_rank(sizes_of(images), 4),
    gradient=_transposed_by("MaxPoolGradGrad"),
    samples=[Sample(*_IMAGE_AND_MAXIMA, (1, 1, 1, 2), **_APART)],
)
define_op(
    "MaxPoolGradGrad",
    "T T T",
    types=dtypes.FLOATS,
    shape=_pooled_shape,
    gradient=_transposed_by("MaxPoolGrad"),
    samples=[Sample(*_IMAGE_AND_MAXIMA, (1, 1, 2, 4), **_APART)],
)
define_op("AvgPool", "T", types=dtypes.FLOATS, shape=_pooled_shape, gradient=_average_gradient, samples=_POOLS)
define_op(
    "AvgPoolGrad",
    "index T",
    types=dtypes.FLOATS,
    shape=lambda sizes, g, **attrs: shapes.with_rank(sizes_in(sizes), 4),
    gradient=lambda op, g: [None, make("AvgPool", g, **attrs_of(op))],
    samples=[Sample([2, 3, 4, 2], (2, 2, 4, 2), **_OVERLAPPING)],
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
    value, attrs = renamed_argument("input", input, "value", value), _attrs(ksize, strides, padding, data_format)
    if attrs["explicit_paddings"]:
        raise ValueError("The padding of avg_pool must be 'SAME' or 'VALID'. For other amounts use tf.pad first.")
    return make("AvgPool", value, name=name, **attrs)


avg_pool2d = avg_pool
