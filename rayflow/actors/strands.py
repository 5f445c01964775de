"""Running the strands of one block side by side, as generators on one thread."""

from __future__ import annotations

import contextlib
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, InvalidStateError
from typing import Any, TypeAlias

from rayflow.actors.loading import op_at
from rayflow.kernels.registry import Wait

Strand: TypeAlias = Generator[Future[Any], None, Any]


class Arrival(Wait):
    """The wait for a tensor from another device."""


class _AnyStrand(Future[None]):
    """Done when any of some waiting strands can go on."""

    def __init__(self, waiting: dict[int, tuple[Strand, Future[Any]]]) -> None:
        super().__init__()
        self.waiting = waiting


def run_strands(step: Any, frame: list[Any], table: Sequence[tuple[Callable[..., Any], Sequence[int]]]) -> Strand:
    """Run each function of `table` once the strands listed beside it have ended."""
    unmet = [len(after) for _, after in table]
    followers: list[list[int]] = [[] for _ in table]
    for at, (_, after) in enumerate(table):
        for earlier in after:
            followers[earlier].append(at)
    ready = deque(at for at, count in enumerate(unmet) if not count)
    waiting: dict[int, tuple[Strand, Future[Any]]] = {}
    signal = _AnyStrand(waiting)

    def wake(at: int) -> None:
        ready.append(at)
        with contextlib.suppress(InvalidStateError):
            signal.set_result(None)

    try:
        while ready or waiting:
            if not ready:
                # Replaced before `ready` is looked at again, so that no wake can fall between the two.
                signal = _AnyStrand(waiting)
                if not ready:
                    yield signal
                continue
            at = ready.popleft()
            strand = waiting.pop(at)[0] if at in waiting else table[at][0](step, frame)
            # A function that never waits is no generator, and has already run.
            future = None if strand is None else next(strand, None)
            if future is not None:
                waiting[at] = strand, future
                future.add_done_callback(lambda _, at=at: wake(at))  # type: ignore[misc]
                continue
            for later in followers[at]:
                unmet[later] -= 1
                if not unmet[later]:
                    ready.append(later)
    finally:
        for strand, _ in waiting.values():
            strand.close()


def waits_of(strand: Any, future: Future[Any]) -> Iterator[tuple[str, Future[Any]]]:
    """The name of each op that a suspended strand is in, and what it waits for."""
    if isinstance(future, _AnyStrand):
        for inner, awaited in list(future.waiting.values()):
            yield from waits_of(inner, awaited)
        return
    op = None
    while strand is not None and (frame := strand.gi_frame) is not None:
        op = op_at(frame, frame.f_lineno) or op
        strand = strand.gi_yieldfrom
    if op is not None:
        yield op, future
