"""Ops that join tensors, or cut one into pieces."""

from __future__ import annotations

import functools
import numbers
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph import shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Dimension, Size, Sizes
from rayflow.graph.tensors import Operand, Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels.array.joining import even_sizes, piece_sizes
from rayflow.ops import array, math
from rayflow.ops.array.known import rearranged, static_axis, static_rank
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_index, convert_to_tensor, make, make_op
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.static import constant_value

__all__ = ["concat", "concat_v2", "pack", "split", "stack", "unpack", "unstack"]


def or_zeros(op: Operation, gradients: Sequence[Tensor | None]) -> list[Tensor]:
    """The gradient of each output, which is zeros for one that nothing used."""
    return [array.zeros_like(y) if g is None else g for y, g in zip(op.outputs, gradients, strict=True)]


def _stacked(*values: Tensor, axis: int) -> Sizes:
    sizes = functools.reduce(shapes.merge, map(sizes_of, values))
    if sizes is None:
        return None
    at = shapes.normalize_axis(axis, len(sizes) + 1)
    return (*sizes[:at], len(values), *sizes[at:])


def _unstacked(value: Tensor, *, num: int, axis: int) -> list[OutputSpec]:
    sizes = sizes_of(value)
    if sizes is not None:
        at = shapes.normalize_axis(axis, len(sizes))
        if sizes[at] not in (None, num):
            raise ValueError(f"Cannot unstack an axis of size {sizes[at]} into {num} tensors")
        sizes = sizes[:at] + sizes[at + 1 :]
    return [(value.dtype, sizes)] * num


define_op(
    "Pack",
    "T*",
    shape=_stacked,
    gradient=lambda op, gradient: unstack(gradient, len(op.inputs), attrs_of(op)["axis"]),
    static_value=rearranged("Pack", slice(None)),
    samples=[Sample((2, 3), (2, 3), axis=0), Sample((2,), (2,), (2,), axis=-1), Sample((), (), axis=0)],
)
define_op(
    "Unpack",
    "T",
    outputs=_unstacked,
    gradient=lambda op, *gradients: [stack(or_zeros(op, gradients), attrs_of(op)["axis"])],
    static_value=rearranged("Unpack"),
    samples=[Sample((2, 3), num=3, axis=-1), Sample((1,), num=1, axis=0)],
)


def stack(values: Any, axis: int = 0, name: str | None = "stack") -> Tensor:
    """Tensors of one shape, joined along a new axis."""
    if axis == 0 or (isinstance(values, (list, tuple)) and not values):
        return convert_to_tensor(values, name=name or "stack")
    return make("Pack", *values, axis=int(axis), name=name or "stack")


def unstack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unstack") -> list[Tensor]:
    """The slices along an axis, without that axis. `num` is their number, where the static shape lacks it."""
    with name_scope(name, "unstack", [value]) as scope:
        value = convert_to_tensor(value)
        sizes = sizes_of(value)
        if num is None and sizes is not None:
            num = sizes[shapes.normalize_axis(axis, len(sizes))]
        if num is None:
            raise ValueError(f"Cannot infer the number of tensors from the shape {value.shape}. Pass `num`.")
        return list(make_op("Unpack", value, num=shapes.as_size(num), axis=int(axis), name=scope).outputs)


def pack(values: Any, axis: int = 0, name: str | None = "pack") -> Tensor:
    """`stack`, by its name before TF 1.0."""
    return stack(values, axis, name)


def unpack(value: Any, num: int | None = None, axis: int = 0, name: str | None = "unpack") -> list[Tensor]:
    """`unstack`, by its name before TF 1.0."""
    return unstack(value, num, axis, name)


def _concatenated(*inputs: Tensor) -> Sizes:
    *values, axis = inputs
    rank = next((rank for rank in map(static_rank, values) if rank is not None), None)
    if rank is None:
        return None
    if rank == 0:
        raise ValueError("Scalars cannot be concatenated. Use tf.stack")
    parts = [shapes.with_rank(sizes_of(value), rank) for value in values]
    at = static_axis(axis, rank)
    if at is None:
        return (None,) * rank
    lengths: list[Any] = [sizes[at] for sizes in parts]
    others: Any = functools.reduce(shapes.merge, [_resized(sizes, at, None) for sizes in parts])
    return _resized(others, at, None if None in lengths else sum(lengths))


def _resized(sizes: tuple[Size, ...], axis: int, size: Size) -> Sizes:
    return (*sizes[:axis], size, *sizes[axis + 1 :])


def _concat_gradient(op: Operation, gradient: Any) -> list[Any]:
    *values, axis = op.inputs
    rank = static_rank(op.outputs[0])
    at = None if rank is None else static_axis(axis, rank)
    lengths = [array.shape(value)[axis] if at is None else array.size_along(value, at) for value in values]
    if not isinstance(gradient, IndexedSlices) or at is None:
        return [*split(convert_to_tensor(gradient), lengths, axis), None]
    if at > 0:
        pieces = zip(split(gradient.values, lengths, at), values, strict=True)
        return [*[IndexedSlices(piece, gradient.indices, array.shape(value)) for piece, value in pieces], None]
    gradients, rows = [], gradient.indices
    for value, length in zip(values, lengths, strict=True):
        length = math.cast(length, rows.dtype)
        mine = array.reshape(array.where((rows >= 0) & (rows < length)), [-1])
        own_values, own_rows = array.gather(gradient.values, mine), array.gather(rows, mine)
        gradients.append(IndexedSlices(own_values, own_rows, array.shape(value)))
        rows = rows - length
    return [*gradients, None]


define_op(
    "ConcatV2",
    "T* index",
    shape=_concatenated,
    gradient=_concat_gradient,
    keeps_sparse=True,
    static_value=rearranged("ConcatV2", slice(-1)),
    samples=[Sample((2, 3), (1, 3), 0), Sample((2, 1), (2, 0), (2, 2), -1)],
)


def concat(values: Any, axis: Any, name: str | None = "concat") -> Tensor:
    """Tensors joined along an axis that they have. `concat(axis, values)`, the order before TF 1.0, works too."""
    if isinstance(axis, (list, tuple)) and not isinstance(values, (list, tuple)):
        values, axis = axis, values
    parts = values if isinstance(values, (list, tuple)) else [values]
    if not parts:
        raise ValueError("tf.concat needs at least one tensor.")
    if len(parts) == 1:
        return identity(convert_to_tensor(parts[0]), name=name or "concat")
    return make("ConcatV2", *parts, axis, name=name or "concat")


def concat_v2(values: Any, axis: Any, name: str | None = "concat_v2") -> Tensor:
    """`concat`, by its name in TF 0.12."""
    return concat(values, axis, name)


def _pieces(value: Tensor, axis: Tensor, count: int, lengths: list[int] | None) -> list[OutputSpec]:
    """The outputs of a split into these lengths, or if there are none, into equal ones."""
    sizes = sizes_of(value)
    at = None if sizes is None else static_axis(axis, len(sizes))
    if sizes is None or at is None:
        return [(value.dtype, sizes and (None,) * len(sizes))] * count
    total = sizes[at]
    if total is None:
        lengths = lengths or [-1] * count
    else:
        lengths = even_sizes(total, count) if lengths is None else piece_sizes(total, lengths)
    return [(value.dtype, _resized(sizes, at, None if length < 0 else length)) for length in lengths]


def _uneven_pieces(value: Tensor, size_splits: Tensor, axis: Tensor, *, num_split: int) -> list[OutputSpec]:
    shapes.merge(sizes_of(size_splits), (num_split,))
    lengths, sizes = constant_value(size_splits), sizes_of(value)
    if lengths is not None:
        return _pieces(value, axis, num_split, lengths.tolist())
    if sizes is not None:
        at = static_axis(axis, len(sizes))
        sizes = (None,) * len(sizes) if at is None else _resized(sizes, at, None)
    return [(value.dtype, sizes)] * num_split


define_op(
    "Split",
    "index T",
    outputs=lambda axis, value, *, num_split: _pieces(value, axis, num_split, None),
    gradient=lambda op, *gradients: [None, concat(or_zeros(op, gradients), op.inputs[0])],
    static_value=rearranged("Split", slice(1, 2)),
    samples=[Sample(-1, (2, 4), num_split=2), Sample(0, (2,), num_split=1)],
)
define_op(
    "SplitV",
    "T index index",
    outputs=_uneven_pieces,
    gradient=lambda op, *gradients: [concat(or_zeros(op, gradients), op.inputs[2]), None, None],
    static_value=rearranged("SplitV"),
    samples=[Sample((2, 4), [1, -1, 1], 1, num_split=3)],
)


def split(
    value: Any, num_or_size_splits: Any, axis: Any = 0, num: int | None = None, name: str | None = "split"
) -> list[Tensor]:
    """The tensor cut along an axis into so many equal pieces, or into pieces of these sizes, of which one may be -1.

    `split(axis, num, value)`, the order before TF 1.0, works too.
    """
    if isinstance(value, numbers.Integral) and isinstance(axis, (Operand, np.ndarray, list)):
        value, axis = axis, value
    with name_scope(name, "split", [value]) as scope:
        if isinstance(num_or_size_splits, (numbers.Integral, Dimension)):
            return list(make_op("Split", axis, value, num_split=_positive(num_or_size_splits), name=scope).outputs)
        lengths = convert_index(num_or_size_splits)
        if sizes_of(lengths) == ():
            raise ValueError("The number of pieces of a split must be a Python integer, not a tensor.")
        if num is None:
            (num,) = shapes.with_rank(sizes_of(lengths), 1)
        if num is None:
            raise ValueError(f"Cannot infer the number of pieces from {lengths}. Pass `num`.")
        return list(make_op("SplitV", value, lengths, axis, num_split=_positive(num), name=scope).outputs)


def _positive(count: Any) -> int:
    if int(count) < 1:
        raise ValueError(f"tf.split makes at least one piece, not {count}.")
    return int(count)
