"""Calling users' Python functions on tensors."""

from __future__ import annotations

import traceback
from collections.abc import Callable, Generator, Sequence
from typing import Any

import numpy as np

from rayflow import errors
from rayflow.kernels.driver import DriverFunction, call_driver
from rayflow.kernels.registry import Array, StepContext, kernel

_ERRORS: list[tuple[Any, type[errors.OpError]]] = [
    ((ValueError, TypeError), errors.InvalidArgumentError),
    (StopIteration, errors.OutOfRangeError),
    (MemoryError, errors.ResourceExhaustedError),
    (NotImplementedError, errors.UnimplementedError),
]


def call_on_arrays(function: Callable[..., Any], output_types: Sequence[np.dtype], *inputs: Array) -> list[Array]:
    """What `function` returns for copies of the inputs, as arrays of its own, with TF1's errors for its exceptions."""
    try:
        result = function(*[np.array(value) if value.ndim else value[()] for value in inputs])
    except errors.OpError:
        raise
    except Exception as error:
        kind = next((kind for raised, kind in _ERRORS if isinstance(error, raised)), errors.UnknownError)
        details = "".join(traceback.format_exception(type(error), error, error.__traceback__.tb_next))  # type: ignore[union-attr]
        raise kind(None, None, f"{type(error).__name__}: {error}\n{details.rstrip()}") from error
    if not output_types:
        return []
    results = [] if result is None else list(result) if isinstance(result, (list, tuple)) else [result]
    if len(results) != len(output_types):
        raise ValueError(
            f"The py_func returned {len(results)} values, but Tout lists {len(output_types)}. "
            "A list counts as several values; return np.array(...) for one."
        )
    return [_checked(at, value, dtype) for at, (value, dtype) in enumerate(zip(results, output_types, strict=True))]


def _checked(position: int, value: Any, dtype: np.dtype) -> Array:
    array = np.array(value)
    if dtype.kind == "O" and (array.dtype.kind in "OSU" or not array.size):
        items = np.array(value, object)
        if all(isinstance(item, (str, bytes)) for item in items.flat):
            encoded = [item.encode() if isinstance(item, str) else bytes(item) for item in items.flat]
            return np.array(encoded, object).reshape(items.shape)
    elif array.dtype == dtype:
        return array
    wanted = "string" if dtype.kind == "O" else dtype.name
    raise ValueError(
        f"Value {position} that the py_func returned is {array.dtype.name}, but Tout says {wanted}. "
        "Convert it with .astype, or change Tout."
    )


@kernel("PyFunc", many=True)
def py_func(*inputs: Array, step: StepContext, function: DriverFunction) -> Generator[Any, None, list[Array]]:
    return (yield from call_driver(*inputs, step=step, function=function))


@kernel("PyFuncStateless", many=True)
def py_func_stateless(*inputs: Array, function: Callable[..., list[Array]]) -> list[Array]:
    return function(*inputs)
