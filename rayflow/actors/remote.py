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
from functools import partial
from typing import Any

import cloudpickle
import ray

from rayflow import errors
from rayflow.actors import cluster, driver_calls
from rayflow.actors.device import Device, DeviceAttributes
from rayflow.actors.failures import Blocked, DeviceLostError, RunError, timed_out
from rayflow.actors.fleet import Fleet
from rayflow.actors.host import DeviceCall, Watch
from rayflow.actors.lane import Lane
from rayflow.actors.step import TICK_SECONDS, Standstill
from rayflow.actors.transport import in_one_layout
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


@dataclass(slots=True)
class _Run:
    number: int
    devices: list[int]
    lane: Lane | None
    # The devices that have not answered, each with its Ray call unless the step took the lane.
    pending: dict[int, Any] = field(default_factory=dict)
    outcomes: dict[int, Any] = field(default_factory=dict)
    sent: bool = False


class ActorHost:
    """A `Host` that sends one message to each device that takes part in a step."""

    def __init__(self, fleet: Fleet) -> None:
        self.names = fleet.names
        self.answer_call: driver_calls.Answerer = driver_calls.answer_afresh
        # Off while steps are being run for a second time.
        self.counts_steps = True
        self._fleet = fleet
        self._generation = 0
        self._forgotten: list[deque[int]] = [deque() for _ in self.names]
        self._servers: dict[int, threading.Thread] = {}
        self._lock = threading.Lock()
        self._runs: dict[int, _Run] = {}
        cluster.open_sessions.add(self.close)
        try:
            self._fleet.start()
        except BaseException:
            self.close()
            raise

    @property
    def seed(self) -> int:
        return self._fleet.seed

    @property
    def devices(self) -> list[DeviceAttributes]:
        self._fleet.reach(range(len(self.names)))
        return [self._fleet.devices[device] for device in range(len(self.names))]

    @property
    def losses(self) -> list[str]:
        return list(self._fleet.lost.values())

    def reseed(self, seed: int) -> None:
        self._fleet.seed = seed
        self.on_devices(dict.fromkeys(self._fleet.devices, partial(_set_seed, seed)))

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
            self._fleet.reach(loaded.programs)
            calls = {}
            for device, program in loaded.programs.items():
                seat = self._fleet.seat(device)
                calls[device] = seat.call("load", loaded.number, _pickled(program), _drained(self._forgotten[device]))
                if any(isinstance(bound, DriverFunction) for bound in program.bindings.values()):
                    with self._lock:
                        if device not in self._servers:
                            self._servers[device] = driver_calls.serve(seat, self.answer_call)
            self._fleet.results(calls)
            loaded.generation = generation

    # Running

    def run(
        self, loaded: _Loaded, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch], times: int = 0
    ) -> list[Array]:
        programs, fleet = loaded.programs, self._fleet
        fleet.step += self.counts_steps
        if loaded.generation != self._generation:
            self._send_programs(loaded)
        # The step of a queue runner would keep the lane for as long as its queue is full.
        lane = None if times else fleet.lane
        run = _Run(next(_step_numbers), list(programs), lane if lane and lane.enter(programs) else None)
        try:
            self._runs[threading.get_ident()] = run
            self._perform(run, loaded, feeds, timeout, watch, (len(programs) == 1 and times) or 1)
        finally:
            if run.lane:
                run.lane.leave()
            del self._runs[threading.get_ident()]
        values: dict[int, Array] = {}
        for device, outcome in run.outcomes.items():
            values.update(zip(programs[device].fetches, outcome, strict=True))
        return [values[at] for at in range(len(values))]

    def _perform(
        self,
        run: _Run,
        loaded: _Loaded,
        feeds: Sequence[Array],
        timeout: float | None,
        watch: Callable[[], Watch],
        times: int,
    ) -> None:
        try:
            self._fleet.check(run.devices)
            for device, program in loaded.programs.items():
                if run.lane:
                    run.pending[device] = None
                    run.lane.begin(run.number, loaded.number, device, program.take(feeds))
                else:
                    taken = [in_one_layout(feed) for feed in program.take(feeds)]
                    run.pending[device] = self._fleet.seat(device).call("run", run.number, loaded.number, taken, times)
            run.sent = True
            if self._await(run, timeout, watch):
                return
        except BaseException as error:
            hurried = isinstance(error, DeviceLostError) or not isinstance(error, Exception)
            self._abort(run, _SECONDS_TO_STOP_IN_A_HURRY if hurried else _SECONDS_TO_STOP)
            raise
        blocked = self._abort(run, _SECONDS_TO_STOP_IN_A_HURRY)
        # A step that got to its end meanwhile has taken its input, so its results must not be dropped.
        if run.pending or any(isinstance(outcome, RunError) for outcome in run.outcomes.values()):
            raise timed_out(timeout or 0, blocked)

    def _await(self, run: _Run, timeout: float | None, watch: Callable[[], Watch]) -> bool:
        """Collect the outcomes, and raise the first failure. False if the time runs out."""
        deadline = time.monotonic() + timeout if timeout else None
        watching = None
        while run.pending:
            left = TICK_SECONDS if deadline is None else min(TICK_SECONDS, deadline - time.monotonic())
            if left <= 0:
                return False
            outcomes = self._collect(run, left)
            for outcome in outcomes:
                if isinstance(outcome, RunError):
                    raise outcome
            if run.pending and (self._fleet.lost or not outcomes):
                # Even one that has done its part may be lost before its last tensors arrive.
                self._fleet.check(run.devices)
            if not outcomes:
                watching = watching or watch()
                watching(lambda: self._blocked(run))
        return True

    def _collect(self, run: _Run, seconds: float) -> list[Any]:
        """The outcomes that come in, after a wait of up to `seconds` for the first."""
        fleet, outcomes = self._fleet, []
        if run.lane:
            for device, values in run.lane.outcomes(seconds):
                if values is None:
                    values = fleet.outcome(device, fleet.seat(device).call("collect", run.number))
                outcomes.append((device, values))
        else:
            devices = {call: device for device, call in run.pending.items()}
            for call in ray.wait(list(devices), timeout=seconds)[0]:
                outcomes.append((devices[call], fleet.outcome(devices[call], call)))
        for device, outcome in outcomes:
            run.outcomes[device] = outcome
            del run.pending[device]
        return [outcome for _, outcome in outcomes]

    def _blocked(self, run: _Run) -> list[Blocked]:
        calls = {device: self._fleet.seat(device).call("standstills", [run.number]) for device in run.pending}
        # A device that is frozen, or busy, must not hold up the timeout.
        ready, _ = ray.wait(list(calls.values()), num_returns=len(calls), timeout=TICK_SECONDS)
        answers = self._fleet.results({device: call for device, call in calls.items() if call in ready})
        return [wait for answer in answers.values() for still in answer.values() for wait in still.blocked]

    def _abort(self, run: _Run, seconds: float) -> list[Blocked]:
        """End a step on all its devices, and give them some time to stop. Returns what it was waiting in."""
        fleet, blocked, deadline = self._fleet, [], time.monotonic() + seconds
        with contextlib.suppress(RunError):
            aborts = {fleet.seat(at).call("abort", run.number): at for at in run.devices if at not in fleet.lost}
            for call in ray.wait(list(aborts), num_returns=len(aborts), timeout=seconds)[0] if aborts else ():
                if isinstance(waits := fleet.outcome(aborts[call], call), list):
                    blocked += waits
            while run.pending.keys() - fleet.lost.keys() and (left := deadline - time.monotonic()) > 0:
                fleet.check(())
                self._collect(run, min(left, TICK_SECONDS))
        return blocked

    def standstills(self) -> dict[int, list[Standstill]]:
        runs = {thread: (run, list(run.pending)) for thread, run in dict(self._runs).items() if run.sent}
        numbers = [run.number for run, _ in runs.values()]
        involved = {device for _, devices in runs.values() for device in devices}
        found = self._fleet.results({d: self._fleet.seat(d).call("standstills", numbers) for d in involved})
        return {
            thread: [found[device][run.number] for device in devices]
            for thread, (run, devices) in runs.items()
            if devices and all(run.number in found[device] for device in devices)
        }

    def bytes_sent(self) -> dict[int, dict[str, int]]:
        """How much each device has sent to the others, by "pipe" and by "ray"."""
        return self._fleet.results({d: self._fleet.seat(d).call("bytes_sent") for d in self._fleet.survivors()})

    # State

    def on_devices(self, calls: Mapping[int, DeviceCall]) -> dict[int, Any]:
        self._fleet.reach(calls)
        return self._fleet.results({d: self._fleet.seat(d).call("on_device", call) for d, call in calls.items()})

    def tell_devices(self, calls: Mapping[int, DeviceCall]) -> None:
        for device, call in calls.items():
            with contextlib.suppress(RunError, KeyError):
                self._fleet.seat(device).call("on_device", call)

    def wipe(self) -> None:
        """End every run and forget all state. It also finds out which devices are lost."""
        self._call_survivors("wipe")

    def revive(self, keep_state: bool) -> None:
        if keep_state:
            self._call_survivors("ping")
            if not self._fleet.lost:
                return
        survivors = self._fleet.survivors() if keep_state else []
        self._fleet.start(survivors)
        with self._lock:
            self._servers = {device: server for device, server in self._servers.items() if device in survivors}
            self._generation += 1

    def _call_survivors(self, method: str) -> None:
        calls = {}
        for device in self._fleet.survivors():
            with contextlib.suppress(DeviceLostError):
                calls[device] = self._fleet.seat(device).call(method)
        for device, call in calls.items():
            with contextlib.suppress(DeviceLostError):
                self._fleet.results({device: call})

    def close(self, waits: bool = False) -> None:
        if not self._fleet.closed:
            self._fleet.closed = True
            cluster.open_sessions.discard(self.close)
            cluster.keeper.submit(self._give_back)
        if waits and not self._fleet.private:  # The caller may shut its Ray down next.
            cluster.keeper.catch_up()

    def _give_back(self) -> None:
        self._fleet.give_back()
        for server in list(self._servers.values()):
            server.join(TICK_SECONDS)


def _set_seed(seed: int, device: Device) -> None:
    device.seed = seed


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
