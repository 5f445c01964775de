"""Giving each node and value its device."""

from __future__ import annotations

from rayflow.compiler.ir import Block, Node, Value, blocks_within
from rayflow.graph import dtypes
from rayflow.graph.registry import Effect
from rayflow.placement.groups import handles_of
from rayflow.placement.placer import Placer

# Unless they ask for a device, these go to their input, which is cheaper than bringing it to them.
_FOLLOWERS = frozenset({"Identity", "StopGradient", "Shape", "Size", "Rank", "_Part", "_Length"})


def place(block: Block, placer: Placer) -> None:
    """Place everything in `block`."""
    for node in block.nodes:
        node.device = _device_for(node, placer)
        for value in node.outputs:
            value.device = node.device
        if node.type == "While":
            _place_loop(node, placer)
        elif node.type in ("If", "Case"):
            _place_branches(node, placer)
        else:
            _place_functions(node, placer)


def _device_for(node: Node, placer: Placer) -> int:
    for value in node.inputs:
        if value.resource is not None:
            value.device = placer.device_of(value.resource)
    device = placer.device_of(node.op)
    if node.op._read_for and node.inputs[0].resource and (mirrors := placer.mirrors(node.inputs[0].resource)):
        reader = placer.device_of(node.op._read_for)
        return reader if reader in mirrors else device
    for value in node.inputs:
        # A TensorArray changes in place, so its ops come to it.
        stays = value.dtype is dtypes.variant and node.effect is not Effect.RANDOM and not handles_of(node.op)
        if value.device is not None and (stays or _follows(node, placer)):
            return value.device
    return device


def _follows(node: Node, placer: Placer) -> bool:
    return node.type in _FOLLOWERS and placer.is_free(node.op)


def _device_that_computes(value: Value, placer: Placer, default: int) -> int:
    """Where a value that has not been placed yet is likely to be."""
    while value.node is not None and _follows(value.node, placer):
        value = value.node.inputs[0]
    return default if value.node is None else placer.device_of(value.node.op)


def _place_loop(loop: Node, placer: Placer) -> None:
    head, body = loop.blocks
    carried = len(head.parameters)
    for parameter, initial, following in zip(head.parameters, loop.inputs, body.results, strict=False):
        if parameter.dtype is dtypes.variant:
            parameter.device = initial.device_or(loop.device)
        else:
            parameter.device = _device_that_computes(following, placer, loop.device)
    for parameter, tape in zip(body.parameters, loop.inputs[carried:], strict=True):
        parameter.device = tape.device_or(loop.device)
    place(head, placer)
    place(body, placer)
    for output, source in zip(loop.outputs, head.parameters + body.results[carried:], strict=True):
        output.device = source.device_or(loop.device)


def _place_branches(node: Node, placer: Placer) -> None:
    for branch in node.blocks:
        place(branch, placer)
    for at, output in enumerate(node.outputs):
        results = [branch.results[at] for branch in node.blocks]
        source = next((value for value in results if not (value.node and value.node.type == "_Filler")), results[0])
        output.device = source.device_or(node.device)


def _place_functions(owner: Node, placer: Placer) -> None:
    for function in owner.blocks:
        for block in blocks_within(function):
            for value in block.parameters:
                value.device = owner.device
            for node in block.nodes:
                node.device = owner.device
                for value in node.outputs + [value for value in node.inputs if value.resource is not None]:
                    value.device = owner.device
