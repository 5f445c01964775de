"""Inverses, determinants and linear systems."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.ops import array, math
from rayflow.ops.array.diagonals import matrix_sizes
from rayflow.ops.build import convert_to_tensor, convert_together, make, make_op
from rayflow.ops.control import cond
from rayflow.ops.linalg.matrices import TYPES, identity_like, square_sizes
from rayflow.ops.math import matmul

__all__ = [
    "cholesky_solve", "matrix_determinant", "matrix_inverse", "matrix_solve", "matrix_solve_ls",
    "matrix_triangular_solve",
]  # fmt: skip


def _inverse_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    y = op.outputs[0]
    if attrs_of(op)["adjoint"]:
        return [-matmul(y, matmul(g, y, adjoint_a=True))]
    return [-matmul(y, matmul(g, y, adjoint_b=True), adjoint_a=True)]


define_op(
    "MatrixInverse",
    "T",
    types=TYPES,
    shape=square_sizes,
    gradient=_inverse_gradient,
    costly=True,
    samples=[Sample((2, 2, 2), adjoint=flag) for flag in (False, True)],
)


def matrix_inverse(input: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The inverse of each matrix, or of its adjoint."""
    return make("MatrixInverse", input, adjoint=bool(adjoint), name=name)


def _batch_shape(x: Tensor) -> Sizes:
    sizes = square_sizes(x)
    return sizes and sizes[:-2]


def _by_log_determinant(op: Operation, g: Tensor) -> list[Tensor]:
    """The gradient of the op's input, given that of the logarithm of its determinant."""
    return [g[..., None, None] * matrix_inverse(op.inputs[0], adjoint=True)]


def _log_determinant_gradient(op: Operation, for_sign: Tensor | None, for_log: Tensor | None) -> list[Tensor]:
    sign = op.outputs[0]
    g = array.zeros_like(sign) if for_log is None else math.cast(math.real(for_log), sign.dtype)
    if sign.dtype.is_complex and for_sign is not None:  # The sign turns with the logarithm's imaginary part.
        g += 1j * math.cast(math.imag(for_sign * math.conj(sign)), sign.dtype)
    return _by_log_determinant(op, g)


define_op(
    "MatrixDeterminant",
    "T",
    types=TYPES,
    shape=_batch_shape,
    gradient=lambda op, g: _by_log_determinant(op, g * math.conj(op.outputs[0])),
    samples=[Sample((2, 3, 3)), Sample((2, 2))],
)
define_op(
    "LogMatrixDeterminant",
    "T",
    types=TYPES,
    outputs=lambda x: [(x.dtype, _batch_shape(x))] * 2,
    gradient=_log_determinant_gradient,
    samples=[Sample((2, 3, 3))],
)


class LogMatrixDeterminant(NamedTuple):
    """A determinant as `sign * exp(log_abs_determinant)`."""

    sign: Tensor
    log_abs_determinant: Tensor


def matrix_determinant(input: Any, name: str | None = None) -> Tensor:
    """The determinant of each matrix."""
    return make("MatrixDeterminant", input, name=name)


def slogdet(input: Any, name: str | None = None) -> LogMatrixDeterminant:
    """The sign of each determinant, and the logarithm of its size."""
    return LogMatrixDeterminant(*make_op("LogMatrixDeterminant", input, name=name).outputs)


def _solution_shape(matrix: Tensor, rhs: Tensor, **attrs: Any) -> Sizes:
    left, right = square_sizes(matrix), matrix_sizes(rhs)
    if left is None or right is None:
        return None
    batch = shapes.broadcast(left[:-2], right[:-2]) or ()
    return shapes.merge((*batch, left[-1], None), batch + right[-2:])


def _solve_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    (matrix, rhs), x, attrs = op.inputs, op.outputs[0], attrs_of(op)
    transposed: dict[str, Any] = attrs | {"adjoint": not attrs["adjoint"]}
    for_rhs = make(op.type, matrix, g, **transposed)
    for_matrix = -(matmul(x, for_rhs, adjoint_b=True) if attrs["adjoint"] else matmul(for_rhs, x, adjoint_b=True))
    if "lower" in attrs:
        for_matrix = array.matrix_band_part(for_matrix, *((-1, 0) if attrs["lower"] else (0, -1)))
    return [math.unbroadcast(for_matrix, matrix), math.unbroadcast(for_rhs, rhs)]


define_op(
    "MatrixSolve",
    "T T",
    types=TYPES,
    shape=_solution_shape,
    gradient=_solve_gradient,
    costly=True,
    samples=[Sample((2, 2, 2), (2, 2, 3), adjoint=flag) for flag in (False, True)],
)
define_op(
    "MatrixTriangularSolve",
    "T T",
    types=TYPES,
    shape=_solution_shape,
    gradient=_solve_gradient,
    costly=True,
    samples=[
        Sample((3, 3), (3, 2), between=(0.5, 2), lower=True, adjoint=False),
        Sample((3, 3), (3, 2), between=(0.5, 2), lower=False, adjoint=True),
        Sample((2, 2), (3, 2, 1), between=(0.5, 2), lower=True, adjoint=True),
    ],
)


def matrix_solve(matrix: Any, rhs: Any, adjoint: bool = False, name: str | None = None) -> Tensor:
    """The `x` for which `matrix @ x`, or `adjoint(matrix) @ x`, is `rhs`."""
    return make("MatrixSolve", matrix, rhs, adjoint=bool(adjoint), name=name)


def matrix_triangular_solve(
    matrix: Any, rhs: Any, lower: bool = True, adjoint: bool = False, name: str | None = None
) -> Tensor:
    """`matrix_solve` with the lower or upper triangle of `matrix`. The other is not read."""
    return make("MatrixTriangularSolve", matrix, rhs, lower=bool(lower), adjoint=bool(adjoint), name=name)


def cholesky_solve(chol: Any, rhs: Any, name: str | None = None) -> Tensor:
    """`matrix_solve` with the matrix whose Cholesky factor is `chol`."""
    with name_scope(name, "cholesky_solve", [chol, rhs]):
        return matrix_triangular_solve(chol, matrix_triangular_solve(chol, rhs), adjoint=True)


def lu_solve(lower_upper: Any, perm: Any, rhs: Any, validate_args: bool = False, name: str | None = None) -> Tensor:
    """`matrix_solve` with the matrix for which `tf.linalg.lu` gave these. The arguments are always checked."""
    with name_scope(name, "lu_solve", [lower_upper, perm, rhs]):
        factors, rhs = convert_together(lower_upper, rhs)
        permuted = matmul(array.one_hot(perm, array.shape(factors)[-1], dtype=rhs.dtype), rhs)
        lower = array.matrix_set_diag(factors, array.ones_like(factors[..., 0]))
        return matrix_triangular_solve(factors, matrix_triangular_solve(lower, permuted), lower=False)


def _least_squares_shape(matrix: Tensor, rhs: Tensor, regularizer: Tensor, *, fast: bool) -> Sizes:
    left, right = matrix_sizes(matrix), matrix_sizes(rhs)
    if left is None or right is None:
        return None
    return (*(shapes.merge(left[:-1], right[:-1]) or ())[:-1], left[-1], right[-1])


def _least_squares_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    (a, b, regularizer), x = op.inputs, op.outputs[0]
    if not attrs_of(op)["fast"]:
        raise ValueError("matrix_solve_ls has a gradient only with fast=True.")

    def solve_normal(gram: Tensor, rhs: Tensor) -> Tensor:
        return matrix_solve(gram + math.cast(regularizer, a.dtype) * identity_like(gram), rhs)

    def if_tall() -> Tensor:
        return matmul(b - matmul(a, x), solve_normal(matmul(a, a, adjoint_a=True), g), adjoint_b=True)

    def if_wide() -> Tensor:
        return matmul(
            solve_normal(matmul(a, a, adjoint_b=True), b), g - matmul(a, for_b, adjoint_a=True), adjoint_b=True
        )

    for_b = matrix_solve_ls(array.matrix_transpose(a, conjugate=True), g, regularizer)
    residual = cond(array.shape(a)[-2] >= array.shape(a)[-1], if_tall, if_wide)
    return [residual - matmul(for_b, x, adjoint_b=True), for_b, None]


define_op(
    "MatrixSolveLs",
    "T T float64",
    types=TYPES,
    shape=_least_squares_shape,
    gradient=_least_squares_gradient,
    costly=True,
    samples=[Sample((4, 2), (4, 1), 0.0, fast=True), Sample((2, 2, 3), (2, 2, 2), 0.5, fast=True)],
)


def matrix_solve_ls(
    matrix: Any, rhs: Any, l2_regularizer: Any = 0.0, fast: bool = True, name: str | None = None
) -> Tensor:
    """The least `x` that minimizes `|matrix @ x - rhs|^2 + l2_regularizer * |x|^2`.

    `fast` needs a matrix of full rank, or a regularizer. Without it the regularizer is ignored, as in TF1.
    """
    with name_scope(name, "matrix_solve_ls", [matrix, rhs]) as scope:
        matrix, rhs = convert_together(matrix, rhs)
        regularizer = math.cast(convert_to_tensor(l2_regularizer, dtype_hint=dtypes.float64), dtypes.float64)
        return make("MatrixSolveLs", matrix, rhs, regularizer, fast=bool(fast), name=scope)
