"""The patches under a sliding window, and the morphology that is made of them."""

from __future__ import annotations

from collections.abc import Sequence
from math import prod
from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.nn import pooling, windows

__all__ = ["dilation2d", "erosion2d", "max_pool_with_argmax"]


def _patches_shape(
    x: Tensor, *, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str
) -> Sizes:
    batch, *sizes, channels = shapes.with_rank(sizes_of(x), len(ksizes))
    stops = [windows.stops(size, ksizes[at], at, strides, rates[at], padding, ()) for at, size in enumerate(sizes, 1)]
    return batch, *stops, channels and channels * prod(ksizes)


_WINDOW: dict[str, Any] = {"ksizes": (1, 2, 3, 1), "strides": (1, 2, 1, 1), "rates": (1, 1, 2, 1), "padding": "SAME"}
define_op(
    "ExtractImagePatches",
    "T",
    types=dtypes.NUMBERS | {dtypes.bool},
    shape=_patches_shape,
    gradient=lambda op, gradient: [make("_FoldPatches", gradient, array.shape(op.inputs[0]), **attrs_of(op))],
    samples=[Sample((2, 3, 4, 2), **_WINDOW)],
)
define_op(
    "_FoldPatches",
    "T index",
    types=dtypes.NUMBERS,
    shape=lambda patches, shape, **attrs: array.shape_from_tensor(shape),
    gradient=lambda op, gradient: [make("ExtractImagePatches", gradient, **attrs_of(op)), None],
    samples=[Sample((2, 2, 4, 12), [2, 3, 4, 2], **_WINDOW)],
)


def _patches(x: Any, data_format: str, padding: str, name: str | None, **window: Any) -> Tensor:
    attrs = {key: windows.within_channels(value, key, data_format) for key, value in window.items()}
    return make("ExtractImagePatches", x, padding=windows.named_padding(padding), name=name, **attrs)


def extract_image_patches(
    images: Any,
    ksizes: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    sizes: Any = None,
) -> Tensor:
    """For each stop of a window over a batch, the pixels under it, row by row, as the channels of one pixel."""
    ksizes = renamed_argument("sizes", sizes, "ksizes", ksizes)
    return _patches(images, "NHWC", padding, name, ksizes=ksizes, strides=strides, rates=rates)


def extract_patches(images: Any, sizes: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    """`extract_image_patches`, under its later name."""
    return extract_image_patches(images, sizes, strides, rates, padding, name)


def extract_volume_patches(input: Any, ksizes: Any, strides: Any, padding: str, name: str | None = None) -> Tensor:
    """`extract_image_patches`, with three spatial axes."""
    return _patches(input, "NDHWC", padding, name, ksizes=ksizes, strides=strides, rates=1)


def dilation2d(
    input: Any,
    filter: Any = None,
    strides: Any = None,
    rates: Any = None,
    padding: Any = None,
    name: str | None = None,
    filters: Any = None,
    dilations: Any = None,
) -> Tensor:
    """For each stop of the filter, [height, width, channels], the largest sum of a pixel and the value over it."""
    with name_scope(name, "Dilation2D", [input]) as scope:
        input = convert_to_tensor(input)
        filter = convert_to_tensor(renamed_argument("filters", filters, "filter", filter), input.dtype)
        height, width, _ = shapes.with_rank(sizes_of(filter), 3)
        if height is None or width is None:
            raise ValueError(f"The filter's height and width must be known, but its shape is {filter.shape}.")
        window = [height, width], strides, renamed_argument("dilations", dilations, "rates", rates), padding

        def spread(x: Tensor) -> Tensor:
            patches = extract_image_patches(x, *window)
            return array.reshape(patches, array.concat([array.shape(patches)[:3], array.shape(filter)], 0))

        sums = array.where_v2(spread(array.ones_like(input, dtypes.bool)), spread(input) + filter, input.dtype.min)
        return math.reduce_max(sums, [3, 4], name=scope)


def erosion2d(value: Any, kernel: Any, strides: Any, rates: Any, padding: str, name: str | None = None) -> Tensor:
    """The dual of `dilation2d`: the smallest difference."""
    with name_scope(name, "erosion2d", [value, kernel]) as scope:
        dilated = dilation2d(math.negative(value), array.reverse(kernel, [0, 1]), strides, rates, padding)
        return math.negative(dilated, name=scope)


class PooledWithPlaces(NamedTuple):
    """The largest elements, and where each was in its flattened image."""

    output: Tensor
    argmax: Tensor


def max_pool_with_argmax(
    input: Any,
    ksize: Any,
    strides: Any,
    padding: str,
    data_format: str = "NHWC",
    Targmax: Any = None,  # noqa: N803
    name: str | None = None,
    output_dtype: Any = None,
    include_batch_in_index: bool = False,
) -> PooledWithPlaces:
    """`max_pool`, and the place of each result: of equal elements, the first."""
    if data_format != "NHWC":
        raise ValueError(f"max_pool_with_argmax takes only NHWC, not {data_format!r}.")
    with name_scope(name, "MaxPoolWithArgmax", [input]) as scope:
        x = convert_to_tensor(input)
        pooled, sizes = pooling.max_pool(x, ksize, strides, padding, name=scope), array.shape(x, out_type=dtypes.int64)
        places = array.reshape(math.range(math.reduce_prod(sizes)), sizes)

        def spread(values: Tensor) -> Tensor:
            patches = extract_image_patches(values, ksize, strides, 1, padding)
            return array.reshape(patches, array.concat([array.shape(pooled)[:3], [-1, array.shape(x)[3]]], 0))

        # Counted from 1, since the padding is 0.
        counted = spread(places + 1)
        is_largest = math.equal(spread(x), pooled[:, :, :, None]) & (counted > 0)
        first = math.reduce_min(array.where_v2(is_largest, counted - 1, dtypes.int64.max), 3)
        first = first if include_batch_in_index else first % math.reduce_prod(sizes[1:])
        first.set_shape(pooled.shape)
        dtype = renamed_argument("output_dtype", output_dtype, "Targmax", Targmax) or dtypes.int64
        return PooledWithPlaces(pooled, math.cast(first, dtype))
