"""Ops that report a shape, or see the same elements under another."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.array.shaping import resolve_sizes
from rayflow.ops import math, sparse
from rayflow.ops.array.known import convert_shape, known_integers, rearranged, static_rank
from rayflow.ops.basic import pass_gradient
from rayflow.ops.build import constant, convert_to_tensor, make, renamed_argument
from rayflow.ops.static import constant_value, partial_value

__all__ = [
    "ensure_shape",
    "expand_dims",
    "invert_permutation",
    "rank",
    "reshape",
    "shape",
    "shape_n",
    "size",
    "squeeze",
    "transpose",
]


def _static_shape(x: Tensor, *, out_type: DType) -> np.ndarray | None:
    sizes = sizes_of(x)
    return None if sizes is None else np.array(sizes, object if None in sizes else out_type.as_numpy_dtype)


def _static_size(x: Tensor, *, out_type: DType) -> np.ndarray | None:
    count = shapes.element_count(sizes_of(x))
    return None if count is None else np.array(count, out_type.as_numpy_dtype)


def _static_rank(x: Tensor) -> np.ndarray | None:
    return None if sizes_of(x) is None else np.array(static_rank(x), np.int32)


define_op(
    "Shape",
    "T",
    dtype="out_type",
    shape=lambda x, *, out_type: (static_rank(x),),
    static_value=_static_shape,
    samples=[Sample((2, 3), out_type=dtypes.int32), Sample((), out_type=dtypes.int64)],
)
define_op(
    "Size",
    "T",
    dtype="out_type",
    shape=lambda x, *, out_type: (),
    static_value=_static_size,
    samples=[Sample((2, 3), out_type=dtypes.int64)],
)
define_op("Rank", "T", dtype=dtypes.int32, shape=lambda x: (), static_value=_static_rank, samples=[Sample((2, 3))])


def index_dtype(dtype: Any) -> DType:
    """The DType for an argument that must name int32 or int64. None is int32."""
    found = dtypes.as_dtype(dtypes.int32 if dtype is None else dtype)
    if found not in dtypes.INDICES:
        raise TypeError(f"Sizes and indices are tf.int32 or tf.int64, not {found!r}.")
    return found


def _measure(op_type: str, rule: Any, x: Any, scope: str, **attrs: Any) -> Tensor:
    """A constant where the answer is known, so that asking does not compute `x`."""
    x = convert_to_tensor(x)
    value = rule(x, **attrs)
    if value is None or value.dtype == object:
        return make(op_type, x, name=scope, **attrs)
    return constant(value, name=scope)


def shape(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The size of each axis, as a vector."""
    with name_scope(name, "Shape", [input]) as scope:
        if isinstance(input, sparse.SparseTensor):
            return math.cast(input.dense_shape, index_dtype(out_type))
        return _measure("Shape", _static_shape, input, scope, out_type=index_dtype(out_type))


def shape_n(input: Iterable[Any], out_type: Any = dtypes.int32, name: str | None = None) -> list[Tensor]:
    """The shape of each tensor."""
    tensors = list(input)
    with name_scope(name, "ShapeN", tensors):
        return [shape(tensor, out_type=out_type) for tensor in tensors]


def size(input: Any, name: str | None = None, out_type: Any = dtypes.int32) -> Tensor:
    """The number of elements."""
    with name_scope(name, "Size", [input]) as scope:
        if isinstance(input, sparse.SparseTensor):
            return math.reduce_prod(shape(input, out_type=out_type), name=scope)
        return _measure("Size", _static_size, input, scope, out_type=index_dtype(out_type))


def rank(input: Any, name: str | None = None) -> Tensor:
    """The number of axes."""
    with name_scope(name, "Rank", [input]) as scope:
        if isinstance(input, sparse.SparseTensor):
            return size(input.dense_shape, name=scope)
        return _measure("Rank", _static_rank, input, scope)


def size_along(x: Tensor, axis: int) -> Any:
    """The size of an axis: a number if it is known, or else a tensor."""
    known = x.shape[axis].value
    return shape(x)[axis] if known is None else known


def reshape_like(tensor: Tensor, model: Tensor) -> Tensor:
    """`tensor` in the shape of `model`, which has as many elements. Where a -1 serves, `model` is not needed."""
    sizes = sizes_of(model)
    if sizes is not None and sizes.count(None) <= 1 and 0 not in sizes:
        return reshape(tensor, [-1 if size is None else size for size in sizes])
    return reshape(tensor, shape(model))


def _reshape_back(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    return [reshape_like(gradient, op.inputs[0]), None][: len(op.inputs)]


def reshaped_sizes(old: Any, new: Sizes) -> Sizes:
    """What is known of the result of a reshape, given what is known of the old sizes and the new."""
    if new is None:
        return None
    if new.count(-1) > 1 or any(size is not None and size < -1 for size in new):
        raise ValueError(f"The sizes in a shape must be >= 0, but for one that may be -1, and they are {list(new)}")
    if shapes.is_known(old):
        if None not in new:
            return tuple(resolve_sizes(old, list(new)))
        if new.count(None) == 1 and -1 not in new and 0 not in new:
            return tuple(resolve_sizes(old, [-1 if size is None else size for size in new]))
    elif old is not None and None not in new and -1 not in new:
        count, factor = shapes.element_count(new), shapes.element_count(tuple(filter(None, old)))
        if count and factor and count % factor:
            raise ValueError(f"The shape {list(new)} holds {count} elements, which is not a multiple of {factor}")
    return tuple(None if size == -1 else size for size in new)


define_op(
    "Reshape",
    "T index",
    shape=lambda x, shape: reshaped_sizes(sizes_of(x), known_integers(shape)),
    gradient=_reshape_back,
    static_value=rearranged("Reshape"),
    samples=[Sample((2, 3), [3, -1]), Sample((), [1, 1])],
)


def reshape(tensor: Any, shape: Any, name: str | None = None) -> Tensor:
    """The same elements in another shape, of which one size may be -1, for whatever fits."""
    with name_scope(name, "Reshape", [tensor, shape]) as scope:
        return make("Reshape", tensor, convert_shape(shape), name=scope)


def _expanded(x: Tensor, axis: Tensor) -> Sizes:
    sizes, value = sizes_of(x), constant_value(axis)
    if shapes.element_count(sizes_of(axis)) not in (None, 1):
        raise ValueError("tf.expand_dims adds one axis at a time")
    if sizes is None or value is None:
        return None
    at = shapes.normalize_axis(value.item(), len(sizes) + 1)
    return (*sizes[:at], 1, *sizes[at:])


define_op(
    "ExpandDims",
    "T index",
    shape=_expanded,
    gradient=_reshape_back,
    static_value=rearranged("ExpandDims"),
    samples=[Sample((2, 3), 1), Sample((2,), -1), Sample((), 0)],
)


def expand_dims(input: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
    """The tensor with a new axis of size 1."""
    axis = renamed_argument("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("tf.expand_dims needs an axis: 0 for the first, -1 for the last.")
    return make("ExpandDims", input, axis, name=name)


def _squeezed(x: Tensor, *, squeeze_dims: tuple[int, ...]) -> Sizes:
    sizes = sizes_of(x)
    if sizes is None or not squeeze_dims:
        return None if sizes is None or None in sizes else tuple(size for size in sizes if size != 1)
    axes = {shapes.normalize_axis(axis, len(sizes)) for axis in squeeze_dims}
    for axis in axes:
        if sizes[axis] not in (1, None):
            raise ValueError(f"Cannot squeeze axis {axis}, whose size is {sizes[axis]} and not 1")
    return tuple(size for axis, size in enumerate(sizes) if axis not in axes)


define_op(
    "Squeeze",
    "T",
    shape=_squeezed,
    gradient=_reshape_back,
    static_value=rearranged("Squeeze"),
    samples=[Sample((1, 3, 1), squeeze_dims=()), Sample((1, 3, 1), squeeze_dims=(-1,))],
)


def squeeze(input: Any, axis: Any = None, name: str | None = None, squeeze_dims: Any = None) -> Tensor:
    """The tensor without the given axes of size 1, or without all of them."""
    axis = renamed_argument("axis", axis, "squeeze_dims", squeeze_dims)
    axes = () if axis is None else tuple(dict.fromkeys(map(int, np.ravel(axis))))
    return make("Squeeze", input, squeeze_dims=axes, name=name)


def _transposed(x: Tensor, perm: Tensor) -> Sizes:
    order: Any = known_integers(perm)
    if order is None:
        return None if sizes_of(x) is None else (None,) * len(x.shape)
    sizes = shapes.with_rank(sizes_of(x), len(order))
    if None in order:
        return (None,) * len(order)
    if len({shapes.normalize_axis(axis, len(order)) for axis in order}) < len(order):
        raise ValueError(f"perm must name each axis once, but is {list(order)}")
    return tuple(sizes[axis] for axis in order)


def _transpose_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    perm = op.inputs[1]
    order = constant_value(perm)
    if order is None:
        return [transpose(gradient, invert_permutation(perm % size(perm, out_type=perm.dtype))), None]
    return [transpose(gradient, np.argsort(order % max(order.size, 1))), None]


define_op(
    "Transpose",
    "T index",
    shape=_transposed,
    gradient=_transpose_gradient,
    static_value=rearranged("Transpose"),
    samples=[Sample((2, 3, 4), [1, 2, 0]), Sample((2, 3), [-1, 0])],
)


def transpose(a: Any, perm: Any = None, name: str | None = "transpose", conjugate: bool = False) -> Tensor:
    """The tensor with its axes in the order `perm`, by default reversed."""
    with name_scope(name, "transpose", [a]) as scope:
        a = convert_to_tensor(a)
        if conjugate and a.dtype.is_complex:
            a = make("Conj", a)
        if perm is None:
            count = static_rank(a)
            perm = math.range(rank(a) - 1, -1, -1) if count is None else list(range(count))[::-1]
        return make("Transpose", a, perm, name=scope)


define_op(
    "InvertPermutation",
    "T",
    types=dtypes.INDICES,
    shape=lambda x: shapes.with_rank(sizes_of(x), 1),
    static_value=rearranged("InvertPermutation", slice(0)),
    samples=[Sample([2, 0, 1])],
)


def invert_permutation(x: Any, name: str | None = None) -> Tensor:
    """The vector `y` for which `y[x[i]] == i`."""
    return make("InvertPermutation", x, name=name)


define_op(
    "EnsureShape",
    "T",
    shape=lambda x, *, shape: shapes.merge(sizes_of(x), shapes.as_sizes(shape)),
    gradient=pass_gradient,
    keeps_sparse=True,
    static_value=lambda x, *, shape: partial_value(x),
    samples=[Sample((2, 3), shape=TensorShape([None, 3]))],
)


def ensure_shape(x: Any, shape: Any, name: str | None = None) -> Tensor:
    """`x` with a more precise static shape, which, unlike that of `set_shape`, each run checks."""
    return make("EnsureShape", x, shape=TensorShape(shape), name=name)
