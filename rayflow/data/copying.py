"""Copying ops from one region to another.

A dataset's function is traced once, into a region that no op owns and that never runs. Each iterator gets a copy,
so that iterators share nothing and may be on different devices.
"""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from rayflow.compiler.prune import operands
from rayflow.graph.defaults import get_default_graph
from rayflow.graph.regions import Region, capture, enclosing
from rayflow.graph.registry import Effect, OutputSpec
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.graph.traversal import needed_ops


def copy_op(
    op: Operation, inputs: Sequence[Tensor], outputs: Sequence[OutputSpec], owns: Sequence[Region] = (), **changes: Any
) -> Operation:
    """An op like `op`, under the current scopes, which errors trace to the same line."""
    attrs = attrs_of(op) | changes
    if op._def.effect is Effect.RANDOM and attrs["seed"] is not None and attrs["seed2"] is None:
        attrs["seed2"] = zlib.crc32(op.name.encode())  # The name stands for the seed, and the copy has another.
    copy = op.graph._add_op(op.type, inputs, op.name, attrs, owns, outputs)
    copy._origin = op._origin
    return copy


class Copier:
    """Copies the ops of `source`, and of the regions in it, to the region that is current when it is made."""

    def __init__(
        self, source: Region | None, outside: Callable[[Tensor], Tensor], given: Mapping[Tensor, Tensor] | None = None
    ) -> None:
        """`outside` gives the stand-in for a tensor from outside `source`, and `given` those of its parameters."""
        self._source, self._outside = source, outside
        self._target = get_default_graph()._scopes.region
        self._regions: dict[Region, Region] = {}
        self._tensors = dict(given or {})
        self._ops = {tensor.op: copy.op for tensor, copy in self._tensors.items()}

    def missing(self, tensors: Sequence[Tensor]) -> list[Operation]:
        """The ops that `copy` would copy for these tensors."""
        return needed_ops([tensor.op for tensor in tensors], lambda op: op not in self._ops and self._is_inside(op))

    def copy(self, tensors: Sequence[Tensor]) -> list[Tensor]:
        """The copies of these tensors."""
        for op in self.missing(tensors):
            if op._read_for is None:  # The graph adds the reads of Variables again.
                self._copy(op)
        return list(map(self._tensor, tensors))

    def _is_inside(self, op: Operation) -> bool:
        return self._source is None or self._source in enclosing(op._region)

    def _tensor(self, tensor: Tensor) -> Tensor:
        if tensor.op._read_for is not None and self._is_inside(tensor.op):
            return self._tensor(tensor.op.inputs[0])
        return self._tensors[tensor] if self._is_inside(tensor.op) else self._outside(tensor)

    def _region(self, region: Region | None) -> Any:
        if region is None or region.owner is None:  # The source, or a region around it that is still being built.
            return self._target
        if region not in self._regions:
            self._regions[region] = Region(region.kind, self._region(region.parent))
        return self._regions[region]

    def _copy(self, op: Operation) -> None:
        owns = list(map(self._region, op._regions))
        for original, region in zip(op._regions, owns, strict=True):
            region.parameters = list(map(self._tensor, original.parameters))
            region.results = [capture(region, self._tensor(tensor)) for tensor in original.results]
        inputs = list(map(self._tensor, operands(op)))
        control_inputs = tuple(self._ops.get(other, other) for other in op.control_inputs)
        with op.graph._scopes.changed(region=self._region(op._region), control_inputs=control_inputs):
            copy = copy_op(op, inputs, [(tensor.dtype, sizes_of(tensor)) for tensor in op.outputs], owns)
        self._ops[op] = copy
        self._tensors.update(zip(op.outputs, copy.outputs, strict=True))
