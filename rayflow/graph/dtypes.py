"""The types of tensor elements."""

from __future__ import annotations

import builtins
import functools
import importlib
from typing import Any

import numpy as np


class DType:
    """The type of a tensor's elements. Each exists once; get one from `as_dtype`."""

    def __init__(self, name: str, enum: int, numpy_type: Any, kind: str) -> None:
        self.name = name
        self.as_datatype_enum = enum
        self._numpy_type = numpy_type
        self.is_floating = kind == "f"
        self.is_complex = kind == "c"
        self.is_integer = kind in "iu"
        self.is_unsigned = kind == "u"
        self.is_bool = kind == "b"
        self.is_quantized = False
        self.is_numpy_compatible = kind != "?"

    @functools.cached_property
    def as_numpy_dtype(self) -> Any:
        """NumPy's type for it."""
        return self._numpy_type or getattr(self._library(), self.name)

    def _library(self) -> Any:
        # NumPy lacks bfloat16, and the library that has it takes longer to import than all the rest together.
        return np if self._numpy_type else importlib.import_module("ml_dtypes")

    @property
    def base_dtype(self) -> DType:
        """This type. TF1 gives Variables reference types; here they have their value's."""
        return self

    @property
    def real_dtype(self) -> DType:
        """The type of the real part."""
        return {"complex64": float32, "complex128": float64}.get(self.name, self)

    @property
    def size(self) -> int:
        """Bytes per element."""
        return np.dtype(self.as_numpy_dtype).itemsize

    @property
    def min(self) -> Any:
        """The lowest finite value."""
        return self._limits().min

    @property
    def max(self) -> Any:
        """The highest finite value."""
        return self._limits().max

    @property
    def limits(self) -> tuple[int, int]:
        """The range of an image's intensities in this type, without the negative ones."""
        return 0, self.max if self.is_integer else 1

    def _limits(self) -> Any:
        if not (self.is_floating or self.is_integer):
            raise TypeError(f"{self.name} has no lowest or highest value.")
        return (self._library().finfo if self.is_floating else np.iinfo)(self.as_numpy_dtype)

    def is_compatible_with(self, other: Any) -> builtins.bool:
        """Whether `other` names this type."""
        return self is as_dtype(other)

    def __eq__(self, other: object) -> builtins.bool:
        if isinstance(other, DType):
            return self is other
        try:
            return self is as_dtype(other)
        except TypeError:
            return False

    def __hash__(self) -> int:
        return self.as_datatype_enum

    def __reduce__(self) -> tuple[Any, ...]:
        return as_dtype, (self.name,)

    def __repr__(self) -> str:
        return f"tf.{self.name}"

    def __str__(self) -> str:
        return f"<dtype: {self.name!r}>"


# The numbers are those of TensorFlow's DataType enum, which its files use.
float16 = half = DType("float16", 19, np.float16, "f")
bfloat16 = DType("bfloat16", 14, None, "f")
float32 = DType("float32", 1, np.float32, "f")
float64 = double = DType("float64", 2, np.float64, "f")
complex64 = DType("complex64", 8, np.complex64, "c")
complex128 = DType("complex128", 18, np.complex128, "c")
int8 = DType("int8", 6, np.int8, "i")
int16 = DType("int16", 5, np.int16, "i")
int32 = DType("int32", 3, np.int32, "i")
int64 = DType("int64", 9, np.int64, "i")
uint8 = DType("uint8", 4, np.uint8, "u")
uint16 = DType("uint16", 17, np.uint16, "u")
uint32 = DType("uint32", 22, np.uint32, "u")
uint64 = DType("uint64", 23, np.uint64, "u")
bool = DType("bool", 10, np.bool_, "b")
string = DType("string", 7, np.object_, "s")
# A handle to state that cannot leave its device: every op that takes one runs there.
resource = DType("resource", 20, np.object_, "?")
# Any other Python object that flows along an edge, such as a TensorArray.
variant = DType("variant", 21, np.object_, "?")

FLOATS = frozenset({float16, bfloat16, float32, float64})
WIDE_FLOATS = frozenset({float32, float64})
COMPLEX = frozenset({complex64, complex128})
INDICES = frozenset({int32, int64})
INTEGERS = INDICES | {int8, int16, uint8, uint16, uint32, uint64}
INEXACT = FLOATS | COMPLEX
REALS = FLOATS | INTEGERS
NUMBERS = REALS | COMPLEX
VALUES = NUMBERS | {bool, string}
ALL = VALUES | {resource, variant}

_BY_NAME = {dtype.name: dtype for dtype in ALL} | {"half": float16, "float": float32, "double": float64}
_BY_ENUM = {dtype.as_datatype_enum: dtype for dtype in ALL}
_BY_NUMPY = {np.dtype(dtype.as_numpy_dtype): dtype for dtype in VALUES - {bfloat16}}
_BY_PYTHON = {float: float32, builtins.bool: bool}


def as_dtype(type_value: Any) -> DType:
    """The DType for a DType, a name, a NumPy or Python type, or a DataType number."""
    if isinstance(type_value, DType):
        return type_value
    found = None
    if isinstance(type_value, str):
        found = _BY_NAME.get(type_value.removesuffix("_ref"))
    elif isinstance(type_value, int):
        found = _BY_ENUM.get(type_value)
    elif isinstance(type_value, type) and type_value in _BY_PYTHON:
        found = _BY_PYTHON[type_value]
    elif isinstance(type_value, (type, np.dtype)):
        numpy_type = np.dtype(type_value)
        found = string if numpy_type.kind in "SU" else _BY_NUMPY.get(numpy_type.newbyteorder("="))
        found = found or (bfloat16 if numpy_type.name == "bfloat16" else None)
    if found is None:
        raise TypeError(f"Cannot convert {type_value!r} to a dtype. Use one such as tf.float32 or tf.int64.")
    return found
