"""For a device with memory of its own: which nodes run there, and the copies to and from the host.

The others run their CPU kernels, in the device's process: those that have no kernel for it, and arithmetic on shapes
and counters, which would otherwise have to wait for the device. Feeds, fetches and transfers are in the host's memory.
"""

from __future__ import annotations

from dataclasses import dataclass, field

import numpy as np

from rayflow.compiler.ir import Block, Node, Value
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, sizes_of
from rayflow.kernels.copies import Resident
from rayflow.kernels.device_types import DeviceType, belongs_on, is_bookkeeping, keeps_variable
from rayflow.kernels.registry import KERNELS
from rayflow.placement.abilities import has_kernel

# Their CPU kernels never look at an element, so they take an input wherever it is.
MEASURES = frozenset(
    {"Shape", "Size", "Rank", "IsVariableInitialized", "_Length", "_TensorArrayLengths", "_TensorArraySize"}
)


def assign_memories(share: Block, device_type: DeviceType) -> None:
    """Give each node of one device's share its `device_type`, and each input in the memory that it wants."""
    assigner = _Assigner(device_type)
    scope = assigner.enter(share, None, [False] * len(share.parameters))
    assigner.run(scope)
    share.results = [assigner.fetch(value, False, scope, None) for value in share.results]


@dataclass
class _Scope:
    """A block that is being rewritten."""

    block: Block
    outer: _Scope | None
    pending: list[Node]
    repeats: bool = False
    # A dataset's function runs on the host's threads, and keeps what it can there.
    is_function: bool = False
    defined: set[Value] = field(default_factory=set)
    copies: dict[tuple[Value, bool], Value] = field(default_factory=dict)


class _Assigner:
    def __init__(self, device_type: DeviceType) -> None:
        self._type = device_type
        # Whether each value is on the device. What comes off a tape may be in either memory, which is None.
        self._on_device: dict[Value, bool | None] = {}

    def enter(self, block: Block, outer: _Scope | None, places: list[bool | None]) -> _Scope:
        """Begin to rewrite a block whose parameters are in these places."""
        scope = _Scope(block, outer, block.nodes, is_function=bool(outer and outer.is_function))
        block.nodes = []
        scope.defined.update(block.parameters)
        self._on_device.update(zip(block.parameters, places, strict=True))
        return scope

    def run(self, scope: _Scope) -> None:
        for node in scope.pending:
            if node.type == "While":
                self._loop(node, scope)
            elif node.type in ("If", "Case"):
                self._branches(node, scope)
            else:
                self._call(node, scope)
            scope.block.nodes.append(node)
            scope.defined.update(node.outputs)

    def fetch(self, value: Value, on_device: bool, scope: _Scope, op: Operation | None) -> Value:
        """The value in one of the memories, with a copy for `op` if need be. What a loop captures is copied once."""
        if value.resource is not None or self._on_device.get(value, False) is on_device:
            return value
        home, current = scope, scope
        while (value, on_device) not in current.copies and value not in current.defined and current.outer:
            home, current = current.outer if current.repeats else home, current.outer
        if (value, on_device) in current.copies:
            return current.copies[value, on_device]
        op = op or (value.node.op if value.node else scope.pending[-1].op)
        node = Node("_ToDevice" if on_device else "_ToHost", op, [value], {}, Effect.PURE)
        if value.constant is not None:
            node.type, node.inputs, node.attrs = "_DeviceConst", [], {"constant": Resident(value.constant)}
        node.strand = value.node.strand if value.node and value in home.defined else 0
        home.block.nodes.append(node)
        copy = home.copies[value, on_device] = node.add_output(value.dtype, value.sizes)
        home.defined.add(copy)
        self._on_device[copy] = on_device
        return copy

    def _is_at_home(self, value: Value, scope: _Scope) -> bool:
        """Where a value is when it leaves a branch or a trip of a loop."""
        if scope.is_function or value.dtype is dtypes.resource:
            return False
        return value.dtype is dtypes.variant or belongs_on(self._type, _numpy(value), value.sizes)

    def _fetch_all(self, values: list[Value], places: list[bool], scope: _Scope, op: Operation) -> list[Value]:
        return [self.fetch(value, place, scope, op) for value, place in zip(values, places, strict=True)]

    def _branches(self, node: Node, scope: _Scope) -> None:
        node.inputs = [self.fetch(node.inputs[0], False, scope, node.op)]
        places = [self._is_at_home(value, scope) for value in node.outputs]
        for branch in node.blocks:
            self.run(inner := self.enter(branch, scope, []))
            branch.results = self._fetch_all(branch.results, places, inner, node.op)
        self._on_device.update(zip(node.outputs, places, strict=True))

    def _loop(self, loop: Node, scope: _Scope) -> None:
        head, body, *_ = loop.blocks
        carried = [self._is_at_home(value, scope) for value in head.parameters]
        loop.inputs[: len(carried)] = self._fetch_all(loop.inputs[: len(carried)], carried, scope, loop.op)
        first = self.enter(head, scope, list(carried))
        first.repeats = True
        self.run(first)
        head.results = [self.fetch(head.results[0], False, first, loop.op)]
        self.run(second := self.enter(body, first, [None] * len(body.parameters)))
        saved = [self._is_at_home(value, scope) for value in body.results[len(carried) :]]
        body.results = self._fetch_all(body.results, carried + saved, second, loop.op)
        self._on_device.update(zip(loop.outputs, carried + [not scope.is_function] * len(saved), strict=True))

    def _call(self, node: Node, scope: _Scope) -> None:
        if node.type in MEASURES:
            return
        if not self._runs_on_device(node, scope):
            node.inputs = self._fetch_all(node.inputs, [False] * len(node.inputs), scope, node.op)
            for function in node.blocks:
                inner = self.enter(function, scope, [False] * len(function.parameters))
                inner.is_function = inner.repeats = True
                self.run(inner)
                function.results = [self.fetch(value, False, inner, node.op) for value in function.results]
            return
        node.device_type = self._type.name
        if kernel := KERNELS.get((node.type, self._type.name)):
            on_host = {at % len(node.inputs) for at in kernel.host_inputs}
            places = [at not in on_host for at in range(len(node.inputs))]
            node.inputs = self._fetch_all(node.inputs, places, scope, node.op)
        self._on_device.update(dict.fromkeys(node.outputs, True))

    def _runs_on_device(self, node: Node, scope: _Scope) -> bool:
        # Without a kernel for a Variable on the device, the emitter says so.
        if variables := [value.resource for value in node.inputs if value.resource and value.dtype in dtypes.VALUES]:
            handle = variables[0].outputs[0]
            dtype = np.dtype(handle.dtype.as_numpy_dtype)
            return not node.blocks and keeps_variable(self._type, dtype, sizes_of(handle))
        values = node.inputs + node.outputs
        if not has_kernel(node.type, [value.dtype for value in values], self._type):
            return False
        if KERNELS[node.type, self._type.name].from_user:
            return True
        if scope.is_function:
            return False
        on_host = all(self._on_device.get(value) is not True for value in node.inputs)
        return not (on_host and all(is_bookkeeping(_numpy(value), value.sizes) for value in values))


def _numpy(value: Value) -> np.dtype:
    return np.dtype(value.dtype.as_numpy_dtype)
