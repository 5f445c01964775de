"""Shared memory that one process writes arrays into and another reads them from, without a copy.

A segment has no name in any folder. Its reader opens it through /proc, which only the same user may, and it is gone
when both processes are.
"""

from __future__ import annotations

import mmap
import os
import threading
import weakref
from collections import defaultdict
from typing import Any, TypeAlias

import numpy as np

# A process, one of its file descriptors, and the inode that shows it to be the same file still.
Address: TypeAlias = tuple[int, int, int]

# Only the pages that have been used take memory.
SEGMENT_BYTES = 2**28
# A block starts with a byte that says whether it is in use, and its array starts a cache line later.
_HEADER_BYTES = 64


def address_of(descriptor: int) -> Address:
    """How another process finds one of this one's files."""
    return os.getpid(), descriptor, os.fstat(descriptor).st_ino


def open_address(address: Address, flags: int) -> int:
    """A descriptor for another process's file. Raises OSError if it is gone, or out of reach."""
    process, descriptor, inode = address
    path = f"/proc/{process}/fd/{descriptor}"
    if os.stat(path).st_ino != inode:
        raise FileNotFoundError(path)
    return os.open(path, flags)


class SegmentFullError(Exception):
    """The reader still holds too much."""


class SegmentWriter:
    """The sending end. It reuses the blocks that the reader has let go of, so a steady step touches no new page."""

    def __init__(self) -> None:
        descriptor = os.memfd_create("rayflow")
        weakref.finalize(self, os.close, descriptor).atexit = False
        os.fchmod(descriptor, 0o600)
        os.ftruncate(descriptor, SEGMENT_BYTES)
        self.address = address_of(descriptor)
        self._memory = mmap.mmap(descriptor, SEGMENT_BYTES)
        self._lock = threading.Lock()
        self._blocks: dict[int, list[int]] = defaultdict(list)
        self._end = 0

    def put(self, array: np.ndarray) -> int:
        """Copy an array into a block, and return the block's offset."""
        with self._lock:
            block = self._free_block(array.nbytes)
            self._memory[block] = True
        np.ndarray(array.shape, array.dtype, self._memory, block + _HEADER_BYTES)[...] = array
        return block

    def release(self, block: int) -> None:
        """Take back a block that the reader will never hear of."""
        self._memory[block] = False

    def _free_block(self, count: int) -> int:
        size = _HEADER_BYTES + (1 << (count - 1).bit_length())
        for block in self._blocks[size]:
            if not self._memory[block]:
                return block
        if self._end + size > SEGMENT_BYTES:
            if size > SEGMENT_BYTES or any(self._memory[at] for blocks in self._blocks.values() for at in blocks):
                raise SegmentFullError
            self._blocks.clear()
            self._end = 0
        self._blocks[size].append(self._end)
        self._end += size
        return self._end - size


class SegmentReader:
    """The receiving end."""

    def __init__(self, address: Address) -> None:
        descriptor = open_address(address, os.O_RDWR)
        try:
            self._memory = mmap.mmap(descriptor, SEGMENT_BYTES)
        finally:
            os.close(descriptor)
        self._watchers: dict[Any, int] = {}

    def take(self, block: int, dtype: str, count: int) -> np.ndarray:
        """A block's elements, read-only. The writer gets the block back when the last view of them is dropped."""
        flat = np.frombuffer(self._memory, dtype, count, block + _HEADER_BYTES)
        flat.flags.writeable = False
        self._watchers[_Watcher(flat, self._give_back)] = block
        return flat

    def _give_back(self, watcher: Any) -> None:
        self._memory[self._watchers.pop(watcher)] = False


class _Watcher(weakref.ref[np.ndarray]):
    """A weak reference that can be a key, though an array cannot. It is far cheaper than `weakref.finalize`."""

    __slots__ = ()
    __hash__ = object.__hash__
    __eq__ = object.__eq__
