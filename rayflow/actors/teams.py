"""A step of several devices that are all in the driver's process, such as the CPU and the GPUs."""

from __future__ import annotations

import threading
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

from rayflow import errors
from rayflow.actors.device import Device
from rayflow.actors.exchange import ExchangingStep, Use, runs_of
from rayflow.actors.failures import Blocked, RunError, as_run_error, session_closed
from rayflow.actors.step import TICK_SECONDS
from rayflow.actors.strands import Strand
from rayflow.compiler.program import Program
from rayflow.kernels.registry import Array


class Team:
    """One step's programs, loaded on their devices."""

    def __init__(self, devices: Sequence[Device], programs: Mapping[int, Program]) -> None:
        self.devices = devices
        self.programs = programs
        self.loaded = {at: devices[at].load(program) for at, program in programs.items()}


class TeamRun:
    """One run of a team. Each device's part has a thread while it computes, since reading from a GPU blocks."""

    def __init__(self, team: Team, pool: Executor) -> None:
        self.names = [device.name for device in team.devices]
        self._team, self._pool = team, pool
        self._steps = {at: ExchangingStep(team.devices[at], 0, self) for at in team.programs}
        self._values: dict[int, Array] = {}
        self._failures: list[RunError] = []
        self._ended = threading.Semaphore(0)

    def send(self, target: int, step: int, express: bool, uses: list[Use], values: list[Array]) -> None:
        """See `Transport`."""
        self._steps[target].deliver(uses, values)

    def blocked(self) -> list[Blocked]:
        """The ops that it is waiting in."""
        return [wait for step in self._steps.values() for wait in step.blocked()]

    def cancel(self, reason: RunError) -> None:
        """Make every part end."""
        for step in self._steps.values():
            step.cancel(reason)

    def finish(self, feeds: Sequence[Array], on_tick: Callable[[], None]) -> list[Array]:
        """Run it to its end, and return the fetched values."""
        for step in self._steps.values():
            step.device.steps[step] = threading.get_ident()
            if step.device.closed:
                step.cancel(session_closed())
        for at, step in self._steps.items():
            self._resume(at, runs_of(self._team.loaded[at], step, self._team.programs[at].take(feeds), 1))
        try:
            for _ in self._steps:
                while not self._ended.acquire(timeout=TICK_SECONDS):
                    on_tick()
        except BaseException:
            self.cancel(RunError(errors.CANCELLED, "The run was cancelled."))
            raise
        if self._failures:
            raise self._failures[0] from self._failures[0].__cause__
        return [self._values.pop(at) for at in range(len(self._values))]

    def _resume(self, at: int, strand: Strand) -> None:
        self._pool.submit(self._advance, at, strand)

    def _advance(self, at: int, strand: Strand) -> None:
        step = self._steps[at]
        try:
            return step.advance(strand, partial(self._resume, at, strand))
        except StopIteration as end:
            self._values.update(zip(self._team.programs[at].fetches, end.value, strict=True))
        except BaseException as error:  # Even a SystemExit in a user's function has to end the run.
            self._failures.append(as_run_error(error, step.device.name))  # type: ignore[arg-type]
            self.cancel(RunError(errors.CANCELLED, "Another device's part of the run failed."))
        del step.device.steps[step]
        self._ended.release()
