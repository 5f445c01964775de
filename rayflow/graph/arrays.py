"""How Python and NumPy values become the arrays of constants and feeds."""

from __future__ import annotations

from numbers import Number
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.dtypes import DType
from rayflow.graph.shapes import Dimension, TensorShape

# Which kinds of Python value may become which kinds of dtype without losing their meaning.
_KINDS_ACCEPTED = {"b": "b", "i": "biu", "u": "biu", "f": "biuf", "V": "biuf", "c": "biufc"}


def as_strings(value: Any) -> np.ndarray:
    """An array of bytes objects, for text or bytes in any nesting."""
    array = np.array(value, dtype=object)
    flat = array.reshape(-1)
    for at, item in enumerate(flat):
        if isinstance(item, np.ndarray) and item.ndim == 0:
            item = item.item()
        if isinstance(item, (list, tuple, np.ndarray)):
            raise ValueError("The rows of a tensor must have equal lengths, and these strings' rows do not.")
        if not isinstance(item, (str, bytes, bytearray)):
            raise TypeError(
                f"Cannot convert {item!r:.200} of type {type(item).__name__} here. "
                "A tensor holds either numbers or strings, which are text or bytes."
            )
        flat[at] = item.encode() if isinstance(item, str) else bytes(item)
    return array


def as_array(value: Any, dtype: DType | None = None) -> np.ndarray:
    """A new array for a constant. Python's ints become int32 and its floats float32, unless `dtype` is given."""
    if value is None:
        raise ValueError("None cannot be converted to a tensor.")
    if dtype is dtypes.string:
        return as_strings(value)
    array = _plain_array(value)
    if array.dtype.kind == "O" and dtype is not None and all(isinstance(item, Number) for item in array.flat):
        return array.astype(dtype.as_numpy_dtype)
    if array.dtype.kind in "OSU":
        if dtype is not None and array.size:
            raise TypeError(f"Expected {dtype.name}, but got {value!r:.200} of type {type(value).__name__}.")
        return as_strings(value) if dtype is None else array.astype(dtype.as_numpy_dtype)
    from_numpy = isinstance(value, (np.ndarray, np.generic)) or hasattr(value, "__array__")
    if dtype is None:
        return array.astype(dtypes.as_dtype(array.dtype).as_numpy_dtype if from_numpy else _narrowed(array, value))
    target = np.dtype(dtype.as_numpy_dtype)
    if not from_numpy and array.size and array.dtype.kind not in _KINDS_ACCEPTED.get(target.kind, ""):
        raise TypeError(f"Expected {dtype.name}, but got {value!r:.200}. Write it as {dtype.name}, or use tf.cast.")
    with np.errstate(all="ignore"):
        return array.astype(target)


def _plain_array(value: Any) -> np.ndarray:
    if isinstance(value, TensorShape):
        if not value.is_fully_defined():
            raise ValueError(f"Cannot convert the partly known shape {value} to a tensor. Use tf.shape(x).")
        return np.array(value.as_list(), np.int64) if len(value) else np.zeros(0, np.int64)
    try:
        array = np.asarray(value)
    except ValueError:
        raise ValueError(f"The rows of a tensor must have equal lengths, and these do not: {value!r:.200}") from None
    if array.dtype.kind == "O" and any(isinstance(item, Dimension) for item in array.flat):
        items = [item.value if isinstance(item, Dimension) else item for item in array.flat]
        if None in items:
            raise ValueError(f"Cannot convert the unknown dimension in {value} to a tensor. Use -1 or tf.shape(x).")
        return np.array(items).reshape(array.shape)
    return array


def _narrowed(array: np.ndarray, value: Any) -> Any:
    """The dtype for Python values: 32 bits wide, unless they need more or are NumPy's arrays of 64-bit floats."""
    if array.dtype == np.float64:
        while isinstance(value, (list, tuple)) and value:
            value = value[0]
        return np.float64 if isinstance(value, np.ndarray) and value.dtype == np.float64 else np.float32
    if array.dtype == np.int64 and np.array_equal(array.astype(np.int32), array):
        return np.int32
    return array.dtype
