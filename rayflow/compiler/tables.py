"""Rewriting the ops on a Variable whose rows are cut over several devices, so that only the rows in use travel.

Each of those devices has a Variable of that name, which holds its run of the rows.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.compiler.ir import Block, Node, Value, blocks_within, nodes_within, use_counts
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.kernels import tables  # noqa: F401
from rayflow.placement.placer import Placer, Runs

_IDS = Value(dtypes.int64, (None,))


def cut_tables(step: Block, placer: Placer) -> None:
    """Rewrite every block of a scheduled step."""
    uses = use_counts(step)
    for block in blocks_within(step):
        nodes = []
        for node in block.nodes:
            variable = node.inputs[0].resource if node.inputs else None
            runs = placer.runs(variable) if variable and node.type != "IsVariableInitialized" else None
            nodes += _Rewrite(node, runs).nodes(placer, uses[node.outputs[0]] > 0) if runs else [node]
        block.nodes = nodes
    _drop_bypassed_gradients(step)


def _drop_bypassed_gradients(step: Block) -> None:
    uses, awaited = use_counts(step), {other for node in nodes_within(step) for other in node.control}
    for block in blocks_within(step):
        block.nodes = [n for n in block.nodes if not _is_dense_gradient(n) or n in awaited or uses[n.outputs[0]]]


def _is_dense_gradient(node: Node | None) -> bool:
    return node is not None and node.type == "UnsortedSegmentSum"


class _Rewrite:
    """The nodes that replace one. That stays as the last of them, so that whatever waits for it waits for all."""

    def __init__(self, node: Node, runs: Runs) -> None:
        self._node, self._runs, self._table = node, runs, node.inputs[0]
        self._rows = Value(self._table.dtype, (None, *(self._table.sizes or ())[1:]))
        self._nodes: list[Node] = []

    def nodes(self, placer: Placer, is_used: bool) -> list[Node]:
        node = self._node
        if node.type == "ReadVariableOp":
            self._become("_JoinRuns", self._read())
        elif node.type == "ResourceGather":
            self._gather(placer.device_of(node.op))
        else:
            written = self._write()
            node.control = tuple(value.node for value in written if value.node)
            node.outputs = node.outputs if is_used else []
            self._become("_JoinRuns" if is_used else "NoOp", written if is_used else [])
        return [*self._nodes, node]

    def _add(self, op_type: str, inputs: Sequence[Value], device: int, *like: Value, **attrs: Any) -> list[Value]:
        node = self._node
        effect = node.effect if inputs[0].resource else Effect.STATEFUL
        added = Node(op_type, node.op, list(inputs), attrs, effect, device=device, strand=node.strand)
        added.control = node.control if inputs[0].resource else ()
        for model in like:
            added.add_output(model.dtype, model.sizes).device = device
        self._nodes.append(added)
        return added.outputs

    def _become(self, op_type: str, inputs: list[Value]) -> None:
        self._node.type, self._node.inputs, self._node.effect = op_type, inputs, Effect.STATEFUL

    def _read(self) -> list[Value]:
        return [self._add("ReadVariableOp", [self._table], device, self._rows)[0] for device in self._runs.devices]

    def _route(self, ids: Value, device: int) -> tuple[list[Value], list[Value]]:
        count = len(self._runs.devices)
        routed = self._add("_RouteIds", [ids], device, *[_IDS] * 2 * count, bounds=self._runs.bounds)
        return routed[:count], routed[count:]

    def _gather(self, device: int) -> None:
        node = self._node
        _, ids, axis = node.inputs
        if node.attrs["batch_dims"] or axis.constant is None or axis.constant != 0:
            self._become("GatherV2", [*self._add("_JoinRuns", self._read(), node.device, self._table), ids, axis])
            return
        wanted, places = self._route(ids, device)
        rows = [
            self._add("ResourceGather", [self._table, own, axis], holder, self._rows, **node.attrs)[0]
            for own, holder in zip(wanted, self._runs.devices, strict=True)
        ]
        self._become("_StitchRows", [ids, *places, *rows])
        node.device = node.outputs[0].device = device

    def _write(self) -> list[Value]:
        """The runs' new values."""
        node, op_type, attrs = self._node, self._node.type, self._node.attrs
        slots = node.op._def.slots_for(len(node.inputs))
        columns = [[value] * len(self._runs.devices) for value in node.inputs]
        if op_type.startswith(("Assign", "Apply")):
            for at, value in enumerate(node.inputs):
                if slots[at] == "T" and (op_type.startswith("Assign") or value.sizes != ()):
                    columns[at] = self._cut(value)
        elif op_type.startswith(("SparseApply", "Scatter")) and "Nd" not in op_type:
            ids = slots.index("index")
            updates = ids + 1 if op_type.startswith("Scatter") else ids - 1
            columns[ids], columns[updates] = self._routed_rows(node.inputs[ids], node.inputs[updates])
        else:
            whole = self._add("_JoinRuns", self._read(), node.device, self._table)
            scratch = self._add("_ScratchVariable", whole, node.device, _IDS, label=node.op.inputs[0].op.name)
            (changed,) = self._add(op_type, [*scratch, *node.inputs[1:]], node.device, self._table, **attrs)
            op_type, columns = "Assign", [columns[0], self._cut(changed)]
        # The whole value's shape has been checked.
        attrs = {"validate_shape": False} if op_type == "Assign" else attrs
        return [
            self._add(op_type, inputs, device, self._rows, **attrs)[0]
            for device, *inputs in zip(self._runs.devices, *columns, strict=True)
        ]

    def _routed_rows(self, ids: Value, updates: Value) -> tuple[list[Value], list[Value]]:
        device = updates.device_or(self._node.device)
        wanted, places = self._route(ids, device)
        return wanted, [self._add("_PickRows", [updates, ids, own], device, self._rows)[0] for own in places]

    def _cut(self, whole: Value) -> list[Value]:
        runs = self._runs.each()
        if whole.node and _is_dense_gradient(whole.node) and whole.sizes == self._table.sizes:
            updates, ids, _ = whole.node.inputs
            return [
                self._add(whole.node.type, [rows, own, _constant(stop - start)], device, self._rows)[0]
                for (device, start, stop), own, rows in zip(runs, *self._routed_rows(ids, updates), strict=True)
            ]
        shape = self._table.sizes
        return [
            self._add("_CutRun", [whole], whole.device_or(device), self._rows, start=start, stop=stop, shape=shape)[0]
            for device, start, stop in runs
        ]


def _constant(number: int) -> Value:
    return Value(dtypes.int64, (), constant=np.int64(number))
