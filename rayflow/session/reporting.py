"""Telling the user what a device reported, in the terms of their graph."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rayflow import errors
from rayflow.actors.failures import Blocked, DeviceLostError, RunError
from rayflow.actors.host import Watch
from rayflow.graph import hooks
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import describe

_STALL_SECONDS = 5.0


def op_error(session: Any, failure: RunError) -> errors.OpError:
    """TF1's error for a failure, which names the op, its device and the user's line."""
    graph: Graph = session.graph
    op = graph._by_name.get(failure.op or "")
    lines = [failure.message]
    if isinstance(failure, DeviceLostError):
        lines[0] += ", and its state is lost. Restore a checkpoint, or use tf.Session(recover=True) to go on unharmed."
    if op is not None:
        lines.append(f"  {describe(op)}, on {failure.device}")
    lines += [f"  {describe(graph._by_name[b.op])}, on {b.device}: {b.reason}" for b in failure.blocked]
    error = errors.exception_type_from_error_code(failure.code)(None, op, "\n".join(lines))
    error.__cause__ = failure.__cause__
    for note in hooks.error_notes:
        note(session, error)
    return error


@contextmanager
def reported(session: Any) -> Iterator[None]:
    """Raise a block's RunError as TF1's error."""
    try:
        yield
    except RunError as failure:
        error = op_error(session, failure)
        raise error from error.__cause__


def stall_watch(session: Any, runs_begun: Callable[[], int]) -> Watch:
    """A watch that asks the stall checks about a run that waits while no other begins."""
    since, seen = time.monotonic(), runs_begun()

    def watch(blocked: Callable[[], list[Blocked]]) -> None:
        nonlocal since, seen
        if runs_begun() != seen:
            since, seen = time.monotonic(), runs_begun()
        elif time.monotonic() - since > _STALL_SECONDS:
            since, waits = time.monotonic(), blocked()
            for check in hooks.stall_checks:
                error = check(session, [session.graph._by_name[wait.op] for wait in waits])
                if isinstance(error, errors.OpError):
                    raise RunError(error.error_code, error.message, blocked=tuple(waits))

    return watch
