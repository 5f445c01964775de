"""A step that hands tensors to other devices."""

from __future__ import annotations

import threading
from collections import Counter, defaultdict
from collections.abc import Generator, Sequence
from typing import Any, Protocol, TypeAlias

from rayflow.actors.device import Device
from rayflow.actors.step import Step
from rayflow.actors.strands import Arrival
from rayflow.kernels.registry import Array, Wait

# An edge, how often it has been used before in this step, and the value.
Parcel: TypeAlias = tuple[int, int, Array]


class Transport(Protocol):
    """The way to a session's other devices."""

    @property
    def names(self) -> Sequence[str]:
        """The names of all the devices."""

    def send(self, target: int, step: int, parcels: list[Parcel]) -> None:
        """Have `ExchangingStep.deliver` called on a device, in any order. It does not wait for that."""


class ExchangingStep(Step):
    """It exists from its first message, which may come before the order to run it."""

    def __init__(self, device: Device, number: int, transport: Transport) -> None:
        super().__init__(device)
        self._number = number
        self._transport = transport
        self._uses: Counter[int] = Counter()
        self._outbox: dict[int, list[Parcel]] = defaultdict(list)
        self._lock = threading.Lock()
        self._arrived: dict[tuple[int, int], Array] = {}
        self._awaited: dict[tuple[int, int], Wait] = {}

    def _next_use(self, edge: int) -> tuple[int, int]:
        self._uses[edge] += 1
        return edge, self._uses[edge]

    def send(self, target: int, edge: int, value: Array) -> None:
        """Send a value at the next `flush`, together with the others for that device."""
        self._outbox[target].append((*self._next_use(edge), value))

    def flush(self) -> None:
        while self._outbox:
            target, parcels = self._outbox.popitem()
            self._transport.send(target, self._number, parcels)

    def receive(self, source: int, edge: int) -> Generator[Wait, None, Array]:
        """The next value of an edge."""
        key = self._next_use(edge)
        with self._lock:
            if key in self._arrived:
                return self._arrived.pop(key)
            wait = self._awaited[key] = Arrival(lambda: f"waits to hear of it from {self._transport.names[source]}")
        yield wait
        with self._lock:
            return self._arrived.pop(key)

    def deliver(self, parcels: list[Parcel]) -> None:
        """Take in what another device sent."""
        with self._lock:
            self._arrived.update({(edge, use): value for edge, use, value in parcels})
            waits: list[Any] = [self._awaited.pop((edge, use), None) for edge, use, _ in parcels]
        for wait in filter(None, waits):
            wait.set_result(None)
