"""A lock for state that several busy threads use once for each record."""

from __future__ import annotations

import threading
import time

_FIRST_PAUSE_SECS = 0.00005
_LONGEST_PAUSE_SECS = 0.002


class BackoffLock:
    """A lock whose waiters sleep and try again.

    A thread that waits in `threading.Lock` gets it while it lacks the interpreter's lock, so the running thread must
    wait at its next turn, and from then on they switch at every turn. That made four runner threads three times as
    slow as one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()

    def __enter__(self) -> None:
        pause = _FIRST_PAUSE_SECS
        while not self._lock.acquire(False):
            time.sleep(pause)
            pause = min(2 * pause, _LONGEST_PAUSE_SECS)

    def __exit__(self, *exception: object) -> None:
        self._lock.release()
