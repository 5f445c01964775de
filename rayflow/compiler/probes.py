"""Passes that put probes between a step's nodes. A step that is not watched has none, and so pays nothing."""

from __future__ import annotations

import itertools
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from rayflow.compiler.fuse import scalar_trip
from rayflow.compiler.ir import CONTROL_FLOW, Block, Node, Value
from rayflow.graph import dtypes
from rayflow.graph.tensors import Operation, Tensor
from rayflow.kernels import probes  # noqa: F401


def _inner_blocks(node: Node) -> tuple[Block, ...]:
    """Those that run in the step itself, as a dataset's functions do not."""
    return node.blocks if node.type in CONTROL_FLOW else ()


# Tracing


def add_timers(share: Block) -> list[Node]:
    """Time each node of a device's share, which gains its records as a last result. Returns the nodes, by label."""
    timed: list[Node] = []

    def time_nodes(block: Block) -> None:
        block.nodes = [probe for node in block.nodes for probe in with_timer(node, block is not share)]

    def with_timer(node: Node, is_inner: bool) -> Iterator[Node]:
        if node.type == "NoOp":
            yield node
            return
        # A loop over scalars is compiled whole, which probes would prevent.
        for block in () if node.type == "While" and scalar_trip(node) else _inner_blocks(node):
            time_nodes(block)
        place: dict[str, Any] = {"device": node.device, "strand": node.strand}
        began = Node("_Now", node.op, [], {}, **place)
        moved = node.inputs if node.type == "_Send" else node.outputs
        attrs = {"label": len(timed), "is_inner": is_inner}
        timed.append(node)
        yield from (began, node, Node("_Record", node.op, [began.add_output(dtypes.int64, ()), *moved], attrs, **place))

    time_nodes(share)
    last = Node("_Records", share.nodes[-1].op, [], {}, device=share.nodes[-1].device)
    for node in share.nodes:
        last.strand |= node.strand
    share.nodes.append(last)
    share.results = [*share.results, last.add_output(dtypes.int64, (None, 4))]
    return timed


# Finding the first NaN


def add_finite_checks(step: Block, feeds: Sequence[Tensor]) -> None:
    """Check the feeds of a lowered step, and each float that it computes or reads."""
    _check_nodes(step)
    fed = [(value, tensor) for value, tensor in zip(step.parameters, feeds, strict=True) if _is_float(value)]
    step.nodes[:0] = [_check(tensor.op, [value], f"The value fed for {tensor.name}") for value, tensor in fed]


def _is_float(value: Value) -> bool:
    return value.resource is None and (value.dtype.is_floating or value.dtype.is_complex)


def _check(op: Operation, values: list[Value], subject: str) -> Node:
    return Node("_CheckFinite", op, values, {"subject": subject})


def _check_nodes(block: Block) -> None:
    block.nodes = list(itertools.chain.from_iterable([node, *_checks_after(node)] for node in block.nodes))


def _checks_after(node: Node) -> Iterator[Node]:
    for block in _inner_blocks(node):
        _check_nodes(block)
    if node.type in CONTROL_FLOW:
        return
    inputs = list(filter(_is_float, node.inputs))
    for at, output in enumerate(node.outputs):
        if not _is_float(output):
            continue
        if node.type == "ReadVariableOp" and (variable := node.inputs[0].resource) is not None:
            yield _check(variable, [output], f"The Variable {variable.name}")
        # A constant's infinities are meant, as those of a mask are.
        elif node.type != "Const" or np.isnan(node.attrs["value"]).any():
            yield _check(node.op, [output, *inputs], f"{node.op.name}:{at}")
