"""Arithmetic on shapes and flat indices, and reading a tensor's bytes as another dtype."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops.array.known import rearranged
from rayflow.ops.build import make

__all__ = ["bitcast", "broadcast_dynamic_shape", "broadcast_static_shape", "unravel_index"]


def _longer(first: Tensor, second: Tensor) -> Sizes:
    (one,), (other,) = (shapes.with_rank(sizes_of(shape), 1) for shape in (first, second))
    return (None if one is None or other is None else max(one, other),)


define_op(
    "BroadcastArgs",
    "T T",
    types=dtypes.INDICES,
    shape=_longer,
    static_value=rearranged("BroadcastArgs", slice(0)),
    samples=[Sample([2, 1], [3])],
)


def broadcast_dynamic_shape(shape_x: Any, shape_y: Any) -> Tensor:
    """The shape to which tensors of these two shapes broadcast, as a vector."""
    return make("BroadcastArgs", shape_x, shape_y)


def broadcast_static_shape(shape_x: Any, shape_y: Any) -> TensorShape:
    """The TensorShape to which tensors of these two broadcast."""
    return TensorShape(shapes.broadcast(shapes.as_sizes(shape_x), shapes.as_sizes(shape_y)))


def _coordinates_shape(indices: Tensor, dims: Tensor) -> Sizes:
    sizes = shapes.as_sizes(indices.shape.with_rank_at_most(1))
    return None if sizes is None else shapes.with_rank(sizes_of(dims), 1) + sizes


define_op("UnravelIndex", "T T", types=dtypes.INDICES, shape=_coordinates_shape, samples=[Sample([5, 1], [2, 3])])


def unravel_index(indices: Any, dims: Any, name: str | None = None) -> Tensor:
    """The coordinates, as columns, of the elements at these row-major indices in a tensor of shape `dims`."""
    return make("UnravelIndex", indices, dims, name=name)


def _reinterpreted(x: Tensor, *, type: DType) -> list[OutputSpec]:
    sizes = sizes_of(x)
    if sizes is not None and x.dtype.size > type.size:
        sizes = (*sizes, x.dtype.size // type.size)
    elif sizes is not None and x.dtype.size < type.size:
        shapes.merge(sizes[-1:], (type.size // x.dtype.size,))
        sizes = sizes[:-1]
    return [(type, sizes)]


define_op(
    "Bitcast",
    "T",
    types=dtypes.NUMBERS,
    outputs=_reinterpreted,
    samples=[Sample([[1, 2]], type=dtype) for dtype in (dtypes.uint8, dtypes.float32, dtypes.int64)],
)


def bitcast(input: Any, type: Any, name: str | None = None) -> Tensor:
    """The same bytes as another dtype. A narrower one adds a last axis, and a wider one uses the last axis up."""
    dtype = dtypes.as_dtype(type)
    if dtype not in dtypes.NUMBERS:
        raise TypeError(f"Bytes can be read only as numbers, not as {dtype.name}.")
    return make("Bitcast", input, type=dtype, name=name)
