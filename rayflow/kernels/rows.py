"""Changing some rows of matrices in place, one index after the other, so that a repeated one sees its last update."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from rayflow.kernels.hot import HotRows
from rayflow.kernels.registry import Array


@HotRows
def update_rows(indices: Array, rule: Callable[..., None], count: int, *operands: Array) -> None:
    """Apply `rule(*matrices, updates, *scalars)`, which changes the `count` matrices, to the rows at `indices`."""
    matrices, (updates, *scalars) = operands[:count], operands[count:]
    ordered = np.sort(indices)
    distinct = (ordered[1:] != ordered[:-1]).all()
    for batch in [slice(None)] if distinct else [slice(at, at + 1) for at in range(indices.size)]:
        parts = [matrix.take(indices[batch], axis=0) for matrix in matrices]
        rule(*[part.ravel() for part in parts], updates[batch].ravel(), *scalars)
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[indices[batch]] = part


def combine_rows(ufunc: np.ufunc, matrix: Array, indices: Array, updates: Array) -> None:
    """`ufunc.at(matrix, indices, updates)`, for a vector of valid indices."""
    _combine_rows(indices, _Combining(ufunc), 1, matrix, updates)


def combine_at(ufunc: np.ufunc | None, x: Array, indices: Array, updates: Array) -> None:
    """`ufunc.at(x, indices, updates)` or without one `x[indices] = updates`, for a contiguous `x` and valid indices.

    CuPy's own would take the updates of a repeated index in any order.
    """
    if not isinstance(x, np.ndarray):
        width = math.prod(x.shape[1:])
        rows = x.reshape(len(x), width), updates.reshape(indices.size, width)
        update_rows(indices.reshape(-1), _Combining(ufunc) if ufunc else _replace, 1, *rows)
    elif ufunc:
        ufunc.at(x, indices, updates)
    else:
        x[indices] = updates


def _replace(rows: Array, updates: Array) -> None:
    rows[...] = updates


@dataclass(frozen=True)
class _Combining:
    ufunc: np.ufunc

    def __call__(self, rows: Array, updates: Array) -> None:
        self.ufunc(rows, updates, out=rows)


@HotRows
def _combine_rows(indices: Array, rule: _Combining, count: int, matrix: Array, updates: Array) -> None:
    # `at` is many times faster on vectors than on matrices.
    positions = indices[:, None] * matrix.shape[1] + np.arange(matrix.shape[1])
    rule.ufunc.at(matrix.reshape(-1), positions.reshape(-1), updates.reshape(-1))
