"""Splitting a matrix's columns before the op that makes it, and not after, where that saves work.

Recurrent cells have both cases below: their gates are pieces of one sum, and the gradient for their joined inputs is
one product, of which the piece for the data is seldom wanted.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

import numpy as np

from rayflow.compiler.ir import Block, Node, Value, blocks_within, use_counts
from rayflow.graph import dtypes

# Which input is the matrix, and which the axis.
_SPLITS = {"Split": (1, 0), "SplitV": (0, 2)}


def split_early(share: Block) -> None:
    """Rewrite every block of one device's share of a step."""
    uses = use_counts(share)
    for block in blocks_within(share):
        replaced: dict[Node, list[Node]] = {}
        here = set(block.nodes) if any(node.type in _SPLITS for node in block.nodes) else set()
        for split in filter(_splits_columns, block.nodes):
            matrix = split.inputs[_SPLITS[split.type][0]]
            if (maker := matrix.node) in here and uses[matrix] == 1 and (nodes := _swapped(maker, split, uses)):
                replaced[maker], replaced[split] = nodes, []
        block.nodes = [new for node in block.nodes for new in replaced.get(node, [node])]


def _splits_columns(node: Node) -> bool:
    if node.type not in _SPLITS:
        return False
    matrix, axis = (node.inputs[at] for at in _SPLITS[node.type])
    if any(value.constant is None for value in node.inputs if value is not matrix):
        return False
    return len(matrix.sizes or ()) == 2 and axis.constant.item() in (1, -1)


def _swapped(maker: Node, split: Node, uses: Counter[Value]) -> list[Node] | None:
    wanted = [at for at, piece in enumerate(split.outputs) if uses[piece]]
    if maker.type == "MatMul" and len(wanted) == 1:
        # The other pieces need not be computed at all.
        pieces = _split_like(split, maker, maker.inputs[1], 0 if maker.attrs["transpose_b"] else 1)
        return [pieces, _remade(maker, [maker.inputs[0], pieces.outputs[wanted[0]]], split.outputs[wanted[0]])]
    if maker.type in ("Add", "AddV2", "BiasAdd"):
        # Each piece's sum can then be fused with what follows.
        matrix, bias = maker.inputs
        if len(matrix.sizes or ()) == 2 and None not in (bias.sizes or [None]) and matrix.sizes[1:] == bias.sizes:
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
