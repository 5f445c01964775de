"""Finding the ops that others need, through regions and without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from rayflow.graph.tensors import Operation


def needed_ops(ops: Iterable[Operation], is_wanted: Callable[[Operation], bool]) -> list[Operation]:
    """Those of `ops` and of all that they need that are wanted, each after what it needs."""
    ordered: list[Operation] = []
    seen: set[Operation] = set()
    pending = [(op, False) for op in reversed(list(ops))]
    while pending:
        op, is_ready = pending.pop()
        if is_ready:
            ordered.append(op)
        elif op not in seen and is_wanted(op):
            seen.add(op)
            inner = [tensor for region in op._regions for tensor in (*region.parameters, *region.results)]
            needs = [tensor.op for tensor in (*op.inputs, *inner)] + op.control_inputs
            pending += [(op, True), *[(other, False) for other in reversed(needs)]]
    # The order of creation decides among ops with effects, and is kept wherever it is a valid one.
    by_age = sorted(ordered, key=lambda op: op._id)
    return by_age if all(tensor.op._id < op._id for op in ordered for tensor in op.inputs) else ordered
