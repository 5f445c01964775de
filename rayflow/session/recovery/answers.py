"""What the driver's Python functions have returned since the snapshot, so that a replay does not call them again."""

from __future__ import annotations

import hashlib
import threading
from collections import defaultdict, deque
from collections.abc import Callable, Hashable
from concurrent.futures import Future
from typing import Any

import numpy as np

from rayflow.errors import CancelledError
from rayflow.graph import nest


def size_of(value: Any) -> int:
    """About how many bytes some nested arrays take."""
    arrays: list[Any] = [np.asarray(leaf) for leaf in nest.flatten(value) if isinstance(leaf, (np.ndarray, np.generic))]
    return sum(100 + a.nbytes + (sum(map(len, a.flat)) if a.dtype.hasobject else 0) for a in arrays)


def _key(call: Any) -> Hashable:
    digest = hashlib.blake2b(digest_size=16)
    for argument in map(np.asarray, call.args):
        digest.update(repr((argument.dtype, argument.shape)).encode())
        digest.update(repr(argument.tolist()).encode() if argument.dtype.hasobject else argument.tobytes())
    return call.token, call.element, digest.digest()


class Answers:
    """The answers of one epoch. A call that was made before a fault gets the answer that it got then."""

    def __init__(self, answer_afresh: Callable[[Any], Future[Any]]) -> None:
        self._answer_afresh = answer_afresh
        self._lock = threading.Lock()
        self._given: list[tuple[Hashable, Future[Any]]] = []
        self._owed: dict[Hashable, deque[Future[Any]]] = defaultdict(deque)
        self._over = False
        self.size = 0

    def __call__(self, call: Any) -> Future[Any]:
        key = _key(call)
        with self._lock:
            if self._over:
                refusal: Future[Any] = Future()
                refusal.set_exception(CancelledError(None, None, "The device that asked is being restored."))
                return refusal
            answer = self._owed[key].popleft() if self._owed.get(key) else self._answer_afresh(call)
            self._given.append((key, answer))
        answer.add_done_callback(self._count)
        return answer

    def _count(self, answer: Future[Any]) -> None:
        self.size += 0 if answer.exception() else size_of(answer.result())

    def mark(self) -> tuple[int, int]:
        """The position now, for `forget_until`."""
        return len(self._given), self.size

    def forget_until(self, mark: tuple[int, int]) -> None:
        """Drop the answers that a snapshot has taken in."""
        with self._lock:
            del self._given[: mark[0]]
            self.size -= mark[1]

    def rewound(self) -> Answers:
        """The next epoch's, which owes all that this one has given, and then what it still owed."""
        successor = Answers(self._answer_afresh)
        with self._lock:
            self._over = True
            for key, answer in self._given:
                successor._owed[key].append(answer)
            for key, answers in self._owed.items():
                if answers:
                    successor._owed[key] += answers
        return successor
