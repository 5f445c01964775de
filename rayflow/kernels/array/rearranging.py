"""Kernels that move or repeat an array's elements along its axes."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rayflow.kernels.array.padding import pad
from rayflow.kernels.registry import Array, kernel


@kernel("ReverseSequence")
def reverse_sequence(x: Array, lengths: Array, *, seq_dim: int, batch_dim: int, xp: Any) -> Array:
    sequences = xp.moveaxis(x, (batch_dim, seq_dim), (0, 1))
    count, steps = sequences.shape[:2]
    if lengths.shape != (count,) or ((lengths < 0) | (lengths > steps)).any():
        raise ValueError(f"seq_lengths must be {count} lengths in [0, {steps}], one for each sequence, not {lengths}.")
    places, ends = xp.arange(steps), lengths[:, None]
    sources = xp.where(places < ends, ends - 1 - places, places)
    return xp.moveaxis(sequences[xp.arange(count)[:, None], sources], (0, 1), (batch_dim, seq_dim))


@kernel("Roll")
def roll(x: Array, shift: Array, axis: Array, *, xp: Any) -> Array:
    if shift.shape != axis.shape or shift.ndim > 1:
        raise ValueError(f"tf.roll needs a shift for each axis, but got {shift} for {axis}.")
    return xp.roll(x, shift.tolist(), axis.tolist())


@kernel("_RepeatedRange")
def repeated_range(size: Array, counts: Array) -> Array:
    if counts.shape not in ((), (1,), (int(size),)) or (counts < 0).any():
        raise ValueError(f"repeats must be one count >= 0, or one for each of {size} slices, not {counts}.")
    return np.arange(size, dtype=size.dtype).repeat(counts)


def _blocks_in(size: int, block: int) -> int:
    if block < 1 or size % block:
        raise ValueError(f"An axis of size {size} does not divide into blocks of {block}. Pad it, or change the block.")
    return size // block


def _channels_last(x: Array, data_format: str) -> Array:
    if x.ndim != 4:
        raise ValueError(f"Expected a batch of pictures, with 4 axes, but got shape {x.shape}.")
    return x.transpose(0, 2, 3, 1) if data_format == "NCHW" else x


def _in_format(x: Array, data_format: str) -> Array:
    return x.transpose(0, 3, 1, 2) if data_format == "NCHW" else x


@kernel("SpaceToDepth")
def space_to_depth(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _channels_last(x, data_format)
    count, depth = len(x), x.shape[3]
    rows, columns = (_blocks_in(size, block_size) for size in x.shape[1:3])
    blocks = x.reshape(count, rows, block_size, columns, block_size, depth).swapaxes(2, 3)
    return _in_format(blocks.reshape(count, rows, columns, depth * block_size**2), data_format)


@kernel("DepthToSpace")
def depth_to_space(x: Array, *, block_size: int, data_format: str) -> Array:
    x = _channels_last(x, data_format)
    (count, rows, columns), depth = x.shape[:3], _blocks_in(x.shape[3], block_size**2)
    blocks = x.reshape(count, rows, columns, block_size, block_size, depth).swapaxes(2, 3)
    return _in_format(blocks.reshape(count, rows * block_size, columns * block_size, depth), data_format)


def _checked_blocks(x: Array, block_shape: Array, borders: Array) -> list[int]:
    if block_shape.ndim != 1 or borders.shape != (len(block_shape), 2) or len(block_shape) >= x.ndim:
        raise ValueError(
            f"Each of some axes after the first of {x.shape} needs a block size and a pair [before, after], "
            f"but got {block_shape.tolist()} and {borders.tolist()}."
        )
    return block_shape.tolist()


def _offsets_first(count: int, rank: int) -> list[int]:
    """The order of axes that takes (batch, block 1, offset 1, block 2, ...) to (offsets, batch, blocks, the rest)."""
    return [*range(2, 2 * count + 1, 2), 0, *range(1, 2 * count, 2), *range(2 * count + 1, rank + count)]


@kernel("SpaceToBatchND")
def space_to_batch(x: Array, block_shape: Array, paddings: Array, *, xp: Any) -> Array:
    blocks = _checked_blocks(x, block_shape, paddings)
    rest = x.shape[len(blocks) + 1 :]
    x = pad(x, np.pad(paddings, [(1, len(rest)), (0, 0)]), xp=xp)
    counts = list(map(_blocks_in, x.shape[1:], blocks))
    split = x.reshape(len(x), *[size for pair in zip(counts, blocks, strict=True) for size in pair], *rest)
    return split.transpose(_offsets_first(len(blocks), x.ndim)).reshape(len(x) * math.prod(blocks), *counts, *rest)


@kernel("BatchToSpaceND")
def batch_to_space(x: Array, block_shape: Array, crops: Array) -> Array:
    blocks = _checked_blocks(x, block_shape, crops)
    count, sizes = _blocks_in(len(x), math.prod(blocks)), x.shape[1 : len(blocks) + 1] * block_shape
    if (crops < 0).any() or (crops.sum(1) > sizes).any():
        raise ValueError(f"crops must be >= 0 and fit in axes of sizes {sizes}, but are {crops.tolist()}.")
    order = np.argsort(_offsets_first(len(blocks), x.ndim)).tolist()
    split = x.reshape(*blocks, count, *x.shape[1:]).transpose(order)
    whole = split.reshape(count, *sizes.tolist(), *x.shape[len(blocks) + 1 :])
    return whole[:, *map(slice, crops[:, 0], sizes - crops[:, 1])]
