"""An open checkpoint."""

from __future__ import annotations

import difflib
import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple, TypeVar

import numpy as np

from rayflow import errors
from rayflow.ckpt import storage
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
    """A record, and its place in the index."""

    shard: int
    at: int
    record: ArrayRecord


class Checkpoint:
    """A checkpoint's verified index. Arrays are read, and verified, when they are asked for."""

    def __init__(self, prefix: str) -> None:
        self.prefix = prefix
        path, name = storage.split(prefix)
        self._folder = storage.open_folder(path)
        try:
            self._index = read_index(self._folder, name)
        except storage.MissingFileError:
            raise storage.MissingFileError(None, None, why_missing(prefix)) from None
        self.metadata: dict[str, Any] = self._index.metadata
        self._pieces: dict[Section, dict[str, list[_Piece]]] = {section: {} for section in Section}
        for shard, shard_record in enumerate(self._index.shards):
            for at, record in enumerate(shard_record.arrays):
                self._pieces[record.section].setdefault(record.name, []).append(_Piece(shard, at, record))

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
        return Checkpoint(self.prefix)._index.save.id != self._index.save.id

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
        by_shard: dict[int, dict[int, _Piece]] = defaultdict(dict)
        for piece in pieces:
            by_shard[piece.shard][piece.at] = piece
        values = {}
        for shard, wanted in by_shard.items():
            record = self._index.shards[shard]
            arrays = read_arrays(self._folder, self._index.save.shard_name(record.number), record, list(wanted))
            values.update({wanted[at]: array for at, array in arrays.items()})
        return values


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
    path, name = storage.split(prefix)
    if storage.open_folder(path).info(name + ".index"):
        return f"{prefix} is a checkpoint in TensorFlow's format, which rayflow does not read."
    return (
        f"There is no checkpoint {prefix}: the file {prefix}{INDEX_SUFFIX} does not exist. "
        "Use a path that Saver.save or tf.train.latest_checkpoint returned, with no suffix."
    )
