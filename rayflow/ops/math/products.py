"""Matrix products."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Size, Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops.build import convert_together, make
from rayflow.ops.math.families import conjugate, unbroadcast

__all__ = ["batch_matmul", "matmul"]


def _product_sizes(a: tuple[Size, ...], b: tuple[Size, ...], flip_a: bool, flip_b: bool) -> tuple[Size, Size]:
    rows, inner_a = a[::-1] if flip_a else a
    inner_b, columns = b[::-1] if flip_b else b
    if not shapes.compatible((inner_a,), (inner_b,)):
        raise ValueError(f"Dimensions must be equal, but are {inner_a} and {inner_b}")
    return rows, columns


def _matmul_shape(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Sizes:
    return _product_sizes(shapes.with_rank(sizes_of(a), 2), shapes.with_rank(sizes_of(b), 2), transpose_a, transpose_b)


def _batch_matmul_shape(a: Tensor, b: Tensor, *, adj_x: bool, adj_y: bool) -> Sizes:
    first, second = (shapes.as_sizes(x.shape.with_rank_at_least(2)) for x in (a, b))
    if first is None or second is None:
        return None
    batch = shapes.broadcast(first[:-2], second[:-2]) or ()
    return batch + _product_sizes(first[-2:], second[-2:], adj_x, adj_y)


def _factor_gradients(op: Operation, g: Tensor, a: Tensor, b: Tensor, flags: tuple[str, str]) -> list[Tensor]:
    """The gradients of both factors, as products of the op's own type, whose `flags` transpose them."""

    def product(x: Tensor, y: Tensor, *flips: bool) -> Tensor:
        return make(op.type, x, y, **dict(zip(flags, flips, strict=True)))  # type: ignore[arg-type]

    flip_a, flip_b = (attrs_of(op)[flag] for flag in flags)
    return [
        product(b, g, flip_b, True) if flip_a else product(g, b, False, not flip_b),
        product(g, a, True, flip_a) if flip_b else product(a, g, not flip_a, False),
    ]


def _matmul_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    a, b = op.inputs
    return _factor_gradients(op, g, conjugate(a), conjugate(b), ("transpose_a", "transpose_b"))


def _batch_matmul_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    a, b = op.inputs
    for_a, for_b = _factor_gradients(op, g, a, b, ("adj_x", "adj_y"))
    return [unbroadcast(for_a, a), unbroadcast(for_b, b)]


define_op(
    "MatMul",
    "T T",
    types=dtypes.NUMBERS,
    shape=_matmul_shape,
    gradient=_matmul_gradient,
    costly=True,
    samples=[
        Sample((2, 3), (3, 4), transpose_a=False, transpose_b=False),
        Sample((3, 2), (4, 3), transpose_a=True, transpose_b=True),
    ],
)
define_op(
    "BatchMatMulV2",
    "T T",
    types=dtypes.NUMBERS,
    shape=_batch_matmul_shape,
    gradient=_batch_matmul_gradient,
    costly=True,
    samples=[
        Sample((2, 2, 3), (4, 3), adj_x=False, adj_y=True),
        Sample((1, 3, 2), (2, 3, 1), adj_x=True, adj_y=False),
    ],
)


def matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    adjoint_a: bool = False,
    adjoint_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of two matrices, or of two batches of them, which broadcast. `*_is_sparse` changes nothing."""
    if (transpose_a and adjoint_a) or (transpose_b and adjoint_b):
        raise ValueError("A factor of matmul cannot be both transposed and adjoint. Set only one of the two.")
    flip_a, flip_b = bool(transpose_a or adjoint_a), bool(transpose_b or adjoint_b)
    with name_scope(name, "MatMul", [a, b]) as scope:
        a, b = convert_together(a, b)
        if all(x.shape.ndims is not None and x.shape.ndims <= 2 for x in (a, b)):
            a, b = conjugate(a) if adjoint_a else a, conjugate(b) if adjoint_b else b
            return make("MatMul", a, b, transpose_a=flip_a, transpose_b=flip_b, name=scope)
        a, b = conjugate(a) if transpose_a else a, conjugate(b) if transpose_b else b
        return make("BatchMatMulV2", a, b, adj_x=flip_a, adj_y=flip_b, name=scope)


def batch_matmul(x: Any, y: Any, adj_x: bool = False, adj_y: bool = False, name: str | None = None) -> Tensor:
    """`matmul`, as it was spelled for batches before TF 1.0."""
    return matmul(x, y, adjoint_a=adj_x, adjoint_b=adj_y, name=name or "BatchMatMul")
