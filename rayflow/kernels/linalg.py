"""Linear algebra, by LAPACK."""

from __future__ import annotations

import contextlib
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from rayflow.kernels.array.diagonals import matrix_shape
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

_SINGULAR = "Input matrix is not invertible. Add a small multiple of the identity, or use tf.linalg.pinv."


@contextlib.contextmanager
def _failing_with(message: str) -> Iterator[None]:
    try:
        yield
    except np.linalg.LinAlgError:
        raise ValueError(message) from None


def _square(x: Array) -> Array:
    if len(set(matrix_shape(x))) > 1:
        raise ValueError(f"The matrix must be square, but has shape {x.shape}.")
    return x


def _adjoint(x: Array) -> Array:
    return x.swapaxes(-1, -2).conj()


def _check_rows(matrix: Array, rhs: Array) -> None:
    if matrix_shape(matrix)[0] != matrix_shape(rhs)[0]:
        raise ValueError(f"The matrix, {matrix.shape}, and the right-hand side, {rhs.shape}, must have as many rows.")


@kernel("MatrixInverse")
def inverse(x: Array, *, adjoint: bool, xp: Any) -> Array:
    with _failing_with(_SINGULAR):
        return xp.linalg.inv(_adjoint(_square(x)) if adjoint else _square(x))


@kernel("MatrixDeterminant")
def determinant(x: Array, *, xp: Any) -> Array:
    return xp.linalg.det(_square(x))


@kernel("LogMatrixDeterminant")
def log_determinant(x: Array, *, xp: Any) -> tuple[Array, Array]:
    sign, logarithm = xp.linalg.slogdet(_square(x))
    return sign, logarithm.astype(x.dtype)


@kernel("MatrixSolve")
def solve(matrix: Array, rhs: Array, *, adjoint: bool, xp: Any) -> Array:
    _check_rows(_square(matrix), rhs)
    with _failing_with(_SINGULAR):
        return xp.linalg.solve(_adjoint(matrix) if adjoint else matrix, rhs)


@kernel("TridiagonalSolve")
def tridiagonal_solve(diagonals: Array, rhs: Array) -> Array:
    from scipy.linalg import solve_banded

    if rhs.ndim < 2 or diagonals.shape != (*rhs.shape[:-2], 3, rhs.shape[-2]):
        raise ValueError(f"Diagonals of shape {diagonals.shape} do not fit a right-hand side of shape {rhs.shape}.")
    solution = np.empty_like(rhs)
    for at in np.ndindex(rhs.shape[:-2] if rhs.size else 0):
        upper, main, lower = diagonals[at]
        with _failing_with(_SINGULAR):
            bands = np.stack([np.roll(upper, 1), main, np.roll(lower, -1)])
            solution[at] = solve_banded((1, 1), bands, rhs[at], check_finite=False)
    return solution


@kernel("MatrixTriangularSolve")
def triangular_solve(matrix: Array, rhs: Array, *, lower: bool, adjoint: bool) -> Array:
    from scipy.linalg import solve_triangular

    _check_rows(_square(matrix), rhs)
    if matrix.ndim > 2 or rhs.ndim > 2:  # One call for the batch beats a quicker one for each matrix.
        return solve(np.tril(matrix) if lower else np.triu(matrix), rhs, adjoint=adjoint, xp=np)
    with _failing_with(_SINGULAR):
        return solve_triangular(matrix, rhs, "C" if adjoint else "N", lower, check_finite=False)


@kernel("MatrixSolveLs")
def least_squares(matrix: Array, rhs: Array, regularizer: Array, *, fast: bool, xp: Any) -> Array:
    _check_rows(matrix, rhs)
    if not fast:
        return xp.linalg.pinv(matrix, max(matrix.shape[-2:]) * np.finfo(matrix.dtype).eps) @ rhs
    rows, columns = matrix.shape[-2:]
    ridge, flipped = float(regularizer) * xp.eye(min(rows, columns), dtype=matrix.dtype), _adjoint(matrix)
    with _failing_with("The matrix does not have full rank. Raise l2_regularizer, or pass fast=False."):
        if rows >= columns:
            return xp.linalg.solve(flipped @ matrix + ridge, flipped @ rhs)
        return flipped @ xp.linalg.solve(matrix @ flipped + ridge, rhs)


@kernel("Cholesky")
def cholesky(x: Array, *, xp: Any) -> Array:
    with _failing_with(
        "Cholesky decomposition was not successful: the matrix is not positive definite. "
        "Add a small multiple of the identity."
    ):
        return xp.linalg.cholesky(_square(x))


@kernel("SelfAdjointEigV2")
def self_adjoint_eig(x: Array, *, compute_v: bool, xp: Any) -> tuple[Array, Array]:
    values, vectors = (
        xp.linalg.eigh(_square(x)) if compute_v else (xp.linalg.eigvalsh(_square(x)), xp.empty(0, x.dtype))
    )
    return values.astype(x.dtype, copy=False), vectors


@kernel("Svd")
def svd(x: Array, *, compute_uv: bool, full_matrices: bool, xp: Any) -> tuple[Array, Array, Array]:
    matrix_shape(x)
    with _failing_with("The singular value decomposition did not converge. Check the matrix for NaN and infinity."):
        if not compute_uv:
            return xp.linalg.svd(x, compute_uv=False).astype(x.dtype), xp.empty(0, x.dtype), xp.empty(0, x.dtype)
        u, s, v_adjoint = xp.linalg.svd(x, full_matrices)
    return s.astype(x.dtype, copy=False), u, _adjoint(v_adjoint)


@kernel("Qr")
def qr(x: Array, *, full_matrices: bool, xp: Any) -> tuple[Array, Array]:
    matrix_shape(x)
    return tuple(xp.linalg.qr(x, "complete" if full_matrices else "reduced"))


@kernel("Lu")
def lu(x: Array, *, output_idx_type: Any) -> tuple[Array, Array]:
    import scipy.linalg

    order, lower, upper = scipy.linalg.lu(_square(x), check_finite=False, p_indices=True)
    if not upper.diagonal(0, -2, -1).all():
        raise ValueError(_SINGULAR)
    return np.tril(lower, -1) + upper, order.argsort(-1).astype(output_idx_type)


def _for_each_matrix(name: str) -> Callable[[Array], Array]:
    def apply(x: Array) -> Array:
        import scipy.linalg

        result = np.empty_like(_square(x))
        for at in np.ndindex(x.shape[:-2] if x.size else (0,)):
            value = getattr(scipy.linalg, name)(x[at].astype(np.result_type(x, np.float64)))
            value = value if x.dtype.kind == "c" else np.real_if_close(value, 1e6)
            result[at] = value if np.can_cast(value.dtype, x.dtype, "same_kind") else np.nan
        return result

    return apply


kernel("MatrixExponential")(_for_each_matrix("expm"))
kernel("MatrixLogarithm")(_for_each_matrix("logm"))
kernel("MatrixSquareRoot")(_for_each_matrix("sqrtm"))


@kernel("Cross")
@widened
def cross(a: Array, b: Array, *, xp: Any) -> Array:
    if a.shape != b.shape or a.shape[-1:] != (3,):
        raise ValueError(f"A cross product needs equal shapes that end in 3, but got {a.shape} and {b.shape}.")
    return xp.cross(a, b)
