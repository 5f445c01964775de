"""Where a queue keeps its elements, and which leave first.

Elements travel as `Rows`: an array for each component, whose first axis counts the elements.
"""

from __future__ import annotations

import heapq
import itertools
from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from rayflow.kernels.streams import RandomStream

Rows: TypeAlias = Sequence[np.ndarray]


def joined(parts: Sequence[Rows]) -> Rows:
    """A copy of some rows, one lot after another."""
    return [np.concatenate(columns) for columns in zip(*parts, strict=True)]


class FirstInFirstOut:
    """Elements in their order of arrival, in arrays that grow as needed."""

    def __init__(self, no_rows: Rows) -> None:
        self.size = 0
        # How many times random numbers were drawn.
        self.draws = 0
        self._columns = no_rows
        self._start = 0

    def rows(self) -> Rows:
        """A view of all the elements."""
        return [column[self._start : self._start + self.size] for column in self._columns]

    def put(self, rows: Rows) -> None:
        """Copy elements in."""
        count = len(rows[0])
        if self._start + self.size + count > len(self._columns[0]):
            self._reallocate(self.size + count)
        end = self._start + self.size
        place = slice(end, end + count)
        for column, values in zip(self._columns, rows, strict=False):
            column[place] = values
        self.size += count

    def _reallocate(self, needed: int) -> None:
        kept = self.rows()
        self._columns = [np.empty((2 * needed, *column.shape[1:]), column.dtype) for column in kept]
        self._start = 0
        for column, values in zip(self._columns, kept, strict=True):
            column[: self.size] = values

    def take(self, count: int) -> Rows:
        """Remove the next `count` elements."""
        place = slice(self._start, self._start + count)
        rows = [column[place].copy() for column in self._columns]
        self._release(place)
        self.size -= count
        self._start = self._start + count if self.size else 0
        return rows

    def _release(self, place: slice) -> None:
        for column in self._columns:
            if column.dtype.hasobject:
                column[place] = None

    def put_back(self, rows: Rows) -> None:
        """Undo a `take`."""
        self.put(joined([rows, self.take(self.size)]))


class Shuffled(FirstInFirstOut):
    """Elements that leave in random order."""

    def __init__(self, no_rows: Rows, stream: RandomStream) -> None:
        super().__init__(no_rows)
        self._stream = stream

    def take(self, count: int) -> Rows:
        chosen = self._stream.at(self.draws).choice(self.size, count, replace=False)
        self.draws += 1
        self.size -= count
        # The last elements that stay fill the holes.
        in_tail = chosen >= self.size
        stays = np.ones(count, bool)
        stays[chosen[in_tail] - self.size] = False
        holes, fillers = chosen[~in_tail], self.size + stays.nonzero()[0]
        rows = [column[chosen] for column in self._columns]
        for column in self._columns:
            column[holes] = column[fillers]
        self._release(slice(self.size, self.size + count))
        return rows

    def put_back(self, rows: Rows) -> None:
        self.put(rows)


class LowestFirst:
    """Elements that leave in the order of their first component, and of arrival where that is equal."""

    def __init__(self, no_rows: Rows) -> None:
        self.size = 0
        self.draws = 0
        self._no_rows = no_rows
        self._heap: list[tuple[int, int, Rows]] = []
        self._arrivals = itertools.count()

    def rows(self) -> Rows:
        """All the elements, in order."""
        return joined([self._no_rows, *(row for _, _, row in sorted(self._heap))])

    def put(self, rows: Rows, direction: int = 1) -> None:
        """Copy elements in: after their equals, or with `direction=-1` before them."""
        for at in range(len(rows[0]))[::direction]:
            row = [column[at : at + 1].copy() for column in rows]
            heapq.heappush(self._heap, (int(rows[0][at]), direction * next(self._arrivals), row))
        self.size = len(self._heap)

    def take(self, count: int) -> Rows:
        """Remove the next `count` elements."""
        self.size -= count
        return joined([self._no_rows, *(heapq.heappop(self._heap)[2] for _ in range(count))])

    def put_back(self, rows: Rows) -> None:
        """Undo a `take`."""
        self.put(rows, direction=-1)


Store: TypeAlias = FirstInFirstOut | LowestFirst
