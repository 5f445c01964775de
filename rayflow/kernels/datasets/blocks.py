"""Blocks of elements, and the buffer in which they wait."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import numpy as np

from rayflow import errors
from rayflow.kernels import ragged
from rayflow.kernels.registry import Array

# One or more elements of equal shapes: an array for each component, with a row for each element.
Block: TypeAlias = list[np.ndarray]
# A snapshot before it is flattened: arrays, in nested dicts.
Tree: TypeAlias = dict[str, Any]

MAX_BLOCK_ROWS = 2048
MAX_BLOCK_BYTES = 1 << 20

# The classes that an error keeps in a snapshot, most specific first.
_ERRORS: dict[str, type[Exception]] = {
    kind.__name__: kind
    for kind in (
        *errors.OpError.__subclasses__(),
        *(FileNotFoundError, PermissionError, IsADirectoryError, OSError),
        *(ValueError, IndexError, TypeError, MemoryError, Exception),
    )
}


def block_of(element: Iterable[Array]) -> Block:
    """The block of one element."""
    return [np.asarray(value)[None] for value in element]


def element_at(block: Block, row: int) -> list[Array]:
    """One element of a block."""
    return [column[row, ...] for column in block]


def rows_of(block: Block, rows: Any) -> Block:
    """The part of a block that a slice, a mask or indices select."""
    return [column[rows] for column in block]


def shapes_of(block: Block) -> list[tuple[int, ...]]:
    """The shapes of each of a block's elements."""
    return [column.shape[1:] for column in block]


def joined(blocks: Sequence[Block]) -> Block:
    """One block for several whose elements have equal shapes."""
    return blocks[0] if len(blocks) == 1 else [np.concatenate(columns) for columns in zip(*blocks, strict=True)]


def rows_that_fit(block: Block) -> int:
    """How many elements like these a block should hold."""
    row_bytes = sum(column.nbytes for column in block) // max(len(block[0]), 1)
    return max(1, min(MAX_BLOCK_ROWS, MAX_BLOCK_BYTES // max(row_bytes, 1)))


def read_only(block: Block) -> Block:
    """Views that protect a block that will be given out again."""
    views = [column.view() for column in block]
    for view in views:
        view.flags.writeable = False
    return views


class Buffer:
    """Elements in order. An error takes the place of the element that it spoiled, and is raised in its turn."""

    def __init__(self, items: Iterable[Block | Exception] = ()) -> None:
        self._items: deque[Block | Exception] = deque()
        self._taken = 0  # Rows of the first block.
        self._count = 0
        for item in items:
            self.append(item)

    def __len__(self) -> int:
        return self._count

    def append(self, item: Block | Exception) -> None:
        """Add a block, which may be empty, or an error."""
        rows = 1 if isinstance(item, Exception) else len(item[0])
        if rows:
            self._items.append(item)
            self._count += rows

    def rows_in_first_block(self) -> int:
        """The most that one `take` can give."""
        first = self._items[0]
        return 1 if isinstance(first, Exception) else len(first[0]) - self._taken

    def take(self, limit: int) -> Block:
        """Remove up to `limit` elements."""
        first, start = self._items[0], self._taken
        rows = min(limit, self.rows_in_first_block())
        self._count -= rows
        self._taken += rows
        if isinstance(first, Exception) or self._taken == len(first[0]):
            self._items.popleft()
            self._taken = 0
            if isinstance(first, Exception):
                raise first
            if start == 0:
                return first
        return [column[start : start + rows] for column in first]

    def items(self) -> list[Block | Exception]:
        """What is left."""
        items = list(self._items)
        if self._taken and not isinstance(items[0], Exception):
            items[0] = rows_of(items[0], slice(self._taken, None))
        return items

    def blocks(self) -> list[Block]:
        """What is left, without the errors."""
        return [item for item in self.items() if not isinstance(item, Exception)]

    def save(self) -> Tree:
        """A copy of what is left, in a few arrays however many blocks there are."""
        failures = [(at, item) for at, item in enumerate(self._items) if isinstance(item, Exception)]
        components = zip(*self.blocks(), strict=True)
        tree: Tree = {"components": {str(at): _packed(arrays) for at, arrays in enumerate(components)}}
        if failures:
            tree["errors"] = np.array([_described(*failure) for failure in failures], object)
        return tree

    def load(self, tree: Tree) -> None:
        """Add what `save` gave."""
        components = tree.get("components", {})
        columns = [_unpacked(components[str(at)]) for at in range(len(components))]
        items: list[Block | Exception] = [list(block) for block in zip(*columns, strict=True)]
        for at, name, message in tree.get("errors", ()):
            kind, text = _ERRORS[name.decode()], message.decode()
            items.insert(int(at), kind(None, None, text) if issubclass(kind, errors.OpError) else kind(text))
        for item in items:
            self.append(item)


def _described(at: int, error: Exception) -> list[bytes]:
    name = next(name for name, kind in _ERRORS.items() if isinstance(error, kind))
    return [text.encode(errors="replace") for text in (str(at), name, str(error))]


def _packed(arrays: Sequence[np.ndarray]) -> Tree:
    values, ranks, sizes = ragged.flattened(arrays, arrays[0].dtype)
    return {"ranks": ranks, "sizes": sizes, "values": values}


def _unpacked(tree: Tree) -> list[np.ndarray]:
    return ragged.unflattened(np.array(tree["values"]), tree["ranks"], tree["sizes"])
