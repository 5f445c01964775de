"""The host of one device in the driver's own process, where each step runs on the thread that asked for it."""

from __future__ import annotations

import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from types import GeneratorType
from typing import Any

from rayflow.actors.device import Device
from rayflow.actors.failures import as_run_error, session_closed, timed_out
from rayflow.actors.host import DeviceCall, Watch
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.step import Standstill, Step, quietly
from rayflow.compiler.program import Program
from rayflow.kernels.driver import DriverFunction, call_here
from rayflow.kernels.registry import Array


def _call_here(function: DriverFunction, *args: Any, element: int | None = None) -> Future[Any]:
    return call_here(lambda: function.function(*args), catching=Exception)


class LocalHost:
    """A `Host` that does not import Ray."""

    def __init__(self, name: str, seed: int, threads: int) -> None:
        """With `threads`, the process's BLAS is limited to that many until `close`."""
        self._device = Device(name, seed, _call_here, socket.gethostname())
        self.seed = seed
        self.names: Sequence[str] = [name]
        self.losses: list[str] = []
        self.devices = [self._device.attributes()]
        self._thread_limit = None
        if threads:
            from threadpoolctl import threadpool_limits

            self._thread_limit = threadpool_limits(threads)

    def reseed(self, seed: int) -> None:
        self.seed = self._device.seed = seed

    def load(self, programs: Mapping[int, Program]) -> tuple[LoadedProgram, list[int]]:
        try:
            return self._device.load(programs[0]), programs[0].feeds
        except Exception as error:
            raise as_run_error(error, self._device.name) from error

    def run(
        self, loaded: Any, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 0
    ) -> list[Array]:
        program, taken = loaded
        if len(taken) != len(feeds):
            feeds = [feeds[at] for at in taken]
        device = self._device
        step = Step(device)
        timer = _start_timer(step, timeout) if timeout else None
        device.steps[step] = threading.get_ident()
        try:
            if device.closed:
                raise session_closed()
            while True:
                results = quietly(program.entry, step, feeds)
                if type(results) is GeneratorType:
                    results = step.finish_here(results, _watching(watch))
                times -= 1
                if times <= 0 or step.cancelled:
                    return results
        except Exception as error:
            failure = as_run_error(error, device.name)
            raise failure from failure.__cause__
        finally:
            del device.steps[step]
            if timer:
                timer.cancel()

    def standstills(self) -> dict[int, list[Standstill]]:
        return {thread: [still] for step, thread in dict(self._device.steps).items() if (still := step.standstill())}

    def on_devices(self, calls: Mapping[int, DeviceCall]) -> dict[int, Any]:
        try:
            return {index: call(self._device) for index, call in calls.items()}
        except Exception as error:
            failure = as_run_error(error, self._device.name)
            raise failure from failure.__cause__

    def tell_devices(self, calls: Mapping[int, DeviceCall]) -> None:
        self.on_devices(calls)

    def revive(self, keep_state: bool) -> None:
        """Its device is never lost."""

    def close(self, waits: bool = False) -> None:
        self._device.close()
        if self._thread_limit:
            self._thread_limit.restore_original_limits()


def _start_timer(step: Step, timeout: float) -> threading.Timer:
    timer = threading.Timer(timeout, lambda: step.cancel(timed_out(timeout, step.blocked())))
    timer.daemon = True
    timer.start()
    return timer


def _watching(watch: Callable[[], Watch]) -> Callable[[Step], None]:
    def on_tick(step: Step) -> None:
        if watch not in step.scratch:
            step.scratch[watch] = watch()
        step.scratch[watch](step.blocked)

    return on_tick
