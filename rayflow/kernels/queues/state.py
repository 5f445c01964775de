"""A queue on its device: its elements, and the ops that wait on it."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar

import numpy as np

from rayflow.errors import CancelledError, OutOfRangeError
from rayflow.kernels.queues.elements import Elements
from rayflow.kernels.queues.locks import BackoffLock
from rayflow.kernels.queues.stores import Rows, Store, joined
from rayflow.kernels.registry import Wait
from rayflow.kernels.resources import Resource, State

_Result = TypeVar("_Result")
Waiting: TypeAlias = Generator[Wait, Any, _Result]


@dataclass(eq=False)
class _Enqueue:
    """An enqueue that did not fit. `rows` are those that have yet to go in."""

    rows: Rows
    wait: Wait
    woken: bool = False
    cancelled: bool = False


@dataclass(eq=False)
class _Dequeue:
    """A dequeue that is not over. It ends with `rows`, or without them if the queue closes."""

    count: int
    up_to: bool
    wait: Wait | None = None
    rows: Rows | None = None
    answered: bool = False


class QueueState(Resource):
    """A bounded queue that serves its waiting ops in order.

    Two rules make cancelling and snapshots simple. A dequeue takes nothing until it can take all that it wants,
    and while it waits the queue may hold that many more elements. A waiting enqueue is woken when its rows fit,
    but they go in only when it resumes or another op moves the queue on.
    """

    def __init__(
        self, elements: Elements, new_store: Callable[[Rows], Store], capacity: int, min_after_dequeue: int = 0
    ) -> None:
        self.elements = elements
        self._new_store = new_store
        self._store = new_store(elements.no_rows())
        self._capacity = math.inf if capacity < 0 else capacity
        self._min_after_dequeue = min_after_dequeue
        self._lock = BackoffLock()
        self.closed = False
        self._enqueues: deque[_Enqueue] = deque()
        self._dequeues: deque[_Dequeue] = deque()
        self._wanted = 0  # By all of `_dequeues`.
        self._handed: list[_Dequeue] = []  # Those that have their rows, but have not resumed.

    def enqueue(self, rows: Rows) -> Waiting[None]:
        """Add rows, waiting for room. If it is cancelled part of the way, the rows that went in stay."""
        count, request = len(rows[0]), None
        with self._lock:
            if self.closed:
                raise CancelledError(None, None, f"{self.elements.queue} is closed, so it takes no more elements.")
            woken = self._fill()
            if count == 0 or (not self._enqueues and count <= self._room()):
                self._store.put(rows)
            else:
                request = _Enqueue(rows, Wait(lambda: f"waits for room in {self.describe()}"))
                self._enqueues.append(request)
            woken += self._advance()
        wake(woken)
        if request is not None:
            yield from self._finish_enqueue(request)

    def _finish_enqueue(self, request: _Enqueue) -> Waiting[None]:
        resumed = False
        try:
            if not request.woken:
                yield request.wait
            resumed = True
        finally:
            with self._lock:
                if resumed and request in self._enqueues:
                    self._admit(through=request)
                elif request in self._enqueues:
                    self._enqueues.remove(request)
                woken = self._advance()
            wake(woken)
        if request.cancelled:
            raise CancelledError(None, None, f"The enqueue was cancelled, because {self.elements.queue} was closed.")

    def dequeue(self, count: int, up_to: bool = False) -> Waiting[Rows]:
        """Remove `count` rows, waiting for them. With `up_to`, a closed queue gives what it has left."""
        if count == 0:
            return self.elements.no_rows()
        request = _Dequeue(count, up_to)
        with self._lock:
            woken = self._fill()
            if not self._dequeues and count <= self._available():
                request.rows, request.answered = self._store.take(count), True
                woken += self._fitting_enqueues()
            else:
                self._dequeues.append(request)
                self._wanted += count
                woken += self._advance()
            if not request.answered:
                request.wait = Wait(lambda: f"waits for {count} element{'s' * (count > 1)} from {self.describe()}")
        wake(woken)
        if request.wait is not None:
            yield from self._finish_dequeue(request, request.wait)
        if request.rows is None:
            raise OutOfRangeError(
                None,
                None,
                f"{self.elements.queue} is closed and has insufficient elements "
                f"(requested {count}, current size {self.size()}).",
            )
        return request.rows

    def _finish_dequeue(self, request: _Dequeue, wait: Wait) -> Waiting[None]:
        resumed = False
        try:
            yield wait
            resumed = True
        finally:
            with self._lock:
                if not request.answered:
                    self._dequeues.remove(request)
                    self._wanted -= request.count
                elif request in self._handed and request.rows is not None:
                    self._handed.remove(request)
                    if not resumed:
                        self._store.put_back(request.rows)
                woken = [] if resumed else self._advance()
            wake(woken)

    def close_queue(self, cancel_pending_enqueues: bool) -> None:
        """Refuse new enqueues. Dequeues fail once the elements, and the enqueues that still wait, are used up."""
        with self._lock:
            self.closed = True
            woken = self._advance()
            if cancel_pending_enqueues:
                for request in self._enqueues:
                    request.cancelled = True
                    woken += _waking(request)
                self._enqueues.clear()
                woken += self._advance()
        wake(woken)

    def size(self) -> int:
        """The number of elements, less those that a waiting dequeue has a claim on."""
        with self._lock:
            waiting = sum(len(request.rows[0]) for request in self._enqueues)
            fitting = int(min(waiting, max(0, self._room())))
            return self._store.size + fitting - min(self._wanted, self._available())

    def check_shared(self, create: Callable[[], Resource]) -> None:
        """Raise ValueError unless another op of the same shared name would create a queue like this."""
        other = create()
        theirs = other._definition() if isinstance(other, QueueState) else "no queue"
        if theirs != self._definition():
            raise ValueError(
                f"Ops with one shared_name must agree, but one is {self._definition()} and another is {theirs}."
            )

    def _definition(self) -> str:
        dtypes = ", ".join("string" if dtype.hasobject else dtype.name for dtype in self.elements.dtypes)
        return f"{self.elements.queue} (dtypes [{dtypes}], shapes {self.elements.shapes}, {self._limits()})"

    def _limits(self) -> str:
        capacity = "no limit" if self._capacity == math.inf else self._capacity
        reserve = f", min_after_dequeue {self._min_after_dequeue}" if self._min_after_dequeue else ""
        return f"capacity {capacity}{reserve}"

    def describe(self) -> str:
        """The queue as a message about a wait names it."""
        return f"{self.elements.queue} (size {self._store.size}, {self._limits()})"

    # The caller of each of these holds the lock.

    def _room(self) -> float:
        return self._capacity + self._wanted - self._store.size

    def _exhausted(self) -> bool:
        return self.closed and not self._enqueues

    def _available(self) -> int:
        return self._store.size if self._exhausted() else max(0, self._store.size - self._min_after_dequeue)

    def _advance(self) -> list[Wait]:
        """Move every waiting op on as far as it can go. Returns what to complete once the lock is released."""
        woken = self._fill()
        while self._dequeues and (self._dequeues[0].count <= self._available() or self._exhausted()):
            woken += self._answer(self._dequeues.popleft())
        return woken

    def _fill(self) -> list[Wait]:
        woken: list[Wait] = []
        while self._enqueues and self._room() > 0:
            request = self._enqueues[0]
            if len(request.rows[0]) <= self._room():
                self._admit(through=request)
                woken += _waking(request)
            else:
                count = int(self._room())
                self._store.put([column[:count] for column in request.rows])
                request.rows = [column[count:] for column in request.rows]
        return woken

    def _fitting_enqueues(self) -> list[Wait]:
        woken, room = [], self._room()
        for request in self._enqueues:
            room -= len(request.rows[0])
            if room < 0:
                break
            woken += _waking(request)
        return woken

    def _admit(self, through: _Enqueue) -> None:
        request = None
        while request is not through:
            request = self._enqueues.popleft()
            self._store.put(request.rows)

    def _answer(self, request: _Dequeue) -> list[Wait]:
        self._wanted -= request.count
        request.answered = True
        if request.count <= self._store.size or (request.up_to and self._store.size):
            request.rows = self._store.take(min(request.count, self._store.size))
        if request.wait is None:
            return []
        if request.rows is not None:
            self._handed.append(request)
        return [request.wait]

    def snapshot(self) -> State:
        with self._lock:
            handed = [request.rows for request in self._handed if request.rows is not None]
            rows = joined([*handed, self._store.rows(), *(request.rows for request in self._enqueues)])
            state = {"closed": np.array(self.closed), "draws": np.array(self._store.draws, np.int64)}
        return state | self.elements.to_state(rows)

    def restore(self, state: State) -> None:
        store = self._new_store(self.elements.no_rows())
        store.put(self.elements.from_state(state))
        store.draws = int(state["draws"])
        with self._lock:
            self._store, self.closed = store, bool(state["closed"])
            self._handed.clear()
            woken = self._advance()
        wake(woken)


def _waking(request: _Enqueue) -> list[Wait]:
    woken, request.woken = request.woken, True
    return [] if woken else [request.wait]


def wake(waits: list[Wait]) -> None:
    """Resume the ops that yielded these."""
    for wait in waits:
        if wait.set_running_or_notify_cancel():
            wait.set_result(None)
