"""The datasets that call a function for each element.

An op owns the function for one element, and may own a second that does the same for a whole block.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor

from rayflow.errors import OpError, OutOfRangeError
from rayflow.kernels.datasets.blocks import Block, block_of, element_at, rows_of, rows_that_fit
from rayflow.kernels.datasets.prefetching import Prefetch, parallelism
from rayflow.kernels.datasets.stages import BufferedStage, Context, Dataset, Stage
from rayflow.kernels.registry import Array, RegionFunction, kernel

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


class EachElement(Stage):
    """Calls a function for one element at a time."""

    saved = ("index", "ended", "input")

    def __init__(self, input: Stage, context: Context, function: RegionFunction, combine: Combine = _mapped) -> None:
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
    return lambda context: EachElement(dataset(context), context, functions[0], combine)


@kernel("MapDataset")
def map_dataset(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return _applied(dataset, functions, _mapped)


@kernel("FilterDataset")
def filter_dataset(dataset: Dataset, *, functions: Sequence[RegionFunction]) -> Dataset:
    return _applied(dataset, functions, _filtered)


class _TakeWhile(EachElement):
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
    input: EachElement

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
