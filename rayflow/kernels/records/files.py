"""Paths and URLs, and the bytes in them."""

from __future__ import annotations

import functools
import glob
import os
import zlib
from collections.abc import Generator, Iterable, Iterator
from typing import IO, Any, TypeAlias

from rayflow.errors import DataLossError

Path: TypeAlias = str | bytes | os.PathLike[str]

CHUNK_BYTES = 1 << 16
# What zlib adds to its window size to choose each wrapper.
WINDOW_FLAGS = {"ZLIB": 0, "GZIP": 16}


def _file_system(url: str) -> tuple[Any, str]:
    import fsspec

    return fsspec.url_to_fs(url)


def check_local(path: Path) -> None:
    """Raise PermissionError for a URL."""
    if "://" in os.fsdecode(path):
        raise PermissionError(f"An imported graph may open {path!r} only if it is imported with trusted=True")


def open_file(path: Path, mode: str = "rb") -> IO[bytes]:
    """Open a local file or an fsspec URL. The name is never a pattern."""
    name = os.fsdecode(path)
    if "://" not in name:
        return open(name, mode)
    file_system, inner = _file_system(name)
    return file_system.open(inner, mode)


def make_parent_folder(path: Path) -> None:
    """Create the folder that a file is to be written in, if it is missing."""
    name = os.fsdecode(path)
    if "://" in name:
        file_system, inner = _file_system(name)
        file_system.makedirs(inner.rpartition("/")[0], exist_ok=True)
    else:
        os.makedirs(os.path.dirname(name) or ".", exist_ok=True)


def read_file(path: Path) -> bytes:
    """All the bytes of a file."""
    with open_file(path) as file:
        return file.read()


def matching_files(pattern: Path) -> list[bytes]:
    """The paths or URLs that a glob pattern matches, sorted."""
    name = os.fsdecode(pattern)
    if "://" in name:
        file_system, inner = _file_system(name)
        matches = map(file_system.unstrip_protocol, file_system.glob(inner))
        return sorted(map(os.fsencode, matches))
    return sorted(map(os.fsencode, glob.glob(name, include_hidden=True)))


def check_compression(compression: str | bytes | None) -> str:
    """The name of a kind of compression: "GZIP", "ZLIB", or "" for none."""
    name = os.fsdecode(compression or "")
    if name and name not in WINDOW_FLAGS:
        raise ValueError(f"The compression type {name!r} is not known. Use 'GZIP', 'ZLIB', or '' for none.")
    return name


def damaged(path: str, offset: int, problem: str) -> DataLossError:
    """The error for a file that cannot be read past `offset`."""
    return DataLossError(None, None, f"Cannot read {path} at offset {offset}: {problem}")


def read_chunks(path: str, compression: str, offset: int = 0) -> Generator[bytes, None, None]:
    """The file's bytes from `offset` on, in pieces of bounded size. Offsets count bytes after decompression."""
    with open_file(path) as file:
        chunks = iter(functools.partial(file.read, CHUNK_BYTES), b"")
        if compression:
            yield from without_first(offset, _decompressed(chunks, path, compression))
        else:
            if offset:  # A pipe can be read, but not sought.
                file.seek(offset)
            yield from chunks


def without_first(count: int, chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The chunks, less their first `count` bytes."""
    for chunk in chunks:
        if count < len(chunk):
            yield chunk[count:]
        count = max(0, count - len(chunk))


def _decompressed(chunks: Iterable[bytes], path: str, compression: str) -> Iterator[bytes]:
    stream, offset = None, 0
    for data in chunks:
        # Output can be left over when the input is used up, so go on until there is neither.
        piece = b""
        while data or (piece and stream):
            # Compressed files that were joined end to end hold several streams.
            stream = stream or zlib.decompressobj(zlib.MAX_WBITS + WINDOW_FLAGS[compression])
            try:
                piece = stream.decompress(data, CHUNK_BYTES)
            except zlib.error as error:
                problem = f"its {compression} data is invalid ({error}). Check the compression type, or copy it again."
                raise damaged(path, offset, problem) from None
            yield piece
            offset += len(piece)
            data, stream = (stream.unused_data, None) if stream.eof else (stream.unconsumed_tail, stream)
    if stream:
        raise damaged(path, offset, f"its {compression} data is truncated. Was it closed after it was written?")
