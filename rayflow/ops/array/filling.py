"""Ops that make a tensor of a given shape from a few values."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operand, Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.array.known import convert_shape, shape_from_tensor, static_rank
from rayflow.ops.basic import same_shape
from rayflow.ops.build import constant, convert_index, convert_to_tensor, make
from rayflow.ops.static import constant_value

__all__ = ["broadcast_to", "eye", "fill", "one_hot", "ones", "ones_like", "tile", "zeros", "zeros_like"]

# Larger tensors of zeros or ones are made by the run, so that the graph does not hold them.
_MAX_CONSTANT_ELEMENTS = 1000


def _filled_shape(dims: Tensor, value: Tensor) -> Sizes:
    shapes.with_rank(sizes_of(value), 0)
    return shape_from_tensor(dims)


def _static_fill(dims: Tensor, value: Tensor) -> np.ndarray | None:
    sizes, element = constant_value(dims), constant_value(value)
    return None if sizes is None or element is None else np.broadcast_to(element, sizes.tolist())


define_op(
    "Fill",
    "index T",
    shape=_filled_shape,
    gradient=lambda op, gradient: [None, math.reduce_sum(gradient)],
    static_value=_static_fill,
    samples=[Sample([2, 3], ())],
)
define_op("ZerosLike", "T", types=dtypes.VALUES, shape=same_shape, samples=[Sample((2, 3))])


def fill(dims: Any, value: Any, name: str | None = None) -> Tensor:
    """A tensor of shape `dims` with the scalar `value` everywhere."""
    with name_scope(name, "Fill", [dims, value]) as scope:
        return make("Fill", convert_shape(dims), value, name=scope)


def _full(shape: Any, number: int, dtype: Any, scope: str) -> Tensor:
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.VALUES or (dtype is dtypes.string and number):
        raise TypeError(f"A tensor of dtype {dtype.name} cannot hold {number}. Use a numeric dtype.")
    value = np.array(b"" if dtype is dtypes.string else number, dtype.as_numpy_dtype)
    try:
        sizes: Any = None if isinstance(shape, Operand) else shapes.as_sizes(shape)
    except TypeError:  # Some of the sizes are tensors.
        sizes = None
    count = shapes.element_count(sizes)
    if count is not None and count < _MAX_CONSTANT_ELEMENTS:
        return constant(np.full(sizes, value), dtype, name=scope)
    dims = convert_shape(shape)
    return fill(array.reshape(dims, [1]) if sizes_of(dims) == () else dims, constant(value, dtype), name=scope)


def zeros(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of zeros, or of False or empty strings."""
    with name_scope(name, "zeros", [shape]) as scope:
        return _full(shape, 0, dtype, scope)


def ones(shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> Tensor:
    """A tensor of ones, or of True."""
    with name_scope(name, "ones", [shape]) as scope:
        return _full(shape, 1, dtype, scope)


def _full_like(tensor: Any, number: int, dtype: Any, scope: str, optimize: bool) -> Tensor:
    tensor = convert_to_tensor(tensor)
    dtype = tensor.dtype if dtype is None else dtypes.as_dtype(dtype)
    if optimize and shapes.is_known(sizes_of(tensor)):
        return _full(sizes_of(tensor), number, dtype, scope)
    if number == 0 and dtype is tensor.dtype:
        return make("ZerosLike", tensor, name=scope)
    return _full(make("Shape", tensor, out_type=dtypes.int32), number, dtype, scope)


def zeros_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    """Zeros in the shape of `tensor`. With `optimize`, a static shape is used and `tensor` is not computed."""
    with name_scope(name, "zeros_like", [tensor]) as scope:
        return _full_like(tensor, 0, dtype, scope, optimize)


def ones_like(tensor: Any, dtype: Any = None, name: str | None = None, optimize: bool = True) -> Tensor:
    """Ones in the shape of `tensor`. With `optimize`, a static shape is used and `tensor` is not computed."""
    with name_scope(name, "ones_like", [tensor]) as scope:
        return _full_like(tensor, 1, dtype, scope, optimize)


def _broadcast_shape(x: Tensor, shape: Tensor) -> Sizes:
    sizes, target = sizes_of(x), shape_from_tensor(shape)
    if sizes is None or target is None:
        return target
    required = (None,) * (len(target) - len(sizes)) + tuple(None if size == 1 else size for size in sizes)
    if not shapes.compatible(required, target):
        raise ValueError(f"Cannot broadcast shape {shapes.show(sizes)} to {shapes.show(target)}")
    return shapes.merge(required, target)


define_op(
    "BroadcastTo",
    "T index",
    shape=_broadcast_shape,
    gradient=lambda op, gradient: [math.unbroadcast(gradient, op.inputs[0]), None],
    samples=[Sample((2, 1), [2, 2, 3]), Sample((), [2])],
)


def broadcast_to(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """The tensor repeated along new leading axes and its axes of size 1, so that it has this shape."""
    with name_scope(name, "BroadcastTo", [input, shape]) as scope:
        return make("BroadcastTo", input, convert_shape(shape), name=scope)


def _tiled(x: Tensor, multiples: Tensor) -> Sizes:
    counts = shape_from_tensor(multiples)
    if counts is None:
        return None if sizes_of(x) is None else (None,) * len(x.shape)
    pairs = zip(shapes.with_rank(sizes_of(x), len(counts)), counts, strict=True)
    return tuple(0 if 0 in pair else shapes.element_count(pair) for pair in pairs)


def _tile_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    """Give the copies axes of their own, and sum over those."""
    x, multiples = op.inputs
    pairs = array.stack([multiples, array.shape(x, out_type=multiples.dtype)], 1)
    rank = static_rank(x)
    copies = math.range(0, array.size(pairs), 2) if rank is None else list(range(0, 2 * rank, 2))
    return [math.reduce_sum(array.reshape(gradient, array.reshape(pairs, [-1])), copies), None]


define_op("Tile", "T index", shape=_tiled, gradient=_tile_gradient, samples=[Sample((2, 3), [2, 3])])


def tile(input: Any, multiples: Any, name: str | None = None) -> Tensor:
    """The tensor repeated `multiples[i]` times along each axis `i`."""
    return make("Tile", input, multiples, name=name)


def _one_hot_shape(indices: Tensor, depth: Tensor, *values: Tensor, axis: int) -> Sizes:
    if not indices.dtype.is_integer:
        raise TypeError(f"tf.one_hot takes integer indices, not {indices.dtype.name}. Convert them with tf.cast.")
    for scalar in (depth, *values):
        shapes.with_rank(sizes_of(scalar), 0)
    sizes, count = sizes_of(indices), constant_value(depth)
    if sizes is None:
        return None
    at = shapes.normalize_axis(axis, len(sizes) + 1)
    return (*sizes[:at], None if count is None else shapes.as_size(count), *sizes[at:])


define_op(
    "OneHot",
    "any index T T",
    outputs=lambda *inputs, axis: [(inputs[2].dtype, _one_hot_shape(*inputs, axis=axis))],
    samples=[Sample([0, 2, -1, 3], 3, 5, 1, axis=-1), Sample([[0, 1]], 2, True, False, axis=0)],
)


def one_hot(
    indices: Any,
    depth: Any,
    on_value: Any = None,
    off_value: Any = None,
    axis: int | None = None,
    dtype: Any = None,
    name: str | None = None,
) -> Tensor:
    """A new axis of size `depth` that is `on_value` at each index. An index out of range leaves all of it off."""
    with name_scope(name, "one_hot", [indices, depth, on_value, off_value]) as scope:
        wanted: DType | None = None if dtype is None else dtypes.as_dtype(dtype)
        on, off = (None if v is None else convert_to_tensor(v, dtype_hint=wanted) for v in (on_value, off_value))
        kinds = {value.dtype for value in (on, off) if value is not None} | ({wanted} if wanted else set())
        if len(kinds) > 1:
            raise TypeError(f"on_value, off_value and dtype must agree, but are {sorted(k.name for k in kinds)}.")
        kind = kinds.pop() if kinds else dtypes.float32
        on, off = ones([], kind) if on is None else on, zeros([], kind) if off is None else off
        return make("OneHot", indices, depth, on, off, axis=-1 if axis is None else int(axis), name=scope)


def eye(
    num_rows: Any,
    num_columns: Any = None,
    batch_shape: Any = None,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """An identity matrix, or a batch of them."""
    with name_scope(name, "eye", [num_rows, num_columns, batch_shape]):
        rows = convert_index(num_rows)
        columns = rows if num_columns is None else convert_index(num_columns)
        matrix = one_hot(math.range(rows), columns, dtype=dtype)
        if batch_shape is None:
            return matrix
        batch = convert_shape(batch_shape)
        return broadcast_to(matrix, array.concat([batch, array.shape(matrix, out_type=batch.dtype)], 0))
