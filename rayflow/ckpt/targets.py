"""Which Variables go under which names, and whether a checkpoint fits them."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

from rayflow import errors
from rayflow.ckpt.index import Slice
from rayflow.ckpt.reading import Box, Checkpoint
from rayflow.graph.tensors import Operand, Operation, describe, is_variable
from rayflow.ops.mutable_tables import MutableHashTable, saved_value
from rayflow.ops.variables import PartitionedVariable


class Target(NamedTuple):
    """A Variable's op, the name that checkpoints have it under, and its place if it is a part of a larger one."""

    name: str
    op: Operation
    slice: Slice | None


def is_one_variable(value: Any) -> bool:
    """Whether it is a Variable or a Variable's own tensor, and not a partitioned one."""
    return isinstance(value, Operand) and not is_partitioned(value) and is_variable(value._as_tensor())


def is_partitioned(value: Any) -> bool:
    """Whether it is a PartitionedVariable or a list of parts."""
    return isinstance(value, (list, tuple, PartitionedVariable))


def targets_of(var_list: Any) -> list[Target]:
    """The targets of a Saver's `var_list`."""
    if isinstance(var_list, Mapping):
        targets = [target for name, value in var_list.items() for target in named_targets(name, value)]
    elif isinstance(var_list, (list, tuple, set, frozenset)):
        targets = [target for value in _flattened(var_list) for target in _own_targets(value)]
    else:
        raise TypeError(f"Variables to save should be passed in a dict or a list, not as {var_list!r}.")

    names: dict[Operation, str] = {}
    wholes: dict[str, tuple[int, ...] | None] = {}
    for name, op, place in targets:
        whole = place.whole_shape if place else None
        if name in wholes and (whole is None or whole != wholes[name]):
            raise ValueError(f"At least two variables have the same name: {name}. List each once, or use a dict.")
        if op in names:
            raise ValueError(f"{op.name} would be restored twice, as {names[op]} and as {name}. List it once.")
        names[op], wholes[name] = name, whole
    return targets


def named_targets(name: Any, value: Any) -> list[Target]:
    """The targets for a Variable, or for the parts of one, under `name`."""
    if not isinstance(name, str):
        raise TypeError(f"The names of saved Variables must be strings, not {name!r}.")
    if not is_partitioned(value):
        return [Target(name, _op_of(value), None)]
    parts = [_under_own_name(part) for part in value]
    if any(part.slice is None or part.name != parts[0].name for part in parts):
        raise ValueError(f"The list for {name} must hold slices of one partitioned Variable, but it is {value!r}.")
    return [part._replace(name=name) for part in parts]


def _own_targets(value: Any) -> list[Target]:
    if isinstance(value, MutableHashTable):
        return [Target(column.op.name, column.op, None) for column in value._columns]
    return [_under_own_name(value)]


def _flattened(values: Iterable[Any]) -> list[Any]:
    return [item for value in values for item in (_flattened(value) if is_partitioned(value) else [value])]


def _op_of(variable: Any) -> Operation:
    if not is_one_variable(variable):
        raise TypeError(f"Variable to save is not a Variable: {variable!r}. Only Variables go in a var_list.")
    return variable.op


def _under_own_name(variable: Any) -> Target:
    op, info = _op_of(variable), getattr(variable, "_save_slice_info", None)
    if info is None:
        return Target(op.name, op, None)
    return Target(info.full_name, op, Slice(tuple(map(int, info.full_shape)), tuple(map(int, info.var_offset))))


def box_for(target: Target, checkpoint: Checkpoint, reshape: bool = False) -> Box:
    """What to read for a target. It raises unless the checkpoint has that, with a dtype and shape that fit."""
    dtype, shape = checkpoint.describe(target.name)
    variable = saved_value(target.op)

    def misfit(saved: Any, wanted: Any, remedy: str) -> errors.OpError:
        return errors.InvalidArgumentError(
            None,
            target.op,
            f"The checkpoint {checkpoint.prefix} has {target.name} with {saved}, but {describe(target.op)} needs "
            f"{wanted}. It may be another model's. {remedy}",
        )

    if dtype is not variable.dtype:
        raise misfit(f"dtype {dtype.name}", variable.dtype.name, "To convert it, use tf.train.load_variable.")
    if target.slice:
        if shape != target.slice.whole_shape:
            raise misfit(f"shape {shape}", f"a part of {target.slice.whole_shape}", "Build the model that was saved.")
        return Box(target.name, target.slice.start, tuple(map(int, variable.shape)))
    reshapes = reshape and variable.shape.num_elements() == math.prod(shape)
    if not reshapes and not variable.shape.is_compatible_with(shape):
        raise misfit(f"shape {shape}", variable.shape, "Saver(reshape=True) allows another shape of the same size.")
    return checkpoint.whole(target.name)
