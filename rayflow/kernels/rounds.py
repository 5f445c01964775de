"""Synchronous training by several drivers: the rounds in which their gradients are gathered, averaged and applied.

A replica's step notes the round, computes its gradients, is admitted to the round, deposits them and arrives. The
last to arrive applies their mean and finishes the round, which the others are waiting for.
"""

from __future__ import annotations

import threading
from collections.abc import Generator
from typing import Any

import numpy as np

from rayflow.errors import OutOfRangeError
from rayflow.kernels.registry import Array, StepContext, Wait, kernel
from rayflow.kernels.resources import Resource, State

# In place of a ticket, for gradients that come too late.
_DROPPED = -1


class _Transient(Resource):
    """It holds nothing between rounds."""

    def snapshot(self) -> State:
        return {}

    def restore(self, state: State) -> None:
        pass


@kernel("_Rounds")
class Rounds(_Transient):
    """Who has taken part in the current round. A session is known by its device."""

    def __init__(self, *, needed: int, replicas: int) -> None:
        self.needed, self.replicas = needed, replicas
        self.lock = threading.RLock()
        self.number = 0
        self.admitted: dict[int, object] = {}
        self.arrived: list[int] = []
        self._waits: list[Wait] = []
        self._sessions = self._ended = 0

    def join(self, device: object) -> None:
        with self.lock:
            # Once all have ended, the next to come starts another job.
            self._sessions, self._ended = self._sessions + 1, 0 if self._ended >= self.replicas else self._ended
            self._ended = min(self._ended, max(0, self.replicas - self._sessions))

    def leave(self, device: object, for_good: bool) -> None:
        with self.lock:
            self._sessions -= 1
            self._ended += for_good
            if len(self.arrived) == self.needed and self.admitted[self.arrived[-1]] is device:
                self.finish()  # It was applying the gradients.
            for ticket, holder in list(self.admitted.items()):
                if holder is device and ticket not in self.arrived:
                    del self.admitted[ticket]
            self._wake()

    def finish(self) -> None:
        """Begin the next round."""
        with self.lock:
            self.number, self.admitted, self.arrived = self.number + 1, {}, []
            self._wake()

    def _wake(self) -> None:
        waits, self._waits = self._waits, []
        for wait in waits:
            wait.set_result(None)

    def wait_for_end_of(self, number: int) -> Wait | None:
        """Something to wait on, or None if that round is over."""
        with self.lock:
            if self.number != number:
                return None
            if len(self.admitted) < self.needed and self.replicas - self._ended < min(self.needed, self.replicas):
                raise OutOfRangeError(
                    None,
                    None,
                    f"{self._ended} of the {self.replicas} replicas ended, so no further step can gather "
                    f"{self.needed} gradients. Left over: the examples of {len(self.arrived)} batches, whose gradients "
                    "were not applied, and any input that the other replicas have not read. Give them equal shards.",
                )
            self._waits.append(Wait(lambda: f"has {len(self.arrived)} of {self.needed} replicas' gradients"))
            return self._waits[-1]


@kernel("_RoundNumber")
def round_number(rounds: Rounds) -> Array:
    return np.int64(rounds.number)


@kernel("_RoundAdmit")
def admit(rounds: Rounds, number: Array, *, step: StepContext) -> Array:
    with rounds.lock:
        if number != rounds.number or len(rounds.admitted) == rounds.needed:
            return np.int64(_DROPPED)
        ticket = min(set(range(rounds.needed)) - set(rounds.admitted))
        rounds.admitted[ticket] = step.device
        return np.int64(ticket)


@kernel("_RoundArrive")
def arrive(rounds: Rounds, ticket: Array) -> Array:
    """Whether this replica is the one to apply the gradients."""
    with rounds.lock:
        if int(ticket) not in rounds.admitted:
            return np.False_
        rounds.arrived.append(int(ticket))
        return np.bool_(len(rounds.arrived) == rounds.needed)


@kernel("_RoundFinish")
def finish(rounds: Rounds) -> None:
    rounds.finish()


@kernel("_RoundWait")
def wait(rounds: Rounds, number: Array, ticket: Array) -> Generator[Wait, Any, None]:
    # Where a round needs more gradients than there are replicas, the first to come go on to make those.
    if not 0 <= ticket < rounds.needed - rounds.replicas:
        while pending := rounds.wait_for_end_of(int(number)):
            yield pending


@kernel("_Accumulator")
class Accumulator(_Transient):
    """One Variable's gradients, by ticket. Each is its replica's name, and values with or without indices."""

    def __init__(self) -> None:
        self.deposits: dict[int, tuple[str, list[Array]]] = {}


@kernel("_AccumulatorPut")
def put(accumulator: Accumulator, ticket: Array, *parts: Array, replica: str) -> None:
    if ticket != _DROPPED:
        accumulator.deposits[int(ticket)] = replica, [part.copy() for part in parts]


@kernel("_AccumulatorMean", many=True)
def mean(accumulator: Accumulator, *, xp: Any) -> list[Array]:
    """They are added in the order of the replicas' names, so the bits do not depend on who came first."""
    deposits, accumulator.deposits = sorted(accumulator.deposits.values(), key=lambda deposit: deposit[0]), {}
    values, *indices = zip(*(parts for _, parts in deposits), strict=True)
    total = xp.concatenate(values) if indices else sum(values[1:], values[0])
    return [total / len(deposits), *map(xp.concatenate, indices)]
