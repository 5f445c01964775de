"""Matrices that have only a main diagonal and its two neighbours."""

from __future__ import annotations

from typing import Any

from rayflow.graph import shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.linalg.matrices import TYPES


def _next(x: Tensor) -> Tensor:
    """For each row of the matrices the one below it, or zeros."""
    return array.concat([x[..., 1:, :], array.zeros_like(x[..., :1, :])], -2)


def _previous(x: Tensor) -> Tensor:
    return array.concat([array.zeros_like(x[..., :1, :]), x[..., :-1, :]], -2)


def _columns(diagonals: Tensor) -> list[Tensor]:
    """The upper, main and lower diagonal, each as a column."""
    return [diagonals[..., at, :, None] for at in range(3)]


def _solution_shape(diagonals: Tensor, rhs: Tensor, **attrs: Any) -> shapes.Sizes:
    sizes = sizes_of(rhs)
    if sizes is not None:
        rhs.shape.with_rank_at_least(2)
        shapes.merge(sizes_of(diagonals), (*sizes[:-2], 3, sizes[-2]))
    return sizes


def _solve_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    (upper, main, lower), x = _columns(math.conj(op.inputs[0])), math.conj(op.outputs[0])
    adjoint = array.stack([_next(lower), main, _previous(upper)], -3)[..., 0]
    for_rhs = make("TridiagonalSolve", adjoint, g)
    return [-array.stack([math.reduce_sum(for_rhs * rows, -1) for rows in (_next(x), x, _previous(x))], -2), for_rhs]


define_op(
    "TridiagonalSolve",
    "T T",
    types=TYPES,
    shape=_solution_shape,
    gradient=_solve_gradient,
    samples=[Sample((2, 3, 4), (2, 4, 2), between=(0.5, 2))],
)


def _compact(diagonals: Any, diagonals_format: str) -> Tensor:
    """The diagonals as three rows. The last of the upper one and the first of the lower one do not count."""
    if diagonals_format == "compact":
        return convert_to_tensor(diagonals)
    if diagonals_format == "matrix":
        matrix = convert_to_tensor(diagonals)
        beside = matrix[..., :-1, 1:], matrix, matrix[..., 1:, :-1]
        upper, main, lower = map(array.matrix_diag_part, beside)
        short = [True, True]
    elif diagonals_format == "sequence" and isinstance(diagonals, (tuple, list)) and len(diagonals) == 3:
        upper, main, lower = map(convert_to_tensor, diagonals)
        short = [not x.shape[-1:].is_compatible_with(main.shape[-1:]) for x in (upper, lower)]
    else:
        raise ValueError(
            f"diagonals_format is 'compact', 'matrix' or, for three tensors, 'sequence': {diagonals_format!r}."
        )
    zero = array.zeros_like(main[..., :1])
    upper = array.concat([upper, zero], -1) if short[0] else upper
    lower = array.concat([zero, lower], -1) if short[1] else lower
    return array.stack([upper, main, lower], -2)


def tridiagonal_solve(
    diagonals: Any,
    rhs: Any,
    diagonals_format: str = "compact",
    transpose_rhs: bool = False,
    conjugate_rhs: bool = False,
    name: str | None = None,
    partial_pivoting: bool = True,
) -> Tensor:
    """The `x` for which `matrix @ x` is `rhs`, a vector or a matrix, in linear time. It always pivots."""
    with name_scope(name, "tridiagonal_solve", [diagonals, rhs]):
        diagonals = _compact(diagonals, diagonals_format)
        rhs = convert_to_tensor(rhs, diagonals.dtype)
        rhs = math.conj(rhs) if conjugate_rhs else rhs
        if rhs.shape.ndims is not None and rhs.shape.ndims + 1 == diagonals.shape.ndims:
            return make("TridiagonalSolve", diagonals, rhs[..., None])[..., 0]
        return make("TridiagonalSolve", diagonals, array.matrix_transpose(rhs) if transpose_rhs else rhs)


def tridiagonal_matmul(diagonals: Any, rhs: Any, diagonals_format: str = "compact", name: str | None = None) -> Tensor:
    """`matrix @ rhs`."""
    with name_scope(name, "tridiagonal_matmul", [diagonals, rhs]):
        upper, main, lower = _columns(_compact(diagonals, diagonals_format))
        rhs = convert_to_tensor(rhs, main.dtype)
        # The two entries that do not count may be anything, even NaN.
        return _next(_previous(upper) * rhs) + main * rhs + _previous(_next(lower) * rhs)
