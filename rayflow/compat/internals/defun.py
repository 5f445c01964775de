"""`function.Defun`."""

from __future__ import annotations

import functools
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import rayflow as tf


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
