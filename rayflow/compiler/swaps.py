"""Swapping an op with the one that makes its input, where that leaves less work."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from rayflow.compiler.ir import Block, Node, Value, blocks_within, use_counts
from rayflow.graph import dtypes

# Which input is the matrix, and which the axis.
_SPLITS = {"Split": (1, 0), "SplitV": (0, 2)}


def swap(share: Block) -> None:
    """Rewrite every block of one device's share of a step."""
    uses = use_counts(share)
    for block in blocks_within(share):
        replaced: dict[Node, list[Node]] = {}
        here = set(block.nodes)
        for node in block.nodes:
            if node.type in _RULES:
                at, rule = _RULES[node.type]
                maker = node.inputs[at].node
                if maker and maker in here and uses[node.inputs[at]] == 1 and (nodes := rule(maker, node, uses)):
                    replaced[maker], replaced[node] = nodes, []
        block.nodes = [new for node in block.nodes for new in replaced.get(node, [node])]


def _mask_before_unpooling(maker: Node, mask: Node, uses: Counter[Value]) -> list[Node] | None:
    """After pooling a ReLU, only maxima get a gradient. So their signs can mask it, while it is still small."""
    if maker.type != "MaxPoolGrad" or maker.inputs[0] is not mask.inputs[1]:
        return None
    images, maxima, gradient = maker.inputs
    masked = replace(mask, inputs=[gradient, maxima], outputs=[], control=maker.control, strand=maker.strand)
    masked.add_output(gradient.dtype, gradient.sizes).device = masked.device
    return [masked, _remade(maker, [images, maxima, masked.outputs[0]], mask.outputs[0])]


def _splits_columns(node: Node) -> bool:
    matrix, axis = (node.inputs[at] for at in _SPLITS[node.type])
    if any(value.constant is None for value in node.inputs if value is not matrix):
        return False
    return len(matrix.sizes or ()) == 2 and axis.constant.item() in (1, -1)


def _split_first(maker: Node, split: Node, uses: Counter[Value]) -> list[Node] | None:
    """Recurrent cells have both cases here.

    Their gates are pieces of one sum. The gradient for their joined inputs is one product, and its piece for the
    data is seldom wanted.
    """
    if not _splits_columns(split):
        return None
    wanted = [at for at, piece in enumerate(split.outputs) if uses[piece]]
    if maker.type == "MatMul" and len(wanted) == 1:
        # The other pieces need not be computed at all.
        pieces = _split_like(split, maker, maker.inputs[1], 0 if maker.attrs["transpose_b"] else 1)
        return [pieces, _remade(maker, [maker.inputs[0], pieces.outputs[wanted[0]]], split.outputs[wanted[0]])]
    if maker.type in ("Add", "AddV2", "BiasAdd"):
        # Each piece's sum can then be fused with what follows.
        matrix, bias = maker.inputs
        if bias.sizes not in (None, (None,)) and len(sizes := matrix.sizes or ()) == 2 and sizes[1:] == bias.sizes:
            splits = [_split_like(split, maker, value, -1) for value in maker.inputs]
            return splits + [_remade(maker, [each.outputs[at] for each in splits], split.outputs[at]) for at in wanted]
    return None


def _split_like(split: Node, maker: Node, value: Value, axis: int) -> Node:
    """A node, for the place of `maker`, that cuts `value` along `axis` as `split` cuts columns."""
    inputs, (value_at, axis_at) = list(split.inputs), _SPLITS[split.type]
    inputs[value_at], inputs[axis_at] = value, Value(dtypes.int32, (), constant=np.int32(axis))
    node = replace(split, inputs=inputs, outputs=[], control=maker.control, strand=maker.strand)
    for piece in split.outputs:
        sizes = list(value.sizes or (None, None))
        sizes[axis] = piece.sizes[1] if piece.sizes else None
        node.add_output(value.dtype, tuple(sizes)).device = node.device
    return node


def _remade(maker: Node, inputs: list[Value], output: Value) -> Node:
    output.node = replace(maker, inputs=inputs, outputs=[output])
    return output.node


# By the later op: which of its inputs the earlier one makes, and what gives the nodes to go in that one's place.
_RULES = {"Split": (1, _split_first), "SplitV": (0, _split_first), "ReluGrad": (0, _mask_before_unpooling)}
