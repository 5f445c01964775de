"""Estimates of what ops and transfers cost."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from rayflow.graph.shapes import Sizes

LIKELY_TRIPS = 20
_VIEWS = frozenset({
    "ExpandDims", "Identity", "NoOp", "Rank", "ReadVariableOp", "Reshape", "Shape", "Size", "Split", "SplitV",
    "Squeeze", "StopGradient", "StridedSlice", "Transpose", "Unpack", "_Length", "_Part", "_Rows", "_Spread",
})  # fmt: skip
# Of the table that is their first input, these touch only some rows.
_BY_ROWS = ("Gather", "ResourceGather", "Scatter", "SparseApply")


@dataclass
class Costs:
    """The rates of one core of a recent server, and of shared memory. Only their ratios matter for placing."""

    flops_per_second: float = 8e10
    elements_per_second: float = 4e9
    seconds_per_op: float = 2e-6
    # A transfer keeps its sender and its receiver busy at this rate, and arrives after the latency.
    bytes_per_second: float = 8e9
    latency_seconds: float = 1e-4
    memory_bytes: float = math.inf
    # What a size that the graph does not know is taken to be.
    likely_size: int = 64
    # The seconds that ops took in a traced run, by name. They replace the estimates.
    measured: dict[str, float] = field(default_factory=dict)

    def elements(self, sizes: Sizes) -> int:
        """How many a tensor is likely to have."""
        return math.prod(self._likely(sizes))

    def _likely(self, sizes: Sizes) -> list[int]:
        return [self.likely_size if size is None else size for size in ((None,) if sizes is None else sizes)]

    def op_seconds(
        self, op_type: str, inputs: Sequence[Sizes], outputs: Sequence[Sizes], attrs: Mapping[str, Any]
    ) -> float:
        """How long an op of these shapes is likely to run."""
        if op_type in _VIEWS:
            return self.seconds_per_op
        if op_type.startswith(_BY_ROWS):
            touched = outputs if "Gather" in op_type else [sizes for sizes in inputs if sizes != inputs[0]] * 4
        else:
            touched = [*inputs, *outputs]
        moving = sum(map(self.elements, touched)) / self.elements_per_second
        return self.seconds_per_op + max(moving, self._flops(op_type, inputs, outputs, attrs) / self.flops_per_second)

    def _flops(
        self, op_type: str, inputs: Sequence[Sizes], outputs: Sequence[Sizes], attrs: Mapping[str, Any]
    ) -> float:
        if op_type in ("MatMul", "BatchMatMulV2"):
            transposed = attrs.get("transpose_a") or attrs.get("adj_x")
            return 2 * self.elements(outputs[0]) * self._likely(inputs[0])[-2:][0 if transposed else -1]
        if op_type == "Einsum":  # Exact for a product of two matrices.
            return 2 * math.sqrt(math.prod(map(self.elements, [*inputs, *outputs])))
        if op_type.startswith(("Conv2D", "Conv3D", "Depthwise")):
            filters = self._likely(outputs[0] if "BackpropFilter" in op_type else inputs[1])
            positions = self.elements(inputs[2] if "Backprop" in op_type else outputs[0])
            return 2 * positions * math.prod(filters[: -2 if op_type.startswith("Depthwise") else -1])
        return 0


def is_view(op_type: str) -> bool:
    """Whether an op's outputs take no memory of their own."""
    return op_type in _VIEWS
