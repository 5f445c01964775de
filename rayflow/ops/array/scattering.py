"""Ops that give a copy of a tensor, changed at the coordinates along the last axis of `indices`."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.array.gathering import shape_at
from rayflow.ops.build import make
from rayflow.ops.callables import documented

__all__ = [
    "tensor_scatter_add", "tensor_scatter_nd_add", "tensor_scatter_nd_max", "tensor_scatter_nd_min",
    "tensor_scatter_nd_sub", "tensor_scatter_nd_update", "tensor_scatter_sub", "tensor_scatter_update",
]  # fmt: skip


def changed_shape(x: Tensor, indices: Tensor, updates: Tensor) -> Sizes:
    """The shape rule of an op that changes `x` at some coordinates."""
    shapes.merge(shape_at(sizes_of(x), indices), sizes_of(updates))
    return sizes_of(x)


def _update_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    _, indices, updates = op.inputs
    return [tensor_scatter_nd_update(g, indices, array.zeros_like(updates)), None, array.gather_nd(g, indices)]


def _extreme_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    """The values that tie for a place share its gradient."""
    (x, indices, updates), result = op.inputs, op.outputs[0]
    kept = math.cast(math.equal(x, result), g.dtype)
    taken = math.cast(math.equal(updates, array.gather_nd(result, indices)), g.dtype)
    share = g / tensor_scatter_nd_add(kept, indices, taken)
    return [kept * share, None, taken * array.gather_nd(share, indices)]


def _scatter(word: str, doc: str, types: frozenset[dtypes.DType], gradient: Any) -> Callable[..., Tensor]:
    op_type = f"TensorScatter{word.title()}"
    samples = [Sample((3, 2), [[2], [0]], (2, 2)), Sample((2, 3), [[[1, 2], [0, 0]]], (1, 2))]
    define_op(op_type, "T index T", types=types, shape=changed_shape, gradient=gradient, samples=samples)

    def function(tensor: Any, indices: Any, updates: Any, name: str | None = None) -> Tensor:
        return make(op_type, tensor, indices, updates, name=name)

    summary = f"A copy of the tensor, {doc} at the coordinates along the last axis of `indices`."
    return documented(function, f"tensor_scatter_nd_{word}", summary)


tensor_scatter_nd_update = _scatter("update", "with `updates`", dtypes.VALUES, _update_gradient)
tensor_scatter_nd_add = _scatter(
    "add", "with `updates` added", dtypes.NUMBERS, lambda op, g: [g, None, array.gather_nd(g, op.inputs[1])]
)
tensor_scatter_nd_sub = _scatter(
    "sub", "with `updates` subtracted", dtypes.NUMBERS, lambda op, g: [g, None, -array.gather_nd(g, op.inputs[1])]
)
tensor_scatter_nd_max = _scatter("max", "raised to `updates`", dtypes.REALS, _extreme_gradient)
tensor_scatter_nd_min = _scatter("min", "lowered to `updates`", dtypes.REALS, _extreme_gradient)

tensor_scatter_update = tensor_scatter_nd_update
tensor_scatter_add = tensor_scatter_nd_add
tensor_scatter_sub = tensor_scatter_nd_sub
