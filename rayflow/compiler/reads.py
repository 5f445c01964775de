"""Making each op's own read of a Variable see the writes that the op depends on."""

from __future__ import annotations

from rayflow.compiler.ir import Block, Node, blocks_within, predecessors
from rayflow.graph.registry import Effect


def order_reads(step: Block) -> None:
    """In `v * assign(v, 1)`, the read of `v` has no edge to the assignment. This gives it one."""
    for block in blocks_within(step):
        if any(node.effect is Effect.WRITES for node in block.nodes):
            _order_reads_in(block)


def _order_reads_in(block: Block) -> None:
    # For a node that depends on writes, the earliest node that comes after all of them.
    after_writes: dict[Node, Node] = {}

    def note(node: Node, marks: list[Node]) -> None:
        if node.effect is Effect.WRITES or len(marks) > 1:
            after_writes[node] = node
        elif marks:
            after_writes[node] = marks[0]

    for node in block.nodes:
        before = predecessors(node)
        reads = [other for other in before if other.op._read_for is node.op]
        marks = list(dict.fromkeys(after_writes[n] for n in before if n in after_writes and n not in reads))
        for read in reads:
            read.control = tuple(dict.fromkeys([*read.control, *marks]))
            note(read, marks)
        note(node, marks)
