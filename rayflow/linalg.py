"""`tf.linalg`."""

from rayflow.ops.array import diag as tensor_diag
from rayflow.ops.array import diag_part as tensor_diag_part
from rayflow.ops.array import eye, matrix_transpose, trace
from rayflow.ops.array import matrix_band_part as band_part
from rayflow.ops.array import matrix_diag as diag
from rayflow.ops.array import matrix_diag_part as diag_part
from rayflow.ops.array import matrix_set_diag as set_diag
from rayflow.ops.array import matrix_transpose as transpose
from rayflow.ops.linalg import cholesky, cholesky_solve, cross, qr, svd
from rayflow.ops.linalg import matrix_determinant as det
from rayflow.ops.linalg import matrix_inverse as inv
from rayflow.ops.linalg import matrix_solve as solve
from rayflow.ops.linalg import matrix_solve_ls as lstsq
from rayflow.ops.linalg import matrix_square_root as sqrtm
from rayflow.ops.linalg import matrix_triangular_solve as triangular_solve
from rayflow.ops.linalg import self_adjoint_eig as eigh
from rayflow.ops.linalg import self_adjoint_eigvals as eigvalsh
from rayflow.ops.linalg.decompositions import logdet, lu
from rayflow.ops.linalg.functions import expm, logm, matrix_rank, normalize, pinv
from rayflow.ops.linalg.matrices import adjoint, matvec
from rayflow.ops.linalg.solving import slogdet
from rayflow.ops.math import einsum, global_norm, matmul, norm, tensordot
from rayflow.ops.nn import l2_normalize

__all__ = [
    "adjoint", "band_part", "cholesky", "cholesky_solve", "cross", "det", "diag", "diag_part", "eigh", "eigvalsh",
    "einsum", "expm", "eye", "global_norm", "inv", "l2_normalize", "logdet", "logm", "lstsq", "lu", "matmul",
    "matrix_rank", "matrix_transpose", "matvec", "norm", "normalize", "pinv", "qr", "set_diag", "slogdet", "solve",
    "sqrtm", "svd", "tensor_diag", "tensor_diag_part", "tensordot", "trace", "transpose", "triangular_solve",
]  # fmt: skip
