"""The host of devices in the driver's own process. A step of one device runs on the thread that asked for it."""

from __future__ import annotations

import functools
import socket
import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from types import GeneratorType
from typing import Any

from rayflow.actors.device import Device
from rayflow.actors.failures import as_run_error, session_closed, timed_out
from rayflow.actors.host import DeviceCall, Watch
from rayflow.actors.step import Standstill, Step
from rayflow.actors.teams import Team, TeamRun
from rayflow.compiler.program import Program
from rayflow.kernels.driver import DriverFunction, call_here
from rayflow.kernels.registry import Array

_MAX_RUNNING_PARTS = 256


def _call_here(function: DriverFunction, *args: Any, element: int | None = None) -> Future[Any]:
    return call_here(lambda: function.function(*args), catching=Exception)


class LocalHost:
    """A `Host` that does not import Ray."""

    def __init__(self, ordinals: Mapping[str, int], seed: int, threads: int) -> None:
        """`ordinals` has the devices' names. With `threads`, BLAS is limited to that many until `close`."""
        node = socket.gethostname()
        self._devices = [Device(name, seed, _call_here, node, ordinal=at) for name, at in ordinals.items()]
        self._pool = ThreadPoolExecutor(_MAX_RUNNING_PARTS, "rayflow step")
        self.seed = seed
        self.names: Sequence[str] = list(ordinals)
        self.losses: list[str] = []
        self.devices = [device.attributes() for device in self._devices]
        self._thread_limit = None
        if threads:
            from threadpoolctl import threadpool_limits

            self._thread_limit = threadpool_limits(threads)

    def reseed(self, seed: int) -> None:
        self.seed = seed
        for device in self._devices:
            device.seed = seed

    def load(self, programs: Mapping[int, Program]) -> Any:
        at, program = next(iter(programs.items()))
        try:
            if len(programs) > 1:
                return Team(self._devices, programs)
            return self._devices[at], self._devices[at].load(program), program.feeds
        except Exception as error:
            raise as_run_error(error, self.names[at]) from error

    def run(
        self, loaded: Any, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 0
    ) -> list[Array]:
        if type(loaded) is Team:
            return self._run_team(loaded, feeds, timeout, watch)
        device, program, taken = loaded
        if len(taken) != len(feeds):
            feeds = [feeds[at] for at in taken]
        step = Step(device)
        timer = _start_timer(step, timeout) if timeout else None
        device.steps[step] = threading.get_ident()
        try:
            if device.closed:
                raise session_closed()
            while True:
                results = device.call(program.entry, step, feeds)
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

    def _run_team(
        self, team: Team, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch]
    ) -> list[Array]:
        run, watching = TeamRun(team, self._pool), functools.cache(watch)
        timer = _start_timer(run, timeout) if timeout else None
        try:
            return run.finish(feeds, lambda: watching()(run.blocked))
        finally:
            if timer:
                timer.cancel()

    def standstills(self) -> dict[int, list[Standstill]]:
        found: dict[int, list[Any]] = {}
        for device in self._devices:
            for step, thread in dict(device.steps).items():
                found.setdefault(thread, []).append(step.standstill())
        return {thread: stills for thread, stills in found.items() if all(stills)}

    def on_devices(self, calls: Mapping[int, DeviceCall]) -> dict[int, Any]:
        results = {}
        for at, call in calls.items():
            try:
                results[at] = call(self._devices[at])
            except Exception as error:
                failure = as_run_error(error, self.names[at])
                raise failure from failure.__cause__
        return results

    def tell_devices(self, calls: Mapping[int, DeviceCall]) -> None:
        self.on_devices(calls)

    def revive(self, keep_state: bool) -> None:
        """Its devices are never lost."""

    def close(self, waits: bool = False) -> None:
        for device in self._devices:
            device.close()
        if self._thread_limit:
            self._thread_limit.restore_original_limits()


def _start_timer(step: Step | TeamRun, timeout: float) -> threading.Timer:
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
