"""What a run is asked for, and what it returns."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph import dtypes, regions
from rayflow.graph.composites import Composite
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation, Tensor
from rayflow.kernels.registry import Array


class Fetches:
    """Turns the leaves of a structure of fetches into tensors and ops, and values back into a result for each."""

    def __init__(self, graph: Graph, leaves: Sequence[Any]) -> None:
        self._graph = graph
        self._positions: dict[Tensor, int] = {}
        self.targets: list[Operation] = []
        # For each leaf, the position of its value, None for an op, or a composite with its parts' positions.
        self._layout: list[Any] = [
            (leaf, [self._add(part) for part in leaf._components()]) if isinstance(leaf, Composite) else self._add(leaf)
            for leaf in leaves
        ]
        self.tensors = list(self._positions)

    def _add(self, fetch: Any) -> int | None:
        element = _fetched_element(self._graph, fetch)
        if isinstance(element, Tensor) and element.dtype in dtypes.VALUES:
            return self._positions.setdefault(element, len(self._positions))
        # What is not an array stays on its device.
        self.targets.append(element if isinstance(element, Operation) else element.op)
        return None

    def results(self, values: Sequence[Array]) -> list[Any]:
        """The result for each leaf, which the caller may keep and change."""
        return [
            _owned(values[at]) if type(at) is int else None if at is None else _composite(at[0], at[1], values)
            for at in self._layout
        ]


def _owned(value: Array) -> Any:
    if type(value) is np.ndarray:
        return value.copy() if value.ndim else value[()]
    return value


def _composite(composite: Composite, positions: list[int | None], values: Sequence[Array]) -> Any:
    return composite._fetched([None if at is None else _owned(values[at]) for at in positions])


def _fetched_element(graph: Graph, fetch: Any) -> Tensor | Operation:
    try:
        element = graph.as_graph_element(fetch)
    except TypeError:
        hint = " Was it an op's result, or a gradient that does not exist?" if fetch is None else ""
        if isinstance(fetch, (np.ndarray, np.generic)):
            hint = " Has the result of an earlier run been assigned to the name that held the tensor?"
        raise TypeError(
            f"Fetch argument {fetch!r:.200} has invalid type {type(fetch).__name__}. "
            f"It must be a Tensor, an Operation or the name of one.{hint}"
        ) from None
    except (KeyError, ValueError) as error:
        raise ValueError(f"Fetch argument {fetch!r} cannot be interpreted as a Tensor. {error.args[0]}") from None
    home = (element.op if isinstance(element, Tensor) else element)._region
    if home is not None:
        raise ValueError(regions.inaccessible(element.name, home))
    if not graph.is_fetchable(element):
        raise ValueError(f"{element.name!r} has been marked as not fetchable, by Graph.prevent_fetching.")
    return element
