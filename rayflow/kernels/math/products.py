"""Matrix products. A transpose is a view, which BLAS reads in place."""

from __future__ import annotations

import math

import numpy as np

from rayflow.kernels.hot import HotProduct, copy
from rayflow.kernels.precision import is_half
from rayflow.kernels.registry import Array, kernel

_FEW_ROWS = 64
_MIN_ROWS_FOR_HALVES = 16
_CACHED_ELEMENTS = 1 << 16
# With fewer multiplications than this, looking for a compiled form costs more than it could save.
_SMALL = 100_000


@HotProduct
def multiply(left: Array, right: Array, result: Array, split: int, transposed: bool) -> None:
    """Write a product, or a batch of them, to a contiguous `result`. All three start with the batch's axes.

    After those, `left` may have any rank. It stands for the matrix whose rows are its axes before `split` and whose
    columns are the others, or for the transpose of that.
    """
    if left.ndim > result.ndim:
        matrix = left if left.flags.c_contiguous else np.empty_like(left, order="C")
        if matrix is not left:
            copy(matrix, left)
        rows = math.prod(left.shape[result.ndim - 2 : split])
        left = matrix.reshape(*result.shape[:-2], rows, math.prod(left.shape[split:]))
    if transposed:
        left = left.swapaxes(-1, -2)
    if result.ndim == 2 and right.flags.f_contiguous and len(left) <= _FEW_ROWS < min(right.shape):
        # BLAS is slow to pack a large transposed operand on the right, and few rows do not repay that.
        result[...] = (right.T @ left.T).T
    else:
        np.matmul(left, right, result)


def _suits_halves(a: Array, b: Array) -> bool:
    """Whether to sum each half of the inner axis apart, as for a small batch times tall weights.

    Threads then share out the weights by rows, as an optimizer's update does, and those stay in one core's cache.
    """
    (depth, columns), rows = b.shape, len(a)
    if depth < max(2 * rows, columns) or depth % 2 or rows < _MIN_ROWS_FOR_HALVES:
        return False
    return rows * columns <= _CACHED_ELEMENTS <= b.size and isinstance(b, np.ndarray) and b.flags.c_contiguous


def _product(a: Array, b: Array) -> Array:
    if is_half(a.dtype):
        return (a.astype(np.float32) @ b.astype(np.float32)).astype(a.dtype)
    if a.size * b.shape[-1] < _SMALL or a.shape[:-2] != b.shape[:-2]:
        return a @ b
    if b.ndim == 2 and _suits_halves(a, b):
        halves = np.empty((2, len(a), b.shape[1]), a.dtype)
        multiply(a.reshape(len(a), 2, -1).swapaxes(0, 1), b.reshape(2, -1, b.shape[1]), halves, 2, False)
        return halves[0] + halves[1]
    result = np.empty((*a.shape[:-1], b.shape[-1]), a.dtype, like=a)
    multiply(a, b, result, a.ndim - 1, False)
    return result


def _misfit(a: Array, b: Array) -> ValueError:
    return ValueError(
        f"Matrix size-incompatible: cannot multiply shapes {a.shape} and {b.shape}, after any transposes. "
        "Both must be matrices, and the first must have as many columns as the second has rows."
    )


@kernel("MatMul")
def matmul(a: Array, b: Array, *, transpose_a: bool, transpose_b: bool) -> Array:
    if transpose_a:
        a = a.T
    if transpose_b:
        b = b.T
    if a.ndim != 2 or b.ndim != 2 or a.shape[1] != b.shape[0]:
        raise _misfit(a, b)
    return _product(a, b)


def _adjoint(x: Array) -> Array:
    return (x.conj() if x.dtype.kind == "c" else x).swapaxes(-1, -2)


@kernel("BatchMatMulV2")
def batch_matmul(a: Array, b: Array, *, adj_x: bool, adj_y: bool) -> Array:
    if a.ndim < 2 or b.ndim < 2:
        raise _misfit(a, b)
    a, b = _adjoint(a) if adj_x else a, _adjoint(b) if adj_y else b
    if a.shape[-1] != b.shape[-2]:
        raise _misfit(a, b)
    return _product(a, b)
