"""Small parts of the graph's API that are built on the rest."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import rayflow as tf
from rayflow.graph.defaults import graph_of
from rayflow.graph.tensors import is_variable


def numpy_function(func: Callable[..., Any], inp: Sequence[Any], Tout: Any, name: str | None = None) -> Any:  # noqa: N803
    """A stateful `tf.py_func`."""
    return tf.py_func(func, inp, Tout, name=name)


def add_check_numerics_ops() -> tf.Operation:
    """An op that fails on the first float tensor of the graph, in the order of creation, that has a NaN or an Inf."""
    graph = tf.get_default_graph()
    last: list[Any] = []
    for tensor in [tensor for op in graph.get_operations() for tensor in op.outputs]:
        if tensor.dtype.is_floating and not is_variable(tensor):
            if not graph.is_fetchable(tensor):
                raise ValueError(
                    "add_check_numerics_ops cannot see inside tf.cond or tf.while_loop. Use check_numerics."
                )
            with tf.control_dependencies(last):
                last = [tf.check_numerics(tensor, tensor.name)]
    return tf.group(*last)


class Defun:
    """A decorator for a function of tensors, which may be given its own gradient. Each call builds its ops anew.

    Args:
        input_types: If given, the dtypes that the arguments are converted to.
        grad_func: Gives the arguments' gradients from the arguments and then the results' gradients.
        python_grad_func: Gives them from an op, which has `inputs` and `outputs`, and the results' gradients.
        shape_func: Gives the results' shapes from such an op.
        attributes: Such as `func_name` and `noinline`, which change no result.
    """

    def __init__(
        self,
        *input_types: Any,
        grad_func: Any = None,
        python_grad_func: Any = None,
        shape_func: Any = None,
        **attributes: Any,
    ) -> None:
        self._types = input_types
        self._gradient = python_grad_func or (grad_func and (lambda op, *grads: grad_func(*op.inputs, *grads)))
        self._shapes = shape_func

    def __call__(self, func: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(func)
        def call(*args: Any, name: str | None = None) -> Any:
            with tf.name_scope(name, func.__name__.strip("_<>") or "Defun", args):
                inputs = list(map(tf.convert_to_tensor, args, self._types or [None] * len(args)))
                result = func(*inputs)
                outputs = [tf.identity(item) for item in (result if isinstance(result, (list, tuple)) else [result])]
                op = _Call(inputs, outputs)
                for output, shape in zip(outputs, self._shapes(op) if self._shapes else (), strict=False):
                    output.set_shape(shape)
                outputs = self._with_gradient(op) if self._gradient else outputs
            return outputs[0] if len(outputs) == 1 else tuple(outputs)

        return call

    def _with_gradient(self, op: _Call) -> list[tf.Tensor]:
        def gradient(*grads: Any) -> Any:
            filled = [tf.zeros_like(y) if dy is None else dy for y, dy in zip(op.outputs, grads, strict=True)]
            return self._gradient(op, *filled)

        return tf.custom_gradient(lambda *inputs: (op.outputs, gradient))(*op.inputs)


@dataclass(frozen=True)
class _Call:
    inputs: list[tf.Tensor]
    outputs: list[tf.Tensor]


def convert_n_to_tensor(values: Sequence[Any], dtype: Any = None, name: str | None = None) -> list[tf.Tensor]:
    """`tf.convert_to_tensor` of each."""
    return [tf.convert_to_tensor(value, dtype, name and f"{name}_{at}") for at, value in enumerate(values)]


def get_name_scope() -> str:
    """The default graph's current name scope."""
    return tf.get_default_graph().get_name_scope()


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """An op's or a tensor's name as it is within a scope."""
    return f"{import_scope.rstrip('/')}/{name}" if import_scope else name


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """An op's or a tensor's name without the scope that it starts with."""
    return name.removeprefix(export_scope.rstrip("/") + "/") if export_scope else name


def get_graph_from_inputs(op_input_list: Sequence[Any], graph: Any = None) -> tf.Graph:
    """`graph`, or else that of the inputs, or else the default one."""
    return graph or graph_of(op_input_list)


def shape_internal(input: Any, name: str | None = None, optimize: bool = True, out_type: Any = tf.int32) -> tf.Tensor:
    """`tf.shape`. `optimize` changes no result."""
    return tf.shape(input, name, out_type)


def as_shape(shape: Any) -> tf.TensorShape:
    """`shape` as a TensorShape."""
    return tf.TensorShape(shape)


def scalar() -> tf.TensorShape:
    """The shape of rank 0."""
    return tf.TensorShape([])


def vector(length: Any) -> tf.TensorShape:
    """A shape of rank 1."""
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> tf.TensorShape:
    """A shape of rank 2."""
    return tf.TensorShape([rows, cols])


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> tf.TensorShape:
    """A shape of which at most the rank is known."""
    rank = ndims if rank is None else rank
    return tf.TensorShape(None if rank is None else [None] * rank)


def shared_resources() -> list[Any]:
    """The resources that a library has put in the collection RESOURCES."""
    return tf.get_collection(tf.GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    """The resources that a library has put in the collection LOCAL_RESOURCES."""
    return tf.get_collection(tf.GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Sequence[Any], name: str = "init") -> tf.Operation:
    """An op that runs each resource's `create`."""
    return tf.group(*[resource.create for resource in resource_list], name=name)
