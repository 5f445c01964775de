"""Splitting a step between devices, with one transfer for each tensor and receiving device."""

from __future__ import annotations

import itertools
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import TypeAlias

from rayflow.compiler.ir import CONTROL_FLOW, Block, Node, Value, within
from rayflow.graph import dtypes
from rayflow.graph.tensors import Operation
from rayflow.kernels import transfers  # noqa: F401

# A value that a device needs, or a node whose end it has to hear of.
Want: TypeAlias = tuple[Value | Node, int]
Shares: TypeAlias = dict[int, list[Node]]


def partition(step: Block) -> dict[int, Block]:
    """Each device's share of `step`, in the step's order. It takes all the feeds, and gives the results it has."""
    shares, _ = _Partitioner().split(step, [], None)
    homes = [min(shares, default=0) if value.device is None else value.device for value in step.results]
    return {
        device: Block(shares[device], step.parameters, _on(device, step.results, homes))
        for device in sorted({*shares, *homes} or {0})
    }


def _on(device: int, values: Iterable[Value], homes: Iterable[int | None]) -> list[Value]:
    return [value for value, home in zip(values, homes, strict=True) if home == device]


def _devices(values: Iterable[Value]) -> list[int]:
    return [value.device for value in values if value.device is not None]


def _participants(node: Node) -> list[int]:
    """The devices that run a copy of the node: for a cond or a loop, all that have any part in it."""
    if node.type not in CONTROL_FLOW:
        return [node.device]
    devices = set()
    for inner in within(node):
        if inner.type not in CONTROL_FLOW:
            devices.add(inner.device)
        devices.update(_devices(inner.outputs + [value for block in inner.blocks for value in block.parameters]))
    return sorted(devices or {node.device})


class _Partitioner:
    def __init__(self) -> None:
        self._edges = itertools.count()

    def split(self, block: Block, at_end: list[Want], owner: Operation | None) -> tuple[Shares, list[Want]]:
        """Each device's nodes, and what the block wants from the blocks around it."""
        defined: set[Value | Node] = {*block.parameters, *block.nodes}
        defined.update(value for node in block.nodes for value in node.outputs)
        sends: dict[Node | None, list[Node]] = defaultdict(list)
        served: set[Want] = set()
        from_outside: list[Want] = []

        def receives(wants: list[Want]) -> list[Node]:
            made = []
            for want in wants:
                item, device = want
                if want in served or (isinstance(item, Value) and item.device is None):
                    continue
                if item not in defined:
                    from_outside.append(want)
                elif device not in (holders := _participants(item) if isinstance(item, Node) else _devices([item])):
                    producer = item if isinstance(item, Node) else item.node
                    op = producer.op if producer else owner
                    assert op is not None
                    send, receive = self._transfer(op, [item] if isinstance(item, Value) else [], holders[0], device)
                    send.strand = receive.strand = producer.strand if producer else 0
                    sends[producer].append(send)
                    made.append(receive)
                else:
                    continue
                served.add(want)
            return made

        # A send follows its producer at once, and a receive comes just before the first node that needs it.
        rows = []
        for node in block.nodes:
            copies, wants = self._copies(node)
            rows.append(receives(wants) + copies)
        last = receives(at_end)
        sends_after = (row + sends.get(node, []) for row, node in zip(rows, block.nodes, strict=True))
        shares: Shares = defaultdict(list)
        for node in itertools.chain(sends[None], *sends_after, last):
            shares[node.device].append(node)
        return shares, from_outside

    def _transfer(self, op: Operation, values: list[Value], source: int, target: int) -> tuple[Node, Node]:
        attrs = {"edge": next(self._edges), "source": source, "target": target}
        return Node("_Send", op, values, attrs, device=source), Node(
            "_Recv", op, [], attrs, outputs=values, device=target
        )

    def _copies(self, node: Node) -> tuple[list[Node], list[Want]]:
        """The node for each device that runs it, and what those devices want first."""
        devices = _participants(node)
        if node.type == "While":
            copies, wants = self._loop_copies(node, devices)
        elif node.type in CONTROL_FLOW:
            copies, wants = self._branch_copies(node, devices)
        else:
            copies, wants = [node], [(value, node.device) for value in node.inputs]
            for function in node.blocks:
                shares, captured = self.split(function, [(value, node.device) for value in function.results], node.op)
                function.nodes = shares[node.device]
                wants += captured
        return copies, wants + [(other, device) for other in node.control for device in devices]

    def _branch_copies(self, node: Node, devices: list[int]) -> tuple[list[Node], list[Want]]:
        homes = _devices(node.outputs)
        wants: list[Want] = [(node.inputs[0], device) for device in devices]
        blocks = defaultdict(list)
        for branch in node.blocks:
            shares, captured = self.split(branch, list(zip(branch.results, homes, strict=True)), node.op)
            wants += captured
            for device in devices:
                blocks[device].append(Block(shares[device], [], _on(device, branch.results, homes)))
        copies = [
            replace(node, device=d, outputs=_on(d, node.outputs, homes), blocks=tuple(blocks[d])) for d in devices
        ]
        return copies, wants

    def _loop_copies(self, loop: Node, devices: list[int]) -> tuple[list[Node], list[Want]]:
        head, body = loop.blocks
        input_homes, output_homes = _devices(head.parameters + body.parameters), _devices(loop.outputs)
        pauses = self._pauses(loop, devices) if len(devices) > 1 else None
        body_shares, captured = self.split(body, list(zip(body.results, output_homes, strict=True)), loop.op)
        head_shares, wants = self.split(head, [(head.results[0], device) for device in devices] + captured, loop.op)
        copies = []
        for device in devices:
            blocks = [
                Block(head_shares[device], _on(device, head.parameters, _devices(head.parameters)), head.results),
                Block(
                    body_shares[device],
                    _on(device, body.parameters, _devices(body.parameters)),
                    _on(device, body.results, output_homes),
                ),
            ]
            if pauses:
                blocks.append(Block(pauses[device], [], []))
            inputs, outputs = _on(device, loop.inputs, input_homes), _on(device, loop.outputs, output_homes)
            copies.append(replace(loop, device=device, inputs=inputs, outputs=outputs, blocks=tuple(blocks)))
        return copies, wants + list(zip(loop.inputs, input_homes, strict=True))

    def _pauses(self, loop: Node, devices: list[int]) -> Shares:
        """What each device runs after every `parallel_iterations` trips, so that none gets further ahead.

        No device can outrun the one that sends the predicate, so it is enough for that one to hear from the rest.
        """
        head = loop.blocks[0]
        predicate = head.results[0]
        if predicate not in head.parameters and predicate.node not in head.nodes:
            head.nodes.append(Node("Identity", loop.op, [predicate], {}, device=devices[0]))
            predicate = head.results[0] = head.nodes[-1].add_output(dtypes.bool, ())
            predicate.device = devices[0]
        (leader,) = _devices([predicate])
        pauses: Shares = defaultdict(list)
        for device in devices:
            if device != leader:
                for node in self._transfer(loop.op, [], device, leader):
                    pauses[node.device].append(node)
        return pauses
