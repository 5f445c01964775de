"""Waiting for a moment at which a snapshot is whole: every run in progress is as good as done, or not begun."""

from __future__ import annotations

import time

from rayflow.actors.host import Host
from rayflow.actors.step import Standstill
from rayflow.session.effects import Progress
from rayflow.session.recovery.gate import Gate
from rayflow.session.recovery.ledger import Kind, Phase, Run

PATIENCE_SECONDS = 5.0
_POLL_SECONDS = 0.002


def settle(gate: Gate, host: Host) -> set[Run] | None:
    """The blocked runs that count as done, or None if no such moment came. The gate is holding back new runs."""
    ledger, deadline = gate.ledger, time.monotonic() + PATIENCE_SECONDS
    previous = None
    while ledger.phase is Phase.SETTLING and time.monotonic() < deadline:
        with gate.changed:
            threads = {run: gate.threads[run] for run in ledger.active if run.kind is not Kind.SNAPSHOT}
        if not threads:
            return set()
        found = host.standstills()
        stills = {run: found.get(thread) for run, thread in threads.items()}
        progress = {run: _progress(run, still) for run, still in stills.items()}
        if {Progress.NOT_BEGUN, Progress.DONE}.issuperset(progress.values()):
            # The devices answer one by one, so only a second look shows that all stood still at once.
            if stills == previous:
                return {run for run, how_far in progress.items() if how_far is Progress.DONE}
            previous = stills
            continue
        with gate.changed:
            # What a run is blocked on half-way may have to come from a runner.
            ledger.runners_may_start = Progress.HALF_WAY in progress.values()
            gate.changed.notify_all()
        time.sleep(_POLL_SECONDS)
        ledger.runners_may_start = False
    return None


def _progress(run: Run, stills: list[Standstill] | None) -> Progress:
    if stills is None or run.plan is None:
        return Progress.MOVING
    waits = [wait for still in stills for wait in still.blocked]
    find = run.plan.graph.get_operation_by_name
    progress = run.plan.effects.progress(
        [find(wait.op) for wait in waits if not wait.receiving], [find(wait.op) for wait in waits if wait.receiving]
    )
    # Its values would be gone with the device, and it cannot be run again for them.
    return Progress.HALF_WAY if progress is Progress.DONE and run.plan.fetches.tensors else progress
