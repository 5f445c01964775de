"""Colocation groups: the ops that must share a device."""

from __future__ import annotations

from collections.abc import Iterator

from rayflow.graph import dtypes
from rayflow.graph.graph import Graph
from rayflow.graph.regions import Kind, enclosing
from rayflow.graph.tensors import Operation, Tensor, is_variable


def is_handle(tensor: Tensor) -> bool:
    """Whether the tensor stands for state that cannot leave its device."""
    return tensor.dtype is dtypes.resource or is_variable(tensor)


def handles_of(op: Operation) -> list[Tensor]:
    """The state that must be on `op`'s own device. A cond or a loop may span devices, so it has none."""
    if op._regions and op._regions[0].kind is not Kind.FUNCTION:
        return []
    return [tensor for tensor in op.inputs if is_handle(tensor)]


def function_owner(op: Operation) -> Operation:
    """The op whose function `op` is part of, or else `op` itself."""
    for region in enclosing(op._region):
        if region.kind is Kind.FUNCTION and region.owner is not None:
            op = region.owner
    return op


class Groups:
    """The groups of a whole graph, so that state is placed with every op that will use it in some other step."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._ops_seen = 0
        self._members: dict[Operation, list[Operation]] = {}

    def catch_up(self) -> None:
        """Take in the ops that the graph has gained."""
        new_ops = self._graph._ops[self._ops_seen :]
        self._ops_seen += len(new_ops)
        for op in new_ops:
            for other in _partners(op):
                self._join(op, other)

    def members(self, op: Operation) -> list[Operation]:
        """The group of `op`. It is one list, with one first member, for all of them."""
        return self._members.get(op) or [op]

    def _join(self, first: Operation, second: Operation) -> None:
        smaller, larger = sorted((self._members.setdefault(op, [op]) for op in (first, second)), key=len)
        if smaller is not larger:
            larger += smaller
            self._members.update(dict.fromkeys(smaller, larger))


def _partners(op: Operation) -> Iterator[Operation]:
    yield from op._colocated_with
    for handle in handles_of(op):
        yield handle.op
