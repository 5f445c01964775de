"""`tf.linalg.LinearOperatorLowerTriangular`, with which Transformers make their masks."""

from typing import Any

import rayflow as tf


class LinearOperatorLowerTriangular:
    """The lower triangles of a batch of square matrices. The hints change no result."""

    def __init__(
        self,
        tril: Any,
        is_non_singular: bool | None = None,
        is_self_adjoint: bool | None = None,
        is_positive_definite: bool | None = None,
        is_square: bool | None = None,
        name: str = "LinearOperatorLowerTriangular",
    ) -> None:
        with tf.name_scope(name, values=[tril]):
            self._matrix = tf.matrix_band_part(tril, -1, 0)
        self.name, self.dtype, self.shape = name, self._matrix.dtype, self._matrix.shape

    def to_dense(self, name: str = "to_dense") -> tf.Tensor:
        """The matrices, with zeros above their diagonals."""
        return tf.identity(self._matrix, name)

    def diag_part(self, name: str = "diag_part") -> tf.Tensor:
        """Their diagonals."""
        return tf.matrix_diag_part(self._matrix, name=name)

    def log_abs_determinant(self, name: str = "log_abs_det") -> tf.Tensor:
        """The logarithms of their determinants' sizes."""
        return tf.reduce_sum(tf.log(tf.abs(self.diag_part())), -1, name=name)

    def matmul(self, x: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "matmul") -> tf.Tensor:
        """The matrices times `x`."""
        return tf.matmul(self._matrix, x, adjoint_a=adjoint, adjoint_b=adjoint_arg, name=name)

    def solve(self, rhs: Any, adjoint: bool = False, adjoint_arg: bool = False, name: str = "solve") -> tf.Tensor:
        """What the matrices must multiply to give `rhs`."""
        rhs = tf.linalg.adjoint(rhs) if adjoint_arg else rhs
        return tf.matrix_triangular_solve(self._matrix, rhs, adjoint=adjoint, name=name)
