"""Kernels that order elements, or look them up among others."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel


@kernel("_Argsort")
def argsort(x: Array, *, axis: int, descending: bool, xp: Any) -> Array:
    if descending:  # Sorting the mirror image keeps ties in order, and unlike a minus sign it cannot overflow.
        mirrored = xp.flip(xp.flip(x, axis).argsort(axis, kind="stable"), axis)
        return (x.shape[axis] - 1 - mirrored).astype(np.int32)
    return x.argsort(axis, kind="stable").astype(np.int32)


@kernel("_Permute")
def permute(x: Array, order: Array, *, axis: int, xp: Any) -> Array:
    return xp.take_along_axis(x, order, axis)


def _search(side: str) -> Callable[..., Array]:
    def search(rows: Array, values: Array, *, out_type: Any, xp: Any) -> Array:
        if rows.ndim != 2 or values.ndim != 2 or len(rows) != len(values):
            raise ValueError(f"Each row of values, {values.shape}, needs a sorted row, but those are {rows.shape}.")
        places = xp.empty(values.shape, out_type)
        for at, row in enumerate(rows):
            places[at] = row.searchsorted(values[at], side)
        return places

    return search


kernel("LowerBound")(_search("left"))
kernel("UpperBound")(_search("right"))


@kernel("ListDiff")
def list_diff(x: Array, y: Array, *, out_idx: Any, xp: Any) -> tuple[Array, Array]:
    if x.ndim != 1 or y.ndim != 1:
        raise ValueError(f"tf.setdiff1d takes vectors, not shapes {x.shape} and {y.shape}. Flatten them.")
    kept = xp.isin(x, y, invert=True).nonzero()[0]
    return x[kept], kept.astype(out_idx)


# In a longer row, it pays to set aside what cannot be among the largest before sorting.
_SHORT_ROW = 256


@kernel("TopKV2")
def top_k(x: Array, k: Array, *, xp: Any) -> tuple[Array, Array]:
    if not x.ndim or k.ndim or not 0 <= k <= x.shape[-1]:
        raise ValueError(f"k must be a scalar from 0 to the size of the last axis of {x.shape}, but is {k}.")
    count, width = int(k), x.shape[-1]
    if width > _SHORT_ROW and count and x.dtype.kind == "f":
        # Ties, and NaNs, can leave a row with more candidates than that.
        candidates = ~(x < xp.partition(x, width - count)[..., width - count, None])
        if (candidates.sum(-1) == count).all():
            places = candidates.nonzero()[-1].reshape(*x.shape[:-1], count)
            order = argsort(xp.take_along_axis(x, places, -1), axis=-1, descending=True, xp=xp)
            indices = xp.take_along_axis(places, order, -1).astype(xp.int32)
            return xp.take_along_axis(x, indices, -1), indices
    indices = argsort(x, axis=-1, descending=True, xp=xp)[..., :count]
    return xp.take_along_axis(x, indices, -1), indices
