"""One run of one program on one device."""

from __future__ import annotations

import contextlib
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from functools import cached_property
from types import GeneratorType
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn

import numpy as np

from rayflow import errors
from rayflow.actors.failures import Blocked, RunError, as_op_error, session_closed
from rayflow.actors.strands import Arrival, Strand, run_strands, waits_of
from rayflow.kernels.registry import Array, RegionFunction, Wait

if TYPE_CHECKING:
    from rayflow.actors.device import Device

# How often a thread that waits for a step looks up, which is also when Windows delivers Ctrl-C.
TICK_SECONDS = 0.5


@np.errstate(all="ignore")
def quietly(function: Callable[..., Any], *args: Any) -> Any:
    """Call a program. As in TensorFlow, overflow and division by zero give inf and NaN without a word."""
    return function(*args)


class Standstill(NamedTuple):
    """A step that is waiting. Two that are equal show that it has not moved between them."""

    step: int
    advances: int
    blocked: tuple[Blocked, ...]


class Step:
    """What generated code knows as `step`. Most steps never wait, so making one does next to nothing."""

    cancelled = False
    element: int | None = None
    _reason: RunError | None = None
    _suspended: tuple[Strand, Future[Any]] | None = None
    _resumes: Any = ()
    _advances = 0

    run_strands = run_strands

    def __init__(self, device: Device) -> None:
        self.device = device

    @cached_property
    def scratch(self) -> dict[Any, Any]:
        """Notes that last for this step alone."""
        return {}

    def flush(self) -> None:
        """Send what is waiting to be sent. A step on one device sends nothing."""

    def cancel(self, reason: RunError) -> None:
        """Make the step end with `reason`, at its next wait or trip of a loop. Any thread may call this."""
        self._reason = self._reason or reason
        self.cancelled = True
        _call_once(self._resumes)

    def stop(self) -> NoReturn:
        """End a cancelled step."""
        assert self._reason is not None
        raise self._reason

    def blocked(self) -> list[Blocked]:
        """The ops that it is waiting in."""
        suspended = self._suspended
        return [
            Blocked(op, self.device.name, _reason(future), isinstance(future, Arrival))
            for op, future in (waits_of(*suspended) if suspended else ())
        ]

    def standstill(self) -> Standstill | None:
        """How it is waiting, or None if it is running or about to."""
        suspended, advances = self._suspended, self._advances
        blocked = self.blocked()
        still = suspended is not None and suspended is self._suspended and not suspended[1].done()
        return Standstill(id(self), advances, tuple(blocked)) if still and not self.cancelled else None

    def advance(self, strand: Strand, resume: Callable[[], Any]) -> None:
        """Run until the next wait, and have `resume` called once when that is over. Raises StopIteration at the end."""
        try:
            self._suspended = None
            self._advances += 1
            if self.cancelled:
                self.stop()
            future = self.device.call(next, strand)
            self.flush()
        except BaseException:
            strand.close()
            raise
        self._suspended = strand, future
        self._resumes = resumes = [resume]
        future.add_done_callback(lambda _: _call_once(resumes))
        if self.cancelled:
            _call_once(resumes)

    def finish_here(self, strand: Strand, on_tick: Callable[[Step], None]) -> list[Array]:
        """Run a program that may wait to its end, on the calling thread."""
        asleep = threading.Lock()
        asleep.acquire()
        try:
            while True:
                self.advance(strand, asleep.release)
                while not asleep.acquire(timeout=TICK_SECONDS):
                    on_tick(self)
        except StopIteration as end:
            return end.value
        finally:
            strand.close()

    def bind(self, function: Callable[..., Any], captures: Sequence[Any]) -> RegionFunction:
        """A generated function as kernels call it. It may outlive the step, so it keeps copies of its captures."""
        device = self.device
        held = tuple(value.copy() if isinstance(value, np.ndarray) else value for value in captures)

        def call(*args: Array, element: int = 0) -> list[Array]:
            step = Step(device)
            step.element = element
            device.steps[step] = 0
            try:
                results = device.call(function, step, held + args)
                return step.finish_here(results, _stop_if_closed) if type(results) is GeneratorType else results
            except RunError as failure:
                raise errors.CancelledError(None, None, failure.message) from None
            except Exception as error:
                located = as_op_error(error)
                raise located from located.__cause__
            finally:
                del device.steps[step]

        return call


def _reason(future: Future[Any]) -> str:
    return future.explain() if isinstance(future, Wait) else "waits for a result from another thread"


def _stop_if_closed(step: Step) -> None:
    if step.device.closed:
        step.cancel(session_closed())


def _call_once(calls: Any) -> None:
    """Call the function in a list of one, unless another thread got to it first."""
    with contextlib.suppress(IndexError, AttributeError):
        call = calls.pop()
        call()
