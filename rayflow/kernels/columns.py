"""Sums down the columns of a tall matrix, such as a batch's sums for each channel."""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from rayflow.kernels.hot import HotLoop
from rayflow.kernels.registry import Array

_MAX_PIECES = 8
_MIN_ROWS_IN_A_PIECE = 16
_LONG_ROW = 256


class Columns:
    """A batch of matrices, seen as pieces with long rows.

    Threads can take a piece each, and inner loops are long however few the columns are, since neighbouring rows
    are joined into one. The order of a sum follows from the shape alone.
    """

    def __init__(self, batch: int, rows: int, width: int) -> None:
        self._batch, self._width = batch, width
        self._joined = math.gcd(rows, 1 << (_LONG_ROW // (width or 1)).bit_length())
        rows //= self._joined
        self._pieces = math.gcd(rows, _MAX_PIECES) if rows >= _MAX_PIECES * _MIN_ROWS_IN_A_PIECE else 1
        self._shape = (batch * self._pieces, rows // self._pieces, self._joined * width)

    def view(self, x: Array) -> Array:
        """Its elements by piece, row and column."""
        return (x if x.flags.c_contiguous else x.copy()).reshape(self._shape)

    def spread(self, vector: Array) -> Array:
        """A value for each column, as a row of a view."""
        return vector[None].repeat(self._joined, 0).reshape(-1)

    def totals(self, loop: Callable[..., None], count: int, view: Array, *operands: Array) -> list[Array]:
        """Run a loop that takes `count` sums of pieces and then the operands. Gives each sum, by matrix and column."""
        sums = np.zeros((count, self._shape[0], 1, self._shape[2]), view.dtype, like=view)
        loop(*sums, view, *operands)
        return list(sums.reshape(count, self._batch, self._pieces * self._joined, self._width).sum(2))


@HotLoop
def sum_rows(totals: Array, x: Array) -> None:
    """The loop for plain sums."""
    x.sum(1, out=totals, keepdims=True)
