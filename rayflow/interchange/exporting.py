"""From a graph to a GraphDef. docs/interchange.md describes what is rayflow's own in it."""

from __future__ import annotations

import contextlib
from collections.abc import Iterable
from typing import Any

from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from rayflow.ckpt.graph_files import WITHHELD
from rayflow.compiler.prune import operands
from rayflow.graph import regions
from rayflow.graph.regions import Region
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.interchange import attributes, layouts
from rayflow.interchange.signatures import Signature, signature_of, wanted_attrs

# That of TensorFlow 1.15.
PRODUCER = 134

# Types for which rayflow has TensorFlow's name, but other inputs or attributes. So have datasets and iterators.
_OWN_FORMS = frozenset(
    {"Case", "If", "ParseExample", "ParseSingleSequenceExample", "PyFunc", "PyFuncStateless", "RefSelect", "While"}
)


def has_own_form(op_type: str) -> bool:
    """Whether rayflow's op of this type cannot stand for TensorFlow's as it is."""
    return op_type in _OWN_FORMS or "Dataset" in op_type or "Iterator" in op_type


def graph_def_with(ops: Iterable[Operation], add_shapes: bool = False) -> Any:
    """These ops, but for those in a region that no op owns: they are a dataset's pattern, and never run."""
    graph_def = GraphDef(versions={"producer": PRODUCER})
    for op in ops:
        if all(region.owner is not None for region in regions.enclosing(op._region)):
            _fill(graph_def.node.add(), op, add_shapes)
    return graph_def


def node_def_of(op: Operation) -> Any:
    """One op."""
    node = NodeDef()
    _fill(node, op, add_shapes=False)
    return node


def input_name(tensor: Tensor) -> str:
    """A tensor's name as a node's inputs spell it."""
    return tensor.name if tensor.value_index else tensor.op.name


def _fill(node: Any, op: Operation, add_shapes: bool) -> None:
    node.name, node.op, node.device = op.name, op.type, op.device
    inputs = list(operands(op) if op._regions else op.inputs)
    if op.type == "Const" and any(array is attrs_of(op)["value"] for array in op.graph.get_collection(WITHHELD)):
        node.op = "Placeholder"
        attributes.write(node.attr["dtype"], "type", op.outputs[0].dtype)
        attributes.write(node.attr["shape"], "shape", op.outputs[0].shape)
        return
    notes = layouts.notes_for(op)
    if op.type == "ReadVariableOp":
        node.op = "Identity"  # TensorFlow's ReadVariableOp is for another kind of Variable.
        notes["read_for"] = op._read_for and op._read_for.name

    signature = None if has_own_form(node.op) else signature_of(node.op)
    if signature is None:
        notes["attrs"] = {key: attributes.to_json(value) for key, value in attrs_of(op).items()}
        notes["outputs"] = [tensor.dtype.name for tensor in op.outputs]
    elif inexact := _write_attrs(node, op, inputs, signature):
        notes["attrs"] = inexact

    if op._region is not None and op._region.owner is not None:
        notes["region"] = _region_name(op._region)
    for region in op._regions:
        # As inputs, so that whatever follows inputs, to draw a graph or to prune it, goes inside.
        inputs += [*region.parameters, *region.results]
        counts = {"parameters": len(region.parameters), "results": len(region.results)}
        notes.setdefault("owns", []).append({"name": _region_name(region), "kind": region.kind.name, **counts})
    if notes:
        attributes.write_notes(node, notes)

    node.input.extend([*map(input_name, inputs), *(f"^{other.name}" for other in op.control_inputs)])
    if op._colocated_with:
        node.attr["_class"].list.s.extend(op.colocation_groups())
    if override := op._gradient_override:
        # A custom gradient cannot be written. Its name makes differentiating the copy an error, and not a wrong answer.
        node.attr["_gradient_op_type"].s = override.encode() if isinstance(override, str) else b"CustomGradient"
    # No rule tells the shape of what a queue or a function gives.
    if op.outputs and (add_shapes or op._regions or (op._def.effect is Effect.STATEFUL and op.type != "Placeholder")):
        attributes.write(node.attr["_output_shapes"], "[shape]", map(sizes_of, op.outputs))


def _region_name(region: Region) -> str:
    assert region.owner is not None
    return f"{region.owner.name}#{list(region.owner._regions).index(region)}"


def _write_attrs(node: Any, op: Operation, inputs: list[Tensor], signature: Signature) -> dict[str, Any]:
    """Write the attributes that TensorFlow expects. Returns those of the op's that they do not give back exactly."""
    own = attrs_of(op)
    expected = signature.typing_attrs(signature.outputs, [tensor.dtype for tensor in op.outputs])
    expected |= signature.typing_attrs(signature.inputs, [tensor.dtype for tensor in inputs])
    inexact = {}
    for key, value in (expected | own).items():
        kind = signature.kinds.get(key)
        is_exact = False
        if kind == "tensor":
            attributes.write(node.attr[key], kind, value)
            continue
        if kind is not None:
            with contextlib.suppress(TypeError, ValueError):
                attributes.write(node.attr[key], kind, value)
                is_exact = key not in own or _is_same(attributes.read(node.attr[key], kind), value)
            if node.attr[key].WhichOneof("value") is None:
                del node.attr[key]
        if key in own and not (is_exact and key in wanted_attrs(op.type)):
            inexact[key] = attributes.to_json(value)
    if own.get("seed") == own.get("seed2") == 0:  # To TensorFlow, that means none.
        inexact |= {"seed": 0, "seed2": 0}
    return inexact


def _is_same(first: Any, second: Any) -> bool:
    return first is second or repr(attributes.to_json(first)) == repr(attributes.to_json(second))
