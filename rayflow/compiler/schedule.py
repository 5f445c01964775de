"""One order for the whole step, and its cut into strands."""

from __future__ import annotations

import heapq

from rayflow.compiler.ir import Block, Node, blocks_within, predecessors, within
from rayflow.graph.registry import Effect

# These look at state that other nodes of the step may change.
_EARLIEST = ("ReadVariableOp", "_DrawCount")


def schedule(step: Block) -> None:
    """Order the nodes of each block, and give each node its strand."""
    for block in blocks_within(step):
        nodes = block.nodes
        position = {node: at for at, node in enumerate(nodes)}
        before = [{position[other] for other in predecessors(node) if other in position} for node in nodes]
        _assign_strands(nodes, before)
        block.nodes = [nodes[at] for at in _reads_before_writes(nodes, before)]


def _assign_strands(nodes: list[Node], before: list[set[int]]) -> None:
    bit = 1
    for node, earlier in zip(nodes, before, strict=True):
        for at in earlier:
            node.strand |= nodes[at].strand
        if node.blocking:
            node.strand |= bit
            bit <<= 1


def _reads_before_writes(nodes: list[Node], before: list[set[int]]) -> list[int]:
    """The order in which the nodes were made, except that reads go early and writes go late.

    A write goes only when nothing else can, so results see the Variables from before it and its buffer is not
    pinned. Among writes, the one that the earliest read is waiting for goes first.
    """
    never = len(nodes)
    first_reader = [never] * len(nodes)
    after: list[list[int]] = [[] for _ in nodes]
    for at in reversed(range(len(nodes))):
        if any(node.effect is Effect.READS for node in within(nodes[at])):
            first_reader[at] = at
        for earlier in before[at]:
            first_reader[earlier] = min(first_reader[earlier], first_reader[at])
            after[earlier].append(at)

    def priority(at: int) -> tuple[int, int]:
        node = nodes[at]
        return first_reader[at] if node.effect is Effect.WRITES else -2 if node.type in _EARLIEST else -1, at

    waiting = [len(earlier) for earlier in before]
    ready = sorted(priority(at) for at, count in enumerate(waiting) if not count)
    order = []
    while ready:
        order.append(heapq.heappop(ready)[1])
        for later in after[order[-1]]:
            waiting[later] -= 1
            if not waiting[later]:
                heapq.heappush(ready, priority(later))
    return order
