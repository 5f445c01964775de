"""Kernels that combine elements along axes. They call `ufunc.reduce`, which `np.sum` and its kin wrap slowly."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from rayflow.kernels.columns import Columns, sum_rows
from rayflow.kernels.precision import is_half, limits, widened
from rayflow.kernels.registry import Array, kernel

# From this size, sums down columns repay the setting up of a loop of our own.
_MANY_ELEMENTS = 1 << 16


def _as_axes(axes: Array) -> tuple[int, ...]:
    return tuple(axes.tolist()) if axes.ndim else (int(axes),)


def total(x: Array, axes: tuple[int, ...] | None, keep_dims: Any = False) -> Array:
    """A sum that has the dtype of `x`."""
    if is_half(x.dtype):
        return total(x.astype(np.float32), axes, keep_dims).astype(x.dtype)
    if x.size >= _MANY_ELEMENTS and axes and x.dtype.kind == "f" and x.flags.c_contiguous:
        along = normalize_axis_tuple(axes, x.ndim)
        first, last = min(along), max(along)
        before, after = x.shape[:first], x.shape[last + 1 :]
        if last - first == len(axes) - 1 and math.prod(after) > 1:
            columns = Columns(math.prod(before), math.prod(x.shape[first : last + 1]), math.prod(after))
            (sums,) = columns.totals(sum_rows, 1, columns.view(x))
            return sums.reshape(*before, *[1] * (len(axes) if keep_dims else 0), *after)
    return np.add.reduce(x, axes, x.dtype, keepdims=keep_dims)


def extreme(ufunc: np.ufunc, x: Array, axes: tuple[int, ...], keep_dims: Any, of_nothing: Any) -> Array:
    """A maximum or a minimum. CuPy has them only as methods, which refuse an empty axis."""
    if isinstance(x, (np.ndarray, np.generic)):
        return ufunc.reduce(x, axes, keepdims=keep_dims, initial=of_nothing)
    if not x.size:
        return np.full_like(x.sum(axes, x.dtype, keepdims=keep_dims), of_nothing)
    return (x.max if ufunc is np.maximum else x.min)(axes, keepdims=keep_dims) if axes else x


@kernel("Sum")
def reduce_sum(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return total(x, _as_axes(axes), keep_dims)


@kernel("Mean")
@widened
def reduce_mean(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    # Integers are summed in 64 bits here, so the mean of many small ones does not wrap around.
    whole = x.dtype.kind in "iu"
    summed = np.add.reduce(x, _as_axes(axes), keepdims=keep_dims) if whole else total(x, _as_axes(axes), keep_dims)
    count = x.size // (summed.size or 1)
    if whole:
        return ((summed - np.fmod(summed, count)) // count).astype(x.dtype)
    return summed / count


@kernel("Prod")
@widened
def reduce_prod(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return np.multiply.reduce(x, _as_axes(axes), x.dtype, keepdims=keep_dims)


@kernel("Max")
def reduce_max(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return extreme(np.maximum, x, _as_axes(axes), keep_dims, limits(x.dtype)[0])


@kernel("Min")
def reduce_min(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return extreme(np.minimum, x, _as_axes(axes), keep_dims, limits(x.dtype)[1])


@kernel("Any")
def reduce_any(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return x.any(_as_axes(axes), keepdims=keep_dims)


@kernel("All")
def reduce_all(x: Array, axes: Array, *, keep_dims: Any) -> Array:
    return x.all(_as_axes(axes), keepdims=keep_dims)


@kernel("ArgMax")
def argmax(x: Array, axis: Array, *, output_type: Any) -> Array:
    return x.argmax(axis.item()).astype(output_type, copy=False)


@kernel("ArgMin")
def argmin(x: Array, axis: Array, *, output_type: Any) -> Array:
    return x.argmin(axis.item()).astype(output_type, copy=False)


@kernel("_Spread")
def spread(reduced: Array, shape: Array, axes: Array, *, keep_dims: Any, mean: bool, xp: Any) -> Array:
    sizes, along = shape.tolist(), _as_axes(axes)
    result = xp.empty(sizes, reduced.dtype)
    if mean:
        reduced = reduced * (1 / (math.prod([sizes[axis] for axis in along]) or 1))
    for axis in along:
        sizes[axis] = 1
    result[...] = reduced if keep_dims else reduced.reshape(sizes)
    return result


@kernel("_Unbroadcast")
def unbroadcast(gradient: Array, shape: Array) -> Array:
    sizes = tuple(shape.tolist())
    if gradient.shape == sizes:
        return gradient
    added = gradient.ndim - len(sizes)
    if 1 not in sizes:
        return total(gradient, tuple(range(added)))
    stretched = [added + axis for axis, size in enumerate(sizes) if size == 1]
    return total(gradient, (*range(added), *stretched)).reshape(sizes)


def _scan(ufunc: np.ufunc) -> Callable[..., Array]:
    def scan(x: Array, axis: Array, *, exclusive: bool, reverse: bool, xp: Any) -> Array:
        result = xp.empty(x.shape, x.dtype)
        source, target = (xp.moveaxis(side, axis.item(), 0)[:: -1 if reverse else 1] for side in (x, result))
        if exclusive:
            target[:1] = ufunc.identity
            source, target = source[:-1], target[1:]
        target[...] = ufunc.accumulate(source, 0, x.dtype)
        return result

    return widened(scan)


kernel("Cumsum")(_scan(np.add))
kernel("Cumprod")(_scan(np.multiply))
