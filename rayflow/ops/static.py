"""What is known of a tensor's value while the graph is being built."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from rayflow.graph.tensors import Operand, Tensor, attrs_of

__all__ = ["get_static_value"]

# Shape rules ask at every op, so one question may look at only so much of a long graph.
_MAX_OPS_VISITED = 100


class _Question(threading.local):
    depth = 0
    visited = 0


_question = _Question()


def partial_value(tensor: Tensor) -> np.ndarray | None:
    """The value as far as it is known. Where only some integers are, an array of objects has None for the rest."""
    rule = tensor.op._def.static_value
    if _question.depth == 0:
        _question.visited = 0
    if rule is None or (tensor.op.inputs and _question.visited >= _MAX_OPS_VISITED):
        return None
    _question.visited += 1
    _question.depth += 1
    try:
        value = rule(*tensor.op.inputs, **attrs_of(tensor.op))
    finally:
        _question.depth -= 1
    if isinstance(value, list):
        value = value[tensor.value_index]
    return None if value is None else np.asarray(value)


def constant_value(tensor: Tensor) -> np.ndarray | None:
    """The value if all of it is known. For shape rules and gradients."""
    value = partial_value(tensor)
    if value is None or (value.dtype == object and any(item is None for item in value.flat)):
        return None
    return value.astype(tensor.dtype.as_numpy_dtype, copy=False)


def get_static_value(tensor: Any, partial: bool = False) -> Any:
    """A tensor's value if it is known without a run, or else None. A tensor whose value is given cannot be fed."""
    if not isinstance(tensor, Operand):
        return tensor
    tensor = tensor._as_tensor()
    value = partial_value(tensor) if partial else constant_value(tensor)
    if value is None:
        return None
    tensor.graph.prevent_feeding(tensor)
    return value[()]
