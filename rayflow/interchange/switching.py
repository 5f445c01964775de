"""Writing rayflow's conds as Switch and Merge nodes, which TensorFlow can run and which prune output by output."""

from __future__ import annotations

from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef

from rayflow.graph import dtypes
from rayflow.interchange import attributes, nodes
from rayflow.interchange.nodes import Node, Source
from rayflow.interchange.signatures import signature_of


def with_switches(graph_def: Any) -> Any:
    """A copy of a GraphDef in which each cond is Switches and Merges, unless it is in a loop or holds one."""
    return _Rewriting(graph_def).result


class _Rewriting:
    def __init__(self, graph_def: Any) -> None:
        self.result = GraphDef(library=graph_def.library, versions=graph_def.versions)
        self._nodes = nodes.parse(graph_def.node)
        owners = {own["name"]: node for node in self._nodes.values() for own in node.notes.get("owns", ())}

        def outermost(node: Node) -> str:
            return outermost(owners[region]) if (region := node.notes.get("region")) in owners else node.name

        awaited = {name for node in self._nodes.values() for name in node.controls}
        kept = {outermost(node) for node in owners.values() if node.type != "If" or node.name in awaited}
        self._conds = {region: node for region, node in owners.items() if outermost(node) not in kept}
        self._switches: dict[tuple[str, Source], str] = {}
        self._pivots: dict[str, str] = {}
        for node in self._nodes.values():
            if self._is_cond(node):
                self._add_merges(node)
            else:
                self._add_copy(node)

    def _is_cond(self, node: Node) -> bool:
        return any(own["name"] in self._conds for own in node.notes.get("owns", ()))

    def _region(self, node: Node) -> str | None:
        return region if (region := node.notes.get("region")) in self._conds else None

    def _dtype(self, source: Source) -> int:
        node = self._nodes[source[0]]
        signature = signature_of(node.type)
        if "outputs" in node.notes or signature is None:
            return dtypes.as_dtype(node.notes["outputs"][source[1]]).as_datatype_enum
        listed = signature.output_dtypes(node.attrs()).values()
        return [dtype for some in listed for dtype in some][source[1]].as_datatype_enum

    def _add(self, name: str, op_type: str, inputs: list[str], dtype: int) -> Any:
        return self.result.node.add(name=name, op=op_type, input=inputs, attr={"T": {"type": dtype}})

    def _input(self, source: Source, region: str | None) -> str:
        """How a node in a region names one of its inputs. What comes from outside passes a Switch."""
        (name, index), producer = source, self._nodes[source[0]]
        if region is None or self._region(producer) == region:
            return f"{name}/Merge_{index}" if self._is_cond(producer) else f"{name}:{index}" if index else name
        cond = self._conds[region]
        if (cond.name, source) not in self._switches:
            inputs = [self._input(each, self._region(cond)) for each in (source, cond.inputs[0])]
            switch = self._switches[cond.name, source] = f"{cond.name}/Switch_{len(self._switches)}"
            self._add(switch, "Switch", [*inputs, *(f"^{other}" for other in cond.controls)], self._dtype(source))
        is_true = region == cond.notes["owns"][0]["name"]
        return self._switches[cond.name, source] + ":1" * is_true

    def _pivot(self, region: str) -> str:
        """A node that runs only if a branch is taken."""
        if region not in self._pivots:
            cond = self._conds[region]
            self._pivots[region] = name = f"{cond.name}/pivot_{len(self._pivots)}"
            self._add(name, "Identity", [self._input(cond.inputs[0], region)], dtypes.bool.as_datatype_enum)
        return self._pivots[region]

    def _add_copy(self, node: Node) -> None:
        region = self._region(node)
        inputs = [self._input(source, region) if source[0] in self._nodes else source[0] for source in node.inputs]
        controls = [*node.controls, *([self._pivot(region)] if region and not inputs else [])]
        copy = self.result.node.add()
        copy.CopyFrom(node.proto)
        copy.input[:] = [*inputs, *(f"^{name}" for name in controls)]
        if region:
            attributes.write_notes(copy, {key: value for key, value in node.notes.items() if key != "region"})

    def _add_merges(self, cond: Node) -> None:
        count = len(cond.notes["outputs"])
        for index in range(count):
            sides = [self._input(source, None) for source in cond.inputs[1 + index :: count]]
            self._add(f"{cond.name}/Merge_{index}", "Merge", sides, self._dtype((cond.name, index))).attr["N"].i = 2
