"""Ops that read or write a tensor at indices that are themselves tensors."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.array.known import convert_shape, rearranged, shape_from_tensor, static_axis, static_rank
from rayflow.ops.build import convert_index, convert_to_tensor, make
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.static import constant_value

__all__ = ["batch_gather", "gather", "gather_nd", "scatter_nd"]


def _gathered(params: Tensor, indices: Tensor, axis: Tensor, *, batch_dims: int) -> Sizes:
    sizes, picks = sizes_of(params), sizes_of(indices)
    if sizes == ():
        raise ValueError("Cannot gather from a scalar")
    at = None if sizes is None else static_axis(axis, len(sizes))
    if sizes is None or picks is None:
        return None
    batch = batch_dims + len(picks) if batch_dims < 0 else batch_dims
    if not 0 <= batch <= min(len(picks), len(sizes) - 1 if at is None else at):
        raise ValueError(f"batch_dims is {batch_dims}, but may exceed neither the axis nor the rank of the indices")
    shapes.merge(sizes[:batch], picks[:batch])
    if at is None:
        return (None,) * (len(sizes) + len(picks) - 1 - batch)
    return sizes[:at] + picks[batch:] + sizes[at + 1 :]


def _shape_where_it_lives(params: Tensor) -> Tensor:
    """The shape of a table that may be too large to send to another device."""
    if shapes.is_known(sizes_of(params)):
        return array.shape(params)
    with colocate_with(params):
        return array.shape(params)


def _gather_gradient(op: Operation, gradient: Tensor) -> list[Any]:
    params, indices, axis = op.inputs
    shape, at = _shape_where_it_lives(params), constant_value(axis)
    if attrs_of(op)["batch_dims"] or at is None or at != 0:
        return [make("_GatherGrad", gradient, indices, axis, shape, **attrs_of(op)), None, None]
    if static_rank(indices) != 1:
        indices = array.reshape(indices, [-1])
        gradient = array.reshape(gradient, array.concat([array.shape(indices), shape[1:]], 0))
    return [IndexedSlices(gradient, indices, shape), None, None]


define_op(
    "GatherV2",
    "T index index",
    shape=_gathered,
    gradient=_gather_gradient,
    static_value=rearranged("GatherV2"),
    samples=[
        Sample((3, 2), [[2, 0], [2, 2]], 0, batch_dims=0),
        Sample((2, 3), 1, -1, batch_dims=0),
        Sample((2, 2, 3, 2), [[2, 2], [0, 1]], 2, batch_dims=1),
    ],
)
# The dense gradient of a gather along any axis.
define_op(
    "_GatherGrad",
    "T index index index",
    shape=lambda dy, indices, axis, shape, *, batch_dims: shape_from_tensor(shape),
    gradient=lambda op, gradient: [make("GatherV2", gradient, *op.inputs[1:3], **attrs_of(op)), None, None, None],
    samples=[Sample((2, 3), [1, 1, 0], 1, [2, 4], batch_dims=0)],
)


def gather(
    params: Any,
    indices: Any,
    validate_indices: Any = None,
    name: str | None = None,
    axis: Any = None,
    batch_dims: int = 0,
) -> Tensor:
    """The slices of `params` at `indices` along an axis. The first `batch_dims` axes of the two go together.

    Indices are always checked. The gradient for axis 0 is IndexedSlices.
    """
    with name_scope(name, "GatherV2", [params, indices]) as scope:
        indices = convert_index(indices)
        if axis is None:
            axis = batch_dims if batch_dims >= 0 else array.rank(indices) + batch_dims
        return make("GatherV2", params, indices, axis, batch_dims=int(batch_dims), name=scope)


def batch_gather(params: Any, indices: Any, name: str | None = None) -> Tensor:
    """`gather`, with all but the last axis of `indices` as batch axes."""
    with name_scope(name, "BatchGather", [params, indices]):
        indices = convert_index(indices)
        return gather(params, indices, batch_dims=len(indices.shape) - 1)


def shape_at(sizes: Sizes, indices: Tensor) -> Sizes:
    """The shape of the slices that coordinates pick from a tensor of these sizes."""
    picks = sizes_of(indices)
    if picks == ():
        raise ValueError("The indices must have a last axis, which holds the coordinates")
    depth = None if picks is None else picks[-1]
    if sizes is None or picks is None or depth is None:
        return None
    if depth > len(sizes):
        raise ValueError(f"Indices of {depth} coordinates do not fit a tensor of rank {len(sizes)}")
    return picks[:-1] + sizes[depth:]


def _gather_nd_gradient(op: Operation, gradient: Tensor) -> list[Any]:
    params, indices = op.inputs
    shape, picks = _shape_where_it_lives(params), sizes_of(indices)
    if picks is not None and picks[1:] == (1,):
        return [IndexedSlices(gradient, array.squeeze(indices, -1), shape), None]
    return [scatter_nd(indices, gradient, shape), None]


def _scattered(indices: Tensor, updates: Tensor, shape: Tensor) -> Sizes:
    sizes = shape_from_tensor(shape)
    shapes.merge(shape_at(sizes, indices), sizes_of(updates))
    return sizes


define_op(
    "GatherNd",
    "T index",
    shape=lambda params, indices: shape_at(sizes_of(params), indices),
    gradient=_gather_nd_gradient,
    samples=[Sample((2, 3, 2), [[0, 1], [1, 2], [0, 1]]), Sample((3, 2), [[2], [2]]), Sample((2, 3), [1, 2])],
)
define_op(
    "ScatterNd",
    "index T index",
    types=dtypes.VALUES,
    shape=_scattered,
    gradient=lambda op, gradient: [None, gather_nd(gradient, op.inputs[0]), None],
    samples=[Sample([[3], [0], [3]], (3, 2), [4, 2])],
)


def gather_nd(params: Any, indices: Any, name: str | None = None, batch_dims: int = 0) -> Tensor:
    """The elements or slices of `params` at the coordinates along the last axis of `indices`."""
    with name_scope(name, "GatherNd", [params, indices]) as scope:
        params, indices = convert_to_tensor(params), convert_index(indices)
        if batch_dims:
            if not 0 < batch_dims < (static_rank(indices) or shapes.MAX_RANK):
                raise ValueError(f"batch_dims must be >= 0 and less than the rank of the indices, not {batch_dims}.")
            # Each index's own place in the batch becomes its first coordinates.
            outer = array.shape(indices)[:-1]
            places = array.where(array.fill(outer, True))[:, :batch_dims]
            places = array.reshape(places, array.concat([outer, [batch_dims]], 0))
            indices = array.concat([math.cast(places, indices.dtype), indices], -1)
        return make("GatherNd", params, indices, name=scope)


def scatter_nd(indices: Any, updates: Any, shape: Any, name: str | None = None) -> Tensor:
    """Zeros of this shape, with `updates` added at the coordinates along the last axis of `indices`."""
    with name_scope(name, "ScatterNd", [indices, updates, shape]) as scope:
        return make("ScatterNd", indices, updates, convert_shape(shape), name=scope)
