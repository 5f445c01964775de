"""Sorted tables of keys and values, in LevelDB's format.

A table is blocks of entries, then an index block with an entry for each of those, then a footer that points to the
index. Every size is checked against the file before it is believed. A ValueError says what is wrong.
"""

from __future__ import annotations

import bisect
import os
from collections.abc import Iterator
from typing import BinaryIO

from rayflow.kernels.records.tfrecords import checksum

MAX_ENTRIES = 1 << 20
_MAX_KEY_BYTES = 1 << 26  # In all. A key may repeat the start of the last, so keys can be far larger than their file.
_MAX_BLOCK_BYTES = 1 << 31
_MAGIC = (0xDB4775248B80FB57).to_bytes(8, "little")
_FOOTER_BYTES = 48
_TRAILER_BYTES = 5
_PLAIN, _SNAPPY = 0, 1


def varint(data: bytes, at: int) -> tuple[int, int]:
    """The number that starts at `at`, and where it ends."""
    value = 0
    for count, byte in enumerate(data[at : at + 10]):
        value |= (byte & 0x7F) << 7 * count
        if byte < 0x80:
            return value, at + count + 1
    raise ValueError("a number in it has no end")


class Table:
    """An open table. With `block_limit`, no block may have more bytes."""

    def __init__(self, file: BinaryIO, block_limit: int = _MAX_BLOCK_BYTES) -> None:
        self._file, self._block_limit = file, block_limit
        self._end = file.seek(0, os.SEEK_END) - _FOOTER_BYTES
        file.seek(max(0, self._end))
        footer = file.read(_FOOTER_BYTES)
        if self._end < 0 or not footer.endswith(_MAGIC):
            raise ValueError("it does not end as TensorFlow's checkpoints do, so it is cut short or is another file")
        self._entries_left, self._key_bytes_left = MAX_ENTRIES, _MAX_KEY_BYTES
        # The footer points first to a block of filters, which checkpoints do not use.
        index = list(self._entries(_extent(footer[varint(footer, varint(footer, 0)[1])[1] :])))
        self._last_keys = [key for key, _ in index]
        self._extents = [_extent(handle) for _, handle in index]
        if any(
            start + size > after for (start, size), (after, _) in zip(self._extents, self._extents[1:], strict=False)
        ):
            raise ValueError("its blocks overlap")
        self._opened: tuple[int, dict[bytes, bytes]] = (-1, {})

    def items(self) -> Iterator[tuple[bytes, bytes]]:
        """All entries, in the order of their keys."""
        for extent in self._extents:
            yield from self._entries(extent)

    def get(self, key: bytes) -> bytes | None:
        """The value of a key. It is quickest to ask for keys in order."""
        at = bisect.bisect_left(self._last_keys, key)
        if at != self._opened[0]:
            self._opened = (at, dict(self._entries(self._extents[at])) if at < len(self._extents) else {})
        return self._opened[1].get(key)

    def _block(self, start: int, size: int) -> bytes:
        if start + size + _TRAILER_BYTES > self._end:
            raise ValueError("a block lies outside it")
        if size > self._block_limit:
            raise ValueError(f"a block has {size:,} bytes, and the limit is {self._block_limit:,}")
        self._file.seek(start)
        stored = self._file.read(size + 1)
        if checksum(stored) != int.from_bytes(self._file.read(4), "little"):
            raise ValueError("the checksum of a block does not match")
        if stored[-1] not in (_PLAIN, _SNAPPY):
            raise ValueError("a block is compressed in an unknown way")
        return stored[:-1] if stored[-1] == _PLAIN else _from_snappy(stored[:-1], self._block_limit)

    def _entries(self, extent: tuple[int, int]) -> Iterator[tuple[bytes, bytes]]:
        block = self._block(*extent)
        # It ends in offsets that speed up a search, and their count.
        end = len(block) - 4 * (int.from_bytes(block[-4:], "little") + 1)
        at, key = 0, b""
        while at < end:
            shared, at = varint(block, at)
            own, at = varint(block, at)
            size, at = varint(block, at)
            if shared > len(key) or at + own + size > end:
                raise ValueError("an entry lies outside its block")
            self._entries_left -= 1
            self._key_bytes_left -= shared + own
            if min(self._entries_left, self._key_bytes_left) < 0:
                raise ValueError(
                    f"it has over {MAX_ENTRIES:,} entries, or their names have over {_MAX_KEY_BYTES:,} bytes"
                )
            key = key[:shared] + block[at : at + own]
            at += own + size
            yield key, block[at - size : at]


def _extent(handle: bytes) -> tuple[int, int]:
    start, at = varint(handle, 0)
    return start, varint(handle, at)[0]


def _from_snappy(data: bytes, limit: int) -> bytes:
    """Snappy's format is the plain size, then pieces, each spelled out or copied from further back."""
    size, at = varint(data, 0)
    if size > limit:
        raise ValueError(f"a block has {size:,} bytes, and the limit is {limit:,}")
    plain = bytearray()

    def take(count: int) -> bytes:
        nonlocal at
        at += count
        return data[at - count : at]

    while at < len(data) and len(plain) <= size:
        high, kind = divmod(take(1)[0], 4)
        if kind == 0:
            plain += take(1 + (high if high < 60 else int.from_bytes(take(high - 59), "little")))
            continue
        back = int.from_bytes(take((1, 2, 4)[kind - 1]), "little")
        length, back = (4 + high % 8, back + (high // 8 << 8)) if kind == 1 else (1 + high, back)
        if not 0 < back <= len(plain):
            raise ValueError("a compressed block refers to bytes before its start")
        # A copy may run into its own output, which repeats.
        plain += (plain[len(plain) - back : len(plain) - back + length] * (length // back + 1))[:length]
    if (len(plain), at) != (size, len(data)):
        raise ValueError("a compressed block does not have the size that it declares")
    return bytes(plain)
