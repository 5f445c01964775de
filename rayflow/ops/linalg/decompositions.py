"""Factoring matrices."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.ops import array, math
from rayflow.ops.array.diagonals import matrix_sizes, shorter_side
from rayflow.ops.array.joining import or_zeros
from rayflow.ops.array.shaping import index_dtype
from rayflow.ops.build import make, make_op
from rayflow.ops.linalg.matrices import TYPES, adjoint, hermitian_part, identity_like, square_sizes
from rayflow.ops.linalg.solving import matrix_triangular_solve
from rayflow.ops.math import matmul

__all__ = ["cholesky", "qr", "self_adjoint_eig", "self_adjoint_eigvals", "svd"]

_POSITIVE_DEFINITE = [[[4.0, 1.0], [1.0, 2.0]], [[1.0, -0.5], [-0.5, 3.0]]]


def _cholesky_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    """The gradient for a symmetric input, as in TF1, though only the lower triangle is read."""
    factor = op.outputs[0]
    middle = array.matrix_band_part(matmul(factor, g, adjoint_a=True), -1, 0) * (1 - 0.5 * identity_like(factor))
    left = matrix_triangular_solve(factor, middle, adjoint=True)
    return [hermitian_part(matrix_triangular_solve(factor, adjoint(left), adjoint=True))]


define_op(
    "Cholesky",
    "T",
    types=TYPES,
    shape=square_sizes,
    gradient=_cholesky_gradient,
    costly=True,
    samples=[Sample(_POSITIVE_DEFINITE)],
)


def cholesky(input: Any, name: str | None = None) -> Tensor:
    """The lower triangular `L` with `L @ adjoint(L) == input`, which must be positive definite."""
    return make("Cholesky", input, name=name)


def _inverse_gaps(values: Tensor) -> Tensor:
    """1 / (values[j] - values[i]) at [i, j], and 0 where the two are equal."""
    return math.div_no_nan(1, values[..., None, :] - values[..., None])


def _eigen_outputs(x: Tensor, *, compute_v: bool) -> list[OutputSpec]:
    sizes = square_sizes(x)
    return [(x.dtype, sizes and sizes[:-1]), (x.dtype, sizes if compute_v else (0,))]


def _eigen_gradient(op: Operation, for_values: Tensor | None, for_vectors: Tensor | None) -> list[Tensor]:
    values, vectors = op.outputs if attrs_of(op)["compute_v"] else self_adjoint_eig(op.inputs[0])
    middle = array.matrix_diag(array.zeros_like(values) if for_values is None else for_values)
    if attrs_of(op)["compute_v"] and for_vectors is not None:
        middle += _inverse_gaps(values) * matmul(vectors, for_vectors, adjoint_a=True)
    whole = hermitian_part(matmul(vectors, matmul(middle, vectors, adjoint_b=True)))
    # Only the lower triangle is read, so it stands for the upper one too.
    return [array.matrix_band_part(whole, -1, 0) * (2 - identity_like(whole))]


define_op(
    "SelfAdjointEigV2",
    "T",
    types=TYPES,
    outputs=_eigen_outputs,
    gradient=_eigen_gradient,
    costly=True,
    samples=[Sample((2, 3, 3), compute_v=flag) for flag in (False, True)],
)


def self_adjoint_eig(tensor: Any, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The eigenvalues in rising order, and the eigenvectors as columns. Only the lower triangle is read."""
    values, vectors = make_op("SelfAdjointEigV2", tensor, compute_v=True, name=name).outputs
    return values, vectors


def self_adjoint_eigvals(tensor: Any, name: str | None = None) -> Tensor:
    """The eigenvalues of `self_adjoint_eig` alone."""
    return make("SelfAdjointEigV2", tensor, compute_v=False, name=name)


def _basis_shape(sizes: Sizes, axis: int, full: bool) -> Sizes:
    """The shape of an orthonormal basis for the columns (axis -2) or the rows (axis -1) of matrices."""
    return sizes and (*sizes[:-2], sizes[axis], sizes[axis] if full else shorter_side(*sizes[-2:]))


def _svd_outputs(x: Tensor, *, compute_uv: bool, full_matrices: bool) -> list[OutputSpec]:
    sizes = matrix_sizes(x)
    bases = [_basis_shape(sizes, axis, full_matrices) if compute_uv else (0,) for axis in (-2, -1)]
    return [(x.dtype, shape) for shape in (sizes and (*sizes[:-2], shorter_side(*sizes[-2:])), *bases)]


def _thin(op: Operation, what: str) -> None:
    """Refuse the gradient of a factor whose extra columns are arbitrary."""
    sizes = matrix_sizes(op.inputs[0])
    if attrs_of(op)["full_matrices"] and (sizes is None or sizes[-1] is None or sizes[-1] != sizes[-2]):
        raise NotImplementedError(f"{what} has a gradient with full_matrices=True only for square matrices.")


def _svd_gradient(op: Operation, *gradients: Tensor | None) -> list[Tensor]:
    if not attrs_of(op)["compute_uv"] or (gradients[1] is None and gradients[2] is None):
        _, u, v = svd(op.inputs[0])
        for_s = math.cast(math.real(or_zeros(op, gradients)[0]), u.dtype)
        return [matmul(u * for_s[..., None, :], v, adjoint_b=True)]
    _thin(op, "tf.svd")
    (s, u, v), (for_s, for_u, for_v) = op.outputs, or_zeros(op, gradients)
    row, column, gaps = s[..., None, :], s[..., None], _inverse_gaps(s * s)
    in_u, in_v = matmul(u, for_u, adjoint_a=True), matmul(v, for_v, adjoint_a=True)
    middle = gaps * ((in_u - adjoint(in_u)) * row + column * (in_v - adjoint(in_v)))
    middle += array.matrix_diag(math.cast(math.real(for_s), s.dtype))
    if s.dtype.is_complex:  # A pair of singular vectors shares a phase.
        middle += array.matrix_diag(math.div_no_nan(array.matrix_diag_part(in_u - adjoint(in_u)), 2 * s))
    beside_u, beside_v = (math.div_no_nan(g - matmul(b, p), row) for g, b, p in ((for_u, u, in_u), (for_v, v, in_v)))
    return [matmul(matmul(u, middle) + beside_u, v, adjoint_b=True) + matmul(u, beside_v, adjoint_b=True)]


define_op(
    "Svd",
    "T",
    types=TYPES,
    outputs=_svd_outputs,
    gradient=_svd_gradient,
    costly=True,
    samples=[
        Sample((2, 3, 2), compute_uv=True, full_matrices=False),
        Sample((2, 4), compute_uv=True, full_matrices=False),
        Sample((3, 2), compute_uv=False, full_matrices=True),
    ],
)


def svd(tensor: Any, full_matrices: bool = False, compute_uv: bool = True, name: str | None = None) -> Any:
    """(s, u, v), with `u @ diag(s) @ adjoint(v) == tensor` and `s` falling. Without `compute_uv`, only `s`."""
    s, u, v = make_op("Svd", tensor, compute_uv=bool(compute_uv), full_matrices=bool(full_matrices), name=name).outputs
    return (math.real(s), u, v) if compute_uv else math.real(s)


class Qr(NamedTuple):
    """A matrix as the product of orthonormal columns and an upper triangle."""

    q: Tensor
    r: Tensor


def _qr_outputs(x: Tensor, *, full_matrices: bool) -> list[OutputSpec]:
    sizes = matrix_sizes(x)
    q = _basis_shape(sizes, -2, full_matrices)
    return [(x.dtype, q), (x.dtype, sizes and q and (*sizes[:-2], q[-1], sizes[-1]))]


def _qr_gradient(op: Operation, *gradients: Tensor | None) -> list[Tensor]:
    _thin(op, "tf.qr")
    (q, r), (for_q, for_r) = op.outputs, or_zeros(op, gradients)
    # The columns of a wide matrix beyond its square part do not shape `q`.
    size = array.shape(q)[-1]
    square, beyond = r[..., :size], for_r[..., size:]
    for_q += matmul(op.inputs[0][..., size:], beyond, adjoint_b=True)
    mixed = matmul(square, for_r[..., :size], adjoint_b=True) - matmul(for_q, q, adjoint_a=True)
    mirrored = hermitian_part(array.matrix_band_part(mixed, -1, 0) * (2 - identity_like(mixed)))
    for_square = adjoint(matrix_triangular_solve(square, adjoint(for_q + matmul(q, mirrored)), lower=False))
    return [array.concat([for_square, matmul(q, beyond)], -1)]


define_op(
    "Qr",
    "T",
    types=TYPES,
    outputs=_qr_outputs,
    gradient=_qr_gradient,
    costly=True,
    samples=[Sample((2, 3, 2), full_matrices=False), Sample((2, 3), full_matrices=False)],
)


def qr(input: Any, full_matrices: bool = False, name: str | None = None) -> Qr:
    """(q, r), whose product is `input`. With `full_matrices`, `q` is square."""
    return Qr(*make_op("Qr", input, full_matrices=bool(full_matrices), name=name).outputs)


class Lu(NamedTuple):
    """Both triangles of an LU decomposition in one matrix, and the order of the rows that they factor."""

    lu: Tensor
    p: Tensor


def _lu_outputs(x: Tensor, *, output_idx_type: DType) -> list[OutputSpec]:
    sizes = square_sizes(x)
    return [(x.dtype, sizes), (output_idx_type, sizes and sizes[:-1])]


define_op(
    "Lu", "T", types=TYPES, outputs=_lu_outputs, gradient=None, costly=True,
    samples=[Sample((2, 3, 3), output_idx_type=dtypes.int32)],
)  # fmt: skip


def lu(input: Any, output_idx_type: Any = dtypes.int32, name: str | None = None) -> Lu:
    """(lu, p), with `L @ U == input[p]`. `L` is what lies below the diagonal of `lu`, with ones on it."""
    return Lu(*make_op("Lu", input, output_idx_type=index_dtype(output_idx_type), name=name).outputs)


def logdet(matrix: Any, name: str | None = None) -> Tensor:
    """The logarithm of the determinant of a positive definite matrix."""
    with name_scope(name, "logdet", [matrix]):
        return 2 * math.reduce_sum(math.log(math.real(array.matrix_diag_part(cholesky(matrix)))), -1)
