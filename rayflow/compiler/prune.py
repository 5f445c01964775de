"""Finding what a step needs. Conds and loops are pruned output by output."""

from __future__ import annotations

from collections.abc import Collection, Iterable

from rayflow.compiler.ir import CONTROL_FLOW
from rayflow.errors import InvalidArgumentError
from rayflow.graph.regions import Kind
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, describe


def operands(op: Operation) -> tuple[Tensor, ...]:
    """An op's inputs, without the captures of its regions."""
    captures = {tensor for region in op._regions for tensor in region.captures}
    return op.inputs[: len(op.inputs) - len(captures)]


def prune(wanted: Iterable[Tensor | Operation], fed: Collection[Tensor]) -> set[Tensor | Operation]:
    """Every op that must run for `wanted`, and every tensor that must have a value."""
    needed: set[Tensor | Operation] = set()
    pending = list(wanted)
    while pending:
        item = pending.pop()
        if item in needed:
            continue
        if isinstance(item, Tensor):
            needed.add(item)
            if item not in fed:
                pending += _needs_of_tensor(item)
        elif item.type == "Placeholder":
            _check_fed(item.outputs[0], fed)
        elif item._def.effect is not Effect.RESOURCE and item.type != "_Parameter":
            needed.add(item)
            pending += _needs_of_op(item)
    return needed


def _needs_of_tensor(tensor: Tensor) -> list[Tensor | Operation]:
    op, index = tensor.op, tensor.value_index
    if op.type == "_Parameter":
        region = op._region
        assert region is not None and region.owner is not None
        if region.kind is Kind.FUNCTION:
            return []
        loop, index = region.owner, op._attrs["index"]
        return [loop.inputs[index], loop.outputs[index]] if index < loop._attrs["carried"] else [loop.inputs[index]]
    if op.type == "While":
        (region,) = op._regions
        carried = [region.parameters[index]] if index < op._attrs["carried"] else []
        return [op, region.results[index + 1], *carried]
    if op.type in CONTROL_FLOW:
        return [op, *(branch.results[index] for branch in op._regions)]
    return [op]


def _needs_of_op(op: Operation) -> list[Tensor | Operation]:
    if not op._regions:
        return [*op.inputs, *op.control_inputs]
    if op.type == "While":
        return [op._regions[0].results[0], *op.control_inputs]
    results = [] if op.type in CONTROL_FLOW else [tensor for region in op._regions for tensor in region.results]
    return [*operands(op), *results, *op.control_inputs]


def _check_fed(placeholder: Tensor, fed: Collection[Tensor]) -> None:
    if placeholder not in fed:
        raise InvalidArgumentError(
            None,
            placeholder.op,
            f"You must feed a value for placeholder tensor {placeholder.op.name!r} with dtype "
            f"{placeholder.dtype.name} and shape {placeholder.shape}. Add it to feed_dict.\n"
            f"  {describe(placeholder.op)}",
        )
