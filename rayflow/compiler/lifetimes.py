"""A block's strands, and where in them each value is used for the last time."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterable

from rayflow.compiler.ir import Block, Node, Value, values_used
from rayflow.graph import dtypes


def _includes(mask: int, other: int) -> bool:
    return mask & other == other


def strands_of(block: Block) -> list[tuple[list[Node], tuple[int, ...]]]:
    """The nodes of each strand, with the positions of the strands that it starts after.

    A strand waits for those whose blocking nodes are all among its own, which can never be a wait too many.
    """
    by_mask = defaultdict(list)
    for node in block.nodes:
        by_mask[node.strand].append(node)
    masks = sorted(by_mask)
    if all(map(_includes, masks[1:], masks)):
        return [([node for mask in masks for node in by_mask[mask]], ())]
    strands = []
    for at, mask in enumerate(masks):
        after: list[int] = []
        for earlier in reversed(range(at)):
            # The strands that the latest one waits for need not be listed again.
            if _includes(mask, masks[earlier]) and not (after and _includes(masks[after[0]], masks[earlier])):
                after.append(earlier)
        strands.append((by_mask[mask], tuple(after)))
    return strands


def worth_releasing(value: Value) -> bool:
    """Whether a local holds memory, or pins a Variable's."""
    return value.constant is None and value.resource is None and (value.sizes != () or value.dtype is dtypes.variant)


def last_uses(block: Block, kept: Collection[Value]) -> tuple[dict[Node, list[Value]], list[Value]]:
    """The values of `block` to release after each node, and those that last to its end, as all of `kept` do."""
    last: dict[Value, Node] = {}
    strands_using: dict[Value, int] = {}
    for node in sorted(block.nodes, key=lambda node: node.strand):
        for value in values_used(node):
            if value in last:
                last[value] = node
                strands_using[value] |= node.strand
        for value in node.outputs:
            last[value], strands_using[value] = node, node.strand
    releases: dict[Node, list[Value]] = defaultdict(list)
    remaining: list[Value] = []
    for value, node in last.items():
        if worth_releasing(value):
            # Of strands that run side by side, any may be the last.
            certain = value not in kept and _includes(node.strand, strands_using[value])
            (releases[node] if certain else remaining).append(value)
    return releases, remaining


def used_by(blocks: Iterable[Block]) -> dict[Value, None]:
    """Every value that these blocks use."""
    used: dict[Value, None] = {}
    for block in blocks:
        used.update(dict.fromkeys(value for node in block.nodes for value in values_used(node)))
        used.update(dict.fromkeys(block.results))
    return used
