"""Ops that take a regular part of a tensor, and `tensor[...]`."""

from __future__ import annotations

import builtins
import operator
from typing import Any

import numpy as np

from rayflow.graph import dtypes, hooks, shapes
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Size, Sizes
from rayflow.graph.tensors import Operand, Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels.array.slicing import decode_key
from rayflow.ops import array, math
from rayflow.ops.array.known import known_integers, rearranged, shape_from_tensor, static_rank
from rayflow.ops.build import convert_index, convert_to_tensor, make
from rayflow.ops.static import constant_value

__all__ = ["newaxis", "reverse", "reverse_v2", "slice", "strided_slice"]

newaxis = None

MASKS = ("begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask", "shrink_axis_mask")
_NO_MASKS = dict.fromkeys(MASKS, 0)


def _strided_shape(x: Tensor, *bounds: Tensor, **masks: int) -> Sizes:
    lengths = {shapes.with_rank(sizes_of(bound), 1)[0] for bound in bounds} - {None}
    if len(lengths) > 1:
        raise ValueError("begin, end and strides must be equally long")
    sizes, count = sizes_of(x), lengths.pop() if lengths else None
    if sizes is None or count is None:
        return None
    values = [constant_value(bound) for bound in bounds]
    # Any bounds show which items are indices, ranges and new axes.
    begin, end, strides = ((1,) * count if value is None else tuple(value.tolist()) for value in values)
    key = decode_key(begin, end, strides, *[masks[mask] for mask in MASKS])
    spare = len(sizes) - (len(key) - 1 - key.count(None))
    if spare < 0:
        raise ValueError(f"Too many indices for a tensor of rank {len(sizes)}")
    result: list[Size] = []
    axes = iter(sizes)
    for item in key:
        if item is None:
            result.append(1)
        elif item is ...:
            result += [next(axes) for _ in range(spare)]
        elif isinstance(item, builtins.slice):
            size, whole = next(axes), item.start is None and item.stop is None
            known = all(value is not None for value in (values[2:] if whole else values))
            result.append(len(range(size)[item]) if size is not None and known else None)
        elif (size := next(axes)) is not None and values[0] is not None and not -size <= item < size:
            raise ValueError(f"Index {item} is out of bounds for an axis of size {size}")
    return tuple(result)


def _strided_slice_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    x, *bounds = op.inputs
    return [make("StridedSliceGrad", array.shape(x), *bounds, gradient, **attrs_of(op)), None, None, None]


def _strided_slice_grad_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    return [None, None, None, None, make("StridedSlice", gradient, *op.inputs[1:4], **attrs_of(op))]


def _sample(*inputs: Any, **masks: Any) -> Sample:
    attrs: dict[str, Any] = _NO_MASKS | masks
    return Sample(*inputs, **attrs)


define_op(
    "StridedSlice",
    "T index index index",
    shape=_strided_shape,
    gradient=_strided_slice_gradient,
    static_value=rearranged("StridedSlice"),
    samples=[
        _sample((3, 4), [0, 3], [3, 0], [2, -1]),
        _sample((2, 3, 4), [0, 0, -1], [0, 0, 0], [1, 1, 1], ellipsis_mask=1, new_axis_mask=2, shrink_axis_mask=4),
    ],
)
define_op(
    "StridedSliceGrad",
    "index index index index T",
    shape=lambda shape, *others, **masks: shape_from_tensor(shape),
    gradient=_strided_slice_grad_gradient,
    samples=[_sample([3, 4], [1], [0], [1], (2, 4), end_mask=1)],
)


def strided_slice(
    input_: Any,
    begin: Any,
    end: Any,
    strides: Any = None,
    begin_mask: int = 0,
    end_mask: int = 0,
    ellipsis_mask: int = 0,
    new_axis_mask: int = 0,
    shrink_axis_mask: int = 0,
    var: Any = None,
    name: str | None = None,
) -> Tensor:
    """`input_[begin[0]:end[0]:strides[0], ...]`.

    Bit `i` of a mask changes item `i`: it leaves out its begin or its end, or makes it `...`, `None` or one index.
    With `var`, the result has an `assign` method, which writes to that part of the Variable.
    """
    masks = dict(zip(MASKS, (begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask), strict=True))
    with name_scope(name, "StridedSlice", [input_, begin, end, strides]) as scope:
        begin, end = convert_index(begin), convert_index(end)
        strides = array.ones_like(begin) if strides is None else convert_index(strides)
        part: Any = make("StridedSlice", input_, begin, end, strides, name=scope, **masks)

    def assign(value: Any, name: str | None = None) -> Tensor:
        with colocate_with(var):
            return make("StridedSliceAssign", var, begin, end, strides, value, name=name, **masks)

    if var is not None:
        part.assign = assign
    return part


def _encode_key(key: Any) -> tuple[list[Tensor], dict[str, int]]:
    """What is between a tensor's brackets, as StridedSlice's begin, end and strides, and its masks."""
    masks, items = dict(_NO_MASKS), []
    for at, item in enumerate(key if isinstance(key, (tuple, list)) else [key]):
        bit = 1 << at
        if isinstance(item, builtins.slice):
            masks["begin_mask"] |= bit * (item.start is None)
            masks["end_mask"] |= bit * (item.stop is None)
            parts = (item.start, 0), (item.stop, 0), (item.step, 1)
            items.append([default if part is None else _as_index(part) for part, default in parts])
        elif item is ... or item is None:
            masks["new_axis_mask" if item is None else "ellipsis_mask"] |= bit
            items.append([0, 0, 1])
        else:
            masks["shrink_axis_mask"] |= bit
            index = _as_index(item)
            # The end of a single index is not read, so a tensor's needs no op.
            items.append([index, index + 1 if isinstance(index, int) else 0, 1])
    wide = any(_is_wide(part) for item in items for part in item)
    dtype = dtypes.int64 if wide else dtypes.int32
    columns = [[item[column] for item in items] for column in range(3)]
    cast = [[part if isinstance(part, int) else math.cast(part, dtype) for part in column] for column in columns]
    return [convert_to_tensor(column, dtype, name="stack") for column in cast], masks


def _is_wide(index: int | Tensor) -> bool:
    return abs(index) > dtypes.int32.max if isinstance(index, int) else index.dtype is dtypes.int64


def _as_index(item: Any) -> int | Tensor:
    if isinstance(item, Operand):
        tensor = item._as_tensor()
        if tensor.dtype.is_integer and not sizes_of(tensor):
            return tensor
    elif hasattr(item, "__index__") and not np.ndim(item):
        return operator.index(item)
    raise TypeError(
        f"A tensor's indices are integers, slices, `...`, tf.newaxis and integer scalar tensors, not {item!r}. "
        "Use tf.gather to take several rows."
    )


def _getitem(tensor: Any, key: Any) -> Tensor:
    if isinstance(key, bool) or (isinstance(key, (Operand, np.ndarray)) and key.dtype == np.bool_):  # type: ignore[union-attr]
        return array.boolean_mask(tensor, key)
    with name_scope(None, "strided_slice", [tensor]) as scope:
        bounds, masks = _encode_key(key)
        return make("StridedSlice", tensor, *bounds, name=scope, **masks)


hooks.operators["getitem"] = _getitem


def _sliced_shape(x: Tensor, begin: Tensor, size: Tensor) -> Sizes:
    starts, lengths = known_integers(begin), known_integers(size)
    rank = next((len(known) for known in (sizes_of(x), starts, lengths) if known is not None), None)
    if rank is None:
        return None
    result = []
    for total, start, length in zip(*[shapes.with_rank(s, rank) for s in (sizes_of(x), starts, lengths)], strict=True):
        if length == -1 and total is not None and start is not None:
            length = total - start
        result.append(None if length == -1 else shapes.as_size(length))
    return tuple(result)


def _slice_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    x, begin, _ = op.inputs
    after = array.shape(x, out_type=begin.dtype) - array.shape(gradient, out_type=begin.dtype) - begin
    return [array.pad(gradient, array.stack([begin, after], 1)), None, None]


define_op(
    "Slice",
    "T index index",
    shape=_sliced_shape,
    gradient=_slice_gradient,
    static_value=rearranged("Slice"),
    samples=[Sample((3, 4), [1, 1], [-1, 2])],
)


def slice(input_: Any, begin: Any, size: Any, name: str | None = None) -> Tensor:
    """`size[i]` elements from `begin[i]` on along each axis. A size of -1 takes the rest."""
    return make("Slice", input_, begin, size, name=name)


def _reversed_shape(x: Tensor, axis: Tensor) -> Sizes:
    axes, rank = known_integers(axis), static_rank(x)
    if axes is not None and rank is not None:
        known = [shapes.normalize_axis(at, rank) for at in axes if at is not None]
        if len(set(known)) < len(known):
            raise ValueError(f"tf.reverse takes each axis once, but got {list(axes)}")
    return sizes_of(x)


define_op(
    "ReverseV2",
    "T index",
    shape=_reversed_shape,
    gradient=lambda op, gradient: [reverse(gradient, op.inputs[1]), None],
    static_value=rearranged("ReverseV2"),
    samples=[Sample((2, 3, 2), [0, -1])],
)


def reverse(tensor: Any, axis: Any, name: str | None = None) -> Tensor:
    """The tensor reversed along a list of axes, or, as before TF 1.0, along those that a list of bools marks."""
    if isinstance(axis, (list, tuple)) and all(isinstance(item, (bool, np.bool_)) for item in axis):
        axis = [at for at, marked in enumerate(axis) if marked]
    return make("ReverseV2", tensor, axis, name=name)


reverse_v2 = reverse
