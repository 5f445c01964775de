"""Running the log again: one after another, except for runs that were side by side, which may need each other."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any

from rayflow import errors
from rayflow.actors.failures import DeviceLostError, RunError
from rayflow.session.recovery.gate import Gate
from rayflow.session.recovery.ledger import Run, ended_before

_MAX_RUNS_SIDE_BY_SIDE = 1024


def replay(gate: Gate, runs: list[Run], epoch: int) -> None:
    """Replay `runs`, which are in the order in which they began."""
    failures: list[BaseException] = []

    def again(run: Run) -> None:
        def watch(blocked: Callable[[], Any]) -> None:
            with gate.changed:
                if failures or gate.ledger.epoch != epoch:
                    raise RunError(errors.CANCELLED, "The replay was abandoned.")
                gate.ledger.replay_waits(run)
                gate.changed.notify_all()

        try:
            # With several threads, a run may now wait for something that another has taken.
            run.action(60 + 10 * run.seconds, lambda: watch)
        except RunError as failure:
            if isinstance(failure, DeviceLostError):
                failures.append(failure)
            elif not run.failed:
                message = f"The session could not recover, because a run failed when it was replayed: {failure.message}"
                failures.append(RunError(errors.UNAVAILABLE, message, failure.op, failure.device, failure.blocked))

    running: dict[Run, Future[None]] = {}
    with ThreadPoolExecutor(_MAX_RUNS_SIDE_BY_SIDE, "rayflow replay") as pool:
        for run, following in zip(runs, [*runs[1:], None], strict=False):
            for earlier in [earlier for earlier in running if ended_before(earlier, run)]:
                running.pop(earlier).result()
            if failures:
                break
            if following is None or ended_before(run, following):
                again(run)
            else:
                running[run] = pool.submit(again, run)
    if failures:
        raise failures[0]
