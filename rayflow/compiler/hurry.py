"""Computing first what another device is waiting for.

In a backward pass over several devices, a device's gradients for its weights can wait until it has sent the gradient
for its input. They are then computed while the other device works.
"""

from __future__ import annotations

import math

from rayflow.compiler.ir import Block, Node, Value, is_movable, predecessors, within
from rayflow.graph.registry import Effect


def hurry_sends(step: Block) -> None:
    """Put off what a device's next send does not need until just after it."""
    senders, receivers = _ends_of_transfers(step)
    places: dict[Node, float] = {}
    first_uses: dict[Node, float] = {}
    next_sends: dict[int, int] = {}
    for at, node in reversed(list(enumerate(step.nodes))):
        if node in senders:
            next_sends[node.device] = at
        send = next_sends.get(node.device, at)
        if send > at and is_movable(node) and first_uses.get(node, math.inf) > send:
            places[node] = send + 0.5
        else:
            places[node] = at
            # Past a wait the work would be late, and past a write it would pin the Variable's buffer.
            if node in receivers or node.blocks or node.blocking or node.effect is Effect.WRITES:
                next_sends.pop(node.device, None)
        for other in predecessors(node):
            first_uses[other] = min(first_uses.get(other, math.inf), places[node])
    step.nodes.sort(key=places.__getitem__)


def _ends_of_transfers(step: Block) -> tuple[set[Node], set[Node]]:
    """The nodes whose outputs leave their device, and those that are the first on theirs to use such an output."""
    senders, receivers = set(), set()
    arrived: set[tuple[Value, int]] = set()
    for node in step.nodes:
        for user in within(node):
            for value in user.inputs:
                if value.node and value.device != user.device and (value, user.device) not in arrived:
                    arrived.add((value, user.device))
                    senders.add(value.node)
                    receivers.add(node)
    return senders, receivers
