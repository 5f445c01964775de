"""The Ray actor that hosts a device.

Its methods share one event loop and only pass messages on. Programs run on a pool of threads, and leave their
thread whenever they wait, so no number of blocked steps keeps the actor from answering.
"""

from __future__ import annotations

import asyncio
import os
import sys
import traceback
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from types import GeneratorType
from typing import Any

import cloudpickle
import ray

from rayflow import errors
from rayflow.actors.device import Device, DeviceAttributes
from rayflow.actors.driver_calls import Call, Line
from rayflow.actors.exchange import ExchangingStep, Parcel
from rayflow.actors.failures import Blocked, RunError, as_run_error, session_closed
from rayflow.actors.host import DeviceCall
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.step import Standstill
from rayflow.actors.strands import Strand
from rayflow.kernels.registry import Array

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

    async def open(
        self,
        opening: int,
        index: int,
        transport: RayTransport,
        seed: int,
        threads: int,
        surroundings: Surroundings | None,
    ) -> DeviceAttributes:
        """Become a new, empty device."""
        from threadpoolctl import threadpool_limits  # Not in the driver, whose environment it would add to.

        if surroundings is not None:
            surroundings.adopt()
        # The variables are for the libraries that have not been loaded yet.
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(threads)
        threadpool_limits(threads)
        self._opening, self._line = opening, Line()
        self._device = Device(transport.names[index], seed, self._line.call, ray.get_runtime_context().get_node_id())
        return await self.rejoin(transport)

    async def rejoin(self, transport: RayTransport) -> DeviceAttributes:
        """Learn which actors the other devices now are."""
        self._transport = transport
        return self._device.attributes()

    async def ping(self) -> None:
        """Show that it is alive."""

    async def wipe(self) -> None:
        """End the session's steps and forget its state."""
        self._device.closed = True
        self._programs.clear()
        self._line.close()
        for step in self._steps.values():
            step.cancel(session_closed())
        await self._in_pool(self._device.close)
        while self._running:
            await asyncio.sleep(0.002)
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
        if self._device.closed:
            return session_closed()
        self._programs[number] = loaded
        return None

    async def on_device(self, call: DeviceCall) -> Any:
        """What `call` returns for the device."""
        return await self._in_pool(call, self._device)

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

    async def standstills(self, numbers: list[int]) -> dict[int, Standstill]:
        """How those of these steps that are waiting here do."""
        return {n: still for n in numbers if n in self._steps and (still := self._steps[n].standstill())}

    async def abort(self, number: int) -> list[Blocked]:
        """End a step, or keep it from beginning. Returns what it was waiting in."""
        blocked = self._steps[number].blocked() if number in self._steps else []
        self._fail(number)
        if number in self._running:
            self._steps[number].cancel(RunError(errors.CANCELLED, "The run was cancelled."))
        else:
            self._steps.pop(number, None)
        return blocked

    # Calls to the driver

    async def next_call(self, opening: int) -> tuple[int, Call] | None:
        """The next call for the driver to make, or None when that opening's device is gone."""
        return await self._line.next_call() if opening == self._opening else None

    async def answer(self, number: int, result: Any, error: Exception | None) -> None:
        """Take the outcome of a call."""
        self._line.answer(number, result, error)
