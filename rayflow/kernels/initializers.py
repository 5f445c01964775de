"""The kernel that the orthogonal initializer needs."""

from __future__ import annotations

from typing import Any

from rayflow.kernels.registry import Array, kernel


@kernel("Qr", many=True)
def qr(matrix: Array, *, xp: Any) -> list[Array]:
    if matrix.ndim != 2:
        raise ValueError(f"Qr factors a matrix, but was given shape {matrix.shape}.")
    # LAPACK has no 16-bit routines.
    factors = xp.linalg.qr(matrix if matrix.itemsize > 2 else matrix.astype(xp.float32))
    return [factor.astype(matrix.dtype, copy=False) for factor in factors]
