"""A job: the training that a folder's checkpoints record, through however many processes.

While it is unfinished, its checkpoints have the third section, and the next process goes on from there. When it
ends, none keeps that section, so the next process starts its input afresh.
"""

from __future__ import annotations

import logging
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

from rayflow import errors
from rayflow.ckpt import Saver, listing, storage, writing
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint, read_consistently
from rayflow.ckpt.saver import outlasting_devices
from rayflow.ckpt.snapshots import Rest, Snapshot
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State
from rayflow.session import Session
from rayflow.train.monitoring import registered
from rayflow.train.monitoring.fingerprint import input_fingerprint

_log = logging.getLogger("rayflow")

# What ends a training loop without a failure.
ENDS_OF_INPUT = (errors.OutOfRangeError, StopIteration)


@dataclass
class Start:
    """How a session came by its state."""

    # The checkpoint that was restored as its folder's newest, and the Saver that did it.
    path: str | None = None
    saver: Saver | None = None
    local_feeds: Mapping[Any, Any] = field(default_factory=dict)
    # Whether the third section was restored too, and for which ops.
    resumed: bool = False
    ops: list[Operation] = field(default_factory=list)


_starts: WeakKeyDictionary[Session, Start] = WeakKeyDictionary()


def start_of(sess: Session) -> Start:
    """What is known of a session's start."""
    return _starts.setdefault(sess, Start())


def was_resumed(sess: Session) -> bool:
    """Whether the session goes on with a job that had not ended."""
    return start_of(sess).resumed


def restore_newest(sess: Session, saver: Saver, folder: Any) -> bool:
    """Restore the Variables from the folder's newest whole checkpoint. False if it has none."""

    def restore(path: str) -> bool:
        saver._restore(sess, path)
        start_of(sess).path, start_of(sess).saver = path, saver
        _log.info("Restored the Variables from %s.", path)
        return True

    return bool(listing.resume(folder, restore))


class _Position(NamedTuple):
    """A checkpoint's last two sections."""

    states: dict[str, State]
    seed: int


class Job:
    """One session's part in a job whose checkpoints are `prefix`-STEP. Only a session that saves has one."""

    def __init__(self, sess: Session, saver: Saver, prefix: str, with_graph: bool = True) -> None:
        self.sess, self.saver, self.prefix, self._with_graph = sess, saver, prefix, with_graph
        self.start = start_of(sess)
        # Whether the folder has a third section that this session has written or goes on from.
        self.is_unfinished = False
        self._handled_at_start = sys.exception()
        self._fingerprint = input_fingerprint(sess.graph, self.start.local_feeds)

    def resume(self) -> None:
        """If the session was restored from this job in mid-course, restore the rest. No runner may have started."""
        start = self.start
        if start.path is None or start.resumed or not listing.is_of_series(start.path, self.prefix):
            return
        try:
            position = read_consistently(start.path, self._read)
        except (errors.DataLossError, storage.MissingFileError):
            position = listing.resume(storage.split(self.prefix)[0], self._restore_instead)
        if position is None:
            return
        ops = self.sess.graph._by_name
        states = {ops[name]: state for name, state in position.states.items() if _fits(ops.get(name), state)}
        self.sess._restore(states, position.seed)
        registered.restore(self.sess.graph, position.states)
        start.ops = list(states)
        start.resumed = self.is_unfinished = True

    def _restore_instead(self, path: str) -> _Position | None:
        position = read_consistently(path, self._read)
        (self.start.saver or self.saver)._restore(self.sess, path)
        self.start.path = path
        return position

    def _read(self, checkpoint: Checkpoint) -> _Position | None:
        if "input" not in checkpoint.metadata:
            return None
        if checkpoint.metadata["input"] != self._fingerprint:
            _log.warning(
                "%s is of an unfinished job whose input pipeline differs from this program's. The Variables are "
                "restored, and the input starts afresh.",
                checkpoint.prefix,
            )
            return None
        states: dict[str, State] = {}
        # The counts again, since the local init op may have drawn.
        for section in (Section.RANDOM, Section.RESOURCES):
            states |= checkpoint.read_states(section, checkpoint.names(section))
        return _Position(states, int(checkpoint.metadata["seed"]))

    def path_for(self, step: int | None) -> str:
        """The path of the checkpoint at a step."""
        return self.saver._path_for(self.sess, self.prefix, step)

    def begin(self, step: int | None) -> None:
        """See that the folder has the session's first state."""
        path, restored = self.path_for(step), self.start.path
        storage.open_folder(storage.split(path)[0]).create()
        # What was just restored is not written again, so a program that only evaluates leaves a job as it found it.
        if restored and self.start.saver is self.saver and listing.identity(restored) == listing.identity(path):
            self.saver._after_commit(path)
        else:
            self.save(step)

    def snapshot(self) -> Snapshot:
        """All of the job's state as of now. It lacks the third section if runs in progress did not come to rest."""
        metadata = {"input": self._fingerprint, "seed": self.sess._seed}
        return self.saver._snapshot(self.sess, Rest(self.start.ops, registered.snapshot(self.sess.graph), metadata))

    def write(self, snapshot: Snapshot, step: int | None) -> None:
        """Make a snapshot the checkpoint at a step. Any thread may."""
        path = self.path_for(step)
        if snapshot.rest is None:
            _log.warning("Runs in progress did not come to rest, so %s lacks the position of the input.", path)
        graph_file = ("meta", self.saver._graph_file(self.sess.graph)) if self._with_graph else None
        self.saver._write(snapshot, path, graph_file=graph_file)
        self.is_unfinished = True

    def save(self, step: int | None, only_if_settled: bool = False) -> bool:
        """Save all of the job's state now, and wait for that. False if it did not, for want of a settled moment."""

        def attempt() -> bool:
            with self.snapshot() as snapshot:
                if only_if_settled and snapshot.rest is None:
                    return False
                self.write(snapshot, step)
                return True

        return outlasting_devices(self.sess, attempt)

    def end(self) -> None:
        """Take the third section out of the job's checkpoints, unless the caller is cleaning up after a failure."""
        error = sys.exception()
        is_success = isinstance(error, SystemExit) and not error.code
        if error in (None, self._handled_at_start) or is_success or isinstance(error, ENDS_OF_INPUT):
            writing.drop_third_sections(listing.series(self.prefix))
            self.is_unfinished = False


def _fits(op: Operation | None, state: State) -> bool:
    """Whether an op can take a state. The fingerprint vouches for the pipeline's, but not for other Variables."""
    if op is None or op._def.effect not in (Effect.RESOURCE, Effect.RANDOM):
        return False
    if op.type != "VariableV2":
        return True
    value, variable = state.get("value"), op.outputs[0]
    # One that had no value keeps whatever the local init op has given it.
    if value is None or dtypes.as_dtype(value.dtype) is not variable.dtype:
        return False
    return variable.shape.is_compatible_with(value.shape)
