"""The datasets whose output depends on the elements that came before."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.errors import OutOfRangeError
from rayflow.kernels.datasets.blocks import (
    MAX_BLOCK_ROWS,
    Block,
    Buffer,
    Tree,
    block_of,
    element_at,
    read_only,
    rows_of,
)
from rayflow.kernels.datasets.stages import Context, Dataset, Stage, loaded_blocks
from rayflow.kernels.registry import Array, RegionFunction, kernel


class _Scan(Stage):
    """Its function takes the state and an element, and gives the next state and the output."""

    saved = ("index", "ended", "input")

    def __init__(self, input: Stage, context: Context, function: RegionFunction, state: Block) -> None:
        self.input, self._function, self._state = input, function, state
        self._first_index = context.pass_id
        self.index = self.ended = 0

    def next(self, limit: int) -> Block | None:
        block = None if self.ended else self.input.next(1)
        if block is None:
            return None
        self.index += 1
        arguments = element_at(read_only(self._state) + block, 0)
        try:
            results = block_of(self._function(*arguments, element=self._first_index + self.index))
        except OutOfRangeError:
            self.ended = True
            return None
        self._state = results[: len(self._state)]
        return read_only(results[len(self._state) :])

    def save(self) -> Tree:
        return super().save() | {"state": Buffer([self._state]).save()}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        (self._state,) = loaded_blocks(tree["state"])


@kernel("ScanDataset")
def scan(dataset: Dataset, *initial_state: Array, functions: Sequence[RegionFunction]) -> Dataset:
    return lambda context: _Scan(dataset(context), context, functions[0], block_of(initial_state))


class Last(Stage):
    """The last element alone."""

    saved = ("input",)

    def __init__(self, input: Stage) -> None:
        self.input = input

    def next(self, limit: int) -> Block | None:
        last = None
        while block := self.input.next(MAX_BLOCK_ROWS):
            last = block
        return last and rows_of(last, slice(-1, None))


class _Unique(Stage):
    saved = ("input",)

    def __init__(self, input: Stage, dtype: Any) -> None:
        self.input, self._dtype = input, dtype
        self._seen: set[Any] = set()

    def next(self, limit: int) -> Block | None:
        while block := self.input.next(limit):
            if block[0].ndim != 1:
                raise ValueError(f"unique needs scalars, but an element has shape {list(block[0].shape[1:])}.")
            new = [value for value in dict.fromkeys(block[0].tolist()) if value not in self._seen]
            if new:
                self._seen.update(new)
                return [np.array(new, self._dtype)]
        return None

    def save(self) -> Tree:
        return super().save() | {"seen": np.array(sorted(self._seen), self._dtype)}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        self._seen = set(tree["seen"].tolist())


@kernel("UniqueDataset")
def unique(dataset: Dataset, *, dtype: Any) -> Dataset:
    return lambda context: _Unique(dataset(context), dtype)
