"""The ops that make, test and change a Variable."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operand, Operation, Tensor, attrs_of, is_variable, sizes_of
from rayflow.ops import array
from rayflow.ops.array.scattering import changed_shape
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.callables import documented

__all__ = [
    "assign",
    "assign_add",
    "assign_sub",
    "batch_scatter_update",
    "count_up_to",
    "is_variable_initialized",
    "scatter_add",
    "scatter_div",
    "scatter_max",
    "scatter_min",
    "scatter_mul",
    "scatter_nd_add",
    "scatter_nd_sub",
    "scatter_nd_update",
    "scatter_sub",
    "scatter_update",
]


def _merged_shape(variable: Tensor, value: Tensor) -> Sizes:
    return shapes.merge(sizes_of(variable), sizes_of(value))


def _assigned_shape(variable: Tensor, value: Tensor, *, validate_shape: bool) -> Sizes:
    return _merged_shape(variable, value) if validate_shape else sizes_of(value)


def _scattered_shape(variable: Tensor, indices: Tensor, updates: Tensor) -> Sizes:
    whole, rows = sizes_of(variable), sizes_of(indices)
    if whole == ():
        raise ValueError("A scalar Variable has no rows to update")
    if whole is not None and rows is not None and sizes_of(updates) != ():
        shapes.merge(rows + whole[1:], sizes_of(updates))
    return whole


def define_update(
    op_type: str, inputs: str, types: frozenset[dtypes.DType], shape: Callable[..., Sizes] = same_shape
) -> None:
    """Add a type of op that changes the Variable which is its first input, and gives the new value."""
    define_op(op_type, inputs, types=types, shape=shape, effect=Effect.WRITES)


define_op("VariableV2", dtype="dtype", shape=lambda *, shape, **attrs: shapes.as_sizes(shape), effect=Effect.RESOURCE)
define_op("IsVariableInitialized", "var", dtype=dtypes.bool, shape=lambda variable: (), effect=Effect.READS)
define_update("Assign", "var T", dtypes.ALL, _assigned_shape)
define_update("AssignAdd", "var T", dtypes.NUMBERS, _merged_shape)
define_update("AssignSub", "var T", dtypes.NUMBERS, _merged_shape)
define_update("CountUpTo", "var", dtypes.INDICES, lambda variable, *, limit: shapes.with_rank(sizes_of(variable), 0))
define_update("StridedSliceAssign", "var index index index T", dtypes.VALUES)
define_update("ScatterNdUpdate", "var index T", dtypes.VALUES, changed_shape)
define_update("ScatterNdAdd", "var index T", dtypes.NUMBERS, changed_shape)
define_update("ScatterNdSub", "var index T", dtypes.NUMBERS, changed_shape)


def variable_behind(ref: Any) -> tuple[Tensor, list[Operation]]:
    """The Variable that `ref` means, and the update to wait for: an update's result stands for its Variable."""
    if isinstance(ref, Operand):
        tensor = ref._as_tensor()
        if is_variable(tensor):
            return tensor, []
        if tensor.op._def.effect is Effect.WRITES and tensor.op.type != "CountUpTo":
            return tensor.op.inputs[0], [tensor.op]
    raise TypeError(f"Only a Variable can be updated, and {ref!r} is not one. Make it with tf.Variable.")


def make_update(op_type: str, ref: Any, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """Add an op that changes a Variable, on that Variable's device."""
    variable, earlier = variable_behind(ref)
    graph = variable.graph
    with graph.colocate_with(variable, ignore_existing=True), graph.control_dependencies(earlier):
        return make(op_type, variable, *inputs, name=name, **attrs)


def is_variable_initialized(variable: Any) -> Tensor:
    """Whether the Variable has a value."""
    tensor = convert_to_tensor(variable)
    with tensor.graph.colocate_with(tensor, ignore_existing=True):
        return make("IsVariableInitialized", tensor)


def assign(
    ref: Any, value: Any, validate_shape: bool | None = None, use_locking: bool | None = None, name: str | None = None
) -> Tensor:
    """Give a Variable, or a slice of one, a value. The result is the Variable's new value.

    Every update holds the Variable's lock, so `use_locking` changes nothing, here or elsewhere.
    """
    if isinstance(ref, Tensor) and is_slice_of_variable(ref):
        read, *bounds = ref.op.inputs
        return make_update("StridedSliceAssign", read.op.inputs[0], *bounds, value, name=name, **attrs_of(ref.op))
    return make_update("Assign", ref, value, name=name, validate_shape=validate_shape is None or bool(validate_shape))


def is_slice_of_variable(tensor: Tensor) -> bool:
    """Whether the tensor is `variable[...]`."""
    return tensor.op.type == "StridedSlice" and tensor.op.inputs[0].op._read_for is tensor.op


def assign_add(ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Add to a Variable, and give its new value."""
    return make_update("AssignAdd", ref, value, name=name)


def assign_sub(ref: Any, value: Any, use_locking: bool | None = None, name: str | None = None) -> Tensor:
    """Subtract from a Variable, and give its new value."""
    return make_update("AssignSub", ref, value, name=name)


def count_up_to(ref: Any, limit: int, name: str | None = None) -> Tensor:
    """Add one to a Variable and give its old value. At `limit` it raises OutOfRangeError."""
    return make_update("CountUpTo", ref, name=name, limit=int(limit))


def _row_update(op_type: str, types: frozenset[dtypes.DType], summary: str) -> Callable[..., Tensor]:
    define_update(op_type, "var index T", types, _scattered_shape)

    def scatter(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
        return make_update(op_type, ref, indices, updates, name=name)

    function_name = op_type.replace("Scatter", "scatter_").lower()
    return documented(scatter, function_name, f"{summary}, in order, and give the Variable's new value.")


scatter_update = _row_update("ScatterUpdate", dtypes.VALUES, "Replace the rows `indices` with `updates`")
scatter_add = _row_update("ScatterAdd", dtypes.NUMBERS, "Add `updates` to the rows `indices`")
scatter_sub = _row_update("ScatterSub", dtypes.NUMBERS, "Subtract `updates` from the rows `indices`")
scatter_mul = _row_update("ScatterMul", dtypes.NUMBERS, "Multiply the rows `indices` by `updates`")
scatter_div = _row_update("ScatterDiv", dtypes.NUMBERS, "Divide the rows `indices` by `updates`")
scatter_min = _row_update("ScatterMin", dtypes.REALS, "Lower the rows `indices` to `updates`")
scatter_max = _row_update("ScatterMax", dtypes.REALS, "Raise the rows `indices` to `updates`")


def scatter_nd_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """Replace the elements or slices whose coordinates are the rows of `indices`."""
    return make_update("ScatterNdUpdate", ref, indices, updates, name=name)


def scatter_nd_add(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
    """Add to the elements or slices whose coordinates are the rows of `indices`."""
    return make_update("ScatterNdAdd", ref, indices, updates, name=name)


def scatter_nd_sub(ref: Any, indices: Any, updates: Any, use_locking: bool = False, name: str | None = None) -> Tensor:
    """Subtract from the elements or slices whose coordinates are the rows of `indices`."""
    return make_update("ScatterNdSub", ref, indices, updates, name=name)


def batch_scatter_update(
    ref: Any, indices: Any, updates: Any, use_locking: bool = True, name: str | None = None
) -> Tensor:
    """`scatter_update` for each position in the leading axes, which `ref` and `indices` share."""
    indices = convert_to_tensor(indices)
    rank = indices.shape.ndims
    if rank is None:
        raise ValueError("batch_scatter_update needs to know the rank of the indices. Use set_shape.")
    sizes, zeros = array.shape(indices, out_type=indices.dtype), array.zeros_like(indices)
    leading = [
        zeros + array.reshape(make("Range", 0, sizes[axis], 1), [-1] + [1] * (rank - 1 - axis))
        for axis in range(rank - 1)
    ]
    return scatter_nd_update(ref, array.stack([*leading, indices], axis=-1), updates, name=name)
