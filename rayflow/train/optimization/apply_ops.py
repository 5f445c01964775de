"""The Apply and SparseApply ops, each of which updates one Variable and its slots in place."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.optimizers import LAYOUTS
from rayflow.ops import math
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.variables.updates import define_update, make_update
from rayflow.ops.variables.variable import Variable


def _define(op_type: str, variables: int, before: int, after: int) -> None:
    sparse = op_type.startswith("Sparse")
    at = variables + before

    def shape(*inputs: Tensor, **attrs: Any) -> shapes.Sizes:
        for scalar in inputs[variables:at] + inputs[at + 1 + sparse :]:
            shapes.with_rank(sizes_of(scalar), 0)
        sizes, gradient = sizes_of(inputs[0]), sizes_of(inputs[at])
        for slot in inputs[1:variables]:
            sizes = shapes.merge(sizes, sizes_of(slot))
        if sparse and gradient is not None:
            shapes.merge(gradient[:1], sizes_of(inputs[at + 1]))
            gradient = (None, *gradient[1:])
        return shapes.merge(sizes, gradient)

    define_update(
        op_type, "var " * variables + "T " * (before + 1) + "index " * sparse + "T " * after, dtypes.FLOATS, shape
    )


for _op_type, _layout in LAYOUTS.items():
    _define(_op_type, *_layout)


def apply_rule(rule: str, variables: Sequence[Variable], grad: Any, scalars: Sequence[Any], **attrs: Any) -> Operation:
    """Add Apply<rule>, or SparseApply<rule> for IndexedSlices. The scalars are cast to the Variables' dtype."""
    sparse = isinstance(grad, IndexedSlices)
    op_type = f"SparseApply{rule}" if sparse else f"Apply{rule}"
    _, before, _ = LAYOUTS[op_type]
    scalars = [math.cast(scalar, variables[0].dtype) for scalar in scalars]
    gradient = [grad.values, grad.indices] if sparse else [grad]
    return make_update(op_type, *variables, *scalars[:before], *gradient, *scalars[before:], **attrs).op
