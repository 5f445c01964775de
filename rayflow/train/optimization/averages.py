"""Exponential moving averages of Variables and tensors."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, colocate_with, get_default_graph, name_scope
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import array, math, variables
from rayflow.ops.basic import group
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import Variable
from rayflow.ops.variables.graph_state import state_of
from rayflow.train.optimization.slots import create_filled_slot, create_slot

__all__ = ["ExponentialMovingAverage"]


def assign_moving_average(
    variable: Variable, value: Any, decay: Any, zero_debias: bool = True, name: str | None = None
) -> Tensor:
    """Move `variable` towards `value` by `1 - decay` of the way.

    With `zero_debias`, the pull of its starting zeros is divided out, which takes two more Variables.
    """
    with name_scope(name, "AssignMovingAvg", [variable]) as scope, colocate_with(variable):
        gain = math.cast(convert_to_tensor(1.0 - decay, name="decay"), variable.dtype)
        if not zero_debias:
            return variables.assign_sub(variable, (variable - value) * gain, name=scope)
        biased, count = _debiasing_state(variable)
        average = variables.assign_sub(biased, (biased - value) * gain)
        return variables.assign(variable, average / (1 - (1 - gain) ** variables.assign_add(count, 1)), name=scope)


class _DebiasCounts(dict[Variable, int]):
    """How many debiased updates each Variable has."""


def _debiasing_state(variable: Variable) -> tuple[Variable, Variable]:
    """The biased average and the number of updates. Each update op has its own, unless its scope reuses Variables."""
    suffix = ""
    if not variables.get_variable_scope().reuse:
        counts = state_of(variable.graph, _DebiasCounts)
        earlier = counts.get(variable, 0)
        counts[variable], suffix = earlier + 1, f"_{earlier}" if earlier else ""
    with variables.variable_scope(variable.op.name, dtype=variable.dtype) as scope:
        scope.set_partitioner(None)
        options: dict[str, Any] = {"trainable": False, "validate_shape": variable.shape.is_fully_defined()}
        return (
            variables.get_variable("biased" + suffix, initializer=lambda: array.zeros_like(variable), **options),
            variables.get_variable("local_step" + suffix, (), initializer=variables.zeros_initializer, **options),
        )


class ExponentialMovingAverage:
    """Keeps a moving average of each of some Variables or tensors, in a Variable of its own.

    Args:
        decay: The share of the old average that an update keeps.
        num_updates: If given, the decay is at most `(1 + num_updates) / (10 + num_updates)`.
        zero_debias: Correct the averages of tensors for starting at zero. That of a Variable starts at its value.
    """

    def __init__(
        self, decay: Any, num_updates: Any = None, zero_debias: bool = False, name: str = "ExponentialMovingAverage"
    ) -> None:
        self.name = name
        self._decay = decay
        self._num_updates = num_updates
        self._zero_debias = zero_debias
        self._averages: dict[Any, Variable] = {}

    def apply(self, var_list: Iterable[Any] | None = None) -> Operation:
        """An op that updates the averages of `var_list`, by default the trainable Variables."""
        items = variables.trainable_variables() if var_list is None else list(var_list)
        for item in items:
            if not item.dtype.is_floating:
                raise TypeError(f"Only floating-point values can be averaged, and {item.name} is {item.dtype.name}.")
            if item in self._averages:
                continue
            if isinstance(item, Variable):
                self._averages[item] = create_slot(item, item, self.name)
                item.graph.add_to_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, item)
            else:
                self._averages[item] = create_filled_slot(item, 0, self.name)

        with name_scope(self.name, values=items) as scope:
            decay = convert_to_tensor(self._decay, name="decay")
            if self._num_updates is not None:
                count = math.cast(self._num_updates, dtypes.float32, name="num_updates")
                decay = math.minimum(decay, math.cast((1 + count) / (10 + count), decay.dtype))
            updates = [
                assign_moving_average(
                    self._averages[item], item, decay, self._zero_debias and not isinstance(item, Variable)
                )
                for item in items
            ]
            return group(*updates, name=scope)

    def average(self, var: Any) -> Variable | None:
        """The Variable that holds the average of `var`, or None."""
        return self._averages.get(var)

    def average_name(self, var: Any) -> str:
        """The name that the average of `var` has, or would have."""
        if var in self._averages:
            return self._averages[var].op.name
        return get_default_graph().unique_name(f"{var.op.name}/{self.name}", mark_as_used=False)

    def variables_to_restore(self, moving_avg_variables: Iterable[Variable] | None = None) -> dict[str, Variable]:
        """A Saver's `var_list` that restores averaged Variables from their averages, and the rest as usual."""
        if moving_avg_variables is None:
            moving_avg_variables = variables.trainable_variables() + variables.moving_average_variables()
        by_name = {self.average_name(variable): variable for variable in moving_avg_variables}
        averaged = set(by_name.values())
        for variable in variables.global_variables():
            if variable not in averaged:
                by_name.setdefault(variable.op.name, variable)
        return by_name
