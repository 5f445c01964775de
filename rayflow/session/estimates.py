"""What the compiler is told of a step before it has run."""

from __future__ import annotations

import math
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

from rayflow.compiler.ir import Block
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
