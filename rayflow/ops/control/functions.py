"""Regions that a kernel calls as functions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph.regions import Kind, Region
from rayflow.graph.registry import OutputSpec
from rayflow.graph.tensors import Tensor
from rayflow.ops.control.regions import as_result, inside, new_parameter, new_region


def trace_function(
    fn: Callable[[list[Tensor]], Sequence[Any]], specs: Sequence[OutputSpec]
) -> tuple[Region, Sequence[Any]]:
    """Call `fn` once, on a parameter for each of `specs`. Returns the region, for one op to own, and its results."""
    region = new_region(Kind.FUNCTION)
    region.parameters = [new_parameter(region, dtype, sizes) for dtype, sizes in specs]
    with inside(region):
        results = fn(list(region.parameters))
    region.results = [as_result(region, result) for result in results]
    return region, region.results
