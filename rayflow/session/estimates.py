"""What the compiler is told of a step before it has run."""

from __future__ import annotations

import functools
import math
import timeit
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from rayflow.compiler.ir import Block
from rayflow.compiler.simulate import Simulation
from rayflow.placement.costs import Costs


def costs_for(step: Block, costs: Costs, feeds: Iterable[Any]) -> Costs:
    """`costs`, with the sizes that the graph leaves open taken to be the length of the batch, or of its parts."""
    parts = [node for node in step.nodes if node.type == "_Part"]
    lengths = [size for node in parts for size in (node.inputs[0].sizes or ())[:1] if size]
    for parameter, feed in zip(step.parameters, feeds, strict=False):
        is_open = parameter.sizes is None or parameter.sizes[:1] == (None,)
        if is_open and (isinstance(feed, list) or getattr(feed, "ndim", False)):
            lengths.append(len(feed))
    count = parts[0].attrs["count"] if parts else 1
    return replace(costs, likely_size=math.ceil(max(lengths, default=costs.likely_size) / count))


@functools.cache
def this_machine() -> Costs:
    """The rates of one of its cores, from a moment's timing."""
    from threadpoolctl import threadpool_limits  # Only now, since importing it adds to the environment.

    matrix, vector = np.ones((512, 512), np.float32), np.ones(2**21, np.float32)
    target = vector.copy()
    with threadpool_limits(1):
        product = min(timeit.repeat(lambda: matrix @ matrix, number=1, repeat=8))
    addition = min(timeit.repeat(lambda: np.add(vector, target, out=target), number=1, repeat=8))
    return Costs(flops_per_second=2 * 512**3 / product, elements_per_second=3 * vector.size / addition)


def whole_step_seconds(simulation: Simulation, costs: Costs, devices: int) -> float:
    """The time of a run. With several devices, an order goes out to them, and their answers come back."""
    return simulation.seconds + (2 * costs.latency_seconds if devices > 1 else 0)
