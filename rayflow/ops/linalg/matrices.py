"""What the ops of linear algebra share."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.array.diagonals import matrix_sizes

# What LAPACK computes in.
TYPES = dtypes.WIDE_FLOATS | dtypes.COMPLEX


def square_sizes(x: Tensor, **attrs: Any) -> Sizes:
    """The static shape of a square matrix, or of a batch of them."""
    sizes = matrix_sizes(x)
    if sizes is None:
        return None
    if not shapes.compatible(sizes[-1:], sizes[-2:-1]):
        raise ValueError(f"The matrix must be square, but has shape {shapes.show(sizes)}")
    return shapes.merge(sizes, (*sizes[:-2], sizes[-1], sizes[-2]))


def adjoint(matrix: Any, name: str | None = None) -> Tensor:
    """The conjugate transpose."""
    return array.matrix_transpose(matrix, name or "adjoint", conjugate=True)


def hermitian_part(x: Tensor) -> Tensor:
    """The mean of a matrix and its adjoint."""
    return (x + adjoint(x)) * 0.5


def identity_like(x: Tensor) -> Tensor:
    """One identity matrix with as many columns as `x` has."""
    return array.eye(array.shape(x)[-1], dtype=x.dtype)


def matvec(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    adjoint_a: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """The product of a matrix and a vector, or of batches of them."""
    with name_scope(name, "MatVec", [a, b]):
        return array.squeeze(math.matmul(a, array.expand_dims(b, -1), transpose_a, adjoint_a=adjoint_a), -1)
