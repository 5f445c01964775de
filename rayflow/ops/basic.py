"""Placeholders, and the ops that only pass a value on or order other ops."""

from __future__ import annotations

import builtins
from collections.abc import Iterable
from typing import Any

from rayflow.graph import dtypes, nest, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import control_dependencies, graph_of, init_scope, name_scope
from rayflow.graph.registry import Effect, Sample, define_op
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operand, Operation, Tensor, sizes_of
from rayflow.kernels import basic  # noqa: F401
from rayflow.ops.build import convert_to_tensor, make, make_op
from rayflow.ops.static import partial_value

__all__ = [
    "group",
    "guarantee_const",
    "identity",
    "identity_n",
    "no_op",
    "placeholder",
    "placeholder_with_default",
    "stop_gradient",
    "tuple",
]


def same_shape(x: Tensor, *others: Tensor, **attrs: Any) -> shapes.Sizes:
    """The shape rule of an op whose output is shaped like its first input."""
    return sizes_of(x)


def pass_gradient(op: Operation, gradient: Any) -> list[Any]:
    """The gradient of an op that passes its one input on."""
    return [gradient]


def _declared_shape(*default: Tensor, shape: TensorShape, **attrs: Any) -> shapes.Sizes:
    for tensor in default:
        shape.assert_is_compatible_with(tensor.shape)
    return shapes.as_sizes(shape)


define_op("NoOp")
define_op("Placeholder", dtype="dtype", shape=_declared_shape, effect=Effect.STATEFUL)
define_op(
    "PlaceholderWithDefault",
    "T",
    shape=_declared_shape,
    gradient=pass_gradient,
    samples=[Sample((2, 3), shape=TensorShape([None, 3]))],
)
define_op(
    "Identity",
    "T",
    shape=same_shape,
    gradient=pass_gradient,
    keeps_sparse=True,
    static_value=partial_value,
    samples=[Sample((2, 3))],
)
define_op("StopGradient", "T", shape=same_shape, static_value=partial_value, samples=[Sample([1, 2])])
define_op(
    "IdentityN",
    "any*",
    outputs=lambda *inputs: [(tensor.dtype, sizes_of(tensor)) for tensor in inputs],
    gradient=lambda op, *gradients: list(gradients),
    keeps_sparse=True,
    samples=[Sample((2,), (1, 3))],
)
# The graph adds one of these for each op that uses a Variable.
define_op("ReadVariableOp", "var", shape=same_shape, gradient=pass_gradient, keeps_sparse=True, effect=Effect.READS)


def placeholder(dtype: Any, shape: Any = None, name: str | None = None) -> Tensor:
    """A tensor that each run must feed."""
    with init_scope():
        return make("Placeholder", dtype=dtypes.as_dtype(dtype), shape=TensorShape(shape), name=name)


def placeholder_with_default(input: Any, shape: Any, name: str | None = None) -> Tensor:
    """A tensor that is `input` unless it is fed."""
    return make("PlaceholderWithDefault", input, shape=TensorShape(shape), name=name)


def identity(input: Any, name: str | None = None) -> Any:
    """The same value, from a new op, which takes the current name, device and dependencies."""
    return _on_each_part("Identity", input, name)


def identity_n(input: Any, name: str | None = None) -> list[Any]:
    """The same values, from one new op."""
    return list(make_op("IdentityN", *input, name=name).outputs)


def guarantee_const(input: Any, name: str | None = None) -> Tensor:
    """The same value. TF1 takes it as a promise that the value never changes."""
    return identity(input, name or "GuaranteeConst")


def stop_gradient(input: Any, name: str | None = None) -> Any:
    """The same value, which gradients treat as a constant."""
    return _on_each_part("StopGradient", input, name)


def _on_each_part(op_type: str, value: Any, name: str | None) -> Any:
    if isinstance(value, Composite):
        return value._with_components([make(op_type, part, name=name) for part in value._components()])
    return make(op_type, value, name=name)


def no_op(name: str | None = None) -> Operation:
    """An op that does nothing but wait for its dependencies."""
    return make_op("NoOp", name=name)


def group(*inputs: Any, name: str | None = None) -> Operation:
    """An op that is done when all of `inputs` are."""
    items = nest.flatten(inputs)
    for item in items:
        if not isinstance(item, (Operand, Operation, Composite)):
            raise TypeError(f"tf.group takes tensors and ops, not {item!r} of type {type(item).__name__}.")
    with graph_of(items).as_default(), control_dependencies(items):
        return no_op(name or "group_deps")


def with_dependencies(dependencies: Iterable[Any], output_tensor: Any, name: str | None = None) -> Any:
    """`output_tensor`, on its own device, once the dependencies are done."""
    if not isinstance(output_tensor, Composite):
        output_tensor = convert_to_tensor(output_tensor)
    graph = graph_of(output_tensor._components() if isinstance(output_tensor, Composite) else [output_tensor])
    with graph.colocate_with(output_tensor, ignore_existing=True), graph.control_dependencies(dependencies):
        return identity(output_tensor, name=name or "control_dependency")


def tuple(tensors: Iterable[Any], name: str | None = None, control_inputs: Iterable[Any] | None = None) -> list[Any]:
    """The same tensors, none of which is ready before all of them and `control_inputs` are."""
    kept: builtins.tuple[type, ...] = (Operation, Composite, type(None))
    items = list(tensors)
    with name_scope(name, "tuple", items):
        items = [item if isinstance(item, kept) else convert_to_tensor(item) for item in items]
        gating = [item for item in items if item is not None] + list(control_inputs or ())
        if not gating:
            raise ValueError("tf.tuple needs at least one tensor that is not None.")
        gate = group(*gating)
        return [
            None if item is None else group(gate) if isinstance(item, Operation) else with_dependencies([gate], item)
            for item in items
        ]
