"""What a graph's parallel strategy asks of a session: its tasks, and Variables that lie on several devices."""

from __future__ import annotations

from dataclasses import dataclass, field

from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation
from rayflow.ops.variables.graph_state import state_of


@dataclass(frozen=True)
class Layout:
    """A Variable on several devices: a copy on each or, if `cut`, a run of its rows on each. The first is its home."""

    devices: tuple[str, ...]
    cut: bool = False


@dataclass
class Layouts:
    """One graph's."""

    # A job and an index for each.
    tasks: list[tuple[str, int]] = field(default_factory=list)
    variables: dict[Operation, Layout] = field(default_factory=dict)
    strategy: object = None


def layouts_of(graph: Graph) -> Layouts:
    """The graph's one `Layouts`."""
    return state_of(graph, Layouts)
