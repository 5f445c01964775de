"""Cutting a model into a pipeline's stages."""

from __future__ import annotations

from collections.abc import Sequence

from rayflow.graph.tensors import Operation, attrs_of, is_variable, sizes_of
from rayflow.parallel.flow import Flow, Mode, source_of
from rayflow.placement.costs import LIKELY_TRIPS, Costs


def assign_stages(flow: Flow, count: int) -> dict[Operation, int]:
    """The stage of each op of the top level, and of each Variable."""
    ops = [op for op in flow.ops_in[None] if flow.mode(op) is not Mode.FIXED]
    on_batch: dict[Operation, None] = {}
    for op in ops:
        if any(tensor in flow.batch or tensor.op in on_batch for tensor in op.inputs):
            on_batch[op] = None
    # Stages are made of whole layers, so that a bias and an activation stay with their product.
    layers: list[list[Operation]] = [[]]
    for op in on_batch:
        if _starts_a_layer(flow, op):
            layers.append([])
        layers[-1].append(op)
    if count > max(1, len(layers) - 1):
        raise ValueError(
            f"The model cannot be cut into {count} stages: it has {len(layers) - 1} products, convolutions, "
            "lookups and loops that work on the batch, and each stage needs one. Ask for fewer stages."
        )
    layers[:2] = [[op for layer in layers[:2] for op in layer]]
    runs = _even_runs([sum(_seconds(flow, op) for op in layer) for layer in layers], count)
    stages = {op: stage for layer, stage in zip(layers, runs, strict=True) for op in layer}

    # Anything else is wanted where it is first used, but an op on Variables goes to them.
    for op in reversed(ops):
        for other in [*(source_of(tensor).op for tensor in op.inputs), *flow.awaited(op)]:
            if other not in on_batch:
                stages[other] = min(stages.get(other, count), stages.setdefault(op, count - 1))
    for op in ops:
        sources = [x.op for x in map(source_of, op.inputs) if is_variable(x) or flow.mode(x.op) is not Mode.FIXED]
        if op not in on_batch and sources:
            stages[op] = max(stages[source] for source in sources)
    return stages


def _starts_a_layer(flow: Flow, op: Operation) -> bool:
    is_lookup = op.type == "GatherV2" and is_variable(source_of(op.inputs[0]))
    return is_lookup or any(inner._def.costly for inner in flow.within(op))


def _seconds(flow: Flow, op: Operation) -> float:
    if op._regions:
        inside = sum(_seconds(flow, inner) for region in op._regions for inner in flow.ops_in[region])
        return inside * (LIKELY_TRIPS if op.type == "While" else 1)
    return Costs().op_seconds(op.type, list(map(sizes_of, op.inputs)), list(map(sizes_of, op.outputs)), attrs_of(op))


def _even_runs(costs: Sequence[float], count: int) -> list[int]:
    """For each item, its run among the `count` runs whose costliest is the cheapest that it can be."""

    def packed(limit: float) -> list[int]:
        runs, run, load = [], 0, 0.0
        for at, cost in enumerate(costs):
            # Enough items are kept back for every later run to have one.
            if at and (load + cost > limit or len(costs) - at < count - run):
                run, load = run + 1, 0.0
            runs.append(run)
            load += cost
        return runs

    low, high = max(costs), sum(costs) * 1.01
    for _ in range(40):
        middle = (low + high) / 2
        low, high = (low, middle) if packed(middle)[-1] < count else (middle, high)
    return packed(high)
