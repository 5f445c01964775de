"""The datasets that call a function for each element.

An op owns the function for one element, and may own a second that does the same for a whole block.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

import numpy as np

from rayflow.errors import OpError, OutOfRangeError
from rayflow.kernels.datasets.blocks import (
    Block,
    Buffer,
    Tree,
    block_of,
    element_at,
    joined,
    rows_of,
    rows_that_fit,
    shapes_of,
)
from rayflow.kernels.datasets.prefetching import AUTOTUNE, Prefetch, parallelism
from rayflow.kernels.datasets.sequences import HeldInput
from rayflow.kernels.datasets.stages import BufferedStage, Context, Dataset, Pipeline, Stage, integer, loaded_blocks
from rayflow.kernels.registry import Array, RegionFunction, kernel

MAX_CYCLE_LENGTH = 2**16
# AUTOTUNE's cycle length decides the order of the elements, so it is the same on every machine.
_AUTOTUNE_CYCLE_LENGTH = 4

# Makes a stage's output from a block and the function's results for it.
Combine = Callable[[Block, Block], Block]


def _mapped(block: Block, results: Block) -> Block:
    return results


def _filtered(block: Block, results: Block) -> Block:
    if results[0].ndim != 1:
        raise ValueError(f"A filter's predicate must give one bool, but gave shape {list(results[0].shape[1:])}.")
    return rows_of(block, results[0])


def _call(function: RegionFunction, block: Block, index: int) -> Block | None:
    """The results for a block of one element. As in TF1, an OutOfRangeError ends the dataset."""
    try:
        return block_of(function(*element_at(block, 0), element=index))
    except OutOfRangeError:
        return None


class _EachElement(Stage):
    saved = ("index", "ended", "input")

    def __init__(self, input: Stage, context: Context, function: RegionFunction, combine: Combine) -> None:
        self.input, self._function, self._combine = input, function, combine
        self._first_index = context.pass_id
        self.index = self.ended = 0

    def next_call(self) -> tuple[Block, int] | None:
        """The next element, and the index that seeds its random ops."""
        block = None if self.ended else self.input.next(1)
        self.index += block is not None
        return None if block is None else (block, self._first_index + self.index - 1)

    def next(self, limit: int) -> Block | None:
        while call := self.next_call():
            results = _call(self._function, *call)
            if results is None:
                self.ended = True
            elif len((output := self._combine(call[0], results))[0]):
                return output
        return None


class _EachBlock(BufferedStage):
    saved = ("ready", "input")

    def __init__(self, input: Stage, functions: Sequence[RegionFunction], combine: Combine) -> None:
        super().__init__()
        self.input, self._combine = input, combine
        self._for_element, self._for_block = functions
        self._rows = 1  # Until the size of a result is known.

    def refill(self) -> bool:
        block = self.input.next(self._rows)
        if block is None:
            return False
        try:
            results = self._for_block(*block)
        except OpError:
            # One at a time, so that the error is the user's op's, and spoils its own element alone.
            for row in range(len(block[0])):
                self.ready.append(self._one(rows_of(block, slice(row, row + 1))))
        else:
            self._rows = rows_that_fit(results)
            self.ready.append(self._combine(block, results))
        return True

    def _one(self, block: Block) -> Block | Exception:
        try:
            return self._combine(block, block_of(self._for_element(*element_at(block, 0))))
        except OpError as error:
            return error


def _applied(dataset: Dataset, functions: Sequence[RegionFunction], combine: Combine) -> Dataset:
    if len(functions) == 2:
        return lambda context: _EachBlock(dataset(context), functions, combine)
    return lambda context: _EachElement(dataset(context), context, functions[0], combine)


@kernel("MapDataset")
def map_dataset(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return _applied(dataset, functions, _mapped)


@kernel("FilterDataset")
def filter_dataset(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return _applied(dataset, functions, _filtered)


class _TakeWhile(_EachElement):
    def next(self, limit: int) -> Block | None:
        if call := self.next_call():
            verdict = _call(self._function, *call)
            if verdict is not None and len(_filtered(call[0], verdict)[0]):
                return call[0]
            self.ended = True
        return None


@kernel("TakeWhileDataset")
def take_while(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return lambda context: _TakeWhile(dataset(context), context, functions[0], _filtered)


class _ParallelMap(Prefetch):
    input: _EachElement

    def __init__(self, dataset: Dataset, context: Context, function: RegionFunction, threads: int) -> None:
        super().__init__(_applied(dataset, [function], _mapped), context, threads)
        self._function = function
        self._pool = ThreadPoolExecutor(threads, "rayflow-data-map")

    def fetch(self) -> Future[Block | None] | None:
        call = self.input.next_call()
        return call and self._pool.submit(_call, self._function, *call)

    def release(self) -> None:
        self._pool.shutdown(wait=False, cancel_futures=True)
        super().release()


@kernel("ParallelMapDatasetV2")
def parallel_map(dataset: Dataset, num_parallel_calls: Array, *, functions: Sequence[RegionFunction]) -> Dataset:
    threads = parallelism("num_parallel_calls", num_parallel_calls)
    if len(functions) == 2:
        # Whole blocks on one thread beside the consumer are quicker than single elements on many.
        return lambda context: Prefetch(map_dataset(dataset, functions=functions), context, threads)
    return lambda context: _ParallelMap(dataset, context, functions[0], threads)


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
        self.input = _EachElement(input, context, function, _mapped)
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
    if cycle > MAX_CYCLE_LENGTH:
        raise ValueError(f"cycle_length may be at most {MAX_CYCLE_LENGTH}, but is {cycle}.")
    length = integer("block_length", block_length, least=1)
    ahead = any(parallelism("num_parallel_calls", calls) for calls in num_parallel_calls)
    return lambda context: _Interleave(dataset(context), context, functions[0], cycle, length, ahead)
