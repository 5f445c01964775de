"""What a graph's parallel strategy asks of a session: its tasks, and where its state lies."""

from __future__ import annotations

from dataclasses import dataclass, field

from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops.variables.graph_state import state_of


@dataclass(frozen=True)
class Layout:
    """The devices of a Variable: a copy on each or, if `cut`, a run of its rows on each. The first is its home."""

    devices: tuple[str, ...]
    cut: bool = False


@dataclass
class Layouts:
    """One graph's."""

    # A job and an index for each.
    tasks: list[tuple[str, int]] = field(default_factory=list)
    # For Variables and random ops. What is colocated with one, as an optimizer's slots are, lies as it does.
    state: dict[Operation, Layout] = field(default_factory=dict)
    # The tensors that a strategy's step has copies of, so that feeding them would not reach it.
    copied: set[Tensor] = field(default_factory=set)


def layouts_of(graph: Graph) -> Layouts:
    """The graph's one `Layouts`."""
    return state_of(graph, Layouts)
