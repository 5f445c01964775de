"""A compiled matrix product for given operands: its tile, its tables of offsets, and each thread's share."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.native import machine
from rayflow.kernels.native.launching import Launch, launch_of, pool_size
from rayflow.kernels.native.tiles import Settings, Tile, product_text
from rayflow.kernels.native.tracing import UnsupportedError

_MAX_ROWS_IN_A_RUN = 512
_MULTIPLICATIONS_FOR_A_THREAD = 200_000
# The longest block of the inner axis in `in_own_order`. The last digits of its results depend on it.
_OWN_BLOCK = 512


def _offsets(shape: Sequence[int], strides: Sequence[int]) -> np.ndarray:
    """The offset of each element, in row-major order."""
    offsets = np.zeros((), np.int64)
    for size, stride in zip(shape, strides, strict=True):
        offsets = offsets[..., None] + np.arange(size) * stride
    return offsets.reshape(-1)


def _tile_for(dtype: np.dtype, rows: int, columns: int, transposed: bool) -> Tile:
    if not machine.FEATURES.get("fma") and not machine.FEATURES.get("neon"):
        raise UnsupportedError("no fused multiply-add")
    wide = machine.FEATURES.get("avx512f")
    lanes = (64 if wide else 32) // dtype.itemsize
    vectors = min((4, 2, 1) if wide else (2, 1), key=lambda count: -(-columns // (lanes * count)) * (count + 0.25))
    heights = (6, 4) if vectors == (4 if wide else 2) else (8,)
    return Tile(dtype, lanes, min(heights, key=lambda count: -(-rows // count) * (count + 0.25)), vectors, transposed)


class Product:
    """The tables and settings for arguments of `math.products.multiply` that have one signature."""

    def __init__(self, left: np.ndarray, right: np.ndarray, result: np.ndarray, split: int, transposed: bool) -> None:
        *batch, rows, columns = result.shape
        threads, depth, size = pool_size(), right.shape[-2], result.itemsize
        if not threads or result.dtype.char not in "fd" or size not in right.strides[-2:]:
            raise UnsupportedError("operands that are not for this code")
        if min(rows, columns, depth) < 2:
            raise UnsupportedError("vectors")
        self._tile = tile = _tile_for(result.dtype, rows, columns, right.strides[-1] != size)
        first = len(batch)
        tables = [_offsets(left.shape[axes], left.strides[axes]) for axes in (slice(first, split), slice(split, None))]
        outer, inner = tables[::-1] if transposed else tables
        tables = [np.pad(outer, (0, tile.rows), "edge"), inner]
        tables += [_offsets(batch, x.strides[:first]) for x in (left, right)]
        self._tables, self.inner_offsets = np.concatenate(tables), inner

        self._parts = max(1, min(threads, result.size * depth // _MULTIPLICATIONS_FOR_A_THREAD))
        panels, runs = -(-columns // tile.columns), -(-rows // _MAX_ROWS_IN_A_RUN)
        others = math.prod(batch) * panels
        while others * runs % self._parts and others * runs < 8 * self._parts and runs * tile.rows < rows:
            runs += 1
        rows_in_a_run = -(-rows // (runs * tile.rows)) * tile.rows
        runs = -(-rows // rows_in_a_run)
        stride = right.strides[-1 if tile.transposed else -2]
        starts = np.cumsum([len(Settings._fields), *map(len, tables)]).tolist()
        self.tasks = others * runs
        self._settings = Settings(self.tasks, 0, 0, rows, columns, panels, runs, rows_in_a_run, stride, 0, *starts)

    def launch(self, tasks: int, zero: int, bounds: tuple[int, ...]) -> Launch:
        """The loop for the first `tasks`, which cuts the inner axis at `bounds`."""
        tile = self._tile
        room = (int(np.diff(bounds).max()) + tile.lanes) * tile.columns * tile.dtype.itemsize
        settings = self._settings._replace(tasks=tasks, blocks=len(bounds) - 1, zero=zero, room_for_a_panel=room)
        return launch_of(product_text(tile), np.concatenate([settings, self._tables, bounds]), min(tasks, self._parts))


def in_own_order(arguments: tuple[Any, ...]) -> Launch | None:
    """The loop for these arguments, if there can be one. The order of its sums follows from their depth alone."""
    try:
        product = Product(*arguments)
    except UnsupportedError:
        return None
    depth = len(product.inner_offsets)
    blocks = -(-depth // _OWN_BLOCK)
    return product.launch(product.tasks, 0, tuple(depth * block // blocks for block in range(blocks + 1)))
