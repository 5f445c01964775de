"""`custom_gradient`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

from rayflow.graph import nest
from rayflow.graph.defaults import GraphKeys, graph_of
from rayflow.graph.tensors import Operation, is_variable
from rayflow.ops.build import convert_to_tensor, make_op
from rayflow.ops.callables import accepts
from rayflow.ops.gradients.backprop import ops_behind


def grad_pass_through(f: Callable[..., Any]) -> Callable[..., Any]:
    """`f`, with the gradient of the identity."""
    return custom_gradient(lambda *args: (f(*args), lambda *gradients, variables=None: _passed(gradients, variables)))


def _passed(gradients: Any, variables: Any) -> Any:
    return gradients if variables is None else (gradients, [None] * len(variables))


def custom_gradient(f: Callable[..., Any] | None = None) -> Callable[..., Any]:
    """A decorator for a function or method that returns `(result, grad_fn)`, whose `grad_fn` replaces its derivative.

    `grad_fn` takes the results' gradients and returns the arguments'. If `f` uses trainable Variables, it is also
    given them as `variables`, and returns `(argument_gradients, variable_gradients)`.
    """
    return custom_gradient if f is None else _WithCustomGradient(f)


class _WithCustomGradient:
    def __init__(self, function: Any) -> None:
        functools.update_wrapper(self, function)
        self._function = function

    def __get__(self, instance: Any, owner: type | None = None) -> _WithCustomGradient:
        # A method's `self` is not one of the tensors.
        return _WithCustomGradient(self._function.__get__(instance, owner))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if kwargs:
            raise ValueError(f"A function with a custom gradient takes its arguments by position, not {list(kwargs)}.")
        graph = graph_of(args)
        with graph.as_default():
            inputs = [convert_to_tensor(arg) for arg in nest.flatten(args)]
            first_new_op = graph.version
            result, grad_fn = self._function(*nest.pack_sequence_as(args, inputs))
            outputs = [convert_to_tensor(item) for item in nest.flatten(result)]
            behind = ops_behind(outputs, first_id=first_new_op)
            read = {tensor for op in behind for tensor in op.inputs if is_variable(tensor)} - set(inputs)
            trainable = graph.get_collection(GraphKeys.TRAINABLE_VARIABLES) if read else []
            variables = [variable for variable in trainable if convert_to_tensor(variable) in read]
            if variables and not accepts(grad_fn, "variables"):
                raise TypeError(
                    f"The function uses the Variables {[variable.name for variable in variables]}, so its grad_fn "
                    "needs the argument `variables=None`, and must return their gradients too."
                )
            op = make_op("IdentityN", *outputs, *inputs, *variables)

        def gradient(op: Operation, *gradients: Any) -> list[Any]:
            given = gradients[: len(outputs)]
            for_inputs, for_variables = grad_fn(*given, variables=variables) if variables else (grad_fn(*given), [])
            return [None] * len(outputs) + nest.flatten(for_inputs) + list(for_variables)

        op._gradient_override = gradient
        return nest.pack_sequence_as(result, op.outputs[: len(outputs)])
