"""Saving before the process ends, when it is sent SIGTERM."""

from __future__ import annotations

import logging
import signal
import threading
import time
from collections.abc import Callable
from types import FrameType
from typing import Any, NoReturn

_log = logging.getLogger("rayflow")

EXIT_STATUS = 128 + signal.SIGTERM
# How long a run has to end before the save is tried beside it, and how long that is tried.
GRACE_SECONDS = 3.0
LIMIT_SECONDS = 20.0


class Termination:
    """Turns SIGTERM into a save, and then SystemExit on the main thread.

    The best moment is the end of a run, where the owner calls `finish` if it sees `requested`. If none comes within
    `grace` seconds, a thread saves as soon as what is running is blocked or done, and interrupts the main one.

    Args:
        save: Called as `save(only_if_settled)`. It returns False if runs in progress kept it from saving.
    """

    def __init__(self, save: Callable[[bool], bool], grace: float) -> None:
        self.requested = False
        self.exiting = False
        self._save, self._grace = save, grace
        self._saving = threading.Lock()
        self._over = threading.Event()
        self._interrupting = self._removed = False
        self._previous: Any = None

    def install(self) -> None:
        """Handle the signal, unless this is not the main thread or the program ignores it."""
        previous = signal.getsignal(signal.SIGTERM)
        if _on_main_thread() and previous not in (signal.SIG_IGN, None):
            self._previous = previous
            signal.signal(signal.SIGTERM, self._handle)

    def stand_down(self) -> None:
        """Wait for a save that is under way, and make no other. A signal is now only noted."""
        self._over.set()
        with self._saving:
            pass

    def remove(self) -> None:
        """Give the signal back."""
        self.stand_down()
        self._removed = True
        if _on_main_thread() and signal.getsignal(signal.SIGTERM) == self._handle:
            signal.signal(signal.SIGTERM, self._previous)

    def _handle(self, number: int, frame: FrameType | None) -> None:
        if self._removed:  # From another thread, which cannot change handlers, or from under a later handler.
            signal.signal(signal.SIGTERM, self._previous)
            signal.raise_signal(signal.SIGTERM)
        elif not self.requested:
            self.requested = True
            threading.Thread(target=self._step_in, name="rayflow-termination", daemon=True).start()
        elif self._interrupting and not self._over.is_set():
            self.exit()

    def finish(self) -> None:
        """At the end of a run: on the main thread, save and exit."""
        if _on_main_thread() and not self._over.is_set():
            self.stand_down()
            self._try_saving(only_if_settled=False)
            self.exit()

    def _step_in(self) -> None:
        deadline = time.monotonic() + LIMIT_SECONDS
        self._over.wait(self._grace)
        with self._saving:
            while not self._over.is_set() and not self._try_saving(only_if_settled=True):
                if time.monotonic() > deadline:
                    _log.warning("SIGTERM: a run is stuck half-way, so the job will resume from its last checkpoint.")
                    break
            if not self._over.is_set():
                self._interrupting = True
                _signal_main_thread()

    def _try_saving(self, only_if_settled: bool) -> bool:
        """False if it is worth another try."""
        try:
            if not self._save(only_if_settled):
                return False
            _log.warning("SIGTERM: the job is saved, and the same command resumes it.")
        except Exception as error:
            _log.error("SIGTERM: the save failed, so the job will resume from its last checkpoint. %s", error)
        return True

    def exit(self) -> NoReturn:
        """End the program, after telling the handler that it had before."""
        self.exiting = True
        self.remove()
        if callable(self._previous):
            self._previous(signal.SIGTERM, None)
        raise SystemExit(EXIT_STATUS)

    def exit_if_requested(self) -> None:
        """After the session has closed: honour a signal that came too late for any run."""
        if self.requested and not self.exiting:
            self.exit()


def _on_main_thread() -> bool:
    return threading.current_thread() is threading.main_thread()


def _signal_main_thread() -> None:
    # Aimed at the thread where that is possible, since only then does it end a wait.
    if hasattr(signal, "pthread_kill"):
        signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGTERM)
    else:
        signal.raise_signal(signal.SIGTERM)
