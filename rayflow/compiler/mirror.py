"""Keeping the copies of a mirrored Variable equal: each device makes every write to its own.

A copy of a write comes right after the write in the step's order, so a read on any device sees the same writes.
"""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from rayflow.compiler.ir import Block, Node, Value, blocks_within, nodes_within
from rayflow.graph.registry import Effect
from rayflow.placement.placer import Placer


def mirror(step: Block, placer: Placer) -> None:
    """Copy the writes, and the cheap ops that lead up to them, such as the sum of the gradients and its clipping."""
    wanted_on: dict[Node, set[int]] = defaultdict(set)
    pending = [
        (node, device)
        for node in nodes_within(step)
        if node.effect is Effect.WRITES and not node.blocks
        for device in _mirrors(node, placer)[1:]
    ]
    while pending:
        node, device = pending.pop()
        if device not in wanted_on[node]:
            wanted_on[node].add(device)
            before = [*(value.node for value in node.inputs if value.node), *node.control]
            pending += [(other, device) for other in before if _may_copy(other, node.device, device, placer)]

    nodes: dict[tuple[Node, int], Node] = {}
    values: dict[tuple[Value, int], Value] = {}
    for node, devices in wanted_on.items():
        for device in devices:
            copy = nodes[node, device] = replace(node, device=device, outputs=[])
            for value in node.outputs:
                values[value, device] = copy.add_output(value.dtype, value.sizes)
                values[value, device].device = device
    for (_, device), copy in nodes.items():
        copy.inputs = [values.get((value, device), value) for value in copy.inputs]
        copy.control = tuple(nodes.get((other, device), other) for other in copy.control)
    for block in list(blocks_within(step)) if nodes else ():
        block.nodes = [
            each for node in block.nodes for each in (node, *(nodes[node, d] for d in sorted(wanted_on.get(node, ()))))
        ]


def _mirrors(node: Node, placer: Placer) -> tuple[int, ...]:
    variable = node.inputs[0].resource if node.inputs else None
    return placer.mirrors(variable) if variable else ()


def _may_copy(node: Node, home: int, device: int, placer: Placer) -> bool:
    if node.device != home or node.blocks:
        return False
    if node.effect is Effect.PURE:
        return not node.op._def.costly and not placer.asks_for_a_task(node.op)
    return node.effect is Effect.READS and device in _mirrors(node, placer)
