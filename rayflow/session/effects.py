"""What a step changes, and how much of that a blocked one has changed so far."""

from __future__ import annotations

import enum
from collections.abc import Collection, Sequence

from rayflow.compiler.ir import CONTROL_FLOW
from rayflow.compiler.prune import prune
from rayflow.graph import dtypes
from rayflow.graph.regions import Kind, enclosing
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor


class Progress(enum.Enum):
    """What a snapshot can make of a run in progress."""

    MOVING = "it is not blocked after all"
    NOT_BEGUN = "it is blocked before any effect"
    DONE = "all that is left is to enqueue, and a queue's snapshot holds what waits to enter it"
    HALF_WAY = "it is blocked between effects"


def _has_effect(op: Operation) -> bool:
    takes_resource = any(tensor.dtype is dtypes.resource for tensor in op.inputs)
    return op._def.effect is Effect.WRITES or op.type == "PyFunc" or (takes_resource and op.type not in CONTROL_FLOW)


class Effects:
    """The ops of one step."""

    def __init__(self, wanted: Sequence[Tensor | Operation], fed: Collection[Tensor]) -> None:
        needed = (item for item in prune(wanted, fed) if isinstance(item, Operation))
        self._ops = sorted(needed, key=lambda op: op._id)
        self._fed = fed
        self._effects = set(filter(_has_effect, self._ops))
        self.writes = any(op._def.effect is Effect.WRITES for op in self._ops)
        self.changes_state = bool(self._effects) or any(op._def.effect is Effect.RANDOM for op in self._ops)

    def progress(self, waiting_in: Collection[Operation], receiving: Collection[Operation]) -> Progress:
        """How far a run has come that waits in some ops, and for other devices' results of some others."""
        if not all(op._def.blocking for op in waiting_in):
            return Progress.MOVING
        held_up = self._held_up_by(waiting_in)
        if any(region.kind is Kind.LOOP for op in waiting_in for region in enclosing(op._region)):
            return Progress.HALF_WAY
        if not waiting_in or not held_up.issuperset(receiving):
            return Progress.MOVING
        enqueues = {op for op in waiting_in if op.type.startswith("QueueEnqueue")}
        if not enqueues and self._effects <= held_up:
            return Progress.NOT_BEGUN
        return Progress.DONE if enqueues and self._effects & held_up == enqueues else Progress.HALF_WAY

    def _held_up_by(self, blocked: Collection[Operation]) -> set[Operation]:
        """The blocked ops, and all that cannot end before they do."""
        held_up = set(blocked)
        not_started = set()
        for op in self._ops:
            before = [*(tensor.op for tensor in op.inputs if tensor not in self._fed), *op.control_inputs]
            if not held_up.isdisjoint(before):
                held_up.add(op)
                not_started.add(op)
            if op in held_up and op._region is not None and op._region.owner is not None:
                held_up.add(op._region.owner)
        return held_up | {op for op in self._ops if any(r.owner in not_started for r in enclosing(op._region))}
