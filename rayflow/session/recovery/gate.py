"""Making threads keep to the ledger: a run waits until it is admitted, and is tried again after a fault."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable
from typing import Any

from rayflow import errors
from rayflow.actors.failures import DeviceLostError, RunError, session_closed
from rayflow.actors.step import TICK_SECONDS
from rayflow.session.recovery.ledger import Ledger, Phase, Run

# A run that has lost a device this many times is taken to be the cause.
MAX_TRIES = 5


class SupersededError(Exception):
    """A queue runner's step belongs to the time before a fault. New threads have taken over."""


class Gate:
    """The ledger behind a lock. `recover` is started on a thread of its own when a device is lost."""

    def __init__(self, recover: Callable[[], None]) -> None:
        self.ledger = Ledger()
        # Held to touch the ledger, and notified when it changes.
        self.changed = threading.Condition()
        # The thread that each attempt in progress is on.
        self.threads: dict[Run, int] = {}
        self.closed = False
        self._recover = recover
        self._recovering = False
        self._failure: RunError | None = None

    def perform(self, run: Run, *args: Any, epoch: int | None = None) -> Any:
        """What `run.action(*args)` returns, at an attempt that no fault disturbs. A runner gives its `epoch`."""
        ledger, loss = self.ledger, None
        try:
            while True:
                with self.changed:
                    self._await_turn(run, epoch)
                    if run.covered:
                        return []
                    if run.interruptions >= MAX_TRIES:
                        raise _too_many_tries(loss)
                    ledger.start(run)
                    self.threads[run], started_in, began = threading.get_ident(), ledger.epoch, time.monotonic()
                try:
                    result = run.action(*args)
                except RunError as failure:
                    if not self._ended_by_fault(run, failure, started_in, began):
                        raise
                    loss = failure if isinstance(failure, DeviceLostError) else loss
                    continue
                with self.changed:
                    ledger.finish(run, time.monotonic() - began)
                    return result
        finally:
            with self.changed:
                self.threads.pop(run, None)
                if run.ended is None:
                    ledger.abandon(run)
                self.changed.notify_all()

    def _await_turn(self, run: Run, epoch: int | None) -> None:
        earlier_failure = self._failure
        while True:
            if self.closed:
                raise session_closed()
            if epoch not in (None, self.ledger.epoch):
                raise SupersededError
            if self.ledger.admits(run):
                return
            if self._failure is not earlier_failure and self._failure is not None:
                raise RunError(*self._failure.args) from self._failure.__cause__
            self._start_recovering()
            self.changed.wait(TICK_SECONDS)

    def _ended_by_fault(self, run: Run, failure: RunError, started_in: int, began: float) -> bool:
        with self.changed:
            if isinstance(failure, DeviceLostError):
                self.fault(started_in)
            if started_in != self.ledger.epoch:
                self.ledger.interrupt(run)
                self.changed.notify_all()
                return True
            if failure.code != errors.DEADLINE_EXCEEDED:
                self.ledger.finish(run, time.monotonic() - began, failed=True)
            return False

    def fault(self, seen_in: int) -> None:
        """Note that a device was lost in this epoch, unless that is known. The caller holds the lock."""
        if seen_in == self.ledger.epoch:
            self.ledger.fault()
            self._start_recovering()
            self.changed.notify_all()

    def _start_recovering(self) -> None:
        if self.ledger.phase is Phase.RESTORING and not self._recovering:
            self._recovering = True
            threading.Thread(target=self._run_recovery, daemon=True, name="rayflow recovery").start()

    def _run_recovery(self) -> None:
        failure = None
        try:
            self._recover()
        except RunError as error:
            failure = error
        except Exception as error:
            failure = RunError(getattr(error, "error_code", errors.INTERNAL), f"The session could not recover: {error}")
            failure.__cause__ = error
        with self.changed:
            self._recovering = False
            if failure is not None:
                # The runs that are waiting fail with this, and the next one tries again.
                self._failure = failure
                self.ledger.fault()
            self.changed.notify_all()


def _too_many_tries(loss: RunError | None) -> RunError:
    failure = RunError(
        errors.UNAVAILABLE,
        f"A device was lost each of the {MAX_TRIES} times that this run was tried, so the run is probably the cause: "
        f"does it use up the memory, or crash in a py_func? It has had no effect. {loss.message if loss else ''}",
    )
    failure.__cause__ = loss and loss.__cause__
    return failure
