"""The ops that cut a batch into parts. `kernels/parts.py` explains spans."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.registry import Effect, Sample, define_op
from rayflow.graph.shapes import Sizes, unknown_along
from rayflow.graph.tensors import Tensor, attrs_of, sizes_of
from rayflow.kernels import parts  # noqa: F401
from rayflow.ops import array
from rayflow.ops.basic import same_shape
from rayflow.ops.build import make

_SPAN = [1, 2, 2]


def _rows_gradient(op: Any, gradient: Tensor) -> list[Tensor | None]:
    whole, span = op.inputs
    return [make("_RowsGrad", gradient, span, array.shape(whole), **attrs_of(op)), None]


def _drawn_shape(count: Tensor, span: Tensor, sizes: Tensor, *bounds: Tensor, only_rows: bool, **attrs: Any) -> Sizes:
    return unknown_along(array.shape_from_tensor(sizes), 0 if only_rows else None)


define_op("_Length", "T", dtype=dtypes.int32, shape=lambda batch: (), samples=[Sample((3, 2))])
define_op(
    "_Part",
    "T",
    shape=lambda batch, *, index, count: unknown_along(sizes_of(batch) or None, 0),
    samples=[Sample((3, 2), index=1, count=2)],
)
define_op(
    "_Span",
    "int32*",
    outputs=lambda *lengths, index, count, names: [(dtypes.int32, (3,)), (dtypes.bool, ()), (dtypes.float64, ())],
    samples=[Sample(3, 3, index=1, count=2, names=("x", "y"))],
)
define_op(
    "_Rows",
    "T int32",
    shape=lambda whole, span, *, axis: unknown_along(sizes_of(whole), axis),
    gradient=_rows_gradient,
    samples=[Sample((3, 4), _SPAN, axis=1)],
)
define_op(
    "_RowsGrad",
    "T int32 index",
    shape=lambda rows, span, sizes, *, axis: array.shape_from_tensor(sizes),
    gradient=lambda op, gradient: [make("_Rows", gradient, op.inputs[1], **attrs_of(op)), None, None],
    samples=[Sample((3, 2), _SPAN, [3, 4], axis=1)],
)
define_op(
    "_PartSizes",
    "T int32",
    types=dtypes.INDICES,
    shape=same_shape,
    samples=[Sample([4, 3], _SPAN, axis=0, broadcasts=False)],
)
define_op("_WholeSizes", "T int32", types=dtypes.INDICES, shape=same_shape, samples=[Sample([2, 3], _SPAN, axis=0)])
# One part's name for a Variable's value, so that its gradient can be told from the others'. No step runs it.
define_op(
    "_Replica",
    "T",
    shape=same_shape,
    gradient=lambda op, gradient: [gradient],
    keeps_sparse=True,
    effect=Effect.STATEFUL,
)
define_op("_Detach", effect=Effect.STATEFUL, blocking=True)
# The attribute `stream` of these names the random op that they stand for.
define_op("_DrawCount", dtype=dtypes.int64, shape=lambda **attrs: (), effect=Effect.RANDOM)
define_op("_Redraw", "int64 int32 index any*", dtype="dtype", shape=_drawn_shape, effect=Effect.STATEFUL)
