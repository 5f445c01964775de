"""Gathering elements into windows."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rayflow.kernels.datasets.batching import padded_to
from rayflow.kernels.datasets.blocks import Block, Buffer, Tree, block_of
from rayflow.kernels.datasets.stages import Dataset, Stage, integer
from rayflow.kernels.registry import Array, kernel


def _packed(elements: Sequence[Block]) -> list[Array]:
    """For each component of blocks of one element, its values padded to one shape, and their true shapes."""
    packed = []
    for columns in zip(*elements, strict=True):
        values = padded_to(columns, np.full(columns[0].ndim - 1, -1), np.zeros((), columns[0].dtype))
        packed += [values, np.array([column.shape[1:] for column in columns], np.int64)]
    return packed


class _Windows(Stage):
    """Takes elements that start with their key and their window's size, and gives each window as one element.

    That has the key, and then the window, packed.
    """

    saved = ("input",)

    def __init__(self, input: Stage) -> None:
        self.input = input
        self._groups: dict[int, Buffer] = {}

    def next(self, limit: int) -> Block | None:
        while block := self.input.next(1):
            key, size = int(block[0][0]), int(block[1][0])
            if size < 1:
                raise ValueError(f"The size of a window must be at least 1, but is {size} for the key {key}.")
            group = self._groups.setdefault(key, Buffer())
            group.append(block[2:])
            if len(group) >= size:
                return self._window(key)
        return self._window(min(self._groups)) if self._groups else None

    def _window(self, key: int) -> Block:
        return block_of([np.array(key, np.int64), *_packed(self._groups.pop(key).blocks())])

    def save(self) -> Tree:
        return super().save() | {"groups": {str(key): group.save() for key, group in self._groups.items()}}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        for key, saved in tree.get("groups", {}).items():
            self._groups.setdefault(int(key), Buffer()).load(saved)


@kernel("_WindowsDataset")
def windows(dataset: Dataset) -> Dataset:
    return lambda context: _Windows(dataset(context))


class _SlidingWindows(Stage):
    """Gives each window, packed, as one element."""

    saved = ("held", "unwanted", "input")

    def __init__(self, input: Stage, size: int, shift: int, stride: int, drop_remainder: bool) -> None:
        self.input, self._shift, self._stride, self._drop_remainder = input, shift, stride, drop_remainder
        self._span = (size - 1) * stride + 1
        self.held = Buffer()
        self.unwanted = 0  # Elements before the next window's first.

    def next(self, limit: int) -> Block | None:
        while len(self.held) < self._span and (block := self.input.next(1)):
            if self.unwanted:
                self.unwanted -= 1
            else:
                self.held.append(block)
        if len(self.held) < (self._span if self._drop_remainder else 1):
            return None
        elements = self.held.blocks()
        self.held, self.unwanted = Buffer(elements[self._shift :]), max(self._shift - len(elements), 0)
        return block_of(_packed(elements[:: self._stride]))


@kernel("_SlidingWindowsDataset")
def sliding_windows(dataset: Dataset, size: Array, shift: Array, stride: Array, drop_remainder: Array) -> Dataset:
    layout = integer("size", size, least=1), integer("shift", shift, least=1), integer("stride", stride, least=1)
    return lambda context: _SlidingWindows(dataset(context), *layout, bool(drop_remainder))
