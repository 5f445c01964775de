"""Kernels that join arrays, or cut one into pieces."""

from __future__ import annotations

import functools
import itertools
from typing import Any

from numpy.lib.array_utils import normalize_axis_index

from rayflow.kernels.registry import Array, kernel


@kernel("Pack")
def pack(*values: Array, axis: int, xp: Any) -> Array:
    try:
        # `array` is several times quicker than `stack`, but it would nest arrays of strings.
        return xp.array(values) if axis == 0 and values[0].dtype.kind != "O" else xp.stack(values, axis)
    except ValueError:
        given = list(dict.fromkeys(value.shape for value in values))
        raise ValueError(f"Cannot stack shapes {given} along axis {axis}. The tensors must have one shape.") from None


@kernel("Unpack", many=True)
def unpack(value: Array, *, num: int, axis: int) -> list[Array]:
    before = (slice(None),) * normalize_axis_index(axis, value.ndim)
    if value.shape[axis] != num:
        raise ValueError(f"Cannot unstack shape {value.shape} into {num} tensors: axis {axis} must have that size.")
    return [value[*before, at, ...] for at in range(num)]


@kernel("ConcatV2")
def concat(*inputs: Array, xp: Any) -> Array:
    return xp.concatenate(inputs[:-1], int(inputs[-1]))


@kernel("Split", many=True)
def split(axis: Array, value: Array, *, num_split: int) -> list[Array]:
    return [value[key] for key in _piece_keys(value.shape, int(axis), num_split)]


@kernel("SplitV", many=True)
def split_by_sizes(value: Array, size_splits: Array, axis: Array, *, num_split: int) -> list[Array]:
    if size_splits.shape != (num_split,):
        raise ValueError(f"tf.split needs {num_split} sizes, one for each piece, but got {size_splits}.")
    return [value[key] for key in _piece_keys(value.shape, int(axis), tuple(size_splits.tolist()))]


def even_sizes(total: int, count: int) -> list[int]:
    """The sizes of `count` equal pieces of an axis."""
    if total % count:
        raise ValueError(f"An axis of size {total} does not split evenly into {count}. Give a list of sizes")
    return [total // count] * count


def piece_sizes(total: int, sizes: list[int]) -> list[int]:
    """The sizes of the pieces of an axis, with a -1 worked out."""
    resolved = [total - sum(sizes) - 1 if size == -1 else size for size in sizes] if sizes.count(-1) == 1 else sizes
    if sum(resolved) != total or min(resolved) < 0:
        raise ValueError(f"Cannot split an axis of size {total} into {sizes}. They must add up to it; one may be -1")
    return resolved


@functools.lru_cache(256)
def _piece_keys(shape: tuple[int, ...], axis: int, count_or_sizes: int | tuple[int, ...]) -> list[tuple[slice, ...]]:
    axis = normalize_axis_index(axis, len(shape))
    if isinstance(count_or_sizes, tuple):
        sizes = piece_sizes(shape[axis], list(count_or_sizes))
    else:
        sizes = even_sizes(shape[axis], count_or_sizes)
    bounds = itertools.pairwise(itertools.accumulate(sizes, initial=0))
    return [(*[slice(None)] * axis, slice(start, stop)) for start, stop in bounds]
