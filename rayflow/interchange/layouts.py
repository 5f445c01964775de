"""What a parallel strategy asks of a session, as notes on the nodes of a graph file."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from rayflow.graph.defaults import get_default_graph
from rayflow.graph.devices import DeviceSpec
from rayflow.graph.tensors import Operation
from rayflow.interchange import attributes
from rayflow.interchange.nodes import Node, blaming
from rayflow.placement.layouts import Layout, layouts_of

# Every parallel step has ops of this type, and no other step has.
STEP_TYPE = "_Span"


def notes_for(op: Operation) -> dict[str, Any]:
    """An op's share of its graph's `Layouts`."""
    layouts = layouts_of(op.graph)
    notes: dict[str, Any] = {}
    if op.type == STEP_TYPE:
        notes["tasks"] = [f"/job:{job}/task:{index}" for job, index in layouts.tasks]
    if layout := layouts.state.get(op):
        notes["layout"] = {"devices": layout.devices, "cut": layout.cut}
    if not layouts.copied.isdisjoint(op.outputs):
        notes["copied"] = True
    return notes


def clear_devices(proto: Any) -> None:
    """Take every request for a device out of a NodeDef. A parallel step then runs its parts on one."""
    proto.device = ""
    notes = attributes.read_notes(proto) or {}
    if "tasks" in notes:
        attributes.write_notes(proto, notes | {"tasks": []})


def restore(nodes: Mapping[str, Node], ops: Mapping[str, Operation]) -> None:
    """Add the nodes' notes to the default graph's `Layouts`, unless the parallel step has been cut out of the file."""
    steps = [nodes[name] for name, op in ops.items() if op.type == STEP_TYPE]
    if not steps:
        return
    has_devices = any(node.notes["tasks"] for node in steps)
    layouts = layouts_of(get_default_graph())
    tasks = dict.fromkeys(layouts.tasks)
    for name, op in ops.items():
        notes = nodes[name].notes
        with blaming(name, op.type):
            tasks |= dict.fromkeys(map(_task, notes.get("tasks", ())))
            if "layout" in notes and has_devices:
                layouts.state[op] = _layout(**notes["layout"])
        if notes.get("copied"):
            layouts.copied.update(op.outputs)
    layouts.tasks = list(tasks)


def _task(name: str) -> tuple[str, int]:
    spec = DeviceSpec.from_string(name)
    if spec.job is None or spec.task is None:
        raise ValueError(f"{name!r:.100} is not a task")
    return spec.job, spec.task


def _layout(devices: list[str], cut: bool) -> Layout:
    if not devices:
        raise ValueError("its layout has no device")
    return Layout(tuple(DeviceSpec.from_string(name).to_string() for name in devices), bool(cut))
