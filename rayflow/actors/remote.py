"""The host of devices that are Ray actors."""

from __future__ import annotations

import contextlib
import itertools
import threading
import time
import weakref
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import cloudpickle
import ray

from rayflow import errors
from rayflow.actors import cluster, driver_calls
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import Blocked, DeviceLostError, RunError, timed_out
from rayflow.actors.fleet import Fleet
from rayflow.actors.host import DeviceCall, HostOptions, Watch
from rayflow.actors.step import TICK_SECONDS, Standstill
from rayflow.compiler.program import Program
from rayflow.kernels.driver import DriverFunction
from rayflow.kernels.registry import Array

# How long a run that is ending waits for its devices to stop, which they do between kernels.
_SECONDS_TO_STOP = 60.0
_SECONDS_TO_STOP_IN_A_HURRY = 1.0

# Actors serve one session after another, so these are unique in the process.
_program_numbers = itertools.count()
_step_numbers = itertools.count()


@dataclass(eq=False)
class _Loaded:
    """A step's programs. They go to the actors at the first run, and again after those have been replaced."""

    programs: Mapping[int, Program]
    number: int = field(default_factory=lambda: next(_program_numbers))
    generation: int = -1
    lock: threading.Lock = field(default_factory=threading.Lock)


@dataclass
class _Run:
    number: int
    devices: list[int]
    # The calls that have not returned, with their devices.
    pending: dict[Any, int] = field(default_factory=dict)
    outcomes: dict[int, Any] = field(default_factory=dict)
    sent: bool = False


class ActorHost:
    """A `Host` that sends one message to each device that takes part in a step."""

    def __init__(self, options: HostOptions, seed: int) -> None:
        self.seed = seed
        self.answer_call: driver_calls.Answerer = driver_calls.answer_afresh
        # Off while steps are being run for a second time.
        self.counts_steps = True
        self._fleet = Fleet(options)
        self._generation = 0
        self._forgotten: list[deque[int]] = [deque() for _ in options.names]
        self._servers: dict[int, threading.Thread] = {}
        self._lock = threading.Lock()
        self._runs: dict[int, _Run] = {}
        cluster.open_sessions.add(self.close)
        try:
            self._fleet.start(seed)
        except BaseException:
            self.close()
            raise

    @property
    def devices(self) -> list[DeviceAttributes]:
        return self._fleet.devices

    @property
    def losses(self) -> list[str]:
        return list(self._fleet.lost.values())

    def load(self, programs: Mapping[int, Program]) -> _Loaded:
        loaded = _Loaded(programs)
        for device in programs:
            weakref.finalize(loaded, self._forgotten[device].append, loaded.number).atexit = False
        return loaded

    def _send_programs(self, loaded: _Loaded) -> None:
        with loaded.lock:
            generation = self._generation
            if loaded.generation == generation:
                return
            calls = {}
            for device, program in loaded.programs.items():
                actor = self._fleet.actor(device)
                calls[device] = actor.load.remote(loaded.number, _pickled(program), _drained(self._forgotten[device]))
                if any(isinstance(bound, DriverFunction) for bound in program.bindings.values()):
                    with self._lock:
                        if device not in self._servers:
                            self._servers[device] = driver_calls.serve(
                                actor, self._fleet.openings[device], self.answer_call
                            )
            self._fleet.results(calls)
            loaded.generation = generation

    # Running

    def run(
        self, loaded: _Loaded, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 1
    ) -> list[Array]:
        programs, fleet = loaded.programs, self._fleet
        fleet.step += self.counts_steps
        if loaded.generation != self._generation:
            self._send_programs(loaded)
        times = times if len(programs) == 1 else 1
        run = self._runs[threading.get_ident()] = _Run(next(_step_numbers), list(programs))
        try:
            for device, program in programs.items():
                taken = [feeds[at] for at in program.feeds]
                run.pending[fleet.actor(device).run.remote(run.number, loaded.number, taken, times)] = device
            run.sent = True
            in_time = self._await(run, timeout, watch)
        except BaseException as error:
            hurried = isinstance(error, DeviceLostError) or not isinstance(error, Exception)
            self._abort(run, _SECONDS_TO_STOP_IN_A_HURRY if hurried else _SECONDS_TO_STOP)
            raise
        finally:
            del self._runs[threading.get_ident()]
        if not in_time:
            blocked = self._abort(run, _SECONDS_TO_STOP_IN_A_HURRY)
            # A step that got to its end meanwhile has taken its input, so its results must not be dropped.
            if run.pending or any(isinstance(outcome, RunError) for outcome in run.outcomes.values()):
                raise timed_out(timeout or 0, blocked)
        values: dict[int, Array] = {}
        for device, outcome in run.outcomes.items():
            values.update(zip(programs[device].fetches, outcome, strict=True))
        return [values[at] for at in range(len(values))]

    def _await(self, run: _Run, timeout: float | None, watch: Callable[[], Watch]) -> bool:
        """Collect the outcomes, and raise the first failure. False if the time runs out."""
        deadline = time.monotonic() + (timeout or float("inf"))
        watching = None
        while run.pending:
            left = deadline - time.monotonic()
            if left <= 0:
                return False
            done, _ = ray.wait(list(run.pending), timeout=min(left, TICK_SECONDS))
            if not done:
                # Even one that has done its part may be lost before its last tensors arrive.
                self._fleet.check(run.devices)
                watching = watching or watch()
                watching(lambda: self._blocked(run))
            elif isinstance(outcome := self._collect(run, done[0]), RunError):
                raise outcome
        return True

    def _collect(self, run: _Run, call: Any) -> Any:
        device = run.pending[call]
        run.outcomes[device] = self._fleet.outcome(device, call)
        del run.pending[call]
        return run.outcomes[device]

    def _blocked(self, run: _Run) -> list[Blocked]:
        calls = {device: self._fleet.actor(device).standstills.remote([run.number]) for device in run.pending.values()}
        # A device that is frozen, or busy, must not hold up the timeout.
        ready, _ = ray.wait(list(calls.values()), num_returns=len(calls), timeout=TICK_SECONDS)
        answers = self._fleet.results({device: call for device, call in calls.items() if call in ready})
        return [wait for answer in answers.values() for still in answer.values() for wait in still.blocked]

    def _abort(self, run: _Run, seconds: float) -> list[Blocked]:
        """End a step on all its devices, and give them some time to stop. Returns what it was waiting in."""
        fleet, blocked = self._fleet, []
        with contextlib.suppress(RunError):
            alive = [device for device in run.devices if device not in fleet.lost]
            aborts = {fleet.actor(device).abort.remote(run.number): device for device in alive}
            calls = [*aborts, *(call for call, device in run.pending.items() if device in alive)]
            for call in ray.wait(calls, num_returns=len(calls), timeout=seconds)[0] if calls else ():
                if call in run.pending:
                    self._collect(run, call)
                elif isinstance(waits := fleet.outcome(aborts[call], call), list):
                    blocked += waits
        return blocked

    def standstills(self) -> dict[int, list[Standstill]]:
        runs = {thread: (run, list(run.pending.values())) for thread, run in dict(self._runs).items() if run.sent}
        numbers = [run.number for run, _ in runs.values()]
        involved = {device for _, devices in runs.values() for device in devices}
        found = self._fleet.results({d: self._fleet.actor(d).standstills.remote(numbers) for d in involved})
        return {
            thread: [found[device][run.number] for device in devices]
            for thread, (run, devices) in runs.items()
            if devices and all(run.number in found[device] for device in devices)
        }

    # State

    def on_devices(self, calls: Mapping[int, DeviceCall]) -> dict[int, Any]:
        return self._fleet.results({d: self._fleet.actor(d).on_device.remote(call) for d, call in calls.items()})

    def tell_devices(self, calls: Mapping[int, DeviceCall]) -> None:
        for device, call in calls.items():
            with contextlib.suppress(RunError):
                self._fleet.actor(device).on_device.remote(call)

    def wipe(self) -> None:
        """End every run and forget all state. It also finds out which devices are lost."""
        self._call_survivors("wipe")

    def revive(self, keep_state: bool) -> None:
        if keep_state:
            self._call_survivors("ping")
            if not self._fleet.lost:
                return
        survivors = self._fleet.survivors() if keep_state else []
        self._fleet.start(self.seed, survivors)
        with self._lock:
            self._servers = {device: server for device, server in self._servers.items() if device in survivors}
            self._generation += 1

    def _call_survivors(self, method: str) -> None:
        calls = {}
        for device in self._fleet.survivors():
            with contextlib.suppress(DeviceLostError):
                calls[device] = getattr(self._fleet.actor(device), method).remote()
        for device, call in calls.items():
            with contextlib.suppress(DeviceLostError):
                self._fleet.results({device: call})

    def close(self) -> None:
        if not self._fleet.closed:
            self._fleet.closed = True
            cluster.open_sessions.discard(self.close)
            cluster.keeper.submit(self._give_back)

    def _give_back(self) -> None:
        self._fleet.give_back()
        for server in list(self._servers.values()):
            server.join(TICK_SECONDS)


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
