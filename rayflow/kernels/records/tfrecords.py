"""TFRecord files. Each record is its length, the length's checksum, its bytes and their checksum."""

from __future__ import annotations

import functools
import struct
from collections.abc import Callable
from dataclasses import dataclass

from rayflow.kernels.records.files import check_compression, damaged, read_chunks
from rayflow.kernels.records.formats import Blocks, Format

MAX_RECORD_BYTES = 1 << 30

_LENGTH = struct.Struct("<Q")
_CHECKSUM = struct.Struct("<I")
_HEADER = struct.Struct("<QI")
FRAMING_BYTES = _HEADER.size + _CHECKSUM.size


@functools.cache
def _crc32c() -> Callable[[bytes], int]:
    import google_crc32c

    return google_crc32c.value


def checksum(data: bytes) -> int:
    """The format's checksum: CRC-32C, rotated and offset."""
    crc = _crc32c()(data)
    return ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF


@functools.lru_cache(maxsize=1024)
def _length_checksum(length: int) -> int:
    return checksum(_LENGTH.pack(length))


def framed(record: bytes) -> bytes:
    """A record as a file holds it."""
    if len(record) > MAX_RECORD_BYTES:
        raise ValueError(f"A record of {len(record)} bytes is past the limit of {MAX_RECORD_BYTES}. Split it.")
    return b"".join(
        [_HEADER.pack(len(record), _length_checksum(len(record))), record, _CHECKSUM.pack(checksum(record))]
    )


@dataclass(frozen=True)
class TFRecords(Format):
    """TFRecords, with both checksums of each verified."""

    compression: str = ""

    def __post_init__(self) -> None:
        check_compression(self.compression)

    def blocks(self, path: str, offset: int) -> Blocks:
        unread, needed = bytearray(), _HEADER.size
        for chunk in read_chunks(path, self.compression, offset):
            unread += chunk
            if len(unread) < needed:
                continue
            records, used, needed, problem = _parse(bytes(unread))
            del unread[:used]
            offset += used
            yield records, offset
            if problem:
                raise damaged(path, offset, problem + self._remedy(offset, unread))
        if unread:
            raise damaged(path, offset, "the record is truncated." + self._remedy(offset, unread))

    def _remedy(self, offset: int, data: bytearray) -> str:
        if offset or data.startswith(_CHECKSUM.pack(_length_checksum(int.from_bytes(data[:8], "little"))), 8):
            return " Write or copy the file again."
        for kind, signature in ("GZIP", b"\x1f\x8b"), ("ZLIB", b"\x78"):
            if data.startswith(signature) and not self.compression:
                return f" The file looks compressed: give the compression type {kind!r}."
        return " Is this a TFRecord file?"


def _parse(data: bytes) -> tuple[list[bytes], int, int, str]:
    """The whole records in `data`, the bytes they take, the bytes that the next needs, and what is wrong with it."""
    records: list[bytes] = []
    at = 0
    while len(data) - at >= _HEADER.size:
        length, length_checksum = _HEADER.unpack_from(data, at)
        if length_checksum != _length_checksum(length):
            return records, at, 0, "the record's length does not match its checksum."
        if length > MAX_RECORD_BYTES:
            return records, at, 0, f"the record's length, {length}, is past the limit of {MAX_RECORD_BYTES} bytes."
        if len(data) - at < length + FRAMING_BYTES:
            return records, at, length + FRAMING_BYTES, ""
        end = at + _HEADER.size + length
        record = data[at + _HEADER.size : end]
        if _CHECKSUM.unpack_from(data, end)[0] != checksum(record):
            return records, at, 0, "the record does not match its checksum."
        records.append(record)
        at = end + _CHECKSUM.size
    return records, at, _HEADER.size, ""
