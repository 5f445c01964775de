"""`custom_gradient`."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable
from typing import Any

from rayflow.graph import nest
from rayflow.graph.defaults import GraphKeys, graph_of
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operation, sizes_of
from rayflow.ops.build import convert_to_tensor, make_op

define_op(
    "IdentityN",
    "any*",
    outputs=lambda *inputs: [(tensor.dtype, sizes_of(tensor)) for tensor in inputs],
    gradient=lambda op, *gradients: list(gradients),
    keeps_sparse=True,
    samples=[Sample((2,), (1, 3))],
)


def identity_n(input: Any, name: str | None = None) -> list[Any]:
    """The same values, from one new op."""
    return list(make_op("IdentityN", *input, name=name).outputs)


def custom_gradient(f: Callable[..., Any]) -> Callable[..., Any]:
    """A decorator for a function that returns `(result, grad_fn)`, whose `grad_fn` then replaces its derivative.

    `grad_fn` takes the results' gradients and returns the arguments'. If it has an argument `variables`, it is
    given the trainable Variables that `f` used, and returns `(argument_gradients, variable_gradients)`.
    """

    @functools.wraps(f)
    def wrapper(*args: Any) -> Any:
        graph = graph_of(args)
        with graph.as_default():
            inputs = [convert_to_tensor(arg) for arg in nest.flatten(args)]
            first_new_op = graph.version
            result, grad_fn = f(*nest.pack_sequence_as(args, inputs))
            outputs = [convert_to_tensor(item) for item in nest.flatten(result)]
            variables = []
            if "variables" in inspect.signature(grad_fn).parameters:
                used = {tensor for op in graph._ops[first_new_op:] for tensor in op.inputs} - set(inputs)
                trainable = graph.get_collection(GraphKeys.TRAINABLE_VARIABLES)
                variables = [variable for variable in trainable if convert_to_tensor(variable) in used]
            op = make_op("IdentityN", *outputs, *inputs, *variables)

        def gradient(op: Operation, *gradients: Any) -> list[Any]:
            given = gradients[: len(outputs)]
            for_inputs, for_variables = grad_fn(*given, variables=variables) if variables else (grad_fn(*given), [])
            return [None] * len(outputs) + nest.flatten(for_inputs) + list(for_variables)

        op._gradient_override = gradient
        return nest.pack_sequence_as(result, op.outputs[: len(outputs)])

    return wrapper
