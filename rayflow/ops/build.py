"""Making ops, and turning values into tensors for them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.graph import arrays, dtypes, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import get_default_graph, graph_of
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OP_DEFS, define_op
from rayflow.graph.tensors import Operand, Operation, Tensor

__all__ = ["constant", "convert_to_tensor", "is_tensor", "register_tensor_conversion_function"]


define_op(
    "Const",
    dtype="dtype",
    shape=lambda *, value, dtype: value.shape,
    static_value=lambda *, value, dtype: value,
)

_conversions: list[tuple[int, Any, Callable[..., Tensor]]] = []


def constant(
    value: Any, dtype: Any = None, shape: Any = None, name: str | None = "Const", verify_shape: bool = False
) -> Tensor:
    """A tensor that always holds a copy of `value`, whose last element is repeated to fill `shape`."""
    if isinstance(value, Operand) or _holds_tensor(value):
        raise TypeError("tf.constant takes values, not tensors. Use tf.convert_to_tensor or tf.stack.")
    array = arrays.as_array(value, None if dtype is None else dtypes.as_dtype(dtype))
    sizes = shapes.as_sizes(shape)
    if sizes is not None and sizes != array.shape:
        if verify_shape:
            raise TypeError(f"Expected a value of shape {sizes}, but got one of shape {array.shape}.")
        array = _filled(array, sizes)
    array.flags.writeable = False
    attrs = {"value": array, "dtype": dtypes.as_dtype(array.dtype)}
    return get_default_graph()._add_op("Const", (), name, attrs).outputs[0]


def _filled(array: np.ndarray, sizes: Any) -> np.ndarray:
    count = shapes.element_count(sizes)
    if count is None:
        raise ValueError(f"The shape of a constant must be fully known, not {shapes.show(sizes)}.")
    if not count:
        return np.empty(sizes, array.dtype)
    if array.size > count:
        raise ValueError(f"Too many elements: the shape {sizes} holds {count}, but {array.size} were given.")
    flat = array.reshape(-1)
    last = flat[-1] if flat.size else b"" if array.dtype == object else 0
    return np.concatenate([flat, np.full(count - flat.size, np.array(last, array.dtype))]).reshape(sizes)


def convert_to_tensor(
    value: Any, dtype: Any = None, name: str | None = None, preferred_dtype: Any = None, dtype_hint: Any = None
) -> Tensor:
    """`value` as a tensor. A tensor is never cast, but a list that holds tensors is stacked and, as in TF1, may be."""
    dtype = None if dtype is None else dtypes.as_dtype(dtype)
    if isinstance(value, Operand):
        tensor = value._as_tensor()
    else:
        preferred = preferred_dtype or dtype_hint
        if dtype is None and preferred is not None:
            try:
                return _convert(value, dtypes.as_dtype(preferred), name)
            except (TypeError, ValueError):
                pass
        tensor = _convert(value, dtype, name)
    if dtype is not None and tensor.dtype is not dtype:
        raise ValueError(f"Expected a tensor of dtype {dtype.name}, but got {tensor}. Convert it with tf.cast.")
    return tensor


def _convert(value: Any, dtype: DType | None, name: str | None) -> Tensor:
    for _, kind, function in _conversions:
        if isinstance(value, kind):
            tensor = function(value, dtype=dtype, name=name, as_ref=False)
            if tensor is not NotImplemented:
                return convert_to_tensor(tensor)
    if _holds_tensor(value):
        own = _dtype_within(value)
        with graph_of(value).as_default():
            return _packed(value, dtype or own, dtype not in (None, own), name)
    return constant(value, dtype, name=name)


def _packed(items: Sequence[Any], dtype: Any, casts: bool, name: str | None = None) -> Tensor:
    """Nested lists of tensors and numbers, as one tensor."""
    tensors = []
    for item in items:
        if isinstance(item, Operand):
            tensor = item._as_tensor()
            tensors.append(make("Cast", tensor, DstT=dtype) if casts and tensor.dtype is not dtype else tensor)
        else:
            tensors.append(_packed(item, dtype, casts) if _holds_tensor(item) else convert_to_tensor(item, dtype))
    return make("Pack", *tensors, axis=0, name=name or "packed")


def _holds_tensor(value: Any) -> bool:
    return isinstance(value, (list, tuple)) and _dtype_within(value) is not None


def _dtype_within(value: Any) -> DType | None:
    """The dtype of the first tensor in `value`, which may be nested lists."""
    if isinstance(value, Operand):
        return value._as_tensor().dtype
    if isinstance(value, (list, tuple)):
        # Long lists of numbers are the common case, and the set of their types is quick to make.
        if set(map(type, value)) <= {int, float, bool, str, bytes}:
            return None
        return next(filter(None, map(_dtype_within, value)), None)
    if any(isinstance(value, kind) for _, kind, _ in _conversions):
        return getattr(value, "dtype", None)
    return None


def is_tensor(x: Any) -> bool:
    """Whether `x` is a tensor, a Variable, a SparseTensor or IndexedSlices."""
    return isinstance(x, Operand) or (isinstance(x, Composite) and hasattr(x, "dense_shape"))


def register_tensor_conversion_function(
    base_type: Any, conversion_func: Callable[..., Tensor], priority: int = 100
) -> None:
    """Let ops take objects of `base_type`, through `conversion_func(value, dtype, name, as_ref)`."""
    _conversions.append((priority, base_type, conversion_func))
    _conversions.sort(key=lambda entry: entry[0])


def convert_together(*values: Any) -> list[Tensor]:
    """Tensors for values that should have one dtype: that of the tensors among them, or else the first's."""
    dtype = _dtype_within(sorted(values, key=lambda value: not isinstance(value, Operand)))
    tensors = []
    for value in values:
        tensors.append(convert_to_tensor(value, None if isinstance(value, Operand) else dtype))
        dtype = dtype or tensors[0].dtype
    return tensors


def convert_index(value: Any) -> Tensor:
    """A tensor for indices or sizes. An empty list is int32."""
    return convert_to_tensor(value, dtypes.int32 if isinstance(value, (list, tuple)) and not value else None)


def make_op(op_type: str, *inputs: Any, name: str | None = None, **attrs: Any) -> Operation:
    """Add an op to the graph of its inputs, which are converted as its definition says."""
    graph = graph_of(inputs)
    if all(isinstance(value, Operand) for value in inputs):
        return graph._add_op(op_type, [value._as_tensor() for value in inputs], name, attrs)
    with graph.as_default(), graph.name_scope(name or op_type.lstrip("_")) as scope:
        return graph._add_op(op_type, _convert_inputs(OP_DEFS[op_type].slots_for(len(inputs)), inputs), scope, attrs)


def make(op_type: str, *inputs: Any, name: str | None = None, **attrs: Any) -> Tensor:
    """The first output of `make_op`."""
    return make_op(op_type, *inputs, name=name, **attrs).outputs[0]


def _convert_inputs(slots: Sequence[str], inputs: Sequence[Any]) -> list[Tensor]:
    pairs = list(zip(slots, inputs, strict=True))
    shared = iter(convert_together(*[value for slot, value in pairs if slot in ("T", "var")]))
    tensors = []
    for slot, value in pairs:
        if slot in ("T", "var"):
            tensors.append(next(shared))
        elif slot == "index":
            tensors.append(convert_index(value))
        else:
            tensors.append(convert_to_tensor(value, None if slot == "any" or isinstance(value, Operand) else slot))
    return tensors


def make_resource(op_type: str, *, name: str | None = None, shared_name: str | None = None, **attrs: Any) -> Tensor:
    """The handle of a new resource op. Its state is found by `shared_name`, or else by the op's name."""
    graph = get_default_graph()
    with graph._scopes.changed(region=None, control_inputs=()):
        return make(op_type, name=name, container=graph._scopes.container, shared_name=shared_name or "", **attrs)


def renamed_argument(new_name: str, new_value: Any, old_name: str, old_value: Any) -> Any:
    """The value of an argument that TF1 accepts under two names."""
    if old_value is None:
        return new_value
    if new_value is not None:
        raise ValueError(f"Cannot specify both {old_name!r} and {new_name!r}. They are one argument.")
    return old_value
