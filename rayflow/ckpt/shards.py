"""Shards: the safetensors files that hold a checkpoint's arrays.

Arrays go straight between their own memory and the file. The safetensors library would first copy a whole shard,
or else work on local files alone; the tests check that it reads what is written here.
"""

from __future__ import annotations

import itertools
import json
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, BinaryIO, NamedTuple

import numpy as np

from rayflow.ckpt import storage
from rayflow.ckpt.index import ArrayRecord, Save, Section, ShardRecord, Slice, checksum
from rayflow.graph import arrays, dtypes
from rayflow.graph.dtypes import DType
from rayflow.kernels.resources import State

_OFFSET = np.dtype("<i8")
_KIND_CODES = {"f": "F", "i": "I", "u": "U"}
_OTHER_CODES = {"bfloat16": "BF16", "bool": "BOOL"}
_PIECE_BYTES = 1 << 20


class Entry(NamedTuple):
    """One array to save. A `field` of None stands for a state that has no arrays."""

    section: Section
    name: str
    field: str | None
    value: np.ndarray
    slice: Slice | None = None


def entries_of(section: Section, name: str, state: State, slice: Slice | None = None) -> list[Entry]:
    """The entries for one resource's snapshot."""
    entries = [Entry(section, name, field, np.asarray(value), slice) for field, value in state.items()]
    return entries or [Entry(section, name, None, np.zeros(0, np.uint8))]


def write_shard(save: Save, number: int, entries: Iterable[Entry]) -> ShardRecord:
    """Write and sync one shard. Any process that sees the folder can; it counts for nothing until `commit`."""
    header: dict[str, Any] = {}
    parts: list[memoryview] = []
    records = []
    end = 0
    # Wide elements go first, which aligns the arrays for readers that map the file.
    for entry in sorted(entries, key=lambda entry: 0 if entry.value.dtype.kind in "OSU" else -entry.value.itemsize):
        dtype, start, own_parts = dtypes.as_dtype(entry.value.dtype), end, []
        for suffix, array in _as_numbers(entry.value, dtype).items():
            code = _OTHER_CODES.get(array.dtype.name) or f"{_KIND_CODES[array.dtype.kind]}{8 * array.itemsize}"
            label = _label(entry) + suffix
            while label in header:
                label += "'"
            header[label] = {"dtype": code, "shape": array.shape, "data_offsets": [end, end + array.nbytes]}
            own_parts.append(_bytes_of(array))
            end += array.nbytes
        parts += own_parts
        described = (entry.section, entry.name, entry.field, dtype, entry.value.shape, entry.slice)
        records.append(ArrayRecord(*described, size=end - start, checksum=checksum(*own_parts)))
    text = json.dumps(header, separators=(",", ":")).encode()
    text += b" " * (-len(text) % 8)
    head = len(text).to_bytes(8, "little") + text
    storage.open_folder(save.folder).write(save.shard_name(number), [memoryview(head), *parts])
    return ShardRecord(number, len(head), checksum(head), tuple(records))


def _label(entry: Entry) -> str:
    """The array's name in the header. Only other programs read it: rayflow goes by the index."""
    field = "" if entry.section is Section.VARIABLES else f":{entry.field or ''}"
    return f"{entry.section}/{entry.name}{field}{list(entry.slice.start) if entry.slice else ''}"


def _as_numbers(value: np.ndarray, dtype: DType) -> dict[str, np.ndarray]:
    """The arrays that stand for `value` in dtypes that safetensors has, by the suffix of their names."""
    if dtype is dtypes.string:
        items = value.reshape(-1).tolist()
        if not set(map(type, items)) <= {bytes}:
            items = arrays.as_strings(value).reshape(-1).tolist()
        offsets = np.cumsum([0, *map(len, items)], dtype=np.int64)
        return {":offsets": offsets, ":bytes": np.frombuffer(b"".join(items), np.uint8)}
    value = np.asarray(value, dtype.as_numpy_dtype, order="C")
    if dtype.is_complex:
        value = value.reshape(-1).view(dtype.real_dtype.as_numpy_dtype).reshape(*value.shape, 2)
    return {"": value}


def _little_endian(array: np.ndarray) -> np.ndarray:
    """To the file's byte order, or back."""
    return array if np.little_endian else array.byteswap()


def _bytes_of(array: np.ndarray) -> memoryview:
    return _little_endian(array).reshape(-1).view(np.uint8).data


def read_arrays(folder: storage.Folder, name: str, shard: ShardRecord, wanted: Sequence[int]) -> dict[int, np.ndarray]:
    """Some arrays of the shard `name`, verified, by their places in its record."""
    path = folder.path_of(name)
    starts = list(itertools.accumulate((array.size for array in shard.arrays), initial=shard.header_size))

    def read_verified(file: BinaryIO, start: int, size: int, expected: str, what: str) -> np.ndarray:
        content = np.empty(size, np.uint8)
        file.seek(start)
        # In pieces, because a store's client makes copies of what it reads.
        count = sum(file.readinto(content[at : at + _PIECE_BYTES].data) for at in range(0, size, _PIECE_BYTES))  # type: ignore[attr-defined]
        if count != size or checksum(content.data) != expected:
            raise storage.damaged(path, f"the checksum of {what} does not match")
        return content

    def read(file: BinaryIO) -> dict[int, np.ndarray]:
        # This bounds every allocation below by what the file really holds.
        size = file.seek(0, os.SEEK_END)
        if size != starts[-1]:
            raise storage.damaged(path, f"it has {size:,} bytes where its index says {starts[-1]:,}")
        read_verified(file, 0, shard.header_size, shard.header_checksum, "its header")
        values = {}
        for at in sorted(wanted):
            record = shard.arrays[at]
            content = read_verified(file, starts[at], record.size, record.checksum, repr(record.name))
            values[at] = _decoded(content, record, path)
        return values

    return folder.read(name, read)


def _decoded(content: np.ndarray, record: ArrayRecord, path: str) -> np.ndarray:
    if record.dtype is not dtypes.string:
        return _little_endian(content.view(record.dtype.as_numpy_dtype)).reshape(record.shape)
    count = math.prod(record.shape)
    boundary = _OFFSET.itemsize * (count + 1)
    offsets, text = content[:boundary].view(_OFFSET), content[boundary:].tobytes()
    if offsets[0] != 0 or offsets[-1] != len(text) or np.any(offsets[1:] < offsets[:-1]):
        raise storage.damaged(path, f"the strings of {record.name!r} lie outside their bytes")
    strings = np.empty(count, object)
    strings[:] = [text[start:end] for start, end in itertools.pairwise(offsets.tolist())]
    return strings.reshape(record.shape)
