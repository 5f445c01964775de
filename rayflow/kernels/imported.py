"""Kernels that only imported graphs have."""

from __future__ import annotations

from typing import Any, NoReturn

import numpy as np

from rayflow.errors import UnimplementedError
from rayflow.kernels.records.files import check_local
from rayflow.kernels.registry import Array, StepContext, kernel
from rayflow.kernels.tensor_arrays import Elements


@kernel("_Unavailable", many=True)
def refuse(*inputs: Array, op_type: str, reason: str) -> NoReturn:
    message = f"This imported {op_type} cannot run: {reason}. Feed its outputs, or replace them through input_map."
    raise UnimplementedError(None, None, message)


@kernel("_LocalPaths")
def local_paths(paths: Array) -> Array:
    for path in paths.flat:
        check_local(path)
    return paths


# TensorFlow's loops keep what their gradients need on stacks.


@kernel("_Stack")
def new_stack() -> list[Any]:
    return []


@kernel("_StackPush")
def push(stack: list[Any], value: Array) -> Array:
    stack.append(value)
    return value


@kernel("_StackPop")
def pop(stack: list[Any]) -> Array:
    return stack.pop()


class _Gradients(Elements):
    """The gradients of a TensorArray's elements. Writes add up, and what was never written is zero."""

    def __init__(self, forward: Elements) -> None:
        options = {"dynamic_size": False, "clear_after_read": False, "identical_element_shapes": False}
        super().__init__(np.array(len(forward.items)), dtype=forward.dtype, element_shape=forward.shape, **options)
        self._forward = forward

    def write(self, index: int, value: Array) -> None:
        self.items[index] = value if self.items[index] is None else self.items[index] + value

    def read(self, index: int) -> Array:
        if self.items[index] is None:
            known = (x for x in (self._forward.items[index], *self.items) if isinstance(x, (np.ndarray, np.generic)))
            if (like := next(known, None)) is not None:
                return np.zeros_like(like)
        return super().read(index)


@kernel("_GradientArray")
def gradient_array(forward: Elements, *, source: str, step: StepContext) -> Elements:
    """One for each array and each call of `tf.gradients`, which `source` names."""
    if (forward, source) not in step.scratch:
        step.scratch[forward, source] = _Gradients(forward)
    return step.scratch[forward, source]
