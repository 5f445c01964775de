"""Joining elements into batches, and taking batches apart.

A sparse component is three in a row: its indices, values and shape. `sparse` has the place of each first.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence

import numpy as np

from rayflow.errors import DataLossError
from rayflow.kernels.datasets.blocks import MAX_BLOCK_ROWS, Block, Buffer, block_of, element_at
from rayflow.kernels.datasets.stages import BufferedStage, Dataset, Stage, integer
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.sparse_rows import unstacked

# Makes one batch of the elements of some blocks.
Join = Callable[[Sequence[Block]], list[Array]]


class _Batch(Stage):
    saved = ("held", "input")

    def __init__(self, input: Stage, size: int, drop_remainder: bool, join: Join, only_stacks: bool) -> None:
        self.input, self._size, self._drop_remainder = input, size, drop_remainder
        self._join, self._only_stacks = join, only_stacks
        self.held = Buffer()

    def next(self, limit: int) -> Block | None:
        size = self._size
        try:
            while len(self.held) < size and (block := self.input.next(limit * size - len(self.held))):
                self.held.append(block)
        except Exception:
            self.held = Buffer()  # As in TF1, an error spoils its batch.
            raise
        if len(self.held) < (size if self._drop_remainder else 1):
            return None
        count = min(limit, self.held.rows_in_first_block() // size)
        if count and self._only_stacks:
            return [column.reshape(count, size, *column.shape[1:]) for column in self.held.take(count * size)]
        blocks, left = [], max(len(self.held) - size, 0)
        while len(self.held) > left:
            blocks.append(self.held.take(len(self.held) - left))
        return block_of(self._join(blocks))


def _components(count: int, sparse: Sequence[int]) -> Iterator[tuple[int, bool]]:
    """Where each component starts, and whether it is sparse."""
    return ((at, at in sparse) for at in range(count) if at - 1 not in sparse and at - 2 not in sparse)


def _stacked(columns: Sequence[np.ndarray], at: int) -> np.ndarray:
    try:
        return np.concatenate(columns)
    except ValueError:
        first, other, *_ = dict.fromkeys(column.shape[1:] for column in columns)
        raise ValueError(
            f"Cannot batch tensors with different shapes: component {at} has shape {list(first)} in one element "
            f"and {list(other)} in another. Give them one shape in map, or use padded_batch."
        ) from None


def _stacked_sparse(indices: Sequence[Array], values: Sequence[Array], shapes: Sequence[Array], at: int) -> list[Array]:
    dense_shapes = _stacked(shapes, at)
    counts = np.repeat([column.shape[1] for column in values], [len(column) for column in values])
    rows = np.repeat(np.arange(len(counts), dtype=np.int64), counts)
    within = np.concatenate([column.reshape(len(column) * column.shape[1], column.shape[2]) for column in indices])
    return [
        np.column_stack([rows, within]),
        np.concatenate([column.ravel() for column in values]),
        np.array([len(counts), *dense_shapes.max(0)], np.int64),
    ]


@kernel("BatchDatasetV2")
def batch(dataset: Dataset, batch_size: Array, drop_remainder: Array, *, sparse: tuple[int, ...]) -> Dataset:
    size = integer("batch_size", batch_size, least=1)

    def join(blocks: Sequence[Block]) -> list[Array]:
        columns, arrays = list(zip(*blocks, strict=True)), []
        for at, is_sparse in _components(len(columns), sparse):
            if is_sparse:
                arrays += _stacked_sparse(columns[at], columns[at + 1], columns[at + 2], at)
            else:
                arrays.append(_stacked(columns[at], at))
        return arrays

    return lambda context: _Batch(dataset(context), size, bool(drop_remainder), join, only_stacks=not sparse)


def padded_to(columns: Sequence[np.ndarray], wanted: Array, padding: Array) -> np.ndarray:
    """The elements of some columns in one array, each padded to `wanted`, in which -1 means the largest."""
    for column in columns:
        if column.ndim - 1 != wanted.size:
            raise ValueError(f"An element of shape {list(column.shape[1:])} cannot be padded to {wanted.tolist()}.")
    largest = np.array([column.shape[1:] for column in columns], np.int64).max(0)
    sizes = np.where(wanted < 0, largest, wanted)
    if (largest > sizes).any():
        problem = f"Elements reach the shape {largest.tolist()}, and cannot be padded to {wanted.tolist()}"
        raise DataLossError(None, None, f"{problem}. Use None in padded_shapes, or shorten them in map.")
    padded = np.full((sum(map(len, columns)), *sizes), padding, columns[0].dtype)
    row = 0
    for column in columns:
        padded[row : row + len(column), *map(slice, column.shape[1:])] = column
        row += len(column)
    return padded


@kernel("PaddedBatchDatasetV2")
def padded_batch(dataset: Dataset, batch_size: Array, *rest: Array) -> Dataset:
    size, count = integer("batch_size", batch_size, least=1), len(rest) // 2
    shapes, paddings, drop_remainder = rest[:count], rest[count:-1], rest[-1]

    def join(blocks: Sequence[Block]) -> list[Array]:
        return list(map(padded_to, zip(*blocks, strict=True), shapes, paddings))

    return lambda context: _Batch(dataset(context), size, bool(drop_remainder), join, only_stacks=False)


class _Unbatch(BufferedStage):
    saved = ("ready", "input")

    def __init__(self, input: Stage, sparse: Sequence[int]) -> None:
        super().__init__()
        self.input, self._sparse = input, sparse

    def refill(self) -> bool:
        block = self.input.next(1 if self._sparse else MAX_BLOCK_ROWS)
        if block is None:
            return False
        components = list(_components(len(block), self._sparse))
        sizes = {tuple(block[at + 2][0, :1].tolist()) if sparse else block[at].shape[1:2] for at, sparse in components}
        if len(sizes) != 1 or () in sizes:
            problem = f"unbatch needs components with one size for their first axis, but got {list(map(list, sizes))}."
            self.ready = Buffer(ValueError(problem) for _ in block[0])
        elif self._sparse:
            self.ready = Buffer(_rows_with_sparse(element_at(block, 0), components, *sizes.pop()))
        else:
            self.ready.append([column.reshape(len(column) * column.shape[1], *column.shape[2:]) for column in block])
        return True


def _rows_with_sparse(batch: list[Array], components: Sequence[tuple[int, bool]], count: int) -> list[Block]:
    rows: list[list[Array]] = [[] for _ in range(count)]
    for at, is_sparse in components:
        if is_sparse:
            parts: Sequence[Sequence[Array]] = unstacked(*batch[at : at + 3])
        else:
            parts = [[batch[at][index, ...]] for index in range(count)]
        for row, part in zip(rows, parts, strict=True):
            row += part
    return list(map(block_of, rows))


@kernel("UnbatchDataset")
def unbatch(dataset: Dataset, *, sparse: tuple[int, ...]) -> Dataset:
    return lambda context: _Unbatch(dataset(context), sparse)
