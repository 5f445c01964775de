"""The form of one step that the passes work on: blocks of nodes, joined by values.

Nodes that own blocks:

- `If` and `Case` take a selector, and output i is result i of the branch that ran.
- `While` has a head, whose parameters are the loop variables and whose result is the predicate, and a body,
  which also sees the head's values. It takes the initial values and then tapes, whose elements the body's
  parameters receive, last to first. The body's results are the next values and then values to save on each
  trip; the outputs are the final values and then the tapes of what was saved.
- Any other node's blocks are functions, which its kernel calls.

A block uses the values of the blocks around it directly.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from rayflow.graph.dtypes import VALUES, DType
from rayflow.graph.registry import Effect
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation

CONTROL_FLOW = frozenset({"If", "Case", "While"})


@dataclass(eq=False, slots=True)
class Value:
    """A node's output, a block's parameter, a constant or a resource."""

    dtype: DType
    sizes: Sizes
    node: Node | None = None
    # None for constants and feeds, which every device has without a transfer.
    device: int | None = None
    constant: Any = None
    resource: Operation | None = None

    def device_or(self, default: int) -> int:
        """Its device, or `default` if every device has it."""
        return default if self.device is None else self.device


@dataclass(eq=False, slots=True)
class Node:
    """An op as one step runs it."""

    type: str
    # What errors name. A transfer has the op whose output it carries.
    op: Operation
    inputs: list[Value]
    attrs: dict[str, Any]
    effect: Effect = Effect.STATEFUL
    outputs: list[Value] = field(default_factory=list)
    control: tuple[Node, ...] = ()
    blocks: tuple[Block, ...] = ()
    blocking: bool = False
    device: int = 0
    # A bit for each blocking node of its block that it is, or depends on. Equal masks share a strand.
    strand: int = 0
    # Whose kernel runs it. On any device that is the CPU's, unless `memories.py` finds one of the device's own.
    device_type: str = "CPU"

    def add_output(self, dtype: DType, sizes: Sizes) -> Value:
        """Give it one more output."""
        self.outputs.append(Value(dtype, sizes, self))
        return self.outputs[-1]


@dataclass(eq=False, slots=True)
class Block:
    """Nodes in an order in which they can run."""

    nodes: list[Node]
    parameters: list[Value]
    results: list[Value]


def is_movable(node: Node) -> bool:
    """Whether it gives the same wherever and whenever it runs."""
    return node.effect is Effect.PURE and all(value.dtype in VALUES for value in node.inputs + node.outputs)


def within(node: Node) -> Iterator[Node]:
    """The node and all the nodes in its blocks."""
    yield node
    for block in node.blocks:
        for inner in block.nodes:
            yield from within(inner)


def blocks_within(block: Block) -> Iterator[Block]:
    """The block and all those inside it, outermost first."""
    yield block
    for node in block.nodes:
        for inner in node.blocks:
            yield from blocks_within(inner)


def nodes_within(block: Block) -> list[Node]:
    """The nodes of the block and of all those inside it."""
    return [node for inner in blocks_within(block) for node in inner.nodes]


def use_counts(block: Block) -> Counter[Value]:
    """How often each value is an input or a result, in the block and those inside it."""
    blocks = list(blocks_within(block))
    uses = Counter(value for inner in blocks for node in inner.nodes for value in node.inputs)
    uses.update(value for inner in blocks for value in inner.results)
    return uses


def values_used(node: Node) -> list[Value]:
    """The values that the node or its blocks use, wherever they are defined."""
    if not node.blocks:
        return node.inputs
    used = []
    for inner in within(node):
        used += inner.inputs
        for block in inner.blocks:
            used += block.results
    return used


def predecessors(node: Node) -> list[Node]:
    """The nodes that the node or its blocks depend on, in whatever block."""
    found = [value.node for value in values_used(node) if value.node is not None]
    for inner in within(node) if node.blocks else (node,):
        found += inner.control
    return found
