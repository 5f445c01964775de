"""Stopping a group of threads together."""

from __future__ import annotations

import logging
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

from rayflow.errors import OutOfRangeError

__all__ = ["Coordinator", "LooperThread"]

_log = logging.getLogger("rayflow")
# How often `join` looks at whether a stop was requested while a thread runs on.
_POLL_SECS = 0.1


class Coordinator:
    """Lets any thread ask all to stop, and hands the first error to the thread that joins them.

    Errors of `clean_stop_exception_types`, by default OutOfRangeError, stop the threads but are not raised again.
    """

    def __init__(self, clean_stop_exception_types: Iterable[type[BaseException]] | None = None) -> None:
        clean = (OutOfRangeError,) if clean_stop_exception_types is None else clean_stop_exception_types
        self._clean_stop_exception_types = tuple(clean)
        self._lock = threading.Lock()
        self._stop_event = threading.Event()
        self._error: BaseException | None = None
        self._joined = False
        self._registered_threads: set[threading.Thread] = set()

    @property
    def joined(self) -> bool:
        """Whether `join` has ended."""
        return self._joined

    def request_stop(self, ex: Any = None) -> None:
        """Ask the threads to stop. `ex`, an exception or `sys.exc_info()`, counts only in the first request."""
        error = ex[1] if isinstance(ex, tuple) and len(ex) == 3 else ex
        if isinstance(error, self._clean_stop_exception_types):
            error = None
        elif error is not None and not isinstance(error, BaseException):
            error = ValueError(f"request_stop takes an exception or sys.exc_info(), not {ex!r}.")
        with self._lock:
            if self._joined and error is not None:
                raise error  # Nothing would raise it later.
            if not self._stop_event.is_set():
                if error is not None:
                    _log.info("Error reported to Coordinator: %s: %s", type(error).__name__, error)
                self._error = error
                self._stop_event.set()

    def clear_stop(self) -> None:
        """Forget the request to stop, and its error."""
        with self._lock:
            self._joined, self._error = False, None
            self._stop_event.clear()

    def should_stop(self) -> bool:
        """Whether a stop was requested."""
        return self._stop_event.is_set()

    def wait_for_stop(self, timeout: float | None = None) -> bool:
        """Wait until a stop is requested. False if `timeout` seconds pass first."""
        return self._stop_event.wait(timeout)

    @contextmanager
    def stop_on_exception(self) -> Iterator[None]:
        """A block whose exception goes to `request_stop`."""
        try:
            yield
        except BaseException as error:
            self.request_stop(error)

    def register_thread(self, thread: threading.Thread) -> None:
        """Have `join` wait for this thread too."""
        with self._lock:
            self._registered_threads.add(thread)

    def join(
        self,
        threads: Iterable[threading.Thread] | None = None,
        stop_grace_period_secs: float = 120,
        ignore_live_threads: bool = False,
    ) -> None:
        """Wait for these threads and the registered ones, then raise the error that stopped them, if one did.

        Threads still alive `stop_grace_period_secs` after a request to stop are a RuntimeError, unless ignored.
        """
        with self._lock:
            waited_for = self._registered_threads.union(threads or ())
        for thread in waited_for:
            while thread.is_alive() and not self.should_stop():
                thread.join(_POLL_SECS)
        deadline = time.monotonic() + stop_grace_period_secs
        for thread in waited_for:
            if thread.is_alive():
                thread.join(min(max(0, deadline - time.monotonic()), threading.TIMEOUT_MAX))
        with self._lock:
            self._joined = True
            self._registered_threads = set()
        self.raise_requested_exception()
        if stragglers := sorted(thread.name for thread in waited_for if thread.is_alive()):
            message = (
                f"Coordinator stopped with threads still running: {', '.join(stragglers)}. Have them check "
                "should_stop(), and close the queues that they wait on with cancel_pending_enqueues=True."
            )
            if not ignore_live_threads:
                raise RuntimeError(message)
            _log.info(message)

    def raise_requested_exception(self) -> None:
        """Raise the error that was given to `request_stop`, if one was."""
        if (error := self._error) is not None:
            raise error


class LooperThread(threading.Thread):
    """A daemon thread that calls `target`, or `run_loop`, every `timer_interval_secs` until its coordinator stops.

    With an interval of None it calls it without a pause.
    """

    def __init__(
        self,
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any] | None = None,
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> None:
        if not isinstance(coord, Coordinator):
            raise ValueError(f"coord must be a tf.train.Coordinator, not {coord!r}.")
        if target is None and (args or kwargs):
            raise ValueError("args and kwargs are for a target, and none was given.")
        super().__init__(daemon=True)
        self._coord = coord
        self._timer_interval_secs = timer_interval_secs
        self._call = target, args or (), kwargs or {}
        coord.register_thread(self)

    @staticmethod
    def loop(
        coord: Coordinator,
        timer_interval_secs: float | None,
        target: Callable[..., Any],
        args: Sequence[Any] | None = None,
        kwargs: Mapping[str, Any] | None = None,
    ) -> LooperThread:
        """Start one, and return it."""
        looper = LooperThread(coord, timer_interval_secs, target, args, kwargs)
        looper.start()
        return looper

    def run(self) -> None:
        with self._coord.stop_on_exception():
            self.start_loop()
            due = time.monotonic()
            while not self._coord.wait_for_stop(due - time.monotonic()):
                due += self._timer_interval_secs or 0
                self.run_loop()
            self.stop_loop()

    def start_loop(self) -> None:
        """Called when the thread starts."""

    def run_loop(self) -> None:
        """Called at each interval."""
        target, args, kwargs = self._call
        if target is not None:
            target(*args, **kwargs)

    def stop_loop(self) -> None:
        """Called when the thread stops without an error."""
