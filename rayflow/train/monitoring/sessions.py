"""Monitored sessions."""

from __future__ import annotations

import inspect
import logging
from collections.abc import Callable, Iterable, Mapping
from contextlib import ExitStack, suppress
from typing import Any, NoReturn, Self

from rayflow import errors
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.graph import Graph
from rayflow.queues.coordinator import Coordinator
from rayflow.queues.runners import start_queue_runners
from rayflow.session import ConfigProto, RunMetadata, RunOptions, Session
from rayflow.train.monitoring import jobs, termination
from rayflow.train.monitoring.hooks import SessionRunArgs, SessionRunContext, SessionRunHook, run_with_hooks
from rayflow.train.monitoring.preparing import ChiefSessionCreator, Scaffold, SessionCreator, WorkerSessionCreator
from rayflow.train.monitoring.saving import CheckpointSaverHook
from rayflow.train.monitoring.standard_hooks import StepCounterHook
from rayflow.train.monitoring.training_log import TrainingLogHook

__all__ = ["MonitoredSession", "MonitoredTrainingSession", "SingularMonitoredSession"]

_log = logging.getLogger("rayflow")
_DEFAULT: Any = object()


class _Monitored:
    """A plain session with its hooks, its coordinator and the threads of its queue runners."""

    # The errors after which it makes a new session and tries again.
    _restarts_on: tuple[type[Exception], ...] = ()

    class StepContext:
        """What `run_step_fn` gives its function: `run_with_hooks`, and the plain `session` for runs without."""

        def __init__(self, session: Session, run_with_hooks_fn: Callable[..., Any]) -> None:
            self.session = session
            self.run_with_hooks = run_with_hooks_fn

        def request_stop(self) -> NoReturn:
            """Leave the monitored session's `with` block, as the end of the input does."""
            raise StopIteration("step_fn has requested the iterations to stop.")

    def __init__(
        self, creator: SessionCreator, hooks: Iterable[SessionRunHook] | None, stop_grace_period_secs: float
    ) -> None:
        self._creator, self._hooks, self._grace = creator, list(hooks or ()), stop_grace_period_secs
        self._savers = [hook for hook in self._hooks if isinstance(hook, CheckpointSaverHook)]
        self._graph = get_default_graph()
        self._was_finalized = self._graph.finalized
        self._sess: Session | None = None
        self._coord = Coordinator()
        self._stop_requested = False
        self._termination = termination.Termination(self._save_to_resume, termination.GRACE_SECONDS)
        try:
            for hook in self._hooks:
                hook.begin()
            self._open()
        except BaseException:
            self._shut_down()
            raise
        if self._savers:
            self._termination.install()

    def _open(self) -> None:
        while True:
            try:
                self._open_once()
                return
            except self._restarts_on as error:
                self._abandon(error)

    def _open_once(self) -> None:
        self._coord, self._stop_requested = Coordinator(clean_stop_exception_types=()), False
        with self._graph.as_default():
            sess = self._sess = self._creator.create_session()
        for hook in self._savers:
            hook._job_in(sess).resume()
        start_queue_runners(sess, self._coord)
        for each in self._hooks:
            each.after_create_session(sess, self._coord)

    def _abandon(self, error: Exception) -> None:
        _log.warning("Starting a new session from the last checkpoint, after %s: %s", type(error).__name__, error)
        self._release()

    def _release(self) -> None:
        """Finish the saves, stop the threads and close the plain session. It raises what stopped a thread."""
        sess, self._sess = self._sess, None
        if sess is None:
            return
        with suppress(*self._restarts_on), ExitStack() as then:
            then.callback(sess.close)
            then.callback(self._coord.join, None, self._grace, ignore_live_threads=True)
            then.callback(self._coord.request_stop)
            for hook in self._savers:
                hook._collect()

    def _shut_down(self) -> None:
        try:
            self._release()
        finally:
            self._termination.remove()
            if not self._was_finalized:
                self._graph._unsafe_unfinalize()

    def _tf_sess(self) -> Session:
        if self._sess is None:
            raise RuntimeError("Session is already closed. Run the graph inside the monitored session's `with` block.")
        return self._sess

    def _save_to_resume(self, only_if_settled: bool) -> bool:
        return all(hook._save_to_resume(self._tf_sess(), only_if_settled) for hook in self._savers)

    @property
    def graph(self) -> Graph | None:
        """The graph that it runs, or None once it is closed."""
        return None if self._sess is None else self._sess.graph

    def run(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        """As `Session.run`, with the hooks."""
        return self._step(self._run_with_hooks, fetches, feed_dict, options, run_metadata)

    def run_step_fn(self, step_fn: Callable[[Any], Any]) -> Any:
        """What `step_fn(step_context)` returns. It may make several runs, and is called again after a restart."""
        if list(inspect.signature(step_fn).parameters) != ["step_context"]:
            raise ValueError(f"step_fn must take one argument, named `step_context`, not {inspect.signature(step_fn)}.")
        return self._step(lambda: step_fn(self.StepContext(self._tf_sess(), self._run_with_hooks)))

    def _step(self, step: Callable[..., Any], *args: Any) -> Any:
        while True:
            try:
                results = step(*args)
            except self._restarts_on as error:
                self._abandon(error)
                self._open()
                continue
            if self._termination.requested:
                self._termination.finish()
            return results

    def _run_with_hooks(
        self,
        fetches: Any,
        feed_dict: Mapping[Any, Any] | None = None,
        options: RunOptions | None = None,
        run_metadata: RunMetadata | None = None,
    ) -> Any:
        sess = self._sess or self._tf_sess()
        if self._stop_requested:
            raise RuntimeError("Run called even after should_stop requested. Loop with `while not sess.should_stop()`.")
        try:
            if not self._hooks:
                return sess.run(fetches, feed_dict, options, run_metadata)
            context = SessionRunContext(SessionRunArgs(fetches, feed_dict, options), sess)
            results = run_with_hooks(self._hooks, context, run_metadata)
        except errors.AbortedError:
            raise
        except Exception as error:
            # When a thread has failed, the closed queue that this run met is only the symptom.
            if (cause := self._coord._error) is None or cause is error:
                raise
        else:
            if context.stop_requested:
                self._stop_requested = True
            return results
        raise cause

    def should_stop(self) -> bool:
        """Whether a hook or a thread has requested a stop, or the session is closed."""
        if self._sess is None:
            return True
        if self._coord.should_stop():
            return self._on_coordinator_stop()
        return self._stop_requested

    def _on_coordinator_stop(self) -> bool:
        self._coord.raise_requested_exception()
        return True

    def close(self) -> None:
        """End the hooks and the threads, and close the session. It raises the error that stopped a thread."""
        self._close(cleanly=True)

    def _close(self, cleanly: bool) -> None:
        try:
            self._termination.stand_down()
            if cleanly and not self._termination.exiting:
                sess = self._tf_sess()
                for hook in self._hooks:
                    hook.end(sess)
        finally:
            self._shut_down()
        if cleanly:
            self._termination.exit_if_requested()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, kind: type[BaseException] | None, *exception: object) -> bool:
        cleanly = kind is None or issubclass(kind, jobs.ENDS_OF_INPUT)
        self._close(cleanly)
        return cleanly


class MonitoredSession(_Monitored):
    """A session that initializes or restores itself, runs hooks and queue runners, and outlives its devices.

    After an AbortedError it makes a new session from the last checkpoint, and repeats the run. In a `with` block,
    an OutOfRangeError ends the block without an error.
    """

    _restarts_on = (errors.AbortedError,)

    def __init__(
        self,
        session_creator: SessionCreator | None = None,
        hooks: Iterable[SessionRunHook] | None = None,
        stop_grace_period_secs: float = 120,
    ) -> None:
        super().__init__(session_creator or ChiefSessionCreator(), hooks, stop_grace_period_secs)

    def _on_coordinator_stop(self) -> bool:
        error = self._coord._error
        if not isinstance(error, errors.AbortedError):
            return True  # Closing raises the error, if there is one.
        self._abandon(error)
        self._open()
        return False


class SingularMonitoredSession(_Monitored):
    """A monitored session that keeps one plain session for good, and so lets an AbortedError through."""

    def __init__(
        self,
        hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        master: str = "",
        config: ConfigProto | None = None,
        checkpoint_dir: Any = None,
        stop_grace_period_secs: float = 120,
        checkpoint_filename_with_path: Any = None,
    ) -> None:
        creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir, checkpoint_filename_with_path)
        super().__init__(creator, hooks, stop_grace_period_secs)

    def raw_session(self) -> Session | None:
        """The plain session, whose runs the hooks do not see. None once it is closed."""
        return self._sess


def MonitoredTrainingSession(  # noqa: N802
    master: str = "",
    is_chief: bool = True,
    checkpoint_dir: Any = None,
    scaffold: Scaffold | None = None,
    hooks: Iterable[SessionRunHook] | None = None,
    chief_only_hooks: Iterable[SessionRunHook] | None = None,
    save_checkpoint_secs: float | None = _DEFAULT,
    save_summaries_steps: int | None = _DEFAULT,
    save_summaries_secs: float | None = _DEFAULT,
    config: ConfigProto | None = None,
    stop_grace_period_secs: float = 120,
    log_step_count_steps: int | None = 100,
    max_wait_secs: float = 7200,
    save_checkpoint_steps: int | None = _DEFAULT,
    summary_dir: Any = None,
    save_graph_def: bool = True,
) -> MonitoredSession:
    """A `MonitoredSession` for training, which resumes from `checkpoint_dir` and saves there.

    It saves every `save_checkpoint_secs`, by default 600, or else every `save_checkpoint_steps`; with neither, never.
    The summaries go to `summary_dir` or else there, every `save_summaries_steps`, by default 100, or else every
    `save_summaries_secs`. One that is not the chief only waits for the Variables.
    """
    if not is_chief:
        waiting = WorkerSessionCreator(scaffold, master, config, max_wait_secs)
        return MonitoredSession(waiting, hooks, stop_grace_period_secs)
    scaffold = scaffold or Scaffold()
    all_hooks, summary_dir = list(chief_only_hooks or ()), summary_dir or checkpoint_dir
    if summary_dir and (log_step_count_steps or 0) > 0:
        all_hooks.append(StepCounterHook(log_step_count_steps, output_dir=summary_dir))
    if summary_dir and (every := _interval(save_summaries_secs, save_summaries_steps, (None, 100))):
        all_hooks.append(TrainingLogHook(summary_dir, *every, scaffold))
    if checkpoint_dir and (every := _interval(save_checkpoint_secs, save_checkpoint_steps, (600, None))):
        all_hooks.append(CheckpointSaverHook(checkpoint_dir, *every, scaffold=scaffold, save_graph_def=save_graph_def))
    creator = ChiefSessionCreator(scaffold, master, config, checkpoint_dir)
    return MonitoredSession(creator, [*all_hooks, *(hooks or ())], stop_grace_period_secs)


def _interval(secs: Any, steps: Any, default: tuple[Any, Any]) -> tuple[Any, Any] | None:
    """The seconds and the steps between two saves, or None for never."""
    if secs is _DEFAULT and steps is _DEFAULT:
        return default
    secs, steps = (None if value is _DEFAULT else value for value in (secs, steps))
    return (secs, steps) if (secs or 0) > 0 or (steps or 0) > 0 else None
