"""From the needed ops of a graph to blocks of nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence

from rayflow.compiler.ir import CONTROL_FLOW, Block, Node, Value, predecessors, within
from rayflow.compiler.prune import operands, prune
from rayflow.graph.regions import Region
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, is_variable, sizes_of
from rayflow.kernels.registry import ASYNCHRONOUS


def lower(fetches: Sequence[Tensor], targets: Sequence[Operation], feeds: Sequence[Tensor]) -> Block:
    """The block that takes `feeds`, runs `targets` and gives `fetches`."""
    lowering = _Lowering(prune([*fetches, *targets], set(feeds)))
    parameters = lowering.parameters(feeds)
    nodes = lowering.nodes(None)
    results = [lowering.value(tensor) for tensor in fetches]
    for at, tensor in enumerate(fetches):
        if is_variable(tensor) and results[at].resource is not None:
            nodes.append(Node("ReadVariableOp", tensor.op, [results[at]], {}, Effect.READS))
            results[at] = nodes[-1].add_output(tensor.dtype, sizes_of(tensor))
    return Block(nodes, parameters, results)


class _Lowering:
    def __init__(self, needed: set[Tensor | Operation]) -> None:
        self._needed = needed
        self._ops: dict[Region | None, list[Operation]] = defaultdict(list)
        for op in sorted((item for item in needed if isinstance(item, Operation)), key=lambda op: op._id):
            self._ops[op._region].append(op)
        self._values: dict[Tensor, Value] = {}
        self._resources: dict[Tensor, Value] = {}
        self._nodes: dict[Operation, Node] = {}

    def parameters(self, tensors: Sequence[Tensor]) -> list[Value]:
        return [self._values.setdefault(tensor, Value(tensor.dtype, sizes_of(tensor))) for tensor in tensors]

    def value(self, tensor: Tensor) -> Value:
        return self._values.get(tensor) or self._resource(tensor)

    def _resource(self, handle: Tensor) -> Value:
        return self._resources.setdefault(handle, Value(handle.dtype, sizes_of(handle), resource=handle.op))

    def nodes(self, region: Region | None) -> list[Node]:
        return [self._node(op) for op in self._ops[region]]

    def _node(self, op: Operation) -> Node:
        node = self._nodes[op] = Node(op.type, op, [], op._attrs, op._def.effect, blocking=op._def.blocking)
        node.blocking |= op.type in ASYNCHRONOUS
        if op.control_inputs:
            node.control = tuple(self._nodes[other] for other in op.control_inputs if other in self._nodes)
        outputs = list(op.outputs)
        if op.type in CONTROL_FLOW:
            outputs = [tensor for tensor in outputs if tensor in self._needed]
            (self._loop if op.type == "While" else self._branches)(node, [tensor.value_index for tensor in outputs])
            _summarize(node)
        elif op.type == "ReadVariableOp" and op.inputs[0] in self._values:
            # A fed Variable is replaced in its reads alone.
            node.type, node.effect, node.inputs = "Identity", Effect.PURE, [self._values[op.inputs[0]]]
        else:
            inputs = operands(op) if op._regions else op.inputs
            node.inputs = [self._resource(tensor) if is_variable(tensor) else self.value(tensor) for tensor in inputs]
            node.blocks = tuple(self._block(region, region.parameters, region.results) for region in op._regions)
        for tensor in outputs:
            # A fed output keeps its feed, though the op runs for another.
            self._values.setdefault(tensor, node.add_output(tensor.dtype, sizes_of(tensor)))
        return node

    def _block(self, region: Region, parameters: Sequence[Tensor], results: Sequence[Tensor]) -> Block:
        values = self.parameters(parameters)
        return Block(self.nodes(region), values, [self.value(tensor) for tensor in results])

    def _branches(self, node: Node, kept: list[int]) -> None:
        node.inputs = [self.value(node.op.inputs[0])]
        node.blocks = tuple(self._block(branch, [], [branch.results[at] for at in kept]) for branch in node.op._regions)

    def _loop(self, node: Node, kept: list[int]) -> None:
        (region,) = node.op._regions
        taken = [at for at, parameter in enumerate(region.parameters) if parameter in self._needed]
        carried = sum(at < node.attrs["carried"] for at in taken)
        results = [region.results[0], *(region.results[at + 1] for at in kept)]
        whole = self._block(region, [region.parameters[at] for at in taken], results)
        in_head = _ancestors(whole.results[0], whole.nodes)
        head = Block([n for n in whole.nodes if n in in_head], whole.parameters[:carried], whole.results[:1])
        body = Block([n for n in whole.nodes if n not in in_head], whole.parameters[carried:], whole.results[1:])
        node.inputs = [self.value(node.op.inputs[at]) for at in taken]
        node.blocks = (head, body)


def _ancestors(value: Value, nodes: list[Node]) -> set[Node | None]:
    found = {value.node}
    for node in reversed(nodes):
        if node in found:
            found.update(predecessors(node))
    return found


def _summarize(node: Node) -> None:
    """Give a cond or a loop the strongest effect of what is in it."""
    effects = {inner.effect for block in node.blocks for inner in block.nodes}
    node.effect = next((effect for effect in (Effect.WRITES, Effect.READS) if effect in effects), Effect.STATEFUL)
    node.blocking = any(inner.blocking for inner in within(node))
