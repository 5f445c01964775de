"""Kernels that take a regular part of an array, as a view."""

from __future__ import annotations

import functools
from typing import Any

from rayflow.kernels.registry import Array, kernel


def slice_key(begin: Array, end: Array, strides: Array, *masks: int) -> tuple[Any, ...]:
    """The NumPy index that a StridedSlice's inputs stand for. It always gives a view, even of one element.

    `masks` are begin_mask, end_mask, ellipsis_mask, new_axis_mask and shrink_axis_mask.
    """
    if not begin.ndim == end.ndim == strides.ndim == 1:
        raise ValueError(f"begin, end and strides must be vectors, but are {begin}, {end} and {strides}.")
    return decode_key(tuple(begin.tolist()), tuple(end.tolist()), tuple(strides.tolist()), *masks)


@functools.lru_cache(maxsize=4096)
def decode_key(
    begin: tuple[int, ...],
    end: tuple[int, ...],
    strides: tuple[int, ...],
    begin_mask: int,
    end_mask: int,
    ellipsis_mask: int,
    new_axis_mask: int,
    shrink_axis_mask: int,
) -> tuple[Any, ...]:
    """`slice_key` for bounds that are tuples. The key has exactly one ellipsis."""
    if not len(begin) == len(end) == len(strides):
        raise ValueError(f"begin, end and strides must be equally long, but are {begin}, {end} and {strides}")
    key: list[Any] = []
    for at, (start, stop, stride) in enumerate(zip(begin, end, strides, strict=True)):
        bit = 1 << at
        if ellipsis_mask & bit:
            key.append(...)
        elif new_axis_mask & bit:
            key.append(None)
        elif shrink_axis_mask & bit:
            key.append(start)
        elif stride == 0:
            raise ValueError("The stride of a slice must not be 0")
        else:
            key.append(slice(None if begin_mask & bit else start, None if end_mask & bit else stop, stride))
    if key.count(...) > 1:
        raise ValueError("A slice may have only one ellipsis")
    return tuple(key) if ... in key else (*key, ...)


@kernel("StridedSlice")
def strided_slice(
    x: Array, begin: Array, end: Array, strides: Array,
    *, begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int,
) -> Array:  # fmt: skip
    return x[slice_key(begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)]


@kernel("StridedSliceGrad")
def strided_slice_grad(
    shape: Array, begin: Array, end: Array, strides: Array, dy: Array,
    *, begin_mask: int, end_mask: int, ellipsis_mask: int, new_axis_mask: int, shrink_axis_mask: int, xp: Any,
) -> Array:  # fmt: skip
    dx = xp.zeros(shape.tolist(), dy.dtype)
    dx[slice_key(begin, end, strides, begin_mask, end_mask, ellipsis_mask, new_axis_mask, shrink_axis_mask)] = dy
    return dx


@kernel("Slice")
def slice_by_size(x: Array, begin: Array, size: Array) -> Array:
    if not begin.shape == size.shape == (x.ndim,):
        raise ValueError(f"tf.slice needs a begin and a size for each axis of {x.shape}, but got {begin} and {size}.")
    return x[*map(_span, x.shape, begin.tolist(), size.tolist()), ...]


def _span(total: int, start: int, size: int) -> slice:
    """What tf.slice takes of one axis."""
    stop = total if size == -1 else start + size
    if not 0 <= start <= stop <= total:
        raise ValueError(
            f"A slice of size {size} that begins at {start} does not fit in an axis of size {total}. "
            "A size of -1 takes the rest."
        )
    return slice(start, stop)


@kernel("ReverseV2")
def reverse(x: Array, axis: Array, *, xp: Any) -> Array:
    return xp.flip(x, tuple(axis.tolist()))
