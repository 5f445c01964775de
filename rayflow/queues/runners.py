"""The threads that fill queues, and what they tell a consumer when they fail or were never started."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakKeyDictionary

from rayflow import errors
from rayflow.graph import hooks
from rayflow.graph.defaults import GraphKeys, add_to_collection, get_default_graph
from rayflow.graph.stacks import get_default_session
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.kernels.resources import State
from rayflow.queues.coordinator import Coordinator
from rayflow.queues.queues import QueueBase

__all__ = ["QueueRunner", "add_queue_runner", "start_queue_runners"]

_log = logging.getLogger("rayflow")

# A thread asks its device for as many runs of its op as fit in about this time, which bounds how late it sees a stop.
_CALL_SECS = 0.05
_MAX_REPEATS = 4096


@dataclass
class _Crew:
    """One runner's threads in one session."""

    coord: Coordinator | None
    running: int
    # Recovery ends the threads of one epoch, and starts others for the next.
    epoch: int
    # Why its queue was closed before the input ended, if it was.
    failure: BaseException | None = None


_lock = threading.Lock()
_crews: WeakKeyDictionary[Any, dict[QueueRunner, _Crew]] = WeakKeyDictionary()


class QueueRunner:
    """Runs each of `enqueue_ops` again and again on a thread of its own, and closes the queue when all run dry.

    An error of `queue_closed_exception_types`, by default OutOfRangeError, is a thread's normal end.
    """

    def __init__(
        self,
        queue: Any = None,
        enqueue_ops: Sequence[Any] | None = None,
        close_op: Any = None,
        cancel_op: Any = None,
        queue_closed_exception_types: tuple[type[errors.OpError], ...] | None = None,
        queue_runner_def: Any = None,
        import_scope: str | None = None,
    ) -> None:
        ends = queue_closed_exception_types
        if queue_runner_def is not None:
            if queue or enqueue_ops:
                raise ValueError("Give a QueueRunner either a queue_runner_def, or a queue and its enqueue_ops.")
            queue, enqueue_ops, close_op, cancel_op, ends = _from_def(queue_runner_def, import_scope)
        if not queue or not enqueue_ops:
            raise ValueError("A QueueRunner needs a queue, and a list of one or more enqueue_ops.")
        if ends is not None and not (
            isinstance(ends, tuple) and ends and all(issubclass(kind, errors.OpError) for kind in ends)
        ):
            raise TypeError(f"queue_closed_exception_types must be a tuple of classes from tf.errors, not {ends!r}.")
        self.queue = queue
        self.enqueue_ops = enqueue_ops
        self.close_op = queue.close() if close_op is None else close_op
        self.cancel_op = queue.close(cancel_pending_enqueues=True) if cancel_op is None else cancel_op
        self.queue_closed_exception_types = ends or (errors.OutOfRangeError,)
        # The errors of threads that had no coordinator to report them to.
        self.exceptions_raised: list[Exception] = []

    @staticmethod
    def from_proto(queue_runner_def: Any, import_scope: str | None = None) -> QueueRunner:
        """The runner that a QueueRunnerDef describes, for ops of the default graph."""
        return QueueRunner(queue_runner_def=queue_runner_def, import_scope=import_scope)

    @property
    def name(self) -> str:
        """The name of its queue."""
        return self.queue.name

    def create_threads(
        self, sess: Any, coord: Coordinator | None = None, daemon: bool = False, start: bool = False
    ) -> list[threading.Thread]:
        """A thread for each op, and with `coord` one that closes the queue on a stop. None if some still run."""
        epoch = sess._begin_runners()
        with _lock:
            crews = _crews.setdefault(sess, {})
            if self in crews and crews[self].running:
                return []
            crew = crews[self] = _Crew(coord, len(self.enqueue_ops), epoch)
            self.exceptions_raised = []
        threads = self._enqueuing_threads(sess, crew)
        if coord is not None:
            name = f"QueueRunnerThread-{self.name}-close"
            threads.append(threading.Thread(target=self._cancel_on_stop, args=(sess, coord), name=name))
        return _launched(threads, coord, daemon, start)

    def _enqueuing_threads(self, sess: Any, crew: _Crew) -> list[threading.Thread]:
        name = f"QueueRunnerThread-{self.name}"
        return [
            threading.Thread(target=self._run, args=(sess, op, crew), name=f"{name}-{getattr(op, 'name', op)}")
            for op in self.enqueue_ops
        ]

    def _run(self, sess: Any, op: Any, crew: _Crew) -> None:
        try:
            _repeat_until_stopped(sess, op, crew)
        except self.queue_closed_exception_types as error:
            crew.failure = crew.failure or getattr(error, "_producer_error", None)
        except Exception as error:
            self._report(sess, error, crew)
        finally:
            with _lock:
                crew.running -= 1
                last = crew.running == 0
            if last:
                with _quietly():
                    sess._repeat(self.close_op, 1, crew.epoch)

    def _report(self, sess: Any, error: Exception, crew: _Crew) -> None:
        # Closing a session cancels the runs of its threads, and that is no fault.
        fault = None if sess._closed and isinstance(error, (errors.CancelledError, RuntimeError)) else error
        if crew.coord is not None:
            crew.coord.request_stop(None if crew.coord.should_stop() else fault)
        elif fault is not None:
            crew.failure = crew.failure or fault
            self.exceptions_raised.append(fault)
            _log.error("Exception in the QueueRunner of %r.", self.name, exc_info=fault)

    def _cancel_on_stop(self, sess: Any, coord: Coordinator) -> None:
        coord.wait_for_stop()
        with _quietly():
            sess.run(self.cancel_op)


def _launched(
    threads: list[threading.Thread], coord: Coordinator | None, daemon: bool, start: bool
) -> list[threading.Thread]:
    for thread in threads:
        thread.daemon = daemon or thread.daemon
        if coord is not None:
            coord.register_thread(thread)
        if start:
            thread.start()
    return threads


def _restart(sess: Any, states: Mapping[Operation, State], epoch: int) -> None:
    """Give new threads to each runner whose queue is open in the restored `states`, even one that had ended."""
    for runner, old in _crews_of(sess).items():
        if old.epoch < epoch and not states.get(_queue_op(runner), {}).get("closed"):
            with _lock:
                crew = _crews[sess][runner] = _Crew(old.coord, len(runner.enqueue_ops), epoch)
            _launched(runner._enqueuing_threads(sess, crew), crew.coord, daemon=True, start=True)


def _repeat_until_stopped(sess: Any, op: Any, crew: _Crew) -> None:
    # A session's timeout is meant for one run, and would cover all the runs of a call.
    times, most = 1, 1 if sess._timeout else _MAX_REPEATS
    # A replay needs the input that came before the stop.
    while crew.coord is None or not crew.coord.should_stop() or sess._is_replaying:
        started = time.monotonic()
        if not sess._repeat(op, times, crew.epoch):
            return
        quick = time.monotonic() - started < _CALL_SECS
        times = min(2 * times, most) if quick else max(1, times // 2)


def _quietly() -> suppress:
    """For closing a queue whose session or device may have gone, which the consumer will find out for itself."""
    return suppress(errors.OpError, RuntimeError)


def _from_def(definition: Any, scope: str | None) -> tuple[Any, ...]:
    def find(name: str) -> Any:
        return get_default_graph().as_graph_element(f"{scope.rstrip('/')}/{name}" if scope else name)

    ends = tuple(map(errors.exception_type_from_error_code, definition.queue_closed_exception_types))
    enqueue_ops = [find(name) for name in definition.enqueue_op_name]
    close_op, cancel_op = find(definition.close_op_name), find(definition.cancel_op_name)
    return find(definition.queue_name), enqueue_ops, close_op, cancel_op, ends or None


def add_queue_runner(qr: QueueRunner, collection: str = GraphKeys.QUEUE_RUNNERS) -> None:
    """Register a runner with the default graph, for `start_queue_runners`."""
    add_to_collection(collection, qr)


def start_queue_runners(
    sess: Any = None,
    coord: Coordinator | None = None,
    daemon: bool = True,
    start: bool = True,
    collection: str = GraphKeys.QUEUE_RUNNERS,
) -> list[threading.Thread]:
    """Create the threads of every runner that is registered with the session's graph, and start them."""
    sess = get_default_session() if sess is None else sess
    if sess is None:
        raise ValueError("start_queue_runners needs a session. Pass `sess=`, or call it inside `with tf.Session():`.")
    if not hasattr(sess, "_repeat"):
        if hasattr(sess, "should_stop"):  # A monitored session, which has started them itself.
            return []
        raise TypeError(f"sess must be a tf.Session, not {sess!r}.")
    with sess.graph.as_default():
        runners = sess.graph.get_collection(collection)
        return [thread for runner in runners for thread in runner.create_threads(sess, coord, daemon, start)]


def _feeding(op: Operation | None, runners: Iterable[QueueRunner]) -> list[QueueRunner]:
    """Those of the runners that fill the queue which `op` takes elements from."""
    if op is None or not op.type.startswith(("QueueDequeue", "ReaderRead")):
        return []
    return [runner for runner in runners if _queue_op(runner) in [tensor.op for tensor in op.inputs]]


def _queue_op(runner: QueueRunner) -> Any:
    queue = getattr(runner, "queue", None)
    queue = queue.queue_ref if isinstance(queue, QueueBase) else queue
    return queue.op if isinstance(queue, Tensor) else queue


def _crews_of(sess: Any) -> dict[QueueRunner, _Crew]:
    with _lock:
        return dict(_crews.get(sess, {}))


def _check_runners_started(sess: Any, blocked_ops: Iterable[Operation]) -> errors.OpError | None:
    """The error for a run that waits on a queue whose runner has no threads."""
    for op in blocked_ops:
        if _feeding(op, _crews_of(sess)):
            continue
        for runner in _feeding(op, sess.graph.get_collection(GraphKeys.QUEUE_RUNNERS)):
            # On a cluster, another program's runner may fill a queue that is shared by name.
            if not (sess.sess_str and attrs_of(_queue_op(runner)).get("shared_name")):
                return errors.FailedPreconditionError(
                    None,
                    op,
                    f"The run would wait for ever on the queue {runner.name!r}, because the threads that fill it "
                    "were never started. Call tf.train.start_queue_runners(sess) after building the input pipeline "
                    "and before this run, or use tf.train.MonitoredTrainingSession.",
                )
    return None


def _blame_producer(sess: Any, error: Any) -> None:
    """Add to an OutOfRangeError the error that ended its input early, if one did."""
    if not isinstance(error, errors.OutOfRangeError):
        return
    crews = _crews_of(sess)
    for crew in (crews[runner] for runner in _feeding(error.op, crews)):
        if cause := crew.failure or (crew.coord and crew.coord._error):
            error.__cause__ = error._producer_error = cause  # type: ignore[attr-defined]
            error.message += f"\nThe input ended early, because a thread failed with {type(cause).__name__}: {cause}"
            return


hooks.stall_checks.append(_check_runners_started)
hooks.restarts.append(_restart)
hooks.error_notes.append(_blame_producer)
