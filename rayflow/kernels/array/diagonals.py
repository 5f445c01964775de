"""Kernels for the diagonals of matrices."""

from __future__ import annotations

import math
from typing import Any

from rayflow.kernels.array.filling import zeros
from rayflow.kernels.registry import Array, kernel


def matrix_shape(x: Array) -> tuple[int, int]:
    """The sizes of the last two axes."""
    if x.ndim < 2:
        raise ValueError(f"Expected a matrix or a batch of them, but got shape {x.shape}.")
    return x.shape[-2:]


@kernel("MatrixDiag")
def matrix_diag(diagonal: Array, *, xp: Any) -> Array:
    if not diagonal.ndim:
        raise ValueError("A diagonal must be a vector or a batch of them, not a scalar.")
    places = xp.arange(diagonal.shape[-1])
    result = zeros(diagonal.shape + diagonal.shape[-1:], diagonal.dtype, xp)
    result[..., places, places] = diagonal
    return result


@kernel("MatrixDiagPart")
def matrix_diag_part(x: Array) -> Array:
    matrix_shape(x)
    return x.diagonal(0, -2, -1).copy()


@kernel("MatrixSetDiag")
def matrix_set_diag(x: Array, diagonal: Array, *, xp: Any) -> Array:
    length = min(matrix_shape(x))
    if diagonal.shape != (*x.shape[:-2], length):
        raise ValueError(f"The diagonals of {x.shape} have shape {(*x.shape[:-2], length)}, not {diagonal.shape}.")
    places, result = xp.arange(length), x.copy()
    result[..., places, places] = diagonal
    return result


@kernel("Diag")
def diag(diagonal: Array, *, xp: Any) -> Array:
    return matrix_diag(diagonal.reshape(-1) if diagonal.ndim else diagonal, xp=xp).reshape(diagonal.shape * 2)


@kernel("DiagPart")
def diag_part(x: Array) -> Array:
    half = x.shape[: x.ndim // 2]
    if not half or x.shape != half * 2:
        raise ValueError(f"tf.diag_part needs a shape whose halves are equal, not {x.shape}. Use tf.matrix_diag_part.")
    return matrix_diag_part(x.reshape(math.prod(half), math.prod(half))).reshape(half)


@kernel("MatrixBandPart")
def band_part(x: Array, num_lower: Array, num_upper: Array, *, xp: Any) -> Array:
    rows, columns = matrix_shape(x)
    lower, upper = int(num_lower), int(num_upper)
    if lower > rows or upper > columns:
        raise ValueError(f"A band of {lower} below and {upper} above is wider than {rows} by {columns}. -1 keeps all.")
    above = xp.arange(columns) - xp.arange(rows)[:, None]
    inside = (above >= (-rows if lower < 0 else -lower)) & (above <= (columns if upper < 0 else upper))
    return xp.where(inside, x, zeros((), x.dtype, xp))
