"""How a file's bytes divide into records."""

from __future__ import annotations

import codecs
import itertools
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from typing import TypeAlias

from rayflow.kernels.records.files import check_compression, damaged, read_chunks, read_file, without_first

# Some records, and the offset at which the next one starts.
Blocks: TypeAlias = Generator[tuple[list[bytes], int], None, None]

MAX_LINE_BYTES = 1 << 28


class Format:
    """A kind of record file."""

    def blocks(self, path: str, offset: int) -> Blocks:
        """The records from `offset`, which is 0 or came with a block. An error comes after the good records."""
        raise NotImplementedError

    @property
    def header_records(self) -> int:
        """How many records at the start of a file are not data."""
        return 0


@dataclass(frozen=True)
class TextLines(Format):
    """Lines, without their LF or CRLF. A byte order mark is dropped, and UTF-16 that has one becomes UTF-8."""

    skip_header_lines: int = 0
    compression: str = ""

    def __post_init__(self) -> None:
        check_compression(self.compression)
        if self.skip_header_lines < 0:
            raise ValueError(f"skip_header_lines must be at least 0, not {self.skip_header_lines}.")

    @property
    def header_records(self) -> int:
        return self.skip_header_lines

    def blocks(self, path: str, offset: int) -> Blocks:
        seen_line_feed = offset > 0
        chunks, offset = self._text_from(path, offset)
        unfinished = bytearray()
        for chunk in chunks:
            end = chunk.rfind(b"\n") + 1
            if len(unfinished) + (chunk.find(b"\n") if end else len(chunk)) > MAX_LINE_BYTES:
                problem = f"the line is longer than the limit of {MAX_LINE_BYTES} bytes. Is this a text file?"
                raise damaged(path, offset, problem)
            if end:
                text = b"".join([unfinished, chunk[:end]])
                unfinished.clear()
                offset, seen_line_feed = offset + len(text), True
                yield text.replace(b"\r\n", b"\n").split(b"\n")[:-1], offset
            unfinished += chunk[end:]
        if unfinished:
            # Some spreadsheets end lines with CR alone. In a file that has an LF, a lone CR is data.
            last = bytes(unfinished).removesuffix(b"\r")
            yield [last] if seen_line_feed else last.split(b"\r"), offset + len(unfinished)

    def _text_from(self, path: str, offset: int) -> tuple[Iterator[bytes], int]:
        """The text from `offset` or else from after the byte order mark, and where it starts."""
        rest = read_chunks(path, self.compression)
        first = next(rest, b"")
        chunks: Iterator[bytes] = itertools.chain([first], rest)
        if first.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
            chunks = map(str.encode, codecs.iterdecode(chunks, "utf-16", errors="replace"))
        elif offset:
            return read_chunks(path, self.compression, offset), offset
        elif first.startswith(codecs.BOM_UTF8):
            offset = len(codecs.BOM_UTF8)
        return without_first(offset, chunks), offset


@dataclass(frozen=True)
class FixedLengthRecords(Format):
    """Records of one size between a header and a footer. With `exact`, bytes left over are an error."""

    record_bytes: int
    header_bytes: int = 0
    footer_bytes: int = 0
    hop_bytes: int = 0
    compression: str = ""
    exact: bool = False

    def __post_init__(self) -> None:
        check_compression(self.compression)
        if self.record_bytes < 1 or min(self.header_bytes, self.footer_bytes, self.hop_bytes) < 0:
            raise ValueError(f"record_bytes must be at least 1, and no size may be negative: {self}.")

    def blocks(self, path: str, offset: int) -> Blocks:
        size, hop = self.record_bytes, self.hop_bytes or self.record_bytes
        offset = offset or self.header_bytes
        unread, gap = bytearray(), 0  # A hop can end beyond the bytes read so far.
        for chunk in read_chunks(path, self.compression, offset):
            unread += chunk
            starts = range(gap, len(unread) - size - self.footer_bytes + 1, hop)
            if starts:
                data, end = bytes(unread), starts[-1] + hop
                del unread[:end]
                offset, gap = offset + len(starts) * hop, max(0, end - len(data))
                # Records that overlap can add up to far more than the chunk.
                count = max(1, len(data) // size)
                for first in range(0, len(starts), count):
                    block = starts[first : first + count]
                    yield [data[at : at + size] for at in block], offset - (starts[-1] - block[-1])
        if self.exact and len(unread) != self.footer_bytes:
            raise ValueError(
                f"Cannot read {path} at offset {offset}: {len(unread)} bytes are left, which is neither a record of "
                f"{size} nor the footer of {self.footer_bytes}. Check record_bytes, header_bytes and footer_bytes."
            )


@dataclass(frozen=True)
class WholeFile(Format):
    """One record, which is all of the file."""

    def blocks(self, path: str, offset: int) -> Blocks:
        if offset == 0:
            content = read_file(path)
            yield [content], len(content) + 1  # Past 0 even if the file is empty.
