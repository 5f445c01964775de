"""Ops that choose, group or interleave elements by the values of other tensors."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.array.joining import or_zeros
from rayflow.ops.array.known import row_shape, static_rank
from rayflow.ops.array.shaping import index_dtype
from rayflow.ops.build import convert_index, convert_to_tensor, convert_together, make, make_op
from rayflow.ops.static import constant_value

__all__ = [
    "boolean_mask",
    "dynamic_partition",
    "dynamic_stitch",
    "select",
    "sequence_mask",
    "unique",
    "unique_with_counts",
    "where",
    "where_v2",
]


def _selected(condition: Tensor, x: Tensor, y: Tensor) -> Sizes:
    sizes, chooser = shapes.merge(sizes_of(x), sizes_of(y)), sizes_of(condition)
    if not chooser:
        return sizes
    if len(chooser) == 1 and sizes != ():
        return sizes and shapes.merge(sizes, chooser + sizes[1:])
    return shapes.merge(sizes, chooser)


def _select_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    condition, zeros = op.inputs[0], array.zeros_like(gradient)
    return [None, select(condition, gradient, zeros), select(condition, zeros, gradient)]


def _select_v2_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    (condition, x, y), zero = op.inputs, array.zeros([], gradient.dtype)
    for_x, for_y = where_v2(condition, gradient, zero), where_v2(condition, zero, gradient)
    return [None, math.unbroadcast(for_x, x), math.unbroadcast(for_y, y)]


define_op(
    "Where",
    "T",
    types=dtypes.NUMBERS | {dtypes.bool},
    dtype=dtypes.int64,
    shape=lambda condition: (None, static_rank(condition)),
    samples=[Sample([[True, False], [True, True]])],
)
define_op(
    "Select",
    "bool T T",
    shape=_selected,
    gradient=_select_gradient,
    samples=[Sample([True, False], (2,), (2,)), Sample([True, False], (2, 3), (2, 3)), Sample(False, (2,), (2,))],
)
define_op(
    "SelectV2",
    "bool T T",
    shape=lambda *inputs: functools.reduce(shapes.broadcast, map(sizes_of, inputs)),
    gradient=_select_v2_gradient,
    samples=[Sample([True, False, True], (2, 1), ())],
)


def _where(op_type: str, condition: Any, x: Any, y: Any, name: str | None) -> Tensor:
    if x is None and y is None:
        return make("Where", condition, name=name)
    if x is None or y is None:
        raise ValueError("x and y must both be given, or both be None.")
    return make(op_type, condition, x, y, name=name)


def where(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """Elements or rows of `x` where `condition` holds, and of `y` elsewhere. Alone, the coordinates where it does."""
    return _where("Select", condition, x, y, name)


def where_v2(condition: Any, x: Any = None, y: Any = None, name: str | None = None) -> Tensor:
    """`where`, but the three are broadcast against each other."""
    return _where("SelectV2", condition, x, y, name)


def select(condition: Any, t: Any, e: Any, name: str | None = None) -> Tensor:
    """`where`, by its name before TF 1.0."""
    return make("Select", condition, t, e, name=name)


def boolean_mask(tensor: Any, mask: Any, name: str | None = "boolean_mask", axis: Any = None) -> Tensor:
    """The slices where `mask` holds. The axes that it covers, from `axis` on, become one."""
    with name_scope(name, "boolean_mask", [tensor, mask]):
        tensor, mask = convert_to_tensor(tensor), convert_to_tensor(mask)
        depth = static_rank(mask)
        if not depth:
            raise ValueError(f"A mask needs a known rank of 1 or more, not shape {mask.shape}. Use set_shape.")
        known_axis = 0 if axis is None else constant_value(convert_index(axis))
        start: Any = axis if known_axis is None else int(known_axis)
        if known_axis is not None and sizes_of(tensor) is not None:
            start = shapes.normalize_axis(start, len(tensor.shape))
            tensor.shape[start : start + depth].assert_is_compatible_with(mask.shape)
        shape = array.shape(tensor)
        merged = array.reshape(tensor, array.concat([shape[:start], [array.size(mask)], shape[start + depth :]], 0))
        return array.gather(merged, array.squeeze(where(array.reshape(mask, [-1])), 1), axis=start)


def sequence_mask(lengths: Any, maxlen: Any = None, dtype: Any = dtypes.bool, name: str | None = None) -> Tensor:
    """A new last axis of size `maxlen`, by default the longest length, that holds for the first `lengths` places."""
    with name_scope(name, "SequenceMask", [lengths, maxlen]):
        lengths = convert_to_tensor(lengths)
        maxlen = math.maximum(math.reduce_max(lengths), 0) if maxlen is None else convert_to_tensor(maxlen)
        if sizes_of(maxlen):
            raise ValueError(f"maxlen must be a scalar, but has shape {maxlen.shape}.")
        return math.cast(math.range(maxlen) < math.cast(array.expand_dims(lengths, -1), maxlen.dtype), dtype)


class Unique(NamedTuple):
    """The distinct values, and for each element its place among them."""

    y: Tensor
    idx: Tensor


class UniqueWithCounts(NamedTuple):
    """The distinct values, each element's place among them, and how often each occurs."""

    y: Tensor
    idx: Tensor
    count: Tensor  # type: ignore[assignment]


def _distinct(x: Tensor, *, out_idx: DType) -> list[OutputSpec]:
    return [(x.dtype, (None,)), (out_idx, shapes.with_rank(sizes_of(x), 1))]


_REPEATS = [Sample([4, 1, 4, 9], out_idx=dtypes.int32)]
define_op("Unique", "T", types=dtypes.VALUES, outputs=_distinct, gradient=None, samples=_REPEATS)
define_op(
    "UniqueWithCounts",
    "T",
    types=dtypes.VALUES,
    outputs=lambda x, *, out_idx: [*_distinct(x, out_idx=out_idx), (out_idx, (None,))],
    gradient=None,
    samples=_REPEATS,
)


def unique(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> Unique:
    """The distinct values of a vector in the order of their first appearance, and where each element went."""
    return Unique(*make_op("Unique", x, out_idx=index_dtype(out_idx), name=name).outputs)


def unique_with_counts(x: Any, out_idx: Any = dtypes.int32, name: str | None = None) -> UniqueWithCounts:
    """`unique`, and how often each value occurs."""
    return UniqueWithCounts(*make_op("UniqueWithCounts", x, out_idx=index_dtype(out_idx), name=name).outputs)


def _partitioned(data: Tensor, partitions: Tensor, *, num_partitions: int) -> list[OutputSpec]:
    if num_partitions < 1:
        raise ValueError(f"num_partitions must be at least 1, not {num_partitions}")
    row = row_shape(data, partitions)
    return [(data.dtype, None if row is None else (None, *row))] * num_partitions


def _partition_gradient(op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
    data, partitions = op.inputs
    places = array.reshape(math.range(array.size(partitions)), array.shape(partitions))
    origins = dynamic_partition(places, partitions, attrs_of(op)["num_partitions"])
    return [array.reshape_like(dynamic_stitch(origins, or_zeros(op, gradients)), data), None]


def _stitched(*inputs: Tensor) -> list[OutputSpec]:
    indices, data = inputs[: len(inputs) // 2], inputs[len(inputs) // 2 :]
    if any(at.dtype not in dtypes.INDICES for at in indices) or any(part.dtype != data[0].dtype for part in data):
        raise TypeError("tf.dynamic_stitch takes integer indices, and data of one dtype. Convert them with tf.cast.")
    row = functools.reduce(shapes.merge, map(row_shape, data, indices))
    values: list[Any] = [constant_value(at) for at in indices]
    count = None if any(v is None for v in values) else max(int(v.max(initial=-1)) for v in values) + 1
    return [(data[0].dtype, None if row is None else (count, *row))]


def _stitch_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    """Each row gets the gradient of the place that it went to, unless a later row took that place."""
    indices, data = op.inputs[: len(op.inputs) // 2], op.inputs[len(op.inputs) // 2 :]
    places = array.concat([math.cast(array.reshape(at, [-1]), dtypes.int64) for at in indices], 0)
    order = math.range(array.size(places))
    rows = array.gather(gradient, places)
    kept = math.equal(array.gather(dynamic_stitch([places], [order]), places), order)
    parts = array.split(select(kept, rows, array.zeros_like(rows)), [array.size(at) for at in indices])
    return [*[None] * len(indices), *map(array.reshape_like, parts, data)]


define_op(
    "DynamicPartition",
    "T index",
    outputs=_partitioned,
    gradient=_partition_gradient,
    samples=[Sample((4, 2), [2, 0, 0, 2], num_partitions=3)],
)
define_op(
    "DynamicStitch",
    "any*",
    outputs=_stitched,
    gradient=_stitch_gradient,
    samples=[Sample([2, 0], [[1], [2]], (2, 2), (2, 1, 2))],
)


def dynamic_partition(data: Any, partitions: Any, num_partitions: int, name: str | None = None) -> list[Tensor]:
    """The rows of `data`, dealt in order into the tensors that `partitions` names."""
    return list(make_op("DynamicPartition", data, partitions, num_partitions=int(num_partitions), name=name).outputs)


def dynamic_stitch(indices: Sequence[Any], data: Sequence[Any], name: str | None = None) -> Tensor:
    """One tensor whose row `indices[m][i]` is `data[m][i]`. Where an index repeats, the later row wins."""
    if len(indices) != len(data) or not len(data):
        raise ValueError(f"tf.dynamic_stitch needs indices for each tensor, but got {len(indices)} for {len(data)}.")
    with name_scope(name, "DynamicStitch", [*indices, *data]) as scope:
        return make("DynamicStitch", *map(convert_index, indices), *convert_together(*data), name=scope)
