"""TensorFlow's two checkpoint formats, as lists of arrays that can be read."""

from __future__ import annotations

import itertools
import math
import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any, BinaryIO, TypeVar

import numpy as np
from google.protobuf.message import DecodeError

from rayflow import errors
from rayflow.ckpt import storage
from rayflow.ckpt.foreign import finding, messages
from rayflow.ckpt.foreign.tables import Table, varint
from rayflow.ckpt.index import MAX_INDEX_BYTES, ArrayRecord, Section, Slice
from rayflow.graph import dtypes, tensor_protos
from rayflow.graph.dtypes import DType
from rayflow.kernels.records.tfrecords import checksum

_T = TypeVar("_T")
_DTYPES = {dtype.as_datatype_enum: dtype for dtype in dtypes.VALUES}


def open_checkpoint(folder: storage.Folder, name: str) -> Bundle | SingleFiles | None:
    """TensorFlow's checkpoint of this name, if there is one."""
    if folder.info(name + finding.INDEX_SUFFIX):
        return Bundle(folder, name)
    files = finding.single_files(folder, name)
    return SingleFiles(folder, files) if files else None


def _parsed(folder: storage.Folder, name: str, parse: Callable[[BinaryIO], _T]) -> _T:
    def read(file: BinaryIO) -> _T:
        try:
            return parse(file)
        except (ValueError, DecodeError) as error:
            raise storage.damaged(folder.path_of(name), f"{error!s:.300}") from None

    return folder.read(name, read)


def _record(name: bytes, dtype: DType, whole: tuple[int, ...], part: Any = None) -> ArrayRecord:
    """The record for a Variable, or for the part of it that a slice message gives."""
    text, shape, place = name.decode(errors="backslashreplace"), whole, None
    if part is not None:
        if len(part.extent) != len(whole):
            raise ValueError(f"a slice of {text} has the wrong rank")
        axes = list(zip(part.extent, whole, strict=True))
        shape = tuple(extent.length if extent.HasField("length") else size for extent, size in axes)
        place = Slice(whole, tuple(extent.start for extent in part.extent))
        if not all(0 <= at <= at + own <= size for at, own, size in zip(place.start, shape, whole, strict=True)):
            raise ValueError(f"a slice lies outside {text}")
    return ArrayRecord(Section.VARIABLES, text, "value", dtype, shape, place, size=0, checksum="")


def _slice_key(name: bytes, part: Any) -> bytes:
    """The key of a slice in a table: its name and extents, in a code whose bytes sort as they do."""

    def signed(number: int) -> bytes:
        count = max(number, ~number).bit_length() // 7 + 1
        return ((number % (1 << 8 * count)) ^ ((1 << count) - 1 << 7 * count)).to_bytes(count, "big")

    escaped = b"".join({0: b"\x00\xff", 255: b"\xff\x00"}.get(byte, bytes([byte])) for byte in name)
    rank = bytes([1, len(part.extent)]) if part.extent else b"\x00"
    extents = [(extent.start, extent.length if extent.HasField("length") else -1) for extent in part.extent]
    return b"\x00" + escaped + b"\x00\x01" + rank + b"".join(map(signed, itertools.chain(*extents)))


class Bundle:
    """The format since TensorFlow 1.0: a table in `NAME.index` says where each array is in the files `NAME.data-*`."""

    def __init__(self, folder: storage.Folder, name: str) -> None:
        self._folder, self._name = folder, name
        self.id = "TensorFlow's"
        self.metadata: dict[str, Any] = {}
        self._shard_count, listed = _parsed(folder, name + finding.INDEX_SUFFIX, self._parse_index)
        self.records = [record for record, _ in listed]
        self._entries = [entry for _, entry in listed]

    def _parse_index(self, file: BinaryIO) -> tuple[int, list[tuple[ArrayRecord, Any]]]:
        size = file.seek(0, os.SEEK_END)
        if size > MAX_INDEX_BYTES:
            raise ValueError(f"it has {size:,} bytes, and the limit is {MAX_INDEX_BYTES:,}")
        values = dict(Table(file, MAX_INDEX_BYTES).items())
        header = messages.BundleHeader.FromString(values.pop(b"", b""))
        if header.endianness:
            message = f"{self._folder.path_of(self._name)} is from a big-endian machine, which rayflow does not read."
            raise errors.UnimplementedError(None, None, f"{message} Save it again on a little-endian one.")
        listed = list(_arrays_in_bundle(values))
        for record, entry in listed:
            count = math.prod(record.shape)
            fits = entry.size >= count if record.dtype is dtypes.string else entry.size == count * record.dtype.size
            if not fits or entry.offset < 0 or not 0 <= entry.shard_id < header.num_shards:
                raise ValueError(f"the entry of {record.name} does not fit its shape or its shard")
        return header.num_shards, listed

    def read(self, wanted: Sequence[int]) -> dict[int, np.ndarray]:
        """Some arrays, verified, by their places among the records."""
        by_shard = defaultdict(list)
        for at in sorted(wanted, key=lambda at: self._entries[at].offset):
            by_shard[self._entries[at].shard_id].append(at)
        values: dict[int, np.ndarray] = {}
        for shard, places in by_shard.items():
            name = f"{self._name}.data-{shard:05d}-of-{self._shard_count:05d}"
            values |= _parsed(self._folder, name, partial(self._read_shard, places))
        return values

    def _read_shard(self, places: list[int], file: BinaryIO) -> dict[int, np.ndarray]:
        size, end, values = file.seek(0, os.SEEK_END), 0, {}
        for at in places:
            record, entry = self.records[at], self._entries[at]
            # This bounds all that is allocated by what the file really holds.
            if entry.offset + entry.size > size or (entry.size and entry.offset < end):
                raise ValueError(f"it has {size:,} bytes, in which its index leaves no room for {record.name}")
            end = max(end, entry.offset + entry.size)
            file.seek(entry.offset)
            value, covered = _decoded(file.read(entry.size), record)
            if checksum(covered) != entry.crc32c:
                raise ValueError(f"the checksum of {record.name} does not match")
            values[at] = value.reshape(record.shape)
        return values


def _arrays_in_bundle(values: dict[bytes, bytes]) -> Iterator[tuple[ArrayRecord, Any]]:
    for key in [key for key in values if not key.startswith(b"\x00")]:
        entry = messages.BundleEntry.FromString(values[key])
        if entry.dtype not in _DTYPES:  # Such as the position of one of TensorFlow's iterators.
            continue
        dtype, whole = _DTYPES[entry.dtype], tensor_protos.known_sizes_in(entry.shape)
        if not entry.slices:
            yield _record(key, dtype, whole), entry
        for part in entry.slices:
            record = _record(key, dtype, whole, part)
            stored = values.pop(_slice_key(key, part), None)
            if stored is None:
                raise ValueError(f"it lacks a slice of {record.name}")
            yield record, messages.BundleEntry.FromString(stored)


def _decoded(content: bytes, record: ArrayRecord) -> tuple[np.ndarray, bytes]:
    """The elements in a data file's bytes, and the bytes that their checksum is of."""
    if record.dtype is not dtypes.string:
        return tensor_protos.little_endian(np.frombuffer(content, record.dtype.as_numpy_dtype)).copy(), content
    # The strings' lengths, a checksum of those, and the strings end to end.
    lengths, at = [], 0
    for _ in range(math.prod(record.shape)):
        length, at = varint(content, at)
        lengths.append(length)
    if at + 4 + sum(lengths) != len(content):
        raise ValueError(f"the strings of {record.name} lie outside their bytes")
    strings = np.empty(len(lengths), object)
    strings[:] = [content[a:b] for a, b in itertools.pairwise(itertools.accumulate(lengths, initial=at + 4))]
    return strings, np.array(lengths, "<u4").tobytes() + content[at:]


class SingleFiles:
    """The format before TensorFlow 1.0: a table whose first entry lists the Variables, and whose others are slices."""

    def __init__(self, folder: storage.Folder, names: Sequence[str]) -> None:
        self._folder = folder
        self.id = "TensorFlow's"
        self.metadata: dict[str, Any] = {}
        self.records: list[ArrayRecord] = []
        self._places: list[tuple[str, bytes]] = []  # Each record's file, and its key there.
        wholes: dict[str, tuple[DType, tuple[int, ...]]] = {}
        for name in names:
            for record, key in _parsed(folder, name, _arrays_in_single_file):
                whole = record.dtype, record.place.whole_shape
                if wholes.setdefault(record.name, whole) != whole:
                    raise storage.damaged(folder.path_of(name), f"the slices of {record.name} disagree")
                self.records.append(record)
                self._places.append((name, key))

    def read(self, wanted: Sequence[int]) -> dict[int, np.ndarray]:
        """Some arrays, verified, by their places among the records."""
        values: dict[int, np.ndarray] = {}
        for name, places in itertools.groupby(
            sorted(wanted, key=self._places.__getitem__), lambda at: self._places[at][0]
        ):
            values |= _parsed(self._folder, name, partial(self._read_file, list(places)))
        return values

    def _read_file(self, places: list[int], file: BinaryIO) -> dict[int, np.ndarray]:
        table, values = Table(file), {}
        for at in places:
            record = self.records[at]
            entry = messages.SingleFileEntry.FromString(table.get(self._places[at][1]) or b"")
            elements = tensor_protos.elements_in(entry.saved.data, record.dtype)
            if elements.size != math.prod(record.shape):
                raise ValueError(
                    f"it has {elements.size:,} elements for a part of {record.name} of shape {record.shape}"
                )
            values[at] = np.require(elements.reshape(record.shape), requirements="W")
        return values


def _arrays_in_single_file(file: BinaryIO) -> list[tuple[ArrayRecord, bytes]]:
    entry = messages.SingleFileEntry.FromString(Table(file).get(b"") or b"")
    if not entry.HasField("listing"):
        raise ValueError("it lists no Variables")
    found = {}
    for variable in entry.listing.variables:
        for part in variable.slices if variable.dtype in _DTYPES else ():
            record = _record(variable.name, _DTYPES[variable.dtype], tensor_protos.known_sizes_in(variable.shape), part)
            found[_slice_key(variable.name, part)] = record
    return [(record, key) for key, record in found.items()]
