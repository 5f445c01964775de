"""A session's runs, restores and snapshots, made to survive the loss of its devices."""

from __future__ import annotations

import logging
import threading
import time
import weakref
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from typing import Any

from rayflow.actors.failures import DeviceLostError, RunError
from rayflow.actors.host import Watch
from rayflow.actors.local import LocalHost
from rayflow.errors import OpError
from rayflow.graph import hooks
from rayflow.graph.tensors import Operation
from rayflow.kernels.registry import Array
from rayflow.kernels.resources import State
from rayflow.session import state
from rayflow.session.plans import Plan, Planner
from rayflow.session.recovery.answers import Answers, size_of
from rayflow.session.recovery.gate import Gate, SupersededError
from rayflow.session.recovery.ledger import Cut, Kind, Phase, Run
from rayflow.session.recovery.replaying import replay
from rayflow.session.recovery.settling import PATIENCE_SECONDS, settle
from rayflow.session.state import Frozen

_log = logging.getLogger("rayflow")

# Recovery gives up when this many attempts in a row lose a device.
MAX_ATTEMPTS = 20
_SECONDS_AFTER_A_FAILED_SNAPSHOT = 30.0


class Recovery:
    """Stands between a session and its host. A device in the driver's process cannot be lost, so it needs no log."""

    def __init__(self, session: Any, host: Any, planner: Planner) -> None:
        self._session = weakref.ref(session)
        self._host, self._planner = host, planner
        self._gate = Gate(self._recover)
        self._ledger = self._gate.ledger
        self._ledger.snapshot = {}, host.seed
        self._no_snapshot_before = 0.0
        self._one_snapshot = threading.Lock()
        self._logs = not isinstance(host, LocalHost)
        if self._logs:
            host.answer_call = Answers(host.answer_call)

    @property
    def is_replaying(self) -> bool:
        """Whether runs of the past may be waiting for what the queue runners supply."""
        return self._ledger.phase is Phase.REPLAYING

    def close(self) -> None:
        """Fail the runs that are waiting for their turn."""
        self._gate.closed = True

    def run(self, plan: Plan, feeds: Sequence[Array], timeout: float | None, watch: Callable[[], Watch]) -> list[Array]:
        """Run a step."""
        self._snapshot_if_due()
        kind, size = Kind.READING, 0
        if self._logs and plan.effects.changes_state:
            feeds = [feed.copy() for feed in feeds]  # The caller may fill the same buffers again.
            kind, size = Kind.LOGGED, size_of(feeds)
        return self._gate.perform(Run(kind, partial(self._host.run, plan.loaded, feeds), size, plan), timeout, watch)

    def run_unplanned(self, loaded: Any) -> None:
        """Run a step that takes and gives all its values through the driver's functions."""
        kind = Kind.LOGGED if self._logs else Kind.READING
        self._gate.perform(Run(kind, partial(self._host.run, loaded, ())), None, state.unwatched)

    def restore(self, states: Mapping[Operation, State], seed: int | None) -> None:
        """Return resources to some states."""
        host, planner, states = self._host, self._planner, dict(states)
        self._snapshot_if_due()
        kind = Kind.LOGGED if self._logs else Kind.READING
        run = Run(kind, lambda *_: state.restore(host, planner, states, seed), size_of(list(states.values())))
        self._gate.perform(run)

    # Queue runners

    def begin_runners(self) -> int:
        """The epoch for new runner threads. They start again with a replay, so it must not hold what set them up."""
        if self._ledger.log:
            self._snapshot_if_due(forced=True)
        return self._ledger.epoch

    def run_for_runner(self, plan: Plan, timeout: float | None, times: int, epoch: int) -> bool:
        """Run a runner's step. False if a fault has come since `epoch`."""
        run = Run(Kind.RUNNER, partial(self._host.run, plan.loaded, ()), plan=plan)
        try:
            self._gate.perform(run, timeout, state.unwatched, times, epoch=epoch)
        except SupersededError:
            return False
        return True

    # Snapshots

    def freeze(self, ops: Iterable[Operation], everything: bool) -> Frozen:
        """Some ops' state, or all, at a moment when the runs in progress have settled."""
        ops = list(ops)
        return self._gate.perform(
            Run(Kind.SNAPSHOT, lambda: self._frozen(ops, everything, settle(self._gate, self._host)))
        )

    def _frozen(self, ops: list[Operation], everything: bool, done: set[Run] | None) -> Frozen:
        frozen = Frozen(self._host, self._planner, ops, everything)
        frozen.settled = done is not None
        return frozen

    def _snapshot_if_due(self, forced: bool = False) -> None:
        if not self._logs:
            return
        urgent = forced or not self._ledger.is_replayable
        if not urgent and not self._ledger.is_due(self._host.answer_call.size):
            return
        if (forced or time.monotonic() > self._no_snapshot_before) and self._one_snapshot.acquire(blocking=forced):
            try:
                while taken := self._gate.perform(Run(Kind.SNAPSHOT, self._cut)):
                    if not urgent:
                        threading.Thread(target=self._secure, args=taken, daemon=True, name="rayflow snapshot").start()
                    if not urgent or self._secure(*taken):
                        break
            finally:
                self._one_snapshot.release()

    def _cut(self) -> tuple[Frozen, Cut, Callable[[], None], float] | None:
        began, epoch = time.monotonic(), self._ledger.epoch
        done = settle(self._gate, self._host)
        answers = self._host.answer_call
        forget_answers = partial(answers.forget_until, answers.mark())
        try:
            frozen = None if done is None else self._frozen([], True, done)
        except RunError as failure:
            if isinstance(failure, DeviceLostError) or epoch != self._ledger.epoch or self._gate.closed:
                raise
            self._put_off_snapshots(failure.message)
            return None
        with self._gate.changed:
            if epoch != self._ledger.epoch:
                raise DeviceLostError(0, "A device was lost during a snapshot.")
            if frozen is None or done is None:
                self._put_off_snapshots(f"Another thread's run did not end or settle within {PATIENCE_SECONDS:g} s.")
                return None
            return frozen, self._ledger.take_cut(done), forget_answers, began

    def _secure(self, frozen: Frozen, cut: Cut, forget_answers: Callable[[], None], began: float) -> bool:
        """Bring a snapshot into the driver. False if a fault came first."""
        try:
            with frozen:
                states = dict(zip(frozen.ops, map(state.copied, frozen.states()), strict=True))
        except (OpError, MemoryError) as error:
            with self._gate.changed:
                self._ledger.drop(cut)
                if self._host.losses:
                    self._gate.fault(cut.epoch)
                if cut.epoch == self._ledger.epoch and not self._gate.closed:
                    self._put_off_snapshots(str(error))
                return cut.epoch == self._ledger.epoch
        with self._gate.changed:
            secured = self._ledger.secure(cut, (states, frozen.seed), time.monotonic() - began)
            if secured:
                forget_answers()
            return secured

    def _put_off_snapshots(self, why: str) -> None:
        self._no_snapshot_before = time.monotonic() + _SECONDS_AFTER_A_FAILED_SNAPSHOT
        _log.warning("No snapshot for recovery could be taken, so the log of runs grows until one can. %s", why)

    # Faults

    def _recover(self) -> None:
        gate, began = self._gate, time.monotonic()
        losses: dict[str, None] = {}
        for _ in range(MAX_ATTEMPTS):
            epoch = self._ledger.epoch
            try:
                replayed = self._attempt(epoch, losses)
            except RunError as failure:
                if gate.closed or (not isinstance(failure, DeviceLostError) and epoch == self._ledger.epoch):
                    raise
                with gate.changed:
                    gate.fault(epoch)
                continue
            with gate.changed:
                if epoch == self._ledger.epoch:
                    seconds = time.monotonic() - began
                    _log.warning(
                        "%s. Recovered in %.2f s, of which %.2f s replaying %d runs.",
                        "; ".join(losses),
                        seconds,
                        *replayed,
                    )
                    self._ledger.replayed()
                    return
        raise RuntimeError(f"each of {MAX_ATTEMPTS} attempts lost another device. {list(losses)[-1]}.")

    def _attempt(self, epoch: int, losses: dict[str, None]) -> tuple[float, int]:
        """Replace, restore and replay, noting what was lost. Returns the replay's seconds and its number of runs."""
        gate, host = self._gate, self._host
        host.counts_steps = False
        host.wipe()
        losses |= dict.fromkeys(host.losses)
        with gate.changed:
            gate.changed.wait_for(lambda: not self._ledger.active)
        host.answer_call = host.answer_call.rewound()
        host.revive(keep_state=False)
        states, seed = self._ledger.snapshot
        state.restore(host, self._planner, states, seed)
        with gate.changed:
            runs = self._ledger.restored()
        if (session := self._session()) is not None:
            for restart in hooks.restarts:
                restart(session, states, epoch)
        began = time.monotonic()
        replay(gate, runs, epoch)
        host.counts_steps = True
        return time.monotonic() - began, len(runs)
