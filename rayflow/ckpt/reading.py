"""An open checkpoint."""

from __future__ import annotations

import contextlib
import difflib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from rayflow import errors
from rayflow.ckpt import storage
from rayflow.ckpt.foreign import finding
from rayflow.ckpt.index import INDEX_SUFFIX, ArrayRecord, Section, read_index
from rayflow.ckpt.shards import read_arrays
from rayflow.graph.dtypes import DType
from rayflow.kernels.resources import State

_T = TypeVar("_T")


class Box(NamedTuple):
    """The part of a saved Variable that begins at `start` and has `shape`."""

    name: str
    start: tuple[int, ...]
    shape: tuple[int, ...]


class _Piece(NamedTuple):
    """A record, and its place among all."""

    at: int
    record: ArrayRecord


class _Files(Protocol):
    """A checkpoint's files, in any of the formats."""

    id: str
    metadata: dict[str, Any]
    records: list[ArrayRecord]

    def read(self, wanted: Sequence[int]) -> dict[int, np.ndarray]:
        """Some arrays, verified, by their places among the records."""


class _OwnFiles:
    def __init__(self, folder: storage.Folder, name: str) -> None:
        self._folder, self._index = folder, read_index(folder, name)
        self.id, self.metadata = self._index.save.id, self._index.metadata
        self.records = [record for shard in self._index.shards for record in shard.arrays]
        self._places = [(number, at) for number, s in enumerate(self._index.shards) for at in range(len(s.arrays))]

    def read(self, wanted: Sequence[int]) -> dict[int, np.ndarray]:
        by_shard: dict[int, dict[int, int]] = defaultdict(dict)
        for place in wanted:
            number, at = self._places[place]
            by_shard[number][at] = place
        values = {}
        for number, places in by_shard.items():
            shard = self._index.shards[number]
            arrays = read_arrays(self._folder, self._index.save.shard_name(shard.number), shard, list(places))
            values.update({places[at]: array for at, array in arrays.items()})
        return values


def _open_files(prefix: str) -> _Files:
    """rayflow's files, or else TensorFlow's."""
    path, name = storage.split(prefix)
    folder = storage.open_folder(path)
    with contextlib.suppress(storage.MissingFileError):
        return _OwnFiles(folder, name)
    from rayflow.ckpt.foreign.checkpoints import open_checkpoint

    files = open_checkpoint(folder, name)
    if files is None:
        raise storage.MissingFileError(None, None, why_missing(prefix))
    return files


class Checkpoint:
    """A checkpoint's verified index. Arrays are read, and verified, when they are asked for."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        self._files = _open_files(prefix)
        self.metadata = self._files.metadata
        self._pieces: dict[Section, dict[str, list[_Piece]]] = {section: {} for section in Section}
        for at, record in enumerate(self._files.records):
            self._pieces[record.section].setdefault(record.name, []).append(_Piece(at, record))

    def names(self, section: Section) -> list[str]:
        return sorted(self._pieces[section])

    def has(self, section: Section, name: str) -> bool:
        return name in self._pieces[section]

    def describe(self, name: str) -> tuple[DType, tuple[int, ...]]:
        """The dtype and whole shape of a saved Variable."""
        if not self.has(Section.VARIABLES, name):
            near = difflib.get_close_matches(name, self.names(Section.VARIABLES), n=3)
            hint = f" The nearest are: {', '.join(near)}." if near else ""
            raise errors.NotFoundError(
                None,
                None,
                f"Key {name} not found in checkpoint {self.prefix}.{hint} It may be another model's: see "
                "tf.train.list_variables, and give the Saver a var_list to rename Variables or leave them out.",
            )
        record = self._pieces[Section.VARIABLES][name][0].record
        return record.dtype, record.place.whole_shape

    def whole(self, name: str) -> Box:
        """All of a saved Variable."""
        _, shape = self.describe(name)
        return Box(name, (0,) * len(shape), shape)

    def read_variables(self, boxes: Sequence[Box]) -> list[np.ndarray]:
        """Parts of Variables, however those were partitioned when they were saved."""
        sources = [self._sources(box) for box in boxes]
        values = self._read(piece for pieces in sources for piece in pieces)
        return [self._assembled(box, pieces, values) for box, pieces in zip(boxes, sources, strict=True)]

    def read_states(self, section: Section, names: Iterable[str]) -> dict[str, State]:
        """The states of those of these ops that the section has."""
        found = {name: self._pieces[section][name] for name in names if self.has(section, name)}
        values = self._read(piece for pieces in found.values() for piece in pieces)
        return {
            name: {piece.record.field: values[piece] for piece in pieces if piece.record.field is not None}
            for name, pieces in found.items()
        }

    def was_replaced(self) -> bool:
        """Whether its prefix has been saved to again since it was opened."""
        return Checkpoint(self.prefix)._files.id != self._files.id

    def _sources(self, box: Box) -> list[_Piece]:
        shared = {piece: _overlap(box, piece.record) for piece in self._pieces[Section.VARIABLES][box.name]}
        counts = {piece: math.prod(len(axis) for axis in axes) for piece, axes in shared.items()}
        if sum(counts.values()) != math.prod(box.shape):
            raise self._not_covered(box)
        return [piece for piece, count in counts.items() if count]

    def _assembled(self, box: Box, pieces: list[_Piece], values: dict[_Piece, np.ndarray]) -> np.ndarray:
        if len(pieces) == 1 and pieces[0].record.shape == box.shape:
            return values[pieces[0]]
        result = np.empty(box.shape, self.describe(box.name)[0].as_numpy_dtype)
        filled = np.zeros(box.shape, bool)
        for piece in pieces:
            axes = _overlap(box, piece.record)
            target = _relative(axes, box.start)
            result[target] = values[piece][_relative(axes, piece.record.place.start)]
            filled[target] = True
        if not filled.all():
            raise self._not_covered(box)
        return result

    def _not_covered(self, box: Box) -> errors.OpError:
        return errors.InvalidArgumentError(
            None,
            None,
            f"The slices of {box.name} in {self.prefix} do not make up the part of shape {box.shape} at {box.start}. "
            "Save every part of a partitioned Variable, once.",
        )

    def _read(self, pieces: Iterable[_Piece]) -> dict[_Piece, np.ndarray]:
        wanted = {piece.at: piece for piece in pieces}
        return {wanted[at]: array for at, array in self._files.read(list(wanted)).items()}


def _overlap(box: Box, record: ArrayRecord) -> list[range]:
    """The positions on each axis that both have."""
    axes = zip(box.start, box.shape, record.place.start, record.shape, strict=True)
    return [range(max(a, b), min(a + a_size, b + b_size)) for a, a_size, b, b_size in axes]


def _relative(axes: list[range], origin: tuple[int, ...]) -> tuple[slice, ...]:
    return tuple(slice(axis.start - start, axis.stop - start) for axis, start in zip(axes, origin, strict=True))


def read_consistently(prefix: str, read: Callable[[Checkpoint], _T]) -> _T:
    """What `read` takes from a checkpoint. If a saver replaces that meanwhile, it starts again on the new one."""
    while True:
        checkpoint = Checkpoint(prefix)
        try:
            return read(checkpoint)
        except storage.MissingFileError:
            if not checkpoint.was_replaced():
                raise


def why_missing(prefix: str) -> str:
    """The message for a prefix that has no index."""
    if finding.PART_SUFFIX.search(prefix):
        return f"{prefix} names one file of a checkpoint. Leave out its ending: {finding.PART_SUFFIX.sub('', prefix)}"
    return (
        f"There is no checkpoint {prefix}: neither {prefix}{INDEX_SUFFIX} nor TensorFlow's {prefix}.index exists. "
        "Use a path that Saver.save or tf.train.latest_checkpoint returned, with no suffix."
    )
