"""Reading one file of records, from its start or from where an earlier reading stopped."""

from __future__ import annotations

import os
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from rayflow.kernels.records.files import Path
from rayflow.kernels.records.formats import Blocks, Format


class Position(NamedTuple):
    """A place in a file: `skip` records after the byte `offset`, which has `before` records before it."""

    offset: int
    before: int
    skip: int


class RecordFile:
    """A file that gives its records in order and holds one block of them at a time. One thread may use it at once.

    It is opened by the first `read`. After an error or `close`, a `read` tries again from the same record.
    """

    def __init__(self, path: Path, format: Format, position: Iterable[int] | None = None) -> None:
        self.path = os.fsdecode(path)
        self.format = format
        start = (0, 0, format.header_records) if position is None else position
        self._offset, self._before, self._skip = map(int, start)
        self._blocks: Blocks | None = None
        self._block: list[bytes] = []
        self._block_end = self._offset

    @property
    def position(self) -> Position:
        """Where the next record is."""
        return Position(self._offset, self._before, self._skip)

    @property
    def count(self) -> int:
        """How many records come before the next, those of the header included."""
        return self._before + self._skip

    def read(self, limit: int | None = None) -> list[bytes]:
        """The next records: at most `limit`, fewer at the end of a block, and none only at the end of the file."""
        while self._skip >= len(self._block):
            if not self._next_block():
                return []
        records = self._block[self._skip : None if limit is None else self._skip + limit]
        self._skip += len(records)
        return records

    def _next_block(self) -> bool:
        self._offset = self._block_end
        self._before += len(self._block)
        self._skip -= len(self._block)
        self._block = []
        self._blocks = self._blocks or self.format.blocks(self.path, self._offset)
        try:
            self._block, self._block_end = next(self._blocks)
        except StopIteration:
            return False
        except BaseException:
            self.close()
            raise
        return True

    def __iter__(self) -> Iterator[bytes]:
        while records := self.read(1):
            yield records[0]

    def close(self) -> None:
        """Give up the open file."""
        if self._blocks is not None:
            self._blocks.close()
            self._blocks = None
