"""A step that hands tensors to other devices."""

from __future__ import annotations

import threading
from collections.abc import Callable, Generator, Sequence
from types import GeneratorType
from typing import Protocol, TypeAlias

from rayflow.actors.device import Device
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.step import Step
from rayflow.actors.strands import Arrival, Strand
from rayflow.kernels.registry import Array, Wait

# An edge, and how often it has been used in this step.
Use: TypeAlias = tuple[int, int]


class Transport(Protocol):
    """The way to a session's other devices."""

    @property
    def names(self) -> Sequence[str]:
        """The names of all the devices."""

    def send(self, target: int, step: int, express: bool, uses: list[Use], values: list[Array]) -> None:
        """Have `ExchangingStep.deliver` called on a device, in any order. It does not wait for that."""


class ExchangingStep(Step):
    """It exists from its first message, which may come before the order to run it."""

    # For a step of the express lane, a way to take in what is about to arrive, which is cheaper than waiting for it.
    listen: Callable[[], None] | None = None

    def __init__(self, device: Device, number: int, transport: Transport) -> None:
        self.device = device
        self._number = number
        self._transport = transport
        self._counts: dict[int, int] = {}
        self._outbox: dict[int, tuple[list[Use], list[Array]]] = {}
        self._lock = threading.Lock()
        self._arrived: dict[Use, Array] = {}
        self._awaited: dict[Use, Wait] = {}

    def send(self, target: int, edge: int, value: Array) -> None:
        """Send a value at the next `flush`, together with the others for that device."""
        count = self._counts[edge] = self._counts.get(edge, 0) + 1
        uses, values = self._outbox.get(target) or self._outbox.setdefault(target, ([], []))
        uses.append((edge, count))
        values.append(value)

    def flush(self) -> None:
        while self._outbox:
            target, (uses, values) = self._outbox.popitem()
            self._transport.send(target, self._number, self.listen is not None, uses, values)

    def receive(self, source: int, edge: int) -> Generator[Wait, None, Array]:
        """The next value of an edge."""
        count = self._counts[edge] = self._counts.get(edge, 0) + 1
        use = edge, count
        if use not in self._arrived and self.listen:
            self.flush()
            self.listen()
        if use not in self._arrived:
            wait = Arrival(lambda: f"waits to hear of it from {self._transport.names[source]}")
            with self._lock:
                if missing := use not in self._arrived:
                    self._awaited[use] = wait
            if missing:
                yield wait
        return self._arrived.pop(use)

    def deliver(self, uses: list[Use], values: list[Array]) -> None:
        """Take in what another device sent."""
        with self._lock:
            self._arrived.update(zip(uses, values, strict=True))
            if not self._awaited:
                return
            waits = [self._awaited.pop(use) for use in uses if use in self._awaited]
        for wait in waits:
            wait.set_result(None)


def runs_of(program: LoadedProgram, step: ExchangingStep, feeds: Sequence[Array], times: int) -> Strand:
    """A program as a generator, which runs it some number of times and gives the last results."""
    for _ in range(times):
        results = program.entry(step, feeds)
        if type(results) is GeneratorType:
            results = yield from results
        if step.cancelled:
            break
    step.flush()
    return results
