"""The host of devices that are Ray actors."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cloudpickle
import ray

from rayflow import errors
from rayflow.actors import cluster, driver_calls
from rayflow.actors.actor import RayTransport
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import Blocked, RunError, session_closed, timed_out
from rayflow.actors.host import Watch
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.step import TICK_SECONDS
from rayflow.compiler.program import Program, ResourceSpec
from rayflow.kernels.driver import DriverFunction
from rayflow.kernels.registry import Array
from rayflow.kernels.resources import State

# How long a run that is ending waits for its devices to stop, which they do between kernels.
_SETTLE_SECONDS = 60.0
_SETTLE_SECONDS_AFTER_INTERRUPT = 1.0

# Actors serve one session after another, so these are unique in the process.
_program_numbers = itertools.count()
_step_numbers = itertools.count()


@dataclass(frozen=True)
class _Loaded:
    number: int
    programs: Mapping[int, Program]


class ActorHost:
    """A `Host` that sends one message to each device that takes part in a step."""

    def __init__(self, target: str, names: Sequence[str], seed: int, threads: int, start_seconds: float) -> None:
        self._closed = False
        self._steps_begun = 0
        self._forgotten: list[deque[int]] = [deque() for _ in names]
        self._servers: dict[int, threading.Thread] = {}
        self._connection = cluster.keeper.call(lambda: cluster.connect(target))
        self._actors = cluster.keeper.call(lambda: cluster.take_actors(len(names), threads or 1))
        cluster.open_sessions.add(self.close)
        try:
            self.devices = self._open(names, seed, threads, start_seconds or cluster.start_seconds(len(names)))
        except BaseException:
            for actor in self._actors:
                ray.kill(actor)
            self.close()
            raise

    def _open(self, names: Sequence[str], seed: int, threads: int, seconds: float) -> list[DeviceAttributes]:
        private = cluster.is_private()
        share = threads or (max(1, cluster.cores() // len(names)) if private else 1)
        transport, surroundings = RayTransport(names, self._actors), Surroundings.here() if private else None
        calls = [actor.open.remote(at, transport, seed, share, surroundings) for at, actor in enumerate(self._actors)]
        started, _ = ray.wait(calls, num_returns=len(calls), timeout=seconds)
        if len(started) < len(calls):
            raise errors.ResourceExhaustedError(
                None,
                None,
                f"Only {len(started)} of {len(calls)} devices started within {seconds:g} s. Each asks Ray for "
                f"{0 if private else share} CPU. The cluster has {cluster.cores()}, of which "
                f"{ray.available_resources().get('CPU', 0):g} are free now. Ask for fewer devices, close other "
                "sessions, add nodes, or raise ConfigProto(start_timeout_in_ms=...).",
            )
        try:
            return ray.get(calls)
        except ray.exceptions.RayError as error:
            raise errors.UnavailableError(None, None, f"A device could not start: {error}") from error

    def _actor(self, device: int) -> Any:
        if self._closed:
            raise session_closed()
        # Ray would answer a call after `ray.shutdown()` by starting anew, with its default settings.
        if not ray.is_initialized():
            raise RunError(errors.UNAVAILABLE, "Ray has been shut down, and the session's devices with it.")
        return self._actors[device]

    def _outcome(self, device: int, call: Any) -> Any:
        """What a call returns, which may be a RunError."""
        try:
            outcome = ray.get(call)
        except ray.exceptions.RayError as error:
            where = self.devices[device]
            outcome = (
                session_closed()
                if self._closed
                else RunError(
                    errors.UNAVAILABLE,
                    f"Device {where.name} (process {where.pid} on node {where.node}) was lost by step "
                    f"{self._steps_begun} of this session, and its state with it.",
                )
            )
            outcome.__cause__ = error
        if isinstance(outcome, RunError) and outcome.remote_traceback:
            outcome.__cause__ = Exception(f"On {outcome.device}:\n{outcome.remote_traceback}")
        return outcome

    def _results(self, calls: Mapping[int, Any]) -> dict[int, Any]:
        outcomes = {device: self._outcome(device, call) for device, call in calls.items()}
        for outcome in outcomes.values():
            if isinstance(outcome, RunError):
                raise outcome
        return outcomes

    def load(self, programs: Mapping[int, Program]) -> _Loaded:
        loaded = _Loaded(next(_program_numbers), programs)
        calls = {}
        for device, program in programs.items():
            actor, forgotten = self._actor(device), self._forgotten[device]
            weakref.finalize(loaded, forgotten.append, loaded.number)
            calls[device] = actor.load.remote(loaded.number, _pickled(program), _drained(forgotten))
            if device not in self._servers and any(isinstance(x, DriverFunction) for x in program.bindings.values()):
                self._servers[device] = driver_calls.serve(actor)
        self._results(calls)
        return loaded

    def run(
        self, loaded: _Loaded, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 1
    ) -> list[Array]:
        number, programs = next(_step_numbers), loaded.programs
        self._steps_begun += 1
        times = times if len(programs) == 1 else 1
        pending: dict[Any, int] = {}
        outcomes: dict[int, Any] = {}
        try:
            for device, program in programs.items():
                taken = [feeds[at] for at in program.feeds]
                pending[self._actor(device).run.remote(number, loaded.number, taken, times)] = device
            in_time = self._await(number, pending, outcomes, timeout, watch)
        except BaseException as error:
            seconds = _SETTLE_SECONDS if isinstance(error, Exception) else _SETTLE_SECONDS_AFTER_INTERRUPT
            self._abort(number, list(programs), pending, outcomes, seconds)
            raise
        if not in_time:
            blocked = self._abort(number, list(programs), pending, outcomes, _SETTLE_SECONDS_AFTER_INTERRUPT)
            # A step that got to its end meanwhile has taken its input, so its results must not be dropped.
            if pending or any(isinstance(outcome, RunError) for outcome in outcomes.values()):
                raise timed_out(timeout or 0, blocked)
        values = {
            at: value for d, outcome in outcomes.items() for at, value in zip(programs[d].fetches, outcome, strict=True)
        }
        return [values[at] for at in range(len(values))]

    def _await(
        self,
        number: int,
        pending: dict[Any, int],
        outcomes: dict[int, Any],
        timeout: float | None,
        watch: Callable[[], Watch],
    ) -> bool:
        """Move each pending call to `outcomes`, and raise the first failure. False if the time runs out."""
        deadline = time.monotonic() + (timeout or float("inf"))
        watching = None
        while pending:
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            done, _ = ray.wait(list(pending), timeout=min(left, TICK_SECONDS))
            if done:
                device = pending.pop(done[0])
                outcomes |= self._results({device: done[0]})
                continue
            # A device that has done its part may be lost before its last tensors arrive.
            self._results({device: self._actor(device).ping.remote() for device in outcomes})
            watching = watching or watch()
            watching(lambda: self._blocked(number, list(pending.values())))
        return True

    def _blocked(self, number: int, devices: list[int]) -> list[Blocked]:
        answers = self._results({device: self._actor(device).blocked.remote(number) for device in devices})
        return [wait for waits in answers.values() for wait in waits]

    def _abort(
        self, number: int, devices: list[int], pending: dict[Any, int], outcomes: dict[int, Any], seconds: float
    ) -> list[Blocked]:
        """End a step on all its devices, and give them some time to stop. Returns what it was waiting in."""
        blocked = []
        with contextlib.suppress(RunError):
            aborts = {self._actor(device).abort.remote(number): device for device in devices}
            calls = [*aborts, *pending]
            for call in ray.wait(calls, num_returns=len(calls), timeout=seconds)[0]:
                if call in pending:
                    device = pending.pop(call)
                    outcomes[device] = self._outcome(device, call)
                elif isinstance(waits := self._outcome(aborts[call], call), list):
                    blocked += waits
        return blocked

    def snapshot(self, specs: Mapping[int, Sequence[ResourceSpec]]) -> dict[int, list[State]]:
        return self._results({d: self._actor(d).on_device.remote("snapshot", specs[d]) for d in specs})

    def restore(self, specs: Mapping[int, Sequence[ResourceSpec]], states: Mapping[int, Sequence[State]]) -> None:
        self._results({d: self._actor(d).on_device.remote("restore", specs[d], states[d]) for d in specs})

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            cluster.open_sessions.discard(self.close)
            cluster.keeper.submit(self._give_back)

    def _give_back(self) -> None:
        cluster.give_back(self._actors, self._connection)
        for server in self._servers.values():
            server.join(TICK_SECONDS)
        self._actors = []


def _pickled(program: Program) -> bytes:
    try:
        return cloudpickle.dumps(program)
    except Exception as error:
        raise RunError(
            errors.INVALID_ARGUMENT,
            f"The step cannot be sent to its device: {error}. A py_func with stateful=False travels by cloudpickle; "
            "with stateful=True it stays in the driver.",
        ) from error


def _drained(items: deque[int]) -> list[int]:
    taken: list[int] = []
    with contextlib.suppress(IndexError):
        while True:
            taken.append(items.popleft())
    return taken
