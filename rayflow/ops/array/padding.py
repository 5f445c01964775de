"""Ops that put a border around a tensor."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.array.known import static_rank
from rayflow.ops.build import make
from rayflow.ops.static import constant_value, partial_value

__all__ = ["pad"]


def _bordered(x: Tensor, paddings: Tensor, sign: int) -> Sizes:
    """The shape of `x` with the borders added, or for a sign of -1, taken off."""
    rank, _ = shapes.merge(sizes_of(paddings), (static_rank(x), 2))  # type: ignore[misc]
    if rank is None:
        return None
    value = partial_value(paddings)
    borders: Any = [[None, None]] * rank if value is None else value.tolist()
    if any(size is not None and size < 0 for border in borders for size in border):
        raise ValueError(f"Paddings must be >= 0, but are {borders}. Slice a tensor to make it smaller")
    pairs = zip(shapes.with_rank(sizes_of(x), rank), borders, strict=True)
    return tuple(None if size is None or None in border else size + sign * sum(border) for size, border in pairs)


def _padded(x: Tensor, paddings: Tensor, *value: Tensor, **attrs: Any) -> Sizes:
    for scalar in value:
        shapes.with_rank(sizes_of(scalar), 0)
    return _bordered(x, paddings, 1)


def _pad_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    x, paddings = op.inputs[:2]
    borders = constant_value(paddings)
    before = paddings[:, 0] if borders is None else borders[:, 0]
    return [array.slice(gradient, before, array.shape(x)), None, None][: len(op.inputs)]


def _gradient_by(op_type: str) -> Any:
    return lambda op, gradient: [make(op_type, gradient, op.inputs[1], **attrs_of(op)), None]


_BORDERS = [[1, 0], [2, 1]]
define_op("Pad", "T index", shape=_padded, gradient=_pad_gradient, samples=[Sample((2, 3), _BORDERS)])
define_op("PadV2", "T index T", shape=_padded, gradient=_pad_gradient, samples=[Sample([[1, 2]], _BORDERS, 9)])
define_op(
    "MirrorPad",
    "T index",
    shape=_padded,
    gradient=_gradient_by("MirrorPadGrad"),
    samples=[Sample((2, 3), _BORDERS, mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
)
define_op(
    "MirrorPadGrad",
    "T index",
    types=dtypes.NUMBERS,
    shape=lambda dy, paddings, *, mode: _bordered(dy, paddings, -1),
    gradient=_gradient_by("MirrorPad"),
    samples=[Sample((3, 6), _BORDERS, mode=mode) for mode in ("REFLECT", "SYMMETRIC")],
)


def pad(
    tensor: Any, paddings: Any, mode: str = "CONSTANT", name: str | None = None, constant_values: Any = 0
) -> Tensor:
    """The tensor with `paddings[i] = [before, after]` more elements along each axis.

    They are `constant_values`, or mirror the tensor without its edge (REFLECT) or with it (SYMMETRIC).
    """
    mode = mode.upper()
    if mode in ("REFLECT", "SYMMETRIC"):
        return make("MirrorPad", tensor, paddings, mode=mode, name=name)
    if mode != "CONSTANT":
        raise ValueError(f"Unknown padding mode {mode!r}. Use 'CONSTANT', 'REFLECT' or 'SYMMETRIC'.")
    if np.isscalar(constant_values) and constant_values == 0:
        return make("Pad", tensor, paddings, name=name)
    return make("PadV2", tensor, paddings, constant_values, name=name)
