"""Cutting a GraphDef down, and freezing it."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from tensorboard.compat.proto.graph_pb2 import GraphDef

from rayflow.graph import tensor_protos
from rayflow.interchange import attributes, nodes
from rayflow.interchange.importing import as_message
from rayflow.interchange.switching import with_switches


def _like(graph_def: Any, protos: Iterable[Any]) -> Any:
    return GraphDef(node=protos, library=graph_def.library, versions=graph_def.versions)


def _keep_known_groups(graph_def: Any) -> None:
    """TensorFlow refuses a graph that colocates a node with one that is not there."""
    present = {f"loc:@{node.name}".encode() for node in graph_def.node}
    for node in graph_def.node:
        if "_class" in node.attr:
            groups = node.attr["_class"].list.s
            groups[:] = [group for group in groups if group in present]


def extract_sub_graph(graph_def: Any, dest_nodes: Iterable[str]) -> Any:
    """The part of a GraphDef that these nodes need."""
    graph_def = as_message(graph_def, GraphDef)
    if isinstance(dest_nodes, str):
        raise TypeError(f"dest_nodes must be a list of names. Write [{dest_nodes!r}].")
    by_name, pending, kept = nodes.parse(graph_def.node), list(dest_nodes), set()
    for name in pending:
        if name not in by_name:
            # As in TF1, where programs catch this.
            raise AssertionError(f"{name} is not in graph. Name a node, and not one of its tensors.")
    while pending:
        if (name := pending.pop()) not in kept and name in by_name:
            kept.add(name)
            pending += by_name[name].needs()
    part = _like(graph_def, [node for node in graph_def.node if node.name in kept])
    _keep_known_groups(part)
    return part


def convert_variables_to_constants(
    sess: Any,
    input_graph_def: Any,
    output_node_names: Iterable[str],
    variable_names_whitelist: Collection[str] | None = None,
    variable_names_blacklist: Collection[str] | None = None,
) -> Any:
    """The part of a GraphDef that these nodes need, with constants for its Variables, of their values in `sess`."""
    frozen = extract_sub_graph(with_switches(as_message(input_graph_def, GraphDef)), output_node_names)
    variables = [
        node
        for node in frozen.node
        if node.op in ("Variable", "VariableV2")
        and (variable_names_whitelist is None or node.name in variable_names_whitelist)
        and node.name not in (variable_names_blacklist or ())
    ]
    if any(node.op == "VarHandleOp" for node in frozen.node):
        raise ValueError("This GraphDef is TensorFlow's, and has resource Variables. Freeze sess.graph_def instead.")
    for node, value in zip(variables, sess.run([f"{node.name}:0" for node in variables]), strict=True):
        dtype = node.attr["dtype"].type
        node.op, node.device = "Const", ""
        node.ClearField("attr")
        node.attr["dtype"].type = dtype
        tensor_protos.set_array(
            node.attr["value"].tensor, np.asarray(value, object if isinstance(value, bytes) else None)
        )
    return frozen


def remove_training_nodes(input_graph: Any, protected_nodes: Collection[str] | None = None) -> Any:
    """A GraphDef without its CheckNumerics and Identity nodes, but for those that are protected or put ops in order."""
    graph_def = as_message(input_graph, GraphDef)
    by_name = nodes.parse(graph_def.node)
    kept = {*(protected_nodes or ()), *(name for node in by_name.values() for name in node.controls)}
    kept |= {name for node in by_name.values() if "owns" in node.notes for name in node.needs()}
    skipped = {
        node.name: node.proto.input[0]
        for node in by_name.values()
        if node.type in ("CheckNumerics", "Identity") and node.inputs and not node.controls and node.name not in kept
        if "read_for" not in node.notes or by_name[node.inputs[0][0]].type == "Const"
    }
    result = _like(graph_def, [node for node in graph_def.node if node.name not in skipped])
    for node in result.node:
        for at, text in enumerate(node.input):
            for _ in skipped:
                if text.removesuffix(":0") not in skipped:
                    break
                node.input[at] = text = skipped[text.removesuffix(":0")]
    _keep_known_groups(result)
    return result


def tensor_shape_from_node_def_name(graph: Any, input_name: str) -> Any:
    """The static shape of a node's input, as the node spells it."""
    return graph.get_tensor_by_name(input_name if ":" in input_name else f"{input_name}:0").shape


def must_run_on_cpu(node: Any, pin_variables_on_cpu: bool = False) -> bool:
    """Whether TF1's device functions keep this op or NodeDef off a GPU."""
    node = getattr(node, "node_def", node)
    if node.op in ("Const", "DynamicStitch", "ParallelDynamicStitch", "Cast"):
        key = {"Const": "dtype", "Cast": "SrcT"}.get(node.op, "T")
        name = attributes.read(node.attr[key], "type").name
        return name == "int32" or (name == "string" and node.op == "Const")
    return pin_variables_on_cpu and node.op.startswith(("Assign", "IsVariable", "Scatter", "Variable"))
