"""Kernels that report a shape, or see the same elements under another."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel


@kernel("Shape")
def shape(x: Array, *, out_type: Any) -> Array:
    return np.array(x.shape, out_type)


@kernel("Size")
def size(x: Array, *, out_type: Any) -> Array:
    return np.array(x.size, out_type)


@kernel("Rank")
def rank(x: Array) -> Array:
    return np.int32(x.ndim)


@kernel("Reshape")
def reshape(x: Array, shape: Array) -> Array:
    sizes = shape.tolist()
    if x.size and shape.ndim == 1 and (not sizes or min(sizes) >= -1):
        try:
            return x.reshape(sizes)
        except ValueError:
            pass
    return x.reshape(resolve_sizes(x.shape, sizes))


def resolve_sizes(old: tuple[int, ...], new: Any) -> list[int]:
    """The sizes of a reshape, with a -1 worked out."""
    if not isinstance(new, list) or any(isinstance(size, list) or size < -1 for size in new) or new.count(-1) > 1:
        raise ValueError(f"A shape is a vector of sizes, of which one may be -1, and {new} is not")
    resolved = new
    if -1 in new:
        # A 0 on both sides cancels, so an empty batch can be reshaped to [0, -1].
        count = math.prod(filter(None, old) if 0 in new else old)
        missing = count // math.prod(size for size in new if size > 0)
        resolved = [missing if size == -1 else size for size in new]
    if math.prod(resolved) != math.prod(old):
        raise ValueError(
            f"Cannot reshape a tensor of shape {old}, with {math.prod(old)} elements, to {new}. "
            "The new shape must hold as many"
        )
    return resolved


@kernel("ExpandDims")
def expand_dims(x: Array, axis: Array) -> Array:
    at = axis.item()
    if not -x.ndim - 1 <= at <= x.ndim:
        raise ValueError(f"Cannot add axis {at} to a tensor of shape {x.shape}. Use {-x.ndim - 1} to {x.ndim}.")
    at %= x.ndim + 1
    return x.reshape((*x.shape[:at], 1, *x.shape[at:]))


@kernel("Squeeze")
def squeeze(x: Array, *, squeeze_dims: tuple[int, ...]) -> Array:
    return x.squeeze(squeeze_dims or None)


@kernel("Transpose")
def transpose(x: Array, perm: Array) -> Array:
    return x.transpose(perm.tolist())


@kernel("InvertPermutation")
def invert_permutation(x: Array) -> Array:
    if x.ndim != 1 or not np.array_equal(np.sort(x), np.arange(x.size)):
        raise ValueError(f"{x} is not a permutation. It must be a vector with each of 0 to {x.size - 1} once.")
    return np.argsort(x).astype(x.dtype)


@kernel("EnsureShape")
def ensure_shape(x: Array, *, shape: tuple[int | None, ...] | None) -> Array:
    if shape is not None and (
        len(shape) != x.ndim or any(wanted not in (None, size) for wanted, size in zip(shape, x.shape, strict=True))
    ):
        raise ValueError(f"The tensor has shape {x.shape}, which is not compatible with the expected shape {shape}.")
    return x


@kernel("BroadcastArgs")
def broadcast_shapes(first: Array, second: Array) -> Array:
    return np.array(np.broadcast_shapes(first.tolist(), second.tolist()), first.dtype)


@kernel("UnravelIndex")
def unravel_index(indices: Array, dims: Array, *, xp: Any) -> Array:
    return xp.stack(xp.unravel_index(indices, dims.tolist())).astype(indices.dtype)


@kernel("Bitcast")
def bitcast(x: Array, *, type: Any, xp: Any) -> Array:
    size = np.dtype(type).itemsize
    if size > x.itemsize and x.shape[-1:] != (size // x.itemsize,):
        raise ValueError(f"A bitcast to {np.dtype(type)} needs a last axis of {size // x.itemsize}, not {x.shape}.")
    sizes = x.shape[:-1] if size > x.itemsize else x.shape if size == x.itemsize else (*x.shape, x.itemsize // size)
    return xp.ascontiguousarray(x).reshape(-1).view(type).reshape(sizes)
