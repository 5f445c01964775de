"""One moment of a session's state, and writing it from the devices that hold it."""

from __future__ import annotations

import os
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import count
from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from rayflow import errors
from rayflow.ckpt import storage, writing
from rayflow.ckpt.index import Save, Section, ShardRecord, Slice
from rayflow.ckpt.shards import entries_of, write_shard
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State


class Frozen(Protocol):
    """What a session gives for a moment of its state, which stays on its devices."""

    ops: list[Operation]
    ops_by_device: dict[int, list[Operation]]
    settled: bool
    release: Any

    def apply(self, functions: Mapping[int, Callable[[list[State]], Any]]) -> dict[int, Any]:
        """What each function returns on its device, given the states of that device's ops."""


class SnapshotLostError(errors.UnavailableError):
    """A device was lost before it had given its part of a snapshot, as distinct from a failure of the storage."""


class Rest(NamedTuple):
    """What the third section holds beyond the state that the session has used."""

    ops: Sequence[Operation]
    # State of the driver's, under names that no op has.
    states: Mapping[str, State]
    metadata: dict[str, Any]


class Label(NamedTuple):
    """What a checkpoint knows an op's state by. Labels of one device and `group` share a shard."""

    section: Section
    name: str
    slice: Slice | None = None
    group: str = ""


# For each shard's number, its labels, with the places of their states among their device's.
_Layout = dict[int, list[tuple[int, Label]]]


class Snapshot:
    """All that one checkpoint will hold. As a context manager, it lets the devices drop that afterwards."""

    def __init__(self, frozen: Frozen, labels: Mapping[Operation, Label], rest: Rest | None, on_actors: bool) -> None:
        self.rest = rest
        self._frozen, self._on_actors = frozen, on_actors
        numbers: dict[tuple[int, str, bool], int] = defaultdict(count().__next__)
        self._layouts: dict[int, _Layout] = {}
        for device, ops in frozen.ops_by_device.items():
            for at, label in ((at, labels[op]) for at, op in enumerate(ops) if op in labels):
                # The third section has shards of its own, so that it can be deleted.
                number = numbers[device, label.group, label.section is Section.RESOURCES]
                self._layouts.setdefault(device, {}).setdefault(number, []).append((at, label))
        self._drivers_number = len(numbers)

    @property
    def declared_bytes(self) -> int:
        """The size of its Variables, as far as the graph knows their shapes and the sizes of their elements."""
        variables = [op.outputs[0] for op in self._frozen.ops if op.type == "VariableV2"]
        return sum((v.shape.num_elements() or 0) * np.dtype(v.dtype.as_numpy_dtype).itemsize for v in variables)

    def write(self, prefix: str) -> None:
        """Make it the checkpoint `prefix`. Any thread may, while the session goes on."""
        metadata = self.rest.metadata if self.rest else {}
        writing.write_checkpoint(prefix, self._drivers_number + 1, self._write_shards, metadata)

    def _write_shards(self, save: Save) -> list[ShardRecord]:
        layouts, apply = self._layouts, self._apply
        if self._on_actors:
            with _probe(save) as probe:
                written = apply({d: partial(_write_if_visible, probe, save, layouts[d]) for d in layouts})
        else:
            written = dict.fromkeys(layouts)
        records: list[ShardRecord] = []
        for device, own in written.items():
            # One at a time, so that the driver never holds more than one device's state.
            records += _write(save, layouts[device], apply({device: list})[device]) if own is None else own
        if self.rest and self.rest.states:
            states = self.rest.states
            entries = [entry for name in states for entry in entries_of(Section.RESOURCES, name, states[name])]
            records.append(write_shard(save, self._drivers_number, entries))
        return records

    def _apply(self, functions: Mapping[int, Callable[[list[State]], Any]]) -> dict[int, Any]:
        try:
            return self._frozen.apply(functions)
        except errors.UnavailableError as error:  # The functions keep the storage's errors to themselves.
            raise SnapshotLostError(None, None, error.message) from error.__cause__

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._frozen.release()


def has_actors(devices: Sequence[Any]) -> bool:
    """Whether some of a session's devices are in other processes."""
    return any(device.pid != os.getpid() for device in devices)


@contextmanager
def _probe(save: Save) -> Iterator[str]:
    """A file that only those who see the driver's folder can find. On another node, its path may be another folder."""
    folder, name = storage.open_folder(save.folder), f"{save.name}-{save.id}{storage.DRAFT_SUFFIX}"
    try:
        folder.write(name, [])
        yield name
    finally:
        with writing.tidying():
            folder.remove(name)


def _write_if_visible(probe: str, save: Save, layout: _Layout, states: list[State]) -> list[ShardRecord] | None:
    """None if this process cannot write the folder. The driver then tries, and reports what is wrong for it too."""
    try:
        return _write(save, layout, states) if storage.open_folder(save.folder).info(probe) else None
    except (errors.OpError, ValueError):
        return None


def _write(save: Save, layout: _Layout, states: list[State]) -> list[ShardRecord]:
    records = []
    for number, labels in layout.items():
        entries = []
        for at, label in labels:
            if label.section is Section.VARIABLES and not states[at]:
                message = f"Attempting to use uninitialized value {label.name}. Initialize or restore it"
                raise errors.FailedPreconditionError(None, None, f"{message} before saving it.")
            entries += entries_of(label.section, label.name, states[at], label.slice)
        records.append(write_shard(save, number, entries))
    return records
