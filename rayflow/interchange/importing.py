"""`tf.import_graph_def`."""

from __future__ import annotations

import collections
import logging
from collections.abc import Iterable, Mapping
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef

from rayflow import errors
from rayflow.graph import tensor_protos
from rayflow.graph.defaults import get_default_graph, graph_of
from rayflow.graph.tensors import Operation, Tensor, attrs_of
from rayflow.interchange import layouts, nodes
from rayflow.interchange.building import Builder
from rayflow.interchange.calls import Library
from rayflow.interchange.flow import Walk
from rayflow.interchange.nodes import Node, Source
from rayflow.interchange.op_types import SAVER_TYPES, all_nodes, lacking_types, unknown_types
from rayflow.interchange.stand_ins import is_unavailable
from rayflow.ops.build import convert_to_tensor

_log = logging.getLogger("rayflow")

# How much memory a graph's constants may take beyond what its file spells out.
MAX_PADDED_BYTES = 1 << 28
# Up to this version of the format, a placeholder's empty shape was an unknown one.
_LAST_WITHOUT_SCALAR_PLACEHOLDERS = 21


def as_message(value: Any, kind: Any) -> Any:
    """`value` as tensorboard's class of message. It may be TensorFlow's class of the same name."""
    if isinstance(value, kind):
        return value
    if getattr(getattr(value, "DESCRIPTOR", None), "name", None) != kind.DESCRIPTOR.name:
        raise TypeError(f"Expected a {kind.DESCRIPTOR.name} message, not a {type(value).__name__}.")
    return kind.FromString(value.SerializeToString())


def _check_whole(graph_def: Any) -> None:
    if unknown := unknown_types(graph_def):
        raise errors.NotFoundError(
            None,
            None,
            f"The graph has types of op that rayflow lacks: {', '.join(unknown + lacking_types(graph_def)):.5000}. "
            "Register them, or cut them out with tf.graph_util.extract_sub_graph.",
        )
    padded = 0
    for node in all_nodes(graph_def):
        with nodes.blaming(node.name, node.op):
            padded += sum(
                tensor_protos.padded_bytes(attr.tensor) for attr in node.attr.values() if attr.HasField("tensor")
            )
            if padded > MAX_PADDED_BYTES:
                raise ValueError(f"constants may take {MAX_PADDED_BYTES:,} bytes more than a file holds, and no more")


def _with_old_shapes_mended(proto: Any, producer: int) -> Any:
    is_old = proto.op == "Variable" or (proto.op == "Placeholder" and 0 < producer <= _LAST_WITHOUT_SCALAR_PLACEHOLDERS)
    if not is_old or "shape" not in proto.attr or proto.attr["shape"].shape.dim:
        return proto
    mended = type(proto).FromString(proto.SerializeToString())
    mended.attr["shape"].shape.unknown_rank = True
    return mended


class Import:
    """A GraphDef's nodes, added to the default graph under the current name scope."""

    def __init__(self, graph_def: Any, input_map: Mapping[str, Any], wanted: Iterable[str], trusted: bool) -> None:
        _check_whole(graph_def)
        self._trusted = trusted
        self._library = Library(graph_def.library, lambda *arguments: self._build(*arguments)[0])
        self.nodes = nodes.parse(_with_old_shapes_mended(node, graph_def.versions.producer) for node in graph_def.node)
        given = {nodes.source_of(key): value for key, value in input_map.items() if not key.startswith("^")}
        controls = {key[1:]: getattr(value, "op", value) for key, value in input_map.items() if key.startswith("^")}
        self._check_names([*(name for name, _ in given), *controls], wanted)
        tensors = {source: convert_to_tensor(value) for source, value in given.items()}
        self._walk, self._ops = self._build(self.nodes, tensors, controls)
        for source in tensors:
            self._walk.value(source)
        layouts.restore(self.nodes, self._ops)
        self._warn()

    def _check_names(self, mapped: list[str], wanted: Iterable[str]) -> None:
        needed = {name: node.name for node in self.nodes.values() for name in node.needs()}
        if strays := [name for name in mapped if name not in self.nodes and name not in needed]:
            raise ValueError(f"input_map names inputs that were not found in graph_def: {strays}.")
        if strays := [name for name in wanted if nodes.source_of(name)[0] not in self.nodes]:
            raise ValueError(f"return_elements names what was not found in graph_def: {strays}.")
        if absent := needed.keys() - self.nodes.keys() - set(mapped):
            name = min(absent)
            raise ValueError(f"The node {needed[name]!r:.200} has the input {name!r:.200}, which is not in the graph.")

    def _build(
        self, some: Mapping[str, Node], given: Mapping[Source, Tensor], controls: Mapping[str, Operation] | None = None
    ) -> tuple[Walk, dict[str, Operation]]:
        builder = Builder(_reserve_names(some), self._library.call, self._trusted)
        walk = Walk(some, builder, given, controls or {})
        walk.run()
        _link(some, builder.ops)
        return walk, builder.ops

    def element(self, name: str) -> Tensor | Operation:
        """The tensor or op that has this name in the file."""
        node, index = nodes.source_of(name)
        op = self._ops.get(node)
        if ":" in name:
            return op.outputs[index] if op and index < len(op.outputs) else self._walk.value((node, index)).tensor
        if op is None:
            raise ValueError(f"{name!r} is not an op of the graph. TensorFlow's Switch and Enter become no op here.")
        return op

    def _warn(self) -> None:
        reasons = collections.Counter(
            attrs_of(op)["reason"]
            for op in self._ops.values()
            if is_unavailable(op) and attrs_of(op)["op_type"] not in SAVER_TYPES
        )
        if reasons:
            listed = "; ".join(sorted(reasons))
            _log.warning("%d imported ops will fail if a run needs them: %.5000s.", reasons.total(), listed)


def _reserve_names(some: Iterable[str]) -> dict[str, str]:
    """Each node's name under the current scope. It changes only if an op has it: old files tell `mul` from `Mul`."""
    graph = get_default_graph()
    prefix = graph.get_name_scope() and graph.get_name_scope() + "/"
    with graph._lock:
        for name in some:
            graph._name_counts.setdefault((prefix + name).lower(), 1)
        return {name: graph.unique_name(name) if prefix + name in graph._by_name else prefix + name for name in some}


def _link(some: Mapping[str, Node], ops: Mapping[str, Operation]) -> None:
    """Give the ops their ties to others, which may have come later."""
    leaders = {}
    for name, op in ops.items():
        with nodes.blaming(name, op.type):
            if op.type == "ReadVariableOp" and (reader := ops.get(some[name].notes.get("read_for", ""))):
                op._read_for = reader if op.outputs[0] in reader.inputs else None
            groups = {group.removeprefix("loc:@") for group in some[name].extra("_class", "[string]") or ()}
            leaders[name] = sorted(group for group in groups if group in ops and group != name)
    for name, op in ops.items():
        # Only an op that follows no other is followed, so that there is no cycle.
        op._colocated_with = [*op._colocated_with, *(ops[other] for other in leaders[name] if not leaders[other])]


def import_graph_def(
    graph_def: Any,
    input_map: Mapping[str, Any] | None = None,
    return_elements: Iterable[str] | None = None,
    name: str | None = None,
    op_dict: Any = None,
    producer_op_list: Any = None,
    *,
    trusted: bool = False,
) -> list[Any] | None:
    """Add the nodes of a GraphDef to the default graph, under the scope `name`, which by default is "import".

    Args:
        input_map: Tensors to use in place of some of the graph's, by their names in it.
        return_elements: Names of tensors and ops in it, which are returned as a list.
        op_dict, producer_op_list: These cannot change a result.
        trusted: Whether its ops may write files and open URLs.
    """
    graph_def, input_map = as_message(graph_def, GraphDef), {} if input_map is None else input_map
    wanted = [] if return_elements is None else [_as_text(key) for key in return_elements]
    if not isinstance(input_map, Mapping):
        raise TypeError(f"input_map must be a dict from names to tensors, not a {type(input_map).__name__}.")
    graph = graph_of(list(input_map.values()))
    with graph.as_default(), graph.name_scope("import" if name is None else name):
        done = Import(graph_def, {_as_text(key): value for key, value in input_map.items()}, wanted, trusted)
    return None if return_elements is None else [done.element(key) for key in wanted]


def _as_text(name: Any) -> str:
    if not isinstance(name, (str, bytes)):
        raise TypeError(f"input_map and return_elements name tensors and ops with strings, not with {name!r}.")
    return name.decode() if isinstance(name, bytes) else name
