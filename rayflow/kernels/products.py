"""Matrix products. A transpose is a view, which BLAS reads in place."""

from __future__ import annotations

import numpy as np

from rayflow.kernels.precision import is_half
from rayflow.kernels.registry import Array, kernel

_FEW_ROWS = 64


def _misfit(a: Array, b: Array) -> ValueError:
    return ValueError(
        f"Matrix size-incompatible: cannot multiply shapes {a.shape} and {b.shape}, after any transposes. "
        "Both must be matrices, and the first must have as many columns as the second has rows."
    )


def _product_of_halves(a: Array, b: Array) -> Array:
    return (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype)


@kernel("MatMul")
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    if transpose_a:
        a = a.T
    if transpose_b:
        b = b.T
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise _misfit(a, b)
    if is_half(a.dtype):
        return _product_of_halves(a, b)
    if transpose_b and len(a) <= _FEW_ROWS < min(b.shape):
        # BLAS is slow to pack a large transposed operand on the right, and few rows do not repay that.
        return (b.T @ a.T).T.copy()
    return a @ b


def _adjoint(x: Array) -> Array:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


@kernel("BatchMatMulV2")
def batch_matmul(a: Array, b: Array, *, adj_x: bool, adj_y: bool) -> Array:
    if a.ndim < 2 or b.ndim < 2:
        raise _misfit(a, b)
    a, b = _adjoint(a) if adj_x else a, _adjoint(b) if adj_y else b
    if a.shape[-1] != b.shape[-2]:
        raise _misfit(a, b)
    return _product_of_halves(a, b) if is_half(a.dtype) else a @ b
