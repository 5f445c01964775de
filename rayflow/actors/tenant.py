"""One session's device on an actor, with its programs and steps.

Most steps come as Ray calls and run on a pool of threads, which they leave whenever they wait. One step at a time may
come by the express lane instead: a pipe, whose reading thread runs the step itself and so never has to wake another.
"""

from __future__ import annotations

import asyncio
import contextlib
import threading
import traceback
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor, Future
from functools import partial
from typing import Any

import cloudpickle

from rayflow import errors
from rayflow.actors.device import Device
from rayflow.actors.driver_calls import Call, Line
from rayflow.actors.exchange import ExchangingStep, Use, runs_of
from rayflow.actors.failures import Blocked, RunError, as_run_error, session_closed
from rayflow.actors.host import DeviceCall
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.pipes import Inbox, Link
from rayflow.actors.segments import Address
from rayflow.actors.step import Standstill
from rayflow.actors.strands import Strand
from rayflow.actors.transport import Peer, Peers
from rayflow.kernels.registry import Array

# Messages of a failed step are dropped for as long as it is among this many.
_FAILED_STEPS_REMEMBERED = 10_000


def _portable(error: Any, device: Device) -> RunError:
    """A failure that holds only text, since any exception may be impossible to pickle."""
    failure = as_run_error(error, device.name)
    portable = RunError(*failure.args)
    if failure.__cause__ is not None:
        portable.remote_traceback = "".join(traceback.format_exception(failure.__cause__))
    return portable


class Tenant:
    """Its coroutines are what the driver and the other devices call through Ray. The driver numbers the steps."""

    def __init__(self, device: Device, line: Line, peers: Peers, pool: Executor, piped: bool) -> None:
        self._device, self._line, self._peers, self._pool = device, line, peers, pool
        self._programs: dict[int, LoadedProgram] = {}
        self._lock = threading.Lock()
        self._steps: dict[int, ExchangingStep] = {}
        self._running: set[int] = set()
        self._failed: dict[int, None] = {}
        self._why_over = session_closed()
        self._inboxes = [Inbox(), Inbox()] if piped else []
        self.pipes = tuple(inbox.address for inbox in self._inboxes)
        self._driver: Link | None = None
        self._lane_work: deque[Callable[[], None]] = deque()
        self._uncollected: dict[int, Any] = {}
        self._evicted = False
        self._readers = [
            threading.Thread(target=self._read, args=(inbox, work), daemon=True, name="rayflow pipe")
            for inbox, work in zip(self._inboxes, [deque(), self._lane_work], strict=False)
        ]
        for reader in self._readers:
            reader.start()

    async def meet(self, peers: Mapping[int, Peer], driver: Address | None) -> bool:
        """Learn where the session's processes are. True if it can answer through the driver's pipe."""
        self._peers.meet(peers)
        self._driver = None
        with contextlib.suppress(OSError):
            self._driver = None if driver is None else Link(driver, waits=True)
        return self._driver is not None

    async def wipe(self, why: RunError | None = None, for_good: bool = False) -> None:
        """End the session's steps and forget its state. `for_good` says that it will not start again."""
        self._device.closed = True
        self._why_over = why or self._why_over
        self._programs.clear()
        self._line.close()
        with self._lock:
            steps = list(self._steps.values())
        for step in steps:
            step.cancel(self._why_over)
        await self._in_pool(self._device.close, for_good)
        while self._running:
            await asyncio.sleep(0.002)
        self._steps.clear()
        self._device.free()

    def evict(self) -> None:
        """After `wipe`, give up the pipes and their threads."""
        self._evicted = True
        for address in self.pipes:
            Link(address).send((-1, []), [])

    async def _in_pool(self, function: Callable[..., Any], *args: Any) -> Any:
        """What `function` returns, or its failure."""
        try:
            return await asyncio.wrap_future(self._pool.submit(function, *args))
        except Exception as error:
            return _portable(error, self._device)

    async def load(self, number: int, pickled: bytes, forgotten: list[int]) -> RunError | None:
        """Keep a program under `number`, and drop the ones that the driver has."""
        for old in forgotten:
            self._programs.pop(old, None)
        loaded = await self._in_pool(lambda: self._device.load(cloudpickle.loads(pickled)))
        if self._device.closed:
            return self._why_over
        if isinstance(loaded, RunError):
            return loaded
        self._programs[number] = loaded
        return None

    async def on_device(self, call: DeviceCall) -> Any:
        """What `call` returns for the device."""
        return await self._in_pool(call, self._device)

    async def bytes_sent(self) -> dict[str, int]:
        """How much it has sent to other devices, by each way."""
        return dict(self._peers.sent)

    # Steps

    def _step(self, number: int) -> ExchangingStep:
        """The caller holds the lock."""
        return self._steps.get(number) or self._steps.setdefault(
            number, ExchangingStep(self._device, number, self._peers)
        )

    def _fail(self, number: int) -> None:
        """The caller holds the lock."""
        self._failed[number] = None
        if len(self._failed) > _FAILED_STEPS_REMEMBERED:
            del self._failed[next(iter(self._failed))]

    def _begin(
        self, number: int, program: int, feeds: Sequence[Array], times: int, express: bool, done: Callable[[Any], None]
    ) -> None:
        with self._lock:
            loaded = None if number in self._failed else self._programs.get(program)
            if loaded is not None:
                step = self._step(number)
                self._running.add(number)
        if loaded is None:
            return done(self._why_over)
        if express:
            step.listen = self._listen
        self._resume(number, step, runs_of(loaded, step, feeds, times), done)

    def _resume(self, number: int, step: ExchangingStep, strand: Strand, done: Callable[[Any], None]) -> None:
        work = partial(self._advance, number, step, strand, done)
        if step.listen and self._is_on_lane():
            self._lane_work.append(work)
        else:
            self._pool.submit(work)

    def _advance(self, number: int, step: ExchangingStep, strand: Strand, done: Callable[[Any], None]) -> None:
        try:
            return step.advance(strand, partial(self._resume, number, step, strand, done))
        except StopIteration as end:
            outcome = end.value
        except BaseException as error:  # Even a SystemExit in a user's function has to end the run.
            outcome = _portable(error, self._device)
        with self._lock:
            self._running.remove(number)
            del self._steps[number]
            if isinstance(outcome, RunError):
                self._fail(number)
        done(outcome)

    async def run(self, number: int, program: int, feeds: Sequence[Array], times: int) -> list[Array] | RunError:
        """Run this device's part of a step."""
        outcome: Future[list[Array] | RunError] = Future()
        self._begin(number, program, feeds, times, False, outcome.set_result)
        return await asyncio.wrap_future(outcome)

    async def deliver(self, number: int, uses: list[Use], values: list[Array]) -> None:
        """Take tensors from another device, for a step that may not have begun here."""
        self._deliver(number, uses, values)

    def _deliver(self, number: int, uses: list[Use], values: list[Array]) -> None:
        with self._lock:
            if number in self._failed or self._device.closed:
                return
            step = self._step(number)
        step.deliver(uses, values)

    async def standstills(self, numbers: list[int]) -> dict[int, Standstill]:
        """How those of these steps that are waiting here do."""
        return {n: still for n in numbers if (step := self._steps.get(n)) and (still := step.standstill())}

    async def abort(self, number: int) -> list[Blocked]:
        """End a step, or keep it from beginning. Returns what it was waiting in."""
        with self._lock:
            self._fail(number)
            step = self._steps.get(number) if number in self._running else self._steps.pop(number, None)
        if step is None:
            return []
        blocked = step.blocked()
        step.cancel(RunError(errors.CANCELLED, "The run was cancelled."))
        return blocked

    # Pipes

    def _read(self, inbox: Inbox, work: deque[Callable[[], None]]) -> None:
        while not self._evicted:
            self._take_in(inbox, None)
            while work:
                work.popleft()()

    def _take_in(self, inbox: Inbox, seconds: float | None) -> None:
        for header, values in inbox.read(seconds):
            if type(header[1]) is list:
                self._deliver(header[0], header[1], values)
            else:
                number, program, index = header
                self._begin(number, program, values, 1, True, partial(self._answer, number, index))

    def _is_on_lane(self) -> bool:
        return threading.get_ident() == self._readers[1].ident

    def _listen(self) -> None:
        if self._is_on_lane():
            self._take_in(self._inboxes[1], 0)

    async def run_express(self, number: int, program: int, index: int, feeds: Sequence[Array]) -> None:
        """Begin a step of the express lane whose feeds did not fit into the pipe."""
        self._begin(number, program, feeds, 1, True, partial(self._answer, number, index))

    def _answer(self, number: int, index: int, outcome: list[Array] | RunError) -> None:
        if (link := self._driver) is None:
            return
        if isinstance(outcome, RunError) or not link.send((number, index, True), outcome):
            self._uncollected = {number: outcome}
            link.send((number, index, False), [])

    async def collect(self, number: int) -> list[Array] | RunError:
        """The outcome of a step of the express lane that failed, or did not fit into the pipe."""
        return self._uncollected.pop(number, self._why_over)

    # Calls to the driver

    async def next_call(self) -> tuple[int, Call] | None:
        """The next call for the driver to make, or None when the session is over."""
        return await self._line.next_call()

    async def answer(self, number: int, result: Any, error: Exception | None) -> None:
        """Take the outcome of a call."""
        self._line.answer(number, result, error)
