"""Kernels that change some rows or elements of a Variable. Each checks everything before it changes anything."""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial
from typing import Any, TypeAlias

import numpy as np

from rayflow.kernels.array.slicing import slice_key
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_at, combine_rows
from rayflow.kernels.variables import VariableState

# Changes the given rows of a matrix, one row of updates after the other.
_Combine: TypeAlias = Callable[[np.ndarray, np.ndarray, np.ndarray], None]


def check_indices(variable: VariableState, indices: Array, axis: int = 0) -> None:
    """Raise unless each index lies within the Variable along `axis`."""
    shape = variable.value().shape
    if axis >= len(shape):
        raise ValueError(f"Variable {variable.name} has shape {shape}, and so no axis {axis} to index.")
    if indices.size and not 0 <= indices.min() <= indices.max() < shape[axis]:
        wrong = indices.min() if indices.min() < 0 else indices.max()
        raise IndexError(f"The index {wrong} is not in [0, {shape[axis]}), for axis {axis} of {variable.name}.")


def _divide(matrix: np.ndarray, rows: np.ndarray, updates: np.ndarray) -> None:
    if matrix.dtype.kind not in "iu":
        combine_rows(np.divide, matrix, rows, updates)
        return
    if not updates.all():
        raise ValueError("Integer division by zero: the updates of scatter_div must not hold a 0.")
    for row, divisors in zip(rows, updates, strict=True):
        # Towards zero, which `//` alone does not round.
        matrix[row] = (matrix[row] - np.fmod(matrix[row], divisors)) // divisors


def _scatter(variable: VariableState, combine: _Combine, rows: Array, depth: int, updates: Array) -> Array:
    """Change `rows`, which count along the first `depth` axes taken as one."""
    shape = variable.value().shape
    if updates.shape != rows.shape + shape[depth:]:
        raise ValueError(
            f"These indices into Variable {variable.name}, of shape {shape}, need updates of shape "
            f"{rows.shape + shape[depth:]}, but those given have shape {updates.shape}."
        )
    width = math.prod(shape[depth:])
    matrix = variable.writable().reshape(math.prod(shape[:depth]), width)
    combine(matrix, rows.astype(np.intp).ravel(), updates.reshape(rows.size, width))
    return variable.buffer


def _row_kernel(op_type: str, combine: _Combine) -> None:
    @kernel(op_type)
    def scatter(variable: VariableState, indices: Array, updates: Array) -> Array:
        with variable.lock:
            check_indices(variable, indices)
            if updates.ndim == 0:
                updates = np.broadcast_to(updates, indices.shape + variable.buffer.shape[1:])
            return _scatter(variable, combine, indices, 1, updates)


def _coordinate_kernel(op_type: str, combine: _Combine) -> None:
    @kernel(op_type)
    def scatter_nd(variable: VariableState, indices: Array, updates: Array, *, xp: Any) -> Array:
        if indices.ndim == 0:
            raise ValueError("The indices must have rank 1 or more: their last axis holds coordinates.")
        with variable.lock:
            rows = xp.zeros(indices.shape[:-1], np.intp)
            for axis in range(indices.shape[-1]):
                check_indices(variable, indices[..., axis], axis)
                rows = rows * variable.buffer.shape[axis] + indices[..., axis]
            return _scatter(variable, combine, rows, indices.shape[-1], updates)


_row_kernel("ScatterUpdate", partial(combine_at, None))
_row_kernel("ScatterAdd", partial(combine_rows, np.add))
_row_kernel("ScatterSub", partial(combine_rows, np.subtract))
_row_kernel("ScatterMul", partial(combine_rows, np.multiply))
_row_kernel("ScatterDiv", _divide)
_row_kernel("ScatterMin", partial(combine_rows, np.minimum))
_row_kernel("ScatterMax", partial(combine_rows, np.maximum))
_coordinate_kernel("ScatterNdUpdate", partial(combine_at, None))
_coordinate_kernel("ScatterNdAdd", partial(combine_rows, np.add))
_coordinate_kernel("ScatterNdSub", partial(combine_rows, np.subtract))


@kernel("StridedSliceAssign")
def assign_slice(
    variable: VariableState, begin: Array, end: Array, strides: Array, value: Array,
    *, begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int,
) -> Array:  # fmt: skip
    key = slice_key(begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)
    with variable.lock:
        shape = np.shape(variable.value()[key])
        if shape != value.shape:
            raise ValueError(
                f"This slice of Variable {variable.name} has shape {shape}, but the value for it has shape "
                f"{value.shape}. Assignments do not broadcast; use tf.broadcast_to."
            )
        variable.writable()[key] = value[()]
        return variable.buffer
