"""The datasets that make a dataset of each element, and give the elements of those."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.datasets.blocks import Block, Buffer, Tree, element_at, joined, shapes_of
from rayflow.kernels.datasets.mapping import EachElement
from rayflow.kernels.datasets.prefetching import AUTOTUNE, Prefetch, parallelism
from rayflow.kernels.datasets.stages import (
    BufferedStage,
    Context,
    Dataset,
    HeldInput,
    Pipeline,
    Stage,
    integer,
    loaded_blocks,
)
from rayflow.kernels.registry import Array, RegionFunction, kernel

_MAX_CYCLE_LENGTH = 2**16
# AUTOTUNE's cycle length decides the order of the elements, so it is the same on every machine.
_AUTOTUNE_CYCLE_LENGTH = 4


class _Inner(HeldInput):
    """A pass over the dataset that the function made of one element."""

    def __init__(self, input: Stage, element: Block, index: int) -> None:
        super().__init__(input)
        self._element, self._index = element, index

    def save(self) -> Tree:
        return super().save() | {"element": Buffer([self._element]).save(), "index": np.array(self._index, np.int64)}


class _Interleave(BufferedStage):
    """Takes `block_length` elements from each of `cycle_length` inner datasets in turn."""

    saved = ("ready", "slot", "taken", "input")

    def __init__(
        self, input: Stage, context: Context, function: RegionFunction, cycle: int, block_length: int, ahead: bool
    ) -> None:
        super().__init__()
        self.input = EachElement(input, context, function)
        self._context, self._function = context, function
        self._cycle, self._block_length, self._ahead = cycle, block_length, ahead
        self._open: dict[int, _Inner] = {}
        self.slot = self.taken = 0

    def refill(self) -> bool:
        inner = self._open.get(self.slot)
        if inner is None:
            if call := self.input.next_call():
                self._open[self.slot] = self._opened(*call)
                return True
            self._advance()
            return bool(self._open)
        if inner.fill():
            self._take_held()
        else:
            self._open.pop(self.slot).close()
            self._advance()
        return True

    def _take_held(self) -> None:
        """Go round for as long as the inner datasets have elements at hand."""
        blocks: list[Block] = []
        failure = None
        while (inner := self._open.get(self.slot)) is not None and inner.held and failure is None:
            try:
                blocks.append(inner.held.take(self._block_length - self.taken))
            except Exception as error:
                failure = error
            else:
                self.taken += len(blocks[-1][0])
                if self.taken == self._block_length:
                    self._advance()
        for _, alike in itertools.groupby(blocks, shapes_of):
            self.ready.append(joined(list(alike)))
        if failure is not None:
            self.ready.append(failure)

    def _advance(self) -> None:
        self.slot, self.taken = (self.slot + 1) % self._cycle, 0

    def _opened(self, element: Block, index: int) -> _Inner:
        dataset: Any = self._function(*element_at(element, 0), element=index)[0]
        context = self._context.branch(index)
        if self._ahead:
            stage: Stage = Prefetch(lambda inner: Pipeline(dataset, inner), context, 2 * self._block_length)
        else:
            stage = Pipeline(dataset, context)
        return _Inner(stage, element, index)

    def save(self) -> Tree:
        return super().save() | {"open": {str(slot): inner.save() for slot, inner in self._open.items()}}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        for slot, saved in tree.get("open", {}).items():
            self._open[int(slot)] = inner = self._opened(loaded_blocks(saved["element"])[0], int(saved["index"]))
            inner.load(saved)

    def close(self) -> None:
        super().close()
        for inner in self._open.values():
            inner.close()


@kernel("FlatMapDataset")
def flat_map(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return lambda context: _Interleave(dataset(context), context, functions[0], 1, 2**62, ahead=False)


@kernel("InterleaveDataset", "ParallelInterleaveDatasetV2")
def interleave(
    dataset: Dataset,
    cycle_length: Array,
    block_length: Array,
    *num_parallel_calls: Array,
    functions: Sequence[RegionFunction],
) -> Dataset:
    automatic = integer("cycle_length", cycle_length) == AUTOTUNE
    cycle = _AUTOTUNE_CYCLE_LENGTH if automatic else integer("cycle_length", cycle_length, least=1)
    if cycle > _MAX_CYCLE_LENGTH:
        raise ValueError(f"cycle_length may be at most {_MAX_CYCLE_LENGTH}, but is {cycle}.")
    length = integer("block_length", block_length, least=1)
    ahead = any(parallelism("num_parallel_calls", calls) for calls in num_parallel_calls)
    return lambda context: _Interleave(dataset(context), context, functions[0], cycle, length, ahead)
