"""The hook that checkpoints a job."""

from __future__ import annotations

import logging
import math
import os
import threading
import time
from collections.abc import Iterable
from typing import Any

from rayflow import errors
from rayflow.ckpt import Saver, storage
from rayflow.ckpt.snapshots import Snapshot
from rayflow.graph.defaults import GraphKeys
from rayflow.queues.coordinator import Coordinator
from rayflow.session import Session
from rayflow.train.monitoring import jobs
from rayflow.train.monitoring.hooks import SecondOrStepTimer, SessionRunContext, SessionRunValues
from rayflow.train.monitoring.standard_hooks import GlobalStepHook

__all__ = ["CheckpointSaverHook", "CheckpointSaverListener"]

_log = logging.getLogger("rayflow")

# A periodic save that failed is tried again after this long, unless the next is due sooner.
RETRY_SECONDS = 10.0
# A slow rate of copying, which bounds how long a writer lets the next run go first.
_COPIED_BYTES_PER_SECOND = 256 << 20


class CheckpointSaverListener:
    """The base class of what a `CheckpointSaverHook` tells of its saves."""

    def begin(self) -> None:
        """Called before the graph is finalized."""

    def before_save(self, session: Session, global_step_value: int) -> None:
        """Called before the state is taken."""

    def after_save(self, session: Session, global_step_value: int) -> bool | None:
        """Called when the checkpoint is whole, by when training may have gone on. Returning True requests a stop."""
        return None

    def end(self, session: Session, global_step_value: int) -> None:
        """Called after the last save."""


class _Writer(threading.Thread):
    """Writes one snapshot. It is no daemon, so a program that forgets to close its session still gets the save."""

    def __init__(self, job: jobs.Job, snapshot: Snapshot, step: int) -> None:
        super().__init__(name="rayflow-checkpoint", daemon=False)
        self.job, self.step, self.whole = job, step, False
        self.next_run_ended = threading.Event()
        self._snapshot = snapshot

    def run(self) -> None:
        # The next run copies the Variables that it changes, and writing beside it would slow that down.
        self.next_run_ended.wait(self._snapshot.declared_bytes / _COPIED_BYTES_PER_SECOND)
        try:
            with self._snapshot:
                self.job.write(self._snapshot, self.step)
            self.whole = True
        except Exception as error:
            warn_of_failure(error)


def warn_of_failure(error: Exception) -> None:
    """Report a periodic save that failed."""
    _log.warning("A periodic save failed, and will be tried again. %s", error)


class CheckpointSaverHook(GlobalStepHook):
    """Saves at the start, every `save_secs` seconds or `save_steps` steps, and at the end.

    Periodic saves are written in the background. They hold all that it takes to resume the job, and the last holds
    the model alone. The Saver is `saver`, or the scaffold's. With `save_graph_def`, each has its `.meta` file.
    """

    def __init__(
        self,
        checkpoint_dir: Any,
        save_secs: float | None = None,
        save_steps: int | None = None,
        saver: Saver | None = None,
        checkpoint_basename: str = "model.ckpt",
        scaffold: Any = None,
        listeners: Iterable[CheckpointSaverListener] | None = None,
        save_graph_def: bool = True,
    ) -> None:
        if saver is not None and scaffold is not None:
            raise ValueError("You cannot provide both saver and scaffold.")
        self._save_path = storage.join(os.fsdecode(checkpoint_dir), checkpoint_basename)
        self._timer = SecondOrStepTimer(save_secs, save_steps)
        self._by_steps = save_steps is not None
        self._saver, self._scaffold, self._save_graph_def = saver, scaffold, save_graph_def
        self._listeners = list(listeners or ())
        # Held to start or finish a save, since runs may come from several threads.
        self._lock = threading.RLock()
        self._job: jobs.Job | None = None
        self._coord: Coordinator | None = None
        self._writer: _Writer | None = None
        self._retry_at = math.inf
        # The step of the newest whole checkpoint.
        self._saved_step: int | None = None

    def begin(self) -> None:
        super().begin()
        for listener in self._listeners:
            listener.begin()

    def _job_in(self, session: Session) -> jobs.Job:
        if self._job is None or self._job.sess is not session:
            self._job = jobs.Job(session, self._find_saver(session), self._save_path, self._save_graph_def)
        return self._job

    def _find_saver(self, session: Session) -> Saver:
        given = self._saver if self._scaffold is None else self._scaffold.saver
        savers = [given] if given is not None else session.graph.get_collection(GraphKeys.SAVERS)
        if len(savers) != 1:
            raise RuntimeError(
                f"The collection {GraphKeys.SAVERS!r} has {len(savers)} items, so it does not say which Saver to use. "
                "Give the CheckpointSaverHook a saver or a scaffold."
            )
        return savers[0]

    def after_create_session(self, session: Session, coord: Coordinator) -> None:
        job, step, self._coord = self._job_in(session), self._read_step(session), coord
        self._timer.update_last_triggered_step(step)
        self._before_save(session, step)
        job.begin(step)
        self._after_save(session, step)

    def after_run(self, run_context: SessionRunContext, run_values: SessionRunValues) -> None:
        writer = self._writer
        if writer is not None:
            writer.next_run_ended.set()
            if not writer.is_alive() and self._collect():
                run_context.request_stop()
        if self._is_due(int(run_values.results) + 1):
            if run_context._afterwards is None:
                self._save_if_due(run_context)
            else:
                run_context._afterwards.append(lambda: self._save_if_due(run_context))

    def _is_due(self, step: int) -> bool:
        # Saves by steps are all made, even if one must wait for the last. Those by the clock are put off.
        if self._writer is not None:
            return self._by_steps and self._timer.should_trigger_for_step(step)
        return self._timer.should_trigger_for_step(step) or time.monotonic() >= self._retry_at

    def _save_if_due(self, context: SessionRunContext) -> None:
        with self._lock:
            step = self._read_step(context.session)
            if not self._is_due(step) or self._is_stopping():
                return
            if self._collect():
                context.request_stop()
            job, self._retry_at = self._job_in(context.session), math.inf
            self._timer.update_last_triggered_step(step)
            self._before_save(context.session, step)
            self._writer = _Writer(job, job.snapshot(), step)
            self._writer.start()

    def _is_stopping(self) -> bool:
        """Whether the runners have been told to close their queues, which a resumed job could not go on from."""
        return self._coord is not None and self._coord.should_stop()

    def _collect(self) -> bool:
        """Wait for the save in the background, if there is one. Returns whether a listener requests a stop."""
        with self._lock:
            writer = self._writer
            if writer is None:
                return False
            writer.next_run_ended.set()
            writer.join()
            self._writer = None
            if not writer.whole:
                self._retry_at = time.monotonic() + RETRY_SECONDS
                return False
            return self._after_save(writer.job.sess, writer.step)

    def _before_save(self, session: Session, step: int) -> None:
        _log.info("Saving the checkpoint for step %d into %s.", step, self._save_path)
        for listener in self._listeners:
            listener.before_save(session, step)

    def _after_save(self, session: Session, step: int) -> bool:
        self._saved_step = step
        stops = [listener.after_save(session, step) for listener in self._listeners]
        return any(stops)

    def _save_to_resume(self, session: Session, only_if_settled: bool) -> bool:
        """Save now, for a process that is about to end. See `Job.save`."""
        with self._lock:
            self._collect()
            if self._is_stopping():
                raise errors.CancelledError(None, None, "The job's queues are being closed.")
            job, step = self._job_in(session), self._read_step(session)
            if step == self._saved_step and not job.is_unfinished:
                return True  # It has not trained, so the checkpoint is still another job's.
            self._before_save(session, step)
            saved = job.save(step, only_if_settled)
            if saved:
                self._after_save(session, step)
            return saved

    def end(self, session: Session) -> None:
        with self._lock:
            self._collect()
            job, step = self._job_in(session), self._read_step(session)
            is_new = step != self._saved_step
            if is_new:
                self._before_save(session, step)
                job.saver.save(session, self._save_path, step, write_meta_graph=self._save_graph_def)
            failed = self._coord is not None and self._coord._error is not None
            if not failed and (is_new or job.is_unfinished):
                job.end()
            if is_new:
                self._after_save(session, step)
        for listener in self._listeners:
            listener.end(session, step)
