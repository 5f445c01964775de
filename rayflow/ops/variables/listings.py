"""The collections of Variables, and the ops that initialize or check many at once."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_collection, name_scope
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import group, with_dependencies
from rayflow.ops.build import constant
from rayflow.ops.variables.updates import is_variable_initialized
from rayflow.ops.variables.variable import Variable

__all__ = [
    "all_variables",
    "assert_variables_initialized",
    "global_variables",
    "global_variables_initializer",
    "initialize_all_tables",
    "initialize_all_variables",
    "initialize_local_variables",
    "initialize_variables",
    "local_variables",
    "local_variables_initializer",
    "model_variables",
    "moving_average_variables",
    "report_uninitialized_variables",
    "tables_initializer",
    "trainable_variables",
    "variables_initializer",
]


def global_variables(scope: str | None = None) -> list[Variable]:
    """The Variables that checkpoints hold. `scope` is a pattern that their names must start with."""
    return get_collection(GraphKeys.GLOBAL_VARIABLES, scope)


def local_variables(scope: str | None = None) -> list[Variable]:
    """The Variables that belong to one process, such as epoch counters and metrics."""
    return get_collection(GraphKeys.LOCAL_VARIABLES, scope)


def trainable_variables(scope: str | None = None) -> list[Variable]:
    """The Variables that optimizers train by default."""
    return get_collection(GraphKeys.TRAINABLE_VARIABLES, scope)


def model_variables(scope: str | None = None) -> list[Variable]:
    """The Variables that were added to `GraphKeys.MODEL_VARIABLES`."""
    return get_collection(GraphKeys.MODEL_VARIABLES, scope)


def moving_average_variables(scope: str | None = None) -> list[Variable]:
    """The Variables of which a moving average is kept."""
    return get_collection(GraphKeys.MOVING_AVERAGE_VARIABLES, scope)


def variables_initializer(var_list: Iterable[Variable], name: str = "init") -> Operation:
    """An op that initializes these Variables."""
    return group(*[variable.initializer for variable in var_list], name=name)


def global_variables_initializer() -> Operation:
    """An op that initializes the global Variables made so far."""
    return variables_initializer(global_variables())


def local_variables_initializer() -> Operation:
    """An op that initializes the local Variables made so far."""
    return variables_initializer(local_variables())


def tables_initializer(name: str = "init_all_tables") -> Operation:
    """An op that runs the ops in `GraphKeys.TABLE_INITIALIZERS`."""
    return group(*get_collection(GraphKeys.TABLE_INITIALIZERS), name=name)


def _given_or_all(var_list: Iterable[Variable] | None) -> list[Variable]:
    return global_variables() + local_variables() if var_list is None else list(var_list)


def report_uninitialized_variables(var_list: Any = None, name: str = "report_uninitialized_variables") -> Tensor:
    """The names of the Variables that have no value. By default the global and local ones are checked."""
    variables = _given_or_all(var_list)
    with name_scope(name, values=variables):
        names = constant([variable.op.name for variable in variables], dtypes.string)
        if not variables:
            return names
        ready = array.stack([is_variable_initialized(variable) for variable in variables])
        return array.boolean_mask(names, math.logical_not(ready))


def assert_variables_initialized(var_list: Any = None) -> Tensor | None:
    """A tensor whose run raises FailedPreconditionError if a Variable has no value. None if there are no Variables."""
    reads = [variable.read_value() for variable in _given_or_all(var_list)]
    return with_dependencies(reads, [array.rank(read) for read in reads]) if reads else None


all_variables = global_variables
initialize_variables = variables_initializer
initialize_all_variables = global_variables_initializer
initialize_local_variables = local_variables_initializer
initialize_all_tables = tables_initializer
