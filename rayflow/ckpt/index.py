"""A checkpoint's file names, and its index: the one file that says what it holds. See docs/checkpoints.md."""

from __future__ import annotations

import enum
import json
import math
import os
import re
import secrets
from dataclasses import dataclass
from typing import Any, NamedTuple

from rayflow import errors
from rayflow.ckpt import storage
from rayflow.graph import dtypes, shapes
from rayflow.graph.dtypes import DType

VERSION = 1
MAX_INDEX_BYTES = 32 << 20
INDEX_SUFFIX = ".rayflow"
SHARD_NAME = re.compile(r"(?P<name>.*)\.rayflow-(?P<id>[0-9a-f]{16})-[0-9]{5,}\.safetensors", re.DOTALL)

# These two lines are the same in every version, so that a newer file can be told from a damaged one.
_CHECKSUM_LINE = re.compile(rb"rayflow checkpoint ([0-9a-f]{16})\n")
_VERSION_LINE = re.compile(rb"version ([1-9][0-9]{0,8})\n")
_DTYPES = {dtype.name: dtype for dtype in dtypes.VALUES}
_MAX_ELEMENTS = 1 << 56


class Section(enum.StrEnum):
    """The three parts of a checkpoint."""

    VARIABLES = "variables"
    RANDOM = "random"
    RESOURCES = "resources"


class Slice(NamedTuple):
    """Where an array lies in a partitioned Variable."""

    whole_shape: tuple[int, ...]
    start: tuple[int, ...]


class ArrayRecord(NamedTuple):
    """One array of a shard. `field` is its key in the state of the Variable or op `name`."""

    section: Section
    name: str
    field: str | None
    dtype: DType
    shape: tuple[int, ...]
    slice: Slice | None
    size: int
    checksum: str

    @property
    def place(self) -> Slice:
        """Its slice, which for an unpartitioned array is all of it."""
        return self.slice or Slice(self.shape, (0,) * len(self.shape))


class ShardRecord(NamedTuple):
    """One shard: a header, then these arrays in order with nothing between them."""

    number: int
    header_size: int
    header_checksum: str
    arrays: tuple[ArrayRecord, ...]

    @property
    def size(self) -> int:
        return self.header_size + sum(array.size for array in self.arrays)


@dataclass(frozen=True)
class Save:
    """One writing of the checkpoint `name` in `folder`. Its id keeps its files apart from any other's."""

    folder: str
    name: str
    id: str

    @classmethod
    def begin(cls, prefix: str) -> Save:
        """A new save, in a folder that is made if need be. As in TF1, the folder above that must exist."""
        path, name = storage.split(prefix)
        if not storage.is_plain_name(name):
            raise ValueError(f"{name!r} cannot name a checkpoint. Use a path such as 'folder/model'.")
        folder = storage.open_folder(path)
        if not storage.is_url(folder.address) and (
            not os.path.isdir(os.path.dirname(folder.address)) or os.path.isfile(folder.address)
        ):
            raise ValueError(f"Parent directory {folder.path} doesn't exist, can't save. Make it with os.makedirs.")
        folder.create()
        return cls(folder.address, name, secrets.token_hex(8))

    def shard_name(self, number: int) -> str:
        # No index holds a file name: it cannot point out of its folder, and its checkpoint can be renamed.
        return f"{self.name}.rayflow-{self.id}-{number:05d}.safetensors"


class Index(NamedTuple):
    save: Save
    shards: tuple[ShardRecord, ...]
    metadata: dict[str, Any]


def checksum(*parts: bytes | memoryview) -> str:
    """XXH3's 64 bits for the parts end to end."""
    import xxhash

    digest = xxhash.xxh3_64()
    for part in parts:
        digest.update(part)
    return digest.hexdigest()


def encode_index(index: Index) -> bytes:
    def array_fields(array: ArrayRecord) -> dict[str, Any]:
        return array._asdict() | {"dtype": array.dtype.name, "slice": array.slice and array.slice._asdict()}

    shards = [shard._asdict() | {"arrays": [array_fields(array) for array in shard.arrays]} for shard in index.shards]
    fields = {"id": index.save.id, "metadata": index.metadata, "shards": shards}
    body = json.dumps(fields, separators=(",", ":"), allow_nan=False)
    checked = f"version {VERSION}\n{body}\n".encode()
    content = f"rayflow checkpoint {checksum(checked)}\n".encode() + checked
    if len(content) > MAX_INDEX_BYTES:
        raise ValueError(
            f"The checkpoint's index would have {len(content):,} bytes, and the limit is {MAX_INDEX_BYTES:,}. "
            "Share the Variables among several Savers."
        )
    return content


def read_index(folder: storage.Folder, name: str) -> Index:
    """The index of the checkpoint `name`, verified. Its shards are not looked at."""
    path = folder.path_of(name + INDEX_SUFFIX)
    content = folder.read_whole(name + INDEX_SUFFIX, MAX_INDEX_BYTES)
    first = _CHECKSUM_LINE.match(content)
    second = first and _VERSION_LINE.match(content, first.end())
    if not first or not second:
        raise storage.damaged(path, "it does not start as an index does")
    if checksum(memoryview(content)[first.end() :]) != first[1].decode():
        raise storage.damaged(path, "its checksum does not match")
    if int(second[1]) > VERSION:
        message = f"{path} has checkpoint format version {int(second[1])}, and this rayflow reads up to {VERSION}."
        raise errors.UnimplementedError(None, None, f"{message} Upgrade rayflow to open it.")
    try:
        return _parse_index(folder, name, json.loads(content[second.end() :]))
    except (ValueError, TypeError, KeyError, RecursionError) as error:
        raise storage.damaged(path, f"it is not a valid index ({error!r:.200})") from None


def _require(holds: Any, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)


def _parse_index(folder: storage.Folder, name: str, fields: Any) -> Index:
    _require(re.fullmatch("[0-9a-f]{16}", fields["id"]), "the id is not 16 hexadecimal digits")
    _require(isinstance(fields["metadata"], dict), "the metadata is not an object")
    shards = tuple(map(_parse_shard, fields["shards"]))
    _require(len({shard.number for shard in shards}) == len(shards), "a shard is named twice")
    first_pieces: dict[tuple[Any, ...], ArrayRecord] = {}
    for array in (array for shard in shards for array in shard.arrays):
        first = first_pieces.setdefault((array.section, array.name, array.field), array)
        fit = first.slice and array.slice and first.slice.whole_shape == array.slice.whole_shape
        _require(first is array or (fit and first.dtype is array.dtype), f"the arrays of {array.name} disagree")
    return Index(Save(folder.address, name, fields["id"]), shards, fields["metadata"])


def _parse_shard(fields: Any) -> ShardRecord:
    arrays = tuple(map(_parse_array, fields["arrays"]))
    return ShardRecord(_count(fields["number"]), _count(fields["header_size"]), fields["header_checksum"], arrays)


def _parse_array(fields: Any) -> ArrayRecord:
    section, name, field = Section(fields["section"]), fields["name"], fields["field"]
    dtype, shape, size = _DTYPES[fields["dtype"]], _shape(fields["shape"]), _count(fields["size"])
    _require(isinstance(name, str) and isinstance(field, str | None), "a name is not text")
    _require(section is not Section.VARIABLES or field == "value", f"{name} has no value")
    count = math.prod(shape)
    fits = size >= 8 * (count + 1) if dtype is dtypes.string else size == count * dtype.size
    _require(fits, f"the shape of {name} does not fit its {size} bytes")
    place = None
    if fields["slice"] is not None:
        place = Slice(_shape(fields["slice"]["whole_shape"]), tuple(map(_count, fields["slice"]["start"])))
        axes = zip(place.start, shape, place.whole_shape, strict=True)
        _require(all(start + length <= whole for start, length, whole in axes), f"a slice lies outside {name}")
    return ArrayRecord(section, name, field, dtype, shape, place, size, str(fields["checksum"]))


def _count(value: Any) -> int:
    _require(type(value) is int and 0 <= value < 1 << 63, "a size is not a whole number")
    return value


def _shape(values: Any) -> tuple[int, ...]:
    _require(len(values) <= shapes.MAX_RANK, "a shape has too many axes")
    shape = tuple(map(_count, values))
    _require(math.prod(size or 1 for size in shape) < _MAX_ELEMENTS, "a shape is too large")
    return shape
