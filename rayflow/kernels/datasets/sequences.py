"""The datasets that pick, repeat or combine elements without looking at them."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from rayflow.errors import CancelledError, OpError
from rayflow.kernels.datasets.blocks import Block, Tree, rows_of
from rayflow.kernels.datasets.stages import Dataset, HeldInput, Stage, integer
from rayflow.kernels.registry import Array, kernel

_ENDLESS = 2**63 - 1


def _count(count: Array) -> int:
    """A count, where a negative one means all."""
    return _ENDLESS if integer("count", count) < 0 else int(count)


class _Strided(Stage):
    """The elements whose positions are in a range."""

    saved = ("position", "input")

    def __init__(self, input: Stage, start: int = 0, stop: int = _ENDLESS, step: int = 1) -> None:
        self.input, self._start, self._stop, self._step = input, start, stop, step
        self.position = 0

    def next(self, limit: int) -> Block | None:
        while self.position < self._stop:
            unwanted = max(self._start - self.position, (self._start - self.position) % self._step)
            block = self.input.next(min(unwanted + (limit - 1) * self._step + 1, self._stop - self.position))
            if block is None:
                return None
            self.position += len(block[0])
            if unwanted < len(block[0]):
                return rows_of(block, slice(unwanted, None, self._step))
        return None


@kernel("TakeDataset")
def take(dataset: Dataset, count: Array) -> Dataset:
    stop = _count(count)
    return lambda context: _Strided(dataset(context), stop=stop)


@kernel("SkipDataset")
def skip(dataset: Dataset, count: Array) -> Dataset:
    start = _count(count)
    return lambda context: _Strided(dataset(context), start, stop=0 if start == _ENDLESS else _ENDLESS)


@kernel("ShardDataset")
def shard(dataset: Dataset, num_shards: Array, index: Array) -> Dataset:
    step, start = integer("num_shards", num_shards, least=1), integer("index", index, least=0)
    if start >= step:
        raise ValueError(f"The index of a shard must be below num_shards, which is {step}, but it is {start}.")
    return lambda context: _Strided(dataset(context), start, step=step)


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


class _Chain(Stage):
    """`count` passes, one after the other."""

    saved = ("index", "is_empty", "input")

    def __init__(self, open_pass: Callable[[int], Stage], count: int) -> None:
        self._open_pass, self._count = open_pass, count
        self.index, self.is_empty = 0, True
        self.input = open_pass(0)

    def next(self, limit: int) -> Block | None:
        while self._count:
            was_empty, self.is_empty = self.is_empty, False
            block = self.input.next(limit)
            if block is not None:
                return block
            self.is_empty = was_empty
            # To repeat nothing for ever is to end.
            if self.index + 1 == self._count or (was_empty and self._count == _ENDLESS):
                break
            self.input.close()
            self.index, self.is_empty = self.index + 1, True
            self.input = self._open_pass(self.index)
        return None

    def load(self, tree: Tree) -> None:
        self.input = self._open_pass(int(tree["index"]))
        super().load(tree)


@kernel("RepeatDataset")
def repeat(dataset: Dataset, count: Array) -> Dataset:
    epochs = _count(count)
    return lambda context: _Chain(lambda index: dataset(context.repetition(index)), epochs)


@kernel("ConcatenateDataset")
def concatenate(*datasets: Dataset) -> Dataset:
    return lambda context: _Chain(lambda index: datasets[index](context.branch(index)), len(datasets))


class _Zip(Stage):
    def __init__(self, inputs: Sequence[Stage]) -> None:
        self._inputs = list(map(HeldInput, inputs))

    def next(self, limit: int) -> Block | None:
        if not all(input.fill(limit) for input in self._inputs):
            return None
        rows = min(limit, *[input.held.rows_in_first_block() for input in self._inputs])
        block, errors = [], []
        # After an error in one input the others move on too, so that they stay in step.
        for input in self._inputs:
            try:
                block += input.held.take(rows)
            except Exception as error:
                errors.append(error)
        if errors:
            raise errors[0]
        return block

    def save(self) -> Tree:
        return {str(at): input.save() for at, input in enumerate(self._inputs)}

    def load(self, tree: Tree) -> None:
        for at, input in enumerate(self._inputs):
            input.load(tree[str(at)])

    def close(self) -> None:
        for input in self._inputs:
            input.close()


@kernel("ZipDataset")
def zip_datasets(*datasets: Dataset) -> Dataset:
    return lambda context: _Zip([dataset(context.branch(at)) for at, dataset in enumerate(datasets)])


class _Chosen(Stage):
    """For each number that `choices` gives, the next element of that input, if it has one."""

    saved = ("choices",)

    def __init__(self, choices: Stage, inputs: Sequence[Stage]) -> None:
        self.choices, self._count = choices, len(inputs)
        self._open = dict(enumerate(inputs))

    def next(self, limit: int) -> Block | None:
        while self._open and (choice := self.choices.next(1)):
            at = int(choice[0][0])
            if not 0 <= at < self._count:
                raise ValueError(f"The choice {at} is out of range for {self._count} datasets.")
            if at in self._open:
                if block := self._open[at].next(1):
                    return block
                self._open.pop(at).close()
        return None

    def save(self) -> Tree:
        inputs = {str(at): input.save() for at, input in self._open.items()}
        return super().save() | inputs | {"open": np.array(list(self._open), np.int64)}

    def load(self, tree: Tree) -> None:
        super().load(tree)
        self._open = {at: self._open[at] for at in tree["open"].tolist()}
        for at, input in self._open.items():
            input.load(tree.get(str(at), {}))

    def close(self) -> None:
        super().close()
        for input in self._open.values():
            input.close()


@kernel("DirectedInterleaveDataset")
def directed_interleave(choices: Dataset, *datasets: Dataset) -> Dataset:
    return lambda context: _Chosen(
        choices(context.branch(-1)), [dataset(context.branch(at)) for at, dataset in enumerate(datasets)]
    )
