"""The datasets that remember something of the elements that came before."""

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


class _Cache(Stage):
    """Replays the first pass that reached the end, or else records this one."""

    def __init__(self, dataset: Dataset, context: Context, key: str) -> None:
        self._dataset, self._context, self._key = dataset, context, key
        self._recorded: list[Block] = []
        self._replay = Buffer(context.caches.get(key, ()))
        self._input = None if key in context.caches else dataset(context)

    def next(self, limit: int) -> Block | None:
        self._context.check_wanted()
        if self._input is None:
            return read_only(self._replay.take(limit)) if self._replay else None
        block = self._input.next(limit)
        if block is None:
            self._context.caches.setdefault(self._key, self._recorded)
            self.close()
            self._input = None
            return None
        self._recorded.append(block)
        return read_only(block)

    def save(self) -> Tree:
        if self._input is None:
            return {"left": np.array(len(self._replay), np.int64)}
        return {"recorded": Buffer(self._recorded).save(), "input": self._input.save()}

    def load(self, tree: Tree) -> None:
        if "left" in tree:
            self._input, self._replay = None, Buffer(self._context.caches[self._key])
            while len(self._replay) > tree["left"]:
                self._replay.take(len(self._replay) - int(tree["left"]))
        else:
            self._input, self._replay = self._dataset(self._context), Buffer()
            self._input.load(tree["input"])
            self._recorded = loaded_blocks(tree.get("recorded", {}))

    def close(self) -> None:
        if self._input is not None:
            self._input.close()


@kernel("CacheDataset")
def cache(dataset: Dataset, *, key: str) -> Dataset:
    return lambda context: _Cache(dataset, context, key)
