"""`tf.train.Saver`."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import logging
import numbers
import os
import threading
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, ClassVar, NamedTuple, Protocol, TypeVar

from rayflow.ckpt import graph_files, listing, storage, writing
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint, read_consistently, why_missing
from rayflow.ckpt.snapshots import Frozen, Label, Rest, Snapshot, SnapshotLostError, has_actors
from rayflow.ckpt.targets import Target, box_for, targets_of
from rayflow.graph import hooks, regions
from rayflow.graph.defaults import GraphKeys, get_collection
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, attrs_of
from rayflow.kernels.resources import State
from rayflow.ops.mutable_tables import saved_value

_log = logging.getLogger("rayflow")

_T = TypeVar("_T")
_SWEEP_EVERY_SECONDS = 3600
# In a session that recovers, a save may lose a device this many times.
_MAX_LOSSES = 20


class StatefulSession(Protocol):
    """What a Saver needs of a session. The ops are resource ops and random ops."""

    _recovers: bool

    @property
    def graph(self) -> Graph:
        """The graph that it runs."""

    def run(self, fetches: Any) -> Any:
        """The values of `fetches`."""

    def list_devices(self) -> Sequence[Any]:
        """Its devices, each with the `pid` of its process."""

    def _freeze(self, ops: Sequence[Operation], everything: bool = False) -> Frozen:
        """One moment of these ops' state, or of all. An uninitialized Variable's is empty."""

    def _restore(self, states: Mapping[Operation, State]) -> None:
        """Give each op a state."""


@dataclasses.dataclass
class SaverDef:
    """A Saver's settings. Whatever the `version`, rayflow writes its own format."""

    LEGACY: ClassVar[int] = 0
    V1: ClassVar[int] = 1
    V2: ClassVar[int] = 2

    max_to_keep: int | None = 0
    sharded: bool = False
    keep_checkpoint_every_n_hours: float | None = 0.0
    version: int = 0


class _Kept(NamedTuple):
    path: str
    saved_at: float
    identity: tuple[str, str]


def random_ops(graph: Graph) -> list[Operation]:
    """The ops whose counts are state. In a dataset's function, the element's index takes the count's place."""
    return [
        op
        for op in graph.get_operations()
        if op._def.effect is Effect.RANDOM
        and "stream" not in attrs_of(op)  # A copy, which shares the count of its original.
        and all(region.kind is not regions.Kind.FUNCTION for region in regions.enclosing(op._region))
    ]


@functools.cache
def _warn_if_temporary(folder: str) -> None:
    if not storage.is_url(folder) and "working_dir_files" in (path := os.path.abspath(folder)).split(os.sep):
        _log.warning(
            "Checkpoints go to %s, in the job's temporary folder, which Ray deletes and the next job does not see. "
            "Give an absolute path on storage that lasts, or a URL such as s3://bucket/run.",
            path,
        )


def outlasting_devices(sess: StatefulSession, save: Callable[[], _T]) -> _T:
    """What `save` returns. If the session recovers, it is called again when a device is lost under it."""
    for _ in range(_MAX_LOSSES if sess._recovers else 0):
        with contextlib.suppress(SnapshotLostError):
            return save()
    return save()


class Saver:
    """Saves Variables to checkpoints, and restores them. It adds no op to the graph.

    Args:
        var_list: A list of Variables, or a dict of them by the names to save them under. By default, the global
            Variables that exist now, and with them how often each random op has run.
        reshape: Restore a Variable from one of another shape and the same size.
        sharded: Write a file for each device that the Variables ask for. Either way, each actor writes its own.
        max_to_keep: How many of its checkpoints to keep. None or 0 keeps all.
        keep_checkpoint_every_n_hours: Besides those, keep one for each such period.
        saver_def: A SaverDef, whose settings take the place of the arguments'.
        defer_build: Look for the Variables when `build` is called.
        allow_empty: With no Variables, do nothing, where it would be an error.
        pad_step_number: Give the step eight digits in paths.
        name, restore_sequentially, write_version, save_relative_paths, filename: These cannot change a result.
    """

    def __init__(
        self,
        var_list: Any = None,
        reshape: bool = False,
        sharded: bool = False,
        max_to_keep: int | None = 5,
        keep_checkpoint_every_n_hours: float | None = 10000.0,
        name: str | None = None,
        restore_sequentially: bool = False,
        saver_def: SaverDef | None = None,
        builder: Any = None,
        defer_build: bool = False,
        allow_empty: bool = False,
        write_version: int = SaverDef.V2,
        pad_step_number: bool = False,
        save_relative_paths: bool = False,
        filename: str | None = None,
    ) -> None:
        if defer_build and var_list:
            raise ValueError("If `var_list` is provided then build cannot be deferred. Leave out one or the other.")
        if builder is not None:
            raise ValueError("A Saver builds no ops in rayflow, so it cannot use a builder. Leave it out.")
        if saver_def is not None and not isinstance(saver_def, SaverDef):
            raise ValueError(f"saver_def must be a tf.train.SaverDef, not {saver_def!r}.")
        self.saver_def = saver_def or SaverDef(max_to_keep, sharded, keep_checkpoint_every_n_hours, write_version)
        self._var_list = var_list
        self._reshape = reshape
        self._allow_empty = allow_empty
        self._pad_step_number = pad_step_number
        self._targets: list[Target] | None = None
        self._last_graph_file: tuple[Any, bytes] = (None, b"")
        # Guards what follows, since `_write` may run on any thread.
        self._lock = threading.Lock()
        self._kept: list[_Kept] = []
        self._keep_next_after = time.time() + self._keep_every_seconds()
        self._swept_at: dict[str, float] = {}
        if not defer_build:
            self.build()

    def build(self) -> None:
        """Find the Variables, if `defer_build` put that off."""
        if self._targets is not None:
            return
        variables = self._var_list
        if variables is None:
            variables = get_collection(GraphKeys.GLOBAL_VARIABLES) + get_collection(GraphKeys.SAVEABLE_OBJECTS)
        targets = targets_of(variables)
        if not targets and not self._allow_empty:
            raise ValueError("No variables to save. Make the Saver after the model, or pass allow_empty=True.")
        self._targets = targets

    def as_saver_def(self) -> SaverDef:
        """Its settings."""
        return self.saver_def

    def _targets_in(self, sess: StatefulSession) -> list[Target]:
        if self._targets is None:
            raise RuntimeError("`build()` should be called before save or restore if defer_build==True.")
        if not hasattr(sess, "_freeze"):
            raise TypeError(f"'sess' must be a Session, not {sess!r}. A monitored one gives its own to its hooks.")
        for target in self._targets:
            if target.op.graph is not sess.graph:
                raise ValueError(f"{target.op.name} is not in the session's graph. Make the Saver in that graph.")
        return self._targets

    # Saving

    def save(
        self,
        sess: StatefulSession,
        save_path: Any,
        global_step: Any = None,
        latest_filename: str | None = None,
        meta_graph_suffix: str = "meta",
        write_meta_graph: bool = True,
        write_state: bool = True,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> str | None:
        """Write a checkpoint, and return its path, which is `save_path` with `-global_step` added.

        With `write_state`, it becomes the folder's latest and the oldest beyond `max_to_keep` is deleted.
        With `write_meta_graph`, the graph is written beside it, for `tf.train.import_meta_graph`.
        """
        graph_files.check_suffix(meta_graph_suffix)
        listing.list_name(latest_filename)
        if not self._targets_in(sess):
            return None
        path = self._path_for(sess, save_path, global_step)
        if storage.split(path)[1] == (latest_filename or "checkpoint"):
            raise ValueError(f"'latest_filename' collides with 'save_path': {path}. Give the checkpoint another name.")

        graph_file = (
            (meta_graph_suffix, self._graph_file(sess.graph, strip_default_attrs)) if write_meta_graph else None
        )

        def attempt() -> None:
            with self._snapshot(sess) as snapshot:
                self._write(snapshot, path, latest_filename, write_state, graph_file)

        outlasting_devices(sess, attempt)
        return path

    def export_meta_graph(
        self,
        filename: Any = None,
        collection_list: list[str] | None = None,
        as_text: bool = False,
        export_scope: str | None = None,
        clear_devices: bool = False,
        clear_extraneous_savers: bool = False,
        strip_default_attrs: bool = False,
        save_debug_info: bool = False,
    ) -> Any:
        """`tf.train.export_meta_graph`, with this Saver in it."""
        return hooks.interchange("meta_graphs").export_meta_graph(
            filename,
            saver_def=self.saver_def,
            collection_list=collection_list,
            as_text=as_text,
            graph=self._targets[0].op.graph if self._targets else None,
            export_scope=export_scope,
            clear_devices=clear_devices,
            strip_default_attrs=strip_default_attrs,
            saver=self,
        )

    def _graph_file(self, graph: Graph, strip_default_attrs: bool = False) -> bytes:
        """The contents of the `.meta` file, which are made anew only if the graph has changed. Empty if too large."""
        sizes = {key: len(graph.get_collection_ref(key)) for key in graph.get_all_collection_keys()}
        if self._last_graph_file[0] != (state := (graph.version, sizes, strip_default_attrs)):
            try:
                meta_graph = self.export_meta_graph(strip_default_attrs=strip_default_attrs)
                self._last_graph_file = state, hooks.interchange("files").encoded(meta_graph, as_text=False)
            except ValueError as error:
                _log.warning("Checkpoints are saved without their graph. %s", error)
                self._last_graph_file = state, b""
        return self._last_graph_file[1]

    def _path_for(self, sess: StatefulSession, save_path: Any, global_step: Any) -> str:
        path = os.fsdecode(save_path)
        _warn_if_temporary(os.path.dirname(path))
        if global_step is None:
            return path
        step = int(global_step if isinstance(global_step, numbers.Integral) else sess.run(global_step))
        return f"{path}-{step:08d}" if self._pad_step_number else f"{path}-{step}"

    def _snapshot(self, sess: StatefulSession, rest: Rest | None = None) -> Snapshot:
        """The state to save, as of one moment. With `rest`, all other state too, if the runs in progress settle."""
        labels = {op: Label(Section.RANDOM, op.name) for op in random_ops(sess.graph) if self._var_list is None}
        for name, op, place in self._targets_in(sess):
            labels[op] = Label(Section.VARIABLES, name, place, op.device if self.saver_def.sharded else "")
        frozen = sess._freeze([*labels, *(rest.ops if rest else ())], everything=rest is not None)
        rest = rest if frozen.settled else None
        if rest:
            labels = {op: Label(Section.RESOURCES, op.name) for op in frozen.ops} | labels
        return Snapshot(frozen, labels, rest, has_actors(sess.list_devices()))

    def _write(
        self,
        snapshot: Snapshot,
        path: str,
        latest_filename: str | None = None,
        write_state: bool = True,
        graph_file: tuple[str, bytes] | None = None,
    ) -> None:
        """Make a snapshot the checkpoint `path`, with a graph file of this suffix and contents.

        It makes no run, so another thread may do it.
        """
        snapshot.write(path)
        if graph_file and graph_file[1]:
            graph_files.write(path, *graph_file)
        self._after_commit(path, latest_filename, write_state)

    def _after_commit(self, path: str, latest_filename: str | None = None, write_state: bool = True) -> None:
        """List a checkpoint that now exists, and only then delete what it makes unnecessary."""
        new = _Kept(path, time.time(), listing.identity(path))
        folder, name = new.identity
        with self._lock:
            if write_state:
                limit = self.saver_def.max_to_keep
                kept = [*(old for old in self._kept if old.identity != new.identity), new] if limit else self._kept
                oldest = kept.pop(0) if limit and 0 < limit < len(kept) else None
                names = [old.identity[1] for old in kept if old.identity[0] == folder]
                listing.update_checkpoint_state(folder, name, names, latest_filename)
                self._kept = kept
                if oldest:
                    self._retire(oldest)
            if new.saved_at > self._swept_at.get(folder, 0) + _SWEEP_EVERY_SECONDS:
                self._swept_at[folder] = new.saved_at
                with writing.tidying():
                    writing.sweep(folder)

    def _retire(self, checkpoint: _Kept) -> None:
        if checkpoint.saved_at > self._keep_next_after:
            self._keep_next_after += self._keep_every_seconds()
            return
        with writing.tidying():
            writing.remove(storage.join(*checkpoint.identity))

    def _keep_every_seconds(self) -> float:
        return 3600 * (self.saver_def.keep_checkpoint_every_n_hours or 10000.0)

    @property
    def last_checkpoints(self) -> list[str]:
        """The paths of the checkpoints that `max_to_keep` counts, oldest first."""
        return [kept.path for kept in self._kept]

    def set_last_checkpoints_with_time(self, last_checkpoints_with_time: Iterable[tuple[Any, float]]) -> None:
        """Replace the checkpoints that `max_to_keep` counts with these pairs of a path and a time."""
        given = [_Kept(os.fsdecode(path), when, listing.identity(path)) for path, when in last_checkpoints_with_time]
        with self._lock:
            self._kept = list({kept.identity: kept for kept in given}.values())

    def set_last_checkpoints(self, last_checkpoints: Iterable[Any]) -> None:
        """As `set_last_checkpoints_with_time`, without times. As in TF1, these are then never deleted."""
        self.set_last_checkpoints_with_time([(path, float("inf")) for path in last_checkpoints])

    def recover_last_checkpoints(self, checkpoint_paths: Iterable[Any]) -> None:
        """Let `max_to_keep` count those of an earlier run's checkpoints that still exist."""
        self.set_last_checkpoints_with_time(
            [(path, when) for path in checkpoint_paths for when in listing.get_checkpoint_mtimes([path])]
        )

    # Restoring

    def restore(self, sess: StatefulSession, save_path: Any) -> None:
        """Give the Variables their saved values; they need no initializer. If it fails, none has changed."""
        if self._targets == []:
            return
        if save_path is None:
            raise ValueError("Can't load save_path when it is None. tf.train.latest_checkpoint found no checkpoint.")
        path = os.fsdecode(save_path)
        if not listing.get_checkpoint_mtimes([path]):
            raise ValueError(f"The passed save_path is not a valid checkpoint. {why_missing(path)}")
        self._restore(sess, path)

    def _restore(self, sess: StatefulSession, path: str) -> None:
        targets = self._targets_in(sess)
        counted = {op.name: op for op in random_ops(sess.graph)}

        def read(checkpoint: Checkpoint) -> dict[Operation, State]:
            boxes = [box_for(target, checkpoint, self._reshape) for target in targets]
            states = {counted[name]: state for name, state in checkpoint.read_states(Section.RANDOM, counted).items()}
            for target, value in zip(targets, checkpoint.read_variables(boxes), strict=True):
                shape = saved_value(target.op).shape
                states[target.op] = {"value": value.reshape([*map(int, shape)]) if shape.is_fully_defined() else value}
            return states

        sess._restore(read_consistently(path, read))
