"""The regions of a graph that rayflow wrote, which its notes on the nodes spell out."""

from __future__ import annotations

from collections.abc import Mapping

from rayflow.graph.defaults import get_default_graph
from rayflow.graph.regions import MAX_DEPTH, Kind, Region
from rayflow.graph.tensors import Tensor
from rayflow.interchange.nodes import Node, blaming


class OwnRegions:
    """The regions that some nodes own, each made when it is first asked for."""

    def __init__(self, nodes: Mapping[str, Node]) -> None:
        self._top = get_default_graph()._scopes.region
        self._regions: dict[str, Region] = {}
        self._declared: dict[str, tuple[Kind, str | None]] = {}
        for node in nodes.values():
            with blaming(node.name, node.type):
                for owned in node.notes.get("owns", ()):
                    self._declared[owned["name"]] = Kind[owned["kind"]], node.notes.get("region")

    def concerns(self, node: Node) -> bool:
        """Whether a node owns a region, or is in one. One whose owner was pruned away counts as being outside."""
        return "owns" in node.notes or node.notes.get("region") in self._declared

    def place(self, node: Node, inputs: list[Tensor]) -> tuple[Region | None, list[Tensor], list[Region]]:
        """The region that a node is in, its own inputs, and the regions that it owns, which get the other inputs."""
        owned = []
        for entry in reversed(node.notes.get("owns", ())):
            region = self._region(entry["name"])
            if region is None or region.owner is not None:
                raise ValueError("it owns a region that another node owns")
            region.results = [inputs.pop() for _ in range(entry["results"])][::-1]
            region.parameters = [inputs.pop() for _ in range(entry["parameters"])][::-1]
            if any(tensor.op._region is not region for tensor in (*region.parameters, *region.results)):
                raise ValueError("a parameter or a result of its region is not in that region")
            owned.append(region)
        return self._region(node.notes.get("region")), inputs, owned[::-1]

    def _region(self, name: str | None, depth: int = 0) -> Region | None:
        if name is None or name not in self._declared:
            return self._top
        if depth > MAX_DEPTH:
            raise ValueError("its region lies within itself")
        if name not in self._regions:
            kind, parent = self._declared[name]
            self._regions[name] = Region(kind, self._region(parent, depth + 1))
        return self._regions[name]
