"""`tf.train.Supervisor`, the older way to run a job, in which threads do what hooks do in the newer."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any

from rayflow import errors
from rayflow.ckpt import Saver, storage
from rayflow.graph.defaults import GraphKeys, get_default_graph
from rayflow.graph.graph import Graph
from rayflow.ops import variables
from rayflow.queues.coordinator import Coordinator, LooperThread
from rayflow.session import ConfigProto, RunOptions, Session
from rayflow.summary.ops import merge_all
from rayflow.summary.writer import FileWriter, FileWriterCache
from rayflow.train.monitoring import jobs
from rayflow.train.monitoring.logs import SummaryLog, recoveries_of, scalars
from rayflow.train.monitoring.preparing import Scaffold, SessionManager
from rayflow.train.monitoring.saving import warn_of_failure
from rayflow.train.monitoring.termination import Termination
from rayflow.train.optimization.steps import get_global_step

__all__ = ["Supervisor", "basic_train_loop"]

_DEFAULT: Any = 0


def _is_default(value: Any) -> bool:
    return type(value) is int and value == _DEFAULT


class Supervisor:
    """Prepares a plain session that outlives its devices, and runs its queue runners and periodic saves.

    It finalizes the graph. An op, Saver or step that is left at `USE_DEFAULT` is found or made, and None does without.
    Every `save_summaries_secs`, a thread runs the summaries and writes them to `logdir`.
    """

    USE_DEFAULT = _DEFAULT

    def __init__(
        self,
        graph: Graph | None = None,
        ready_op: Any = USE_DEFAULT,
        ready_for_local_init_op: Any = USE_DEFAULT,
        is_chief: bool = True,
        init_op: Any = USE_DEFAULT,
        init_feed_dict: Mapping[Any, Any] | None = None,
        local_init_op: Any = USE_DEFAULT,
        logdir: Any = None,
        summary_op: Any = USE_DEFAULT,
        saver: Any = USE_DEFAULT,
        global_step: Any = USE_DEFAULT,
        save_summaries_secs: float | None = 120,
        save_model_secs: float | None = 600,
        recovery_wait_secs: float = 30,
        stop_grace_secs: float = 120,
        checkpoint_basename: str = "model.ckpt",
        session_manager: SessionManager | None = None,
        summary_writer: Any = USE_DEFAULT,
        init_fn: Callable[[Session], None] | None = None,
        local_init_run_options: RunOptions | None = None,
    ) -> None:
        self._graph = graph = graph or get_default_graph()
        with graph.as_default():
            self.ready_op = self._chosen(ready_op, GraphKeys.READY_OP, variables.report_uninitialized_variables)
            self.ready_for_local_init_op = self._chosen(ready_for_local_init_op, GraphKeys.READY_FOR_LOCAL_INIT_OP)
            self.init_op = self._chosen(init_op, GraphKeys.INIT_OP, variables.global_variables_initializer)
            local_init_op = self._chosen(local_init_op, GraphKeys.LOCAL_INIT_OP, Scaffold.default_local_init_op)
            self.saver = self._chosen(saver, GraphKeys.SAVERS, lambda: Saver() if variables.all_variables() else None)
            self.summary_op = self._chosen(summary_op, GraphKeys.SUMMARY_OP, merge_all)
            self.global_step = get_global_step() if _is_default(global_step) else global_step
        self.is_chief = is_chief
        self.init_feed_dict = init_feed_dict
        self.coord = Coordinator()
        self._logdir = os.fsdecode(logdir) if is_chief and logdir else None
        self.save_path = self._logdir and storage.join(self._logdir, checkpoint_basename)
        self.save_model_secs = save_model_secs if is_chief else None
        self.save_summaries_secs = save_summaries_secs if is_chief else None
        if _is_default(summary_writer):
            summary_writer = self._logdir and FileWriterCache._get(self._logdir)
        self.summary_writer = summary_writer if is_chief else None
        self._summarized_step: int | None = None
        self.session_manager = session_manager or SessionManager(
            local_init_op,
            self.ready_op,
            self.ready_for_local_init_op,
            graph,
            recovery_wait_secs,
            local_init_run_options,
        )
        self._init_fn, self._stop_grace_secs = init_fn, stop_grace_secs
        self._job: jobs.Job | None = None
        self._saving = threading.Lock()
        self._termination = Termination(self._save, grace=0)
        graph.finalize()

    def _chosen(self, given: Any, key: str, make: Callable[[], Any] = lambda: None) -> Any:
        if not _is_default(given):
            return given
        found = self._graph.get_collection(key)
        return found[0] if found else Scaffold.get_or_default(key, key, make)

    def prepare_or_wait_for_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        wait_for_checkpoint: bool = False,
        max_wait_secs: float = 7200,
        start_standard_services: bool = True,
    ) -> Session:
        """A session that is ready, with its queue runners and saves started if `start_standard_services`."""
        self.coord.clear_stop()
        self._job = None
        if not self.is_chief:
            sess = self.session_manager.wait_for_session(master, config, max_wait_secs)
        else:
            sess = self.session_manager.prepare_session(
                master,
                init_op=self.init_op,
                saver=self.saver,
                checkpoint_dir=self._logdir,
                wait_for_checkpoint=wait_for_checkpoint,
                max_wait_secs=max_wait_secs,
                config=config,
                init_feed_dict=self.init_feed_dict,
                init_fn=self._init_fn,
            )
            if self.save_path:
                storage.open_folder(storage.split(self.save_path)[0]).create()
            if isinstance(self.summary_writer, FileWriter):
                self.summary_writer.reopen()
                SummaryLog(self.summary_writer).add_graph(sess, self._step(sess))
            if start_standard_services:
                self._start_services(sess, resuming=True)
        if start_standard_services:
            self.start_queue_runners(sess)
        return sess

    def start_standard_services(self, sess: Session) -> list[threading.Thread]:
        """Start the threads that save the model and run summaries."""
        if not self.is_chief:
            raise RuntimeError("Only chief supervisor can start standard services, because only it writes files.")
        return self._start_services(sess, resuming=False)

    def _start_services(self, sess: Session, resuming: bool) -> list[threading.Thread]:
        threads: list[threading.Thread] = []
        if self.save_path and self.saver and self.save_model_secs:
            self._job = jobs.Job(sess, self.saver, self.save_path)
            if resuming:
                self._job.resume()
            self._job.begin(self._step(sess))
            self._termination = Termination(self._save, grace=0)
            self._termination.install()
            threads.append(self._every(self.save_model_secs, self._save_or_warn))
        if self._logdir and self.save_summaries_secs and self.summary_writer:
            if self.summary_op is not None:
                threads.append(self.loop(self.save_summaries_secs, self._summarize, [sess]))
            if self.global_step is not None:
                threads.append(self._every(self.save_summaries_secs, self._step_counter(sess)))
        return threads

    def _step_counter(self, sess: Session) -> Callable[[], None]:
        """A function that writes the steps per second since it last did, and the recoveries so far."""
        tag, last_step, last_time = f"{self.global_step.op.name}/sec", self._step(sess) or 0, time.monotonic()

        def count() -> None:
            nonlocal last_step, last_time
            step, now = self._step(sess) or 0, time.monotonic()
            if step > last_step:
                values = {tag: (step - last_step) / (now - last_time), "recoveries": recoveries_of(sess)}
                self.summary_computed(sess, scalars(values), step)
                last_step, last_time = step, now

        return count

    def _summarize(self, sess: Session) -> None:
        """Write the summaries, unless the step is where it was the last time."""
        step = self._step(sess)
        if step is None or step != self._summarized_step:
            self._summarized_step = step
            self.summary_computed(sess, sess.run(self.summary_op), step)

    def _every(self, seconds: float, call: Callable[[], None]) -> threading.Thread:
        """Unlike `loop`, it waits before the first call."""

        def wait_and_call() -> None:
            if not self.coord.wait_for_stop(seconds):
                call()

        return self.loop(None, wait_and_call)

    def _step(self, sess: Session) -> int | None:
        return None if self.global_step is None else int(sess.run(self.global_step))

    def _save(self, only_if_settled: bool) -> bool:
        with self._saving:
            if self._job is None or self.should_stop():
                raise errors.CancelledError(None, None, "The job's queues are being closed.")
            return self._job.save(self._step(self._job.sess), only_if_settled)

    def _save_or_warn(self) -> None:
        try:
            self._save(only_if_settled=False)
        except errors.OpError as error:
            if not self.should_stop():
                warn_of_failure(error)

    def start_queue_runners(self, sess: Session, queue_runners: Iterable[Any] | None = None) -> list[threading.Thread]:
        """Start the threads of these runners, by default all of the graph's."""
        runners = self._graph.get_collection(GraphKeys.QUEUE_RUNNERS) if queue_runners is None else queue_runners
        return [thread for runner in runners for thread in runner.create_threads(sess, self.coord, True, True)]

    def loop(
        self,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start a thread that calls `target` at this interval, until the Supervisor stops."""
        return LooperThread.loop(self.coord, timer_interval_secs, target, args, kwargs)

    def stop(
        self,
        threads: Iterable[threading.Thread] | None = None,
        close_summary_writer: bool = True,
        ignore_live_threads: bool = False,
    ) -> None:
        """Stop the threads, and raise the error that one of them met. It neither saves nor closes the session."""
        job = self._job
        self._termination.remove()
        with self._saving:  # A save must not see the queues closing.
            self.coord.request_stop()
        try:
            self.coord.join(threads, self._stop_grace_secs, ignore_live_threads)
        finally:
            self._job = None
            if close_summary_writer and self.summary_writer:
                self.summary_writer.close()
        if job and job.is_unfinished and not self._termination.requested:
            job.end()
        self._termination.exit_if_requested()

    def request_stop(self, ex: Any = None) -> None:
        """Ask the threads to stop. See `Coordinator.request_stop`."""
        self.coord.request_stop(ex)

    def should_stop(self) -> bool:
        """Whether a stop was requested."""
        return self.coord.should_stop()

    def stop_on_exception(self) -> contextlib.AbstractContextManager[None]:
        """A block whose exception goes to `request_stop`."""
        return self.coord.stop_on_exception()

    def wait_for_stop(self) -> None:
        """Wait until a stop is requested."""
        self.coord.wait_for_stop()

    def summary_computed(self, sess: Session, summary: Any, global_step: int | None = None) -> None:
        """Give a summary to the writer, with the global step. With a `logdir` and no writer, it is dropped."""
        if self.summary_writer:
            SummaryLog(self.summary_writer).add(sess, summary, self._step(sess) if global_step is None else global_step)
        elif not self._logdir:
            raise RuntimeError("Writing a summary requires a summary writer. Give the Supervisor a summary_writer.")

    @contextlib.contextmanager
    def managed_session(
        self,
        master: str = "",
        config: ConfigProto | None = None,
        start_standard_services: bool = True,
        close_summary_writer: bool = True,
    ) -> Iterator[Session]:
        """A block with a prepared session, after which all is stopped and closed. OutOfRangeError ends it cleanly."""
        sess = None
        try:
            sess = self.prepare_or_wait_for_session(master, config, start_standard_services=start_standard_services)
            yield sess
        except Exception as error:
            self.request_stop(error)
        finally:
            try:
                self.stop(close_summary_writer=close_summary_writer)
            finally:
                if sess is not None:
                    sess.close()

    # The spellings from before TF 1.0.
    PrepareSession = prepare_or_wait_for_session
    StartQueueRunners = start_queue_runners
    StartStandardServices = start_standard_services
    Stop = stop
    RequestStop = request_stop
    Loop = loop
    ShouldStop = should_stop
    StopOnException = stop_on_exception
    WaitForStop = wait_for_stop
    SummaryComputed = summary_computed


def basic_train_loop(
    supervisor: Supervisor,
    train_step_fn: Callable[..., Any],
    args: Sequence[Any] | None = None,
    kwargs: Mapping[str, Any] | None = None,
    master: str = "",
) -> None:
    """Call `train_step_fn(session, *args, **kwargs)` until the Supervisor stops. An AbortedError starts it again."""
    while True:
        with contextlib.suppress(errors.AbortedError):
            with supervisor.managed_session(master) as sess:
                while not supervisor.should_stop():
                    train_step_fn(sess, *(args or ()), **(kwargs or {}))
            return
