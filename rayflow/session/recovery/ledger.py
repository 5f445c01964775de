"""Recovery's state machine: which runs may start, which a snapshot covers, and which must be replayed.

It does no I/O, reads no clock and takes no lock.
"""

from __future__ import annotations

import enum
import itertools
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

# Past this many bytes of feeds and of what Python functions returned, a snapshot is taken.
MAX_LOG_BYTES = 256 * 2**20
# So is one when the log would take this long to replay, unless snapshots would then take over 5% of the time.
REPLAY_SECONDS = 3.0
_RUN_SECONDS_PER_SNAPSHOT_SECOND = 20


class Phase(enum.Enum):
    """What the session is doing."""

    RUNNING = enum.auto()
    SETTLING = enum.auto()  # New runs are held back, for a snapshot.
    RESTORING = enum.auto()  # The devices' state is not to be trusted.
    REPLAYING = enum.auto()


class Kind(enum.Enum):
    """What becomes of a run at a fault."""

    LOGGED = "it changes state, so it is replayed"
    READING = "it changes nothing, so it is only tried again"
    RUNNER = "its queue runner is started again"
    SNAPSHOT = "it holds back the others, and is tried again"


@dataclass(eq=False)
class Run:
    """One call of the session's, through all its attempts."""

    kind: Kind
    action: Any
    size: int = 0
    plan: Any = None
    # Its place among all beginnings and endings, which tells what ran side by side.
    began: int | None = None
    ended: int | None = None
    seconds: float = 0.0
    failed: bool = False
    # The faults that it has met in a row, and how many other runs had ended by the last of them.
    interruptions: int = 0
    others_ended: int = 0
    # The secured snapshot holds all its effects.
    covered: bool = False
    # A replayed run is waiting for it, so it may go before the replay ends.
    needed_by_replay: bool = False


@dataclass(frozen=True)
class Cut:
    """A snapshot that has been taken, but is not yet safe from the loss of a device."""

    epoch: int
    covers: frozenset[Run]
    failures: int


class Ledger:
    """The log of runs since the secured snapshot, and the phase that the session is in."""

    def __init__(self) -> None:
        self.phase = Phase.RUNNING
        self.epoch = 0
        self.active: set[Run] = set()
        self.log: list[Run] = []
        self.snapshot: Any = None
        self.cut: Cut | None = None
        self.runners_may_start = False
        self._clock = itertools.count()
        self._bytes = 0
        self._seconds = 0.0
        self._snapshot_seconds = 0.0
        self._runs_ended = self._failures = self._failures_covered = 0

    # Runs

    def admits(self, run: Run) -> bool:
        """Whether an attempt at `run` may start now."""
        if self.phase is Phase.SETTLING:
            return run.kind is Kind.RUNNER and self.runners_may_start
        if self.phase is Phase.REPLAYING:
            return run.kind is Kind.RUNNER or run.needed_by_replay
        return self.phase is Phase.RUNNING

    def start(self, run: Run) -> None:
        """An attempt begins."""
        assert self.admits(run)
        self.active.add(run)
        if run.kind is Kind.SNAPSHOT:
            self.phase, self.runners_may_start = Phase.SETTLING, False
        elif run.kind is Kind.LOGGED and run.began is None:
            run.began = next(self._clock)
            self.log.append(run)
            self._bytes += run.size

    def finish(self, run: Run, seconds: float, failed: bool = False) -> None:
        """An attempt has ended, with a result or with an error of its own."""
        self._leave(run)
        if run.kind is Kind.LOGGED:
            run.ended, run.seconds, run.failed = next(self._clock), seconds, failed
            self._seconds += 0 if run.covered else seconds
            self._failures += failed
            self._runs_ended += 1

    def interrupt(self, run: Run) -> None:
        """An attempt has ended because of a fault. Whatever it did will be undone."""
        self._leave(run)
        # One that is merely blocked while the session gets on is not the cause of the faults that it meets.
        run.interruptions = run.interruptions + 1 if run.others_ended == self._runs_ended else 1
        run.others_ended = self._runs_ended

    def abandon(self, run: Run) -> None:
        """The caller has given up, at a moment that a replay could not hit again."""
        if run in self.active:
            self._leave(run)
            self._failures += run.kind is Kind.LOGGED
        if run.began is not None and run in self.log:
            self.log.remove(run)
            self._bytes -= run.size

    def _leave(self, run: Run) -> None:
        self.active.remove(run)
        if run.kind is Kind.SNAPSHOT and self.phase is Phase.SETTLING:
            self.phase = Phase.RUNNING

    # Snapshots

    @property
    def is_replayable(self) -> bool:
        """False after a run that failed half-way, since a replay might get further or less far."""
        return self._failures == self._failures_covered

    def is_due(self, other_bytes: int) -> bool:
        """Whether the log, with `other_bytes` that are kept beside it, has grown enough for a snapshot."""
        longest = max(REPLAY_SECONDS, _RUN_SECONDS_PER_SNAPSHOT_SECOND * self._snapshot_seconds)
        return self.cut is None and (self._bytes + other_bytes > MAX_LOG_BYTES or self._seconds > longest)

    def take_cut(self, as_good_as_done: Collection[Run]) -> Cut:
        """A snapshot is taken. Of the runs in progress it holds these whole, and nothing of the rest."""
        assert self.phase is Phase.SETTLING
        covers = frozenset(run for run in self.log if run.ended is not None or run in as_good_as_done)
        self.cut = Cut(self.epoch, covers, self._failures)
        return self.cut

    def secure(self, cut: Cut, snapshot: Any, seconds: float) -> bool:
        """The snapshot of `cut` is in the driver. False if a fault, or a later cut, has overtaken it."""
        if cut is not self.cut:
            return False
        self.snapshot, self.cut, self._snapshot_seconds, self._failures_covered = snapshot, None, seconds, cut.failures
        for run in cut.covers:
            run.covered = True
        self.log = [run for run in self.log if not run.covered]
        self._bytes, self._seconds = sum(run.size for run in self.log), sum(run.seconds for run in self.log)
        return True

    def drop(self, cut: Cut) -> None:
        """The snapshot of `cut` could not be secured."""
        if cut is self.cut:
            self.cut = None

    # Faults

    def fault(self) -> None:
        """A device has been lost. Every attempt in progress now belongs to an old epoch."""
        self.epoch += 1
        self.phase, self.cut = Phase.RESTORING, None
        for run in self.log:
            run.needed_by_replay = False

    def restored(self) -> list[Run]:
        """The devices hold the snapshot again. Returns the runs to replay, in the order in which they began."""
        assert self.phase is Phase.RESTORING and not self.active
        self.phase = Phase.REPLAYING
        return [run for run in self.log if run.ended is not None]

    def replay_waits(self, replayed: Run) -> None:
        """A replayed run is blocked, perhaps on what an unfinished run beside it had already done."""
        for run in self.log:
            if run.ended is None and not ended_before(replayed, run):
                run.needed_by_replay = True

    def replayed(self) -> None:
        """The replay is over."""
        assert self.phase is Phase.REPLAYING
        self.phase = Phase.RUNNING


def ended_before(first: Run, second: Run) -> bool:
    """Whether `first` was over when `second` began, so that a replay must keep them in that order."""
    return first.ended is not None and second.began is not None and first.ended < second.began
