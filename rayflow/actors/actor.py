"""The Ray actor that hosts a device.

Its methods share one event loop and only pass messages on. Programs run on a pool of threads, and leave their
thread whenever they wait, so no number of blocked steps keeps the actor from answering.
"""

from __future__ import annotations

import asyncio
import itertools
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

import cloudpickle
from threadpoolctl import threadpool_limits

from rayflow import errors
from rayflow.actors.device import Device, DeviceAttributes
from rayflow.actors.exchange import ExchangingStep, Parcel
from rayflow.actors.failures import Blocked, RunError, as_run_error, session_closed
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.strands import Strand
from rayflow.kernels.registry import Array, Wait

_MAX_RUNNING_STEPS = 256
# Messages of a failed step are dropped for as long as it is among this many.
_FAILED_STEPS_REMEMBERED = 10_000


@dataclass(frozen=True)
class RayTransport:
    """Carries tensors from actor to actor in Ray's own calls."""

    names: Sequence[str]
    actors: Sequence[Any]

    def send(self, target: int, step: int, parcels: list[Parcel]) -> None:
        """Call the target's `deliver`."""
        self.actors[target].deliver.remote(step, parcels)


class _Execution:
    """Takes one step through its waits, on whichever thread of the pool is free."""

    def __init__(self, step: ExchangingStep, strand: Strand, pool: ThreadPoolExecutor) -> None:
        self._step, self._strand, self._pool = step, strand, pool
        self.outcome: Future[list[Array] | RunError] = Future()
        self._resume()

    def _resume(self) -> None:
        self._pool.submit(self._advance)

    def _advance(self) -> None:
        try:
            self._step.advance(self._strand, self._resume)
        except StopIteration as end:
            self.outcome.set_result(end.value)
        except BaseException as error:  # Even a SystemExit in a user's function has to end the run.
            self.outcome.set_result(_portable(error, self._step.device))


def _runs(program: LoadedProgram, step: ExchangingStep, feeds: Sequence[Array], times: int) -> Strand:
    for _ in range(times):
        results = program.entry(step, feeds)
        if type(results) is GeneratorType:
            results = yield from results
        if step.cancelled:
            break
    step.flush()
    return results


def _portable(error: Any, device: Device) -> RunError:
    """A failure that holds only text, since any exception may be impossible to pickle."""
    failure = as_run_error(error, device.name)
    portable = RunError(*failure.args)
    if failure.__cause__ is not None:
        portable.remote_traceback = "".join(traceback.format_exception(failure.__cause__))
    return portable


class DeviceActor:
    """Hosts one session's device at a time. Programs and steps are numbered by the driver, across its sessions."""

    _device: Device
    _transport: RayTransport

    def __init__(self) -> None:
        # A loop in pure Python would otherwise hold up each message for 5 ms.
        sys.setswitchinterval(0.0005)
        self._pool = ThreadPoolExecutor(_MAX_RUNNING_STEPS, "rayflow step")
        self._programs: dict[int, LoadedProgram] = {}
        self._steps: dict[int, ExchangingStep] = {}
        self._running: set[int] = set()
        self._failed: dict[int, None] = {}
        self._call_numbers = itertools.count()
        self._answers: dict[int, Wait] = {}
        self._calls: asyncio.Queue[Any] = asyncio.Queue()

    async def open(
        self, index: int, transport: RayTransport, seed: int, threads: int, surroundings: Surroundings | None
    ) -> DeviceAttributes:
        """Become a session's device."""
        if surroundings is not None:
            surroundings.adopt()
        # The variable is for the libraries that have not been loaded yet.
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
        threadpool_limits(threads)
        self._loop = asyncio.get_running_loop()
        self._calls = asyncio.Queue()
        self._transport = transport
        self._device = Device(transport.names[index], seed, self._call_driver)
        return self._device.attributes()

    async def ping(self) -> None:
        """Show that it is alive."""

    async def wipe(self) -> None:
        """End the session's steps and forget its state."""
        self._programs.clear()
        self._calls.put_nowait(None)
        for step in self._steps.values():
            step.cancel(session_closed())
        while self._answers:
            self._answers.popitem()[1].set_exception(errors.CancelledError(None, None, "The session was closed."))
        await self._in_pool(self._device.close)
        while self._running:
            await asyncio.sleep(0.005)
        self._steps.clear()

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
        if isinstance(loaded, RunError):
            return loaded
        self._programs[number] = loaded
        return None

    async def on_device(self, method: str, *args: Any) -> Any:
        """Call a method of the device."""
        return await self._in_pool(getattr(self._device, method), *args)

    # Steps

    def _step(self, number: int) -> ExchangingStep:
        if number not in self._steps:
            self._steps[number] = ExchangingStep(self._device, number, self._transport)
        return self._steps[number]

    def _fail(self, number: int) -> None:
        self._failed[number] = None
        if len(self._failed) > _FAILED_STEPS_REMEMBERED:
            del self._failed[next(iter(self._failed))]

    async def run(self, number: int, program: int, feeds: Sequence[Array], times: int) -> list[Array] | RunError:
        """Run this device's part of a step."""
        if number in self._failed or program not in self._programs:
            return session_closed()
        step = self._step(number)
        self._running.add(number)
        execution = _Execution(step, _runs(self._programs[program], step, feeds, times), self._pool)
        outcome = await asyncio.wrap_future(execution.outcome)
        self._running.remove(number)
        del self._steps[number]
        if isinstance(outcome, RunError):
            self._fail(number)
        return outcome

    async def deliver(self, number: int, parcels: list[Parcel]) -> None:
        """Take tensors from another device, for a step that may not have begun here."""
        if number not in self._failed:
            self._step(number).deliver(parcels)

    async def blocked(self, number: int) -> list[Blocked]:
        """The ops that a step is waiting in."""
        return self._steps[number].blocked() if number in self._steps else []

    async def abort(self, number: int) -> list[Blocked]:
        """End a step, or keep it from beginning. Returns what it was waiting in."""
        blocked = await self.blocked(number)
        self._fail(number)
        if number in self._running:
            self._steps[number].cancel(RunError(errors.CANCELLED, "The run was cancelled."))
        else:
            self._steps.pop(number, None)
        return blocked

    # An actor cannot call its driver, so the driver keeps asking whether there is anything to call.

    def _call_driver(self, token: int, *args: Any) -> Future[Any]:
        number = next(self._call_numbers)
        answer = self._answers[number] = Wait(lambda: "waits for its Python function to return in the driver")
        self._loop.call_soon_threadsafe(self._calls.put_nowait, (number, token, args))
        return answer

    async def next_call(self) -> tuple[int, int, tuple[Any, ...]] | None:
        """The next call for the driver to make, or None when the session is over."""
        return None if self._device.closed else await self._calls.get()

    async def answer(self, number: int, result: Any, error: Exception | None) -> None:
        """Take the outcome of a call."""
        if (answer := self._answers.pop(number, None)) is not None:
            answer.set_result(result) if error is None else answer.set_exception(error)
