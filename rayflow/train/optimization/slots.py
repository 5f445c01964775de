"""Slots: Variables that accompany another, or a tensor, and are named after it."""

from __future__ import annotations

from contextlib import nullcontext
from typing import Any

from rayflow.graph.defaults import colocate_with, init_scope
from rayflow.graph.shapes import TensorShape
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import Variable, get_variable, variable_scope, zeros_initializer


def create_slot(primary: Any, initializer: Any, name: str, shape: Any = None, dtype: Any = None) -> Variable:
    """A slot for `primary`, on its device if it is a Variable. `initializer` is a value unless `shape` is given."""
    of_variable = isinstance(primary, Variable)
    with (
        init_scope(),
        variable_scope(None, f"{primary.op.name}/{name}", [primary]) as scope,
        colocate_with(primary, ignore_existing=True) if of_variable else nullcontext(),
    ):
        scope.set_partitioner(None)
        if not callable(initializer):
            initializer = convert_to_tensor(initializer, dtype)
            shape, dtype = None, None
        known = TensorShape(shape if callable(initializer) else initializer.shape).is_fully_defined()
        slot = get_variable("", shape, dtype, initializer, trainable=False, validate_shape=known)
    part = primary._save_slice_info if of_variable else None
    if part is not None and slot.shape == primary.shape:
        full_name = part.full_name + slot.op.name.rpartition(primary.op.name)[2]
        slot._set_save_slice_info(Variable.SaveSliceInfo(full_name, part.full_shape, part.var_offset, part.var_shape))
    return slot


def create_filled_slot(primary: Any, value: float, name: str, dtype: Any = None) -> Variable:
    """A slot of `primary`'s shape, and by default of its dtype, which starts as `value` everywhere."""
    dtype = dtype or primary.dtype

    def fill(shape: Any, dtype: Any) -> Any:
        return array.fill(shape, convert_to_tensor(value, dtype)) if value else zeros_initializer()(shape, dtype)

    if primary.shape.is_fully_defined():
        return create_slot(primary, fill, name, primary.shape, dtype)
    with init_scope():
        return create_slot(primary, fill(array.shape(primary), dtype), name)
