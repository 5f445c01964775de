"""Telling users of the common mistakes that show when a step is compiled."""

from __future__ import annotations

import warnings
from collections import Counter
from collections.abc import Sequence

from rayflow.compiler.ir import Block
from rayflow.errors import FailedPreconditionError, InvalidArgumentError
from rayflow.graph.graph import Graph, users_line
from rayflow.graph.tensors import Operation, Tensor
from rayflow.placement.layouts import layouts_of
from rayflow.placement.placer import Placer

_PLANS_BEFORE_WARNING = 100


def check_parallel_step(step: Block, feeds: Sequence[Tensor], placer: Placer) -> None:
    """Raise if a lowered step has a strategy that the session's placer, or these feeds, cannot follow."""
    span = next((node.op for node in step.nodes if node.type == "_Span"), None)
    if span is None:
        return
    if layouts_of(span.graph).tasks and not placer.lays_out:
        message = (
            "This session is older than its parallel step. Call parallel.minimize first, or import the graph first, "
            "then make the session."
        )
        raise FailedPreconditionError(None, None, message)
    for tensor in feeds:
        if tensor in layouts_of(tensor.graph).copied:
            raise InvalidArgumentError(
                None,
                tensor.op,
                f"{tensor.name} is fed, but a parallel step computes its own copies of it. Make it a placeholder, and "
                "if it has a row for each example, add it to `batch`.",
            )


class GrowthWatch:
    """Warns, once, about a line that makes a new op for every run, as `sess.run(x[0])` in a loop does."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._version = graph.version
        self._plans_by_line: Counter[tuple[str, int]] | None = Counter()

    def note(self, fetched: list[Operation]) -> None:
        """Count a step that has just been compiled."""
        new = [op for op in fetched if op._id >= self._version]
        self._version = self._graph.version
        if self._plans_by_line is None or not new:
            return
        line = new[-1]._origin
        self._plans_by_line[line] += 1
        if self._plans_by_line[line] == _PLANS_BEFORE_WARNING:
            self._plans_by_line = None
            warnings.warn_explicit(
                f'The graph grows with every run: File "{line[0]}", line {line[1]} has made new ops for '
                f"{_PLANS_BEFORE_WARNING} runs, and each was compiled anew. Build the op once, before the loop.",
                RuntimeWarning,
                *users_line(),
            )
