"""What this package remembers about each graph."""

from __future__ import annotations

from typing import TypeVar

from rayflow.graph.graph import Graph

_State = TypeVar("_State")


def state_of(graph: Graph, kind: type[_State]) -> _State:
    """The graph's one object of this class. A collection holds it, so it lives exactly as long as the graph."""
    with graph._lock:
        held = graph.get_collection_ref((kind,))
        if not held:
            held.append(kind())
        return held[0]
