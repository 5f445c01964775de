"""Initial values that use other Variables.

One run initializes all Variables in no given order, so in an initial value a Variable stands for its
`initialized_value()`. The ops between are copied; the originals go on reading the Variable itself.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, Tensor, attrs_of, is_variable, sizes_of
from rayflow.ops.variables.graph_state import state_of

if TYPE_CHECKING:
    from rayflow.ops.variables.variable import Variable


class Owners(dict[Tensor, "Variable"]):
    """The Variable object of each VariableV2 tensor in a graph."""


class _Guarded(dict[Operation, list[Tensor]]):
    """What stands for each op's outputs in initial values. All share one copy, so a random op still draws once."""


def guarded(value: Tensor) -> Tensor:
    """`value`, computed from the initial value of each Variable that has no value yet."""
    done = state_of(value.graph, _Guarded)
    pending = [value.op]
    while pending:
        op = pending[-1]
        missing = [] if op in done else [tensor.op for tensor in _followed_inputs(op) if tensor.op not in done]
        if missing:
            pending += missing
        elif pending.pop() not in done:
            done[op] = _guarded_outputs(op, [done[tensor.op][tensor.value_index] for tensor in _followed_inputs(op)])
    return _initialized(value) if is_variable(value) else done[value.op][value.value_index]


def _followed_inputs(op: Operation) -> tuple[Tensor, ...]:
    """Conds, loops and updates are left as the user wrote them."""
    return () if op._regions or op._def.effect is Effect.WRITES else op.inputs


def _guarded_outputs(op: Operation, inputs: list[Tensor]) -> list[Tensor]:
    if op.type != "ReadVariableOp" and all(new is old for new, old in zip(inputs, op.inputs, strict=False)):
        return op.outputs
    graph = op.graph
    with graph._scopes.changed(control_inputs=tuple(op.control_inputs), devices=(), colocated_with=()):
        if op.type == "ReadVariableOp":
            return [_initialized(inputs[0])]
        specs = [(tensor.dtype, sizes_of(tensor)) for tensor in op.outputs]
        copy = graph._add_op(op.type, inputs, op.name, dict(attrs_of(op)), outputs=specs)
    copy.device, copy._colocated_with, copy._origin = op.device, op._colocated_with, op._origin
    return copy.outputs


def _initialized(variable: Tensor) -> Tensor:
    owner = state_of(variable.graph, Owners).get(variable)
    return variable if owner is None else owner._value_or_initial_value()
