"""Gathering elements by key, and leaving out those that fail."""

from __future__ import annotations

import numpy as np

from rayflow.errors import CancelledError, OpError
from rayflow.kernels.datasets.batching import padded_to
from rayflow.kernels.datasets.blocks import Block, Buffer, Tree, block_of
from rayflow.kernels.datasets.stages import Dataset, Stage
from rayflow.kernels.registry import kernel


class _Windows(Stage):
    """Takes elements that start with their key and their window's size, and gives each window as one element.

    That has the key, then for each component its values padded to one shape, and their true shapes.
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
        element = [np.array(key, np.int64)]
        for columns in zip(*self._groups.pop(key).blocks(), strict=True):
            values = padded_to(columns, np.full(columns[0].ndim - 1, -1), np.zeros((), columns[0].dtype))
            element += [values, np.array([column.shape[1:] for column in columns], np.int64)]
        return block_of(element)

    def save(self) -> Tree:
        return super().save() | {"groups": {str(key): group.save() for key, group in self._groups.items()}}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        for key, saved in tree.get("groups", {}).items():
            self._groups.setdefault(int(key), Buffer()).load(saved)


@kernel("_WindowsDataset")
def windows(dataset: Dataset) -> Dataset:
    return lambda context: _Windows(dataset(context))


class _WithoutErrors(Stage):
    saved = ("input",)

    def __init__(self, input: Stage) -> None:
        self.input = input

    def next(self, limit: int) -> Block | None:
        while True:
            try:
                return self.input.next(limit)
            except CancelledError:
                raise
            except (IndexError, OpError, OSError, TypeError, ValueError):
                continue


@kernel("IgnoreErrorsDataset")
def ignore_errors(dataset: Dataset) -> Dataset:
    return lambda context: _WithoutErrors(dataset(context))
