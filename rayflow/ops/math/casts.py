"""Changing a tensor's dtype, and going between complex numbers and their parts."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.composites import Composite
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.callables import documented
from rayflow.ops.math.families import broadcast_shape, unbroadcast, with_values
from rayflow.ops.static import partial_value

__all__ = [
    "angle", "cast", "complex", "conj", "imag", "real", "saturate_cast", "to_bfloat16", "to_complex64",
    "to_complex128", "to_double", "to_float", "to_int32", "to_int64",
]  # fmt: skip

_CASTABLE = dtypes.NUMBERS | {dtypes.bool}


def _cast_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    source = op.inputs[0].dtype
    return [cast(g, source) if source in dtypes.INEXACT and g.dtype in dtypes.INEXACT else None]


def _cast_value(x: Tensor, *, DstT: DType) -> np.ndarray | None:  # noqa: N803
    value = None if x.dtype.is_complex else partial_value(x)
    if value is None:
        return None
    if value.dtype == object and any(item is None for item in value.flat):
        return value if DstT in dtypes.INDICES else None
    with np.errstate(all="ignore"):
        return value.astype(x.dtype.as_numpy_dtype, copy=False).astype(DstT.as_numpy_dtype)


define_op(
    "Cast",
    "T",
    types=_CASTABLE,
    shape=same_shape,
    dtype="DstT",
    gradient=_cast_gradient,
    static_value=_cast_value,
    samples=[Sample((2, 3), DstT=dtypes.float64), Sample((), DstT=dtypes.bool), Sample([1, -2], DstT=dtypes.uint8)],
)


def cast(x: Any, dtype: Any, name: str | None = None) -> Any:
    """`x` in another dtype. Floats become integers by truncation, and anything but 0 is True."""
    dtype = dtypes.as_dtype(dtype)
    with name_scope(name, "Cast", [x]) as scope:
        if isinstance(x, Composite):
            return with_values(x, cast(x.values, dtype, scope))  # type: ignore[attr-defined]
        x = convert_to_tensor(x, name="x")
        if x.dtype is dtype:
            return x
        if dtype not in _CASTABLE or x.dtype not in _CASTABLE:
            raise TypeError(f"Cannot cast {x.dtype.name} to {dtype.name}. Use tf.as_string or tf.string_to_number.")
        return make("Cast", x, DstT=dtype, name=scope)


def _cast_to(dtype: DType, function_name: str, default_name: str) -> Callable[..., Any]:
    def function(x: Any, name: str | None = default_name) -> Any:
        return cast(x, dtype, name)

    return documented(function, function_name, f"`x` as {dtype.name}.")


to_float = _cast_to(dtypes.float32, "to_float", "ToFloat")
to_double = _cast_to(dtypes.float64, "to_double", "ToDouble")
to_bfloat16 = _cast_to(dtypes.bfloat16, "to_bfloat16", "ToBFloat16")
to_int32 = _cast_to(dtypes.int32, "to_int32", "ToInt32")
to_int64 = _cast_to(dtypes.int64, "to_int64", "ToInt64")
to_complex64 = _cast_to(dtypes.complex64, "to_complex64", "ToComplex64")
to_complex128 = _cast_to(dtypes.complex128, "to_complex128", "ToComplex128")


def saturate_cast(value: Any, dtype: Any, name: str | None = None) -> Tensor:
    """`cast`, with values that the dtype cannot hold moved to the nearest that it can."""
    dtype = dtypes.as_dtype(dtype)
    with name_scope(name, "saturate_cast", [value]) as scope:
        value = convert_to_tensor(value, name="value")
        source = value.dtype
        for op_type, own, limit in (("Maximum", source.min, dtype.min), ("Minimum", source.max, dtype.max)):
            if abs(int(limit)) < abs(int(own)):
                bound = source.as_numpy_dtype(limit if source.is_floating else int(limit))
                if abs(int(bound)) > abs(int(limit)):  # Rounding took it out of range.
                    bound = np.nextafter(bound, source.as_numpy_dtype(0))
                value = make(op_type, value, bound)
        return cast(value, dtype, scope)


_COMPLEX_SAMPLES = [Sample(np.array([1 + 2j, -0.5j], np.complex64))]


def _define_part(op_type: str, gradient: Callable[[Tensor, Tensor], Tensor]) -> None:
    """Define an op that gives a real number for a complex one. `gradient(g, x)` is given `g` as complex."""
    define_op(
        op_type,
        "T",
        types=dtypes.COMPLEX,
        outputs=lambda x: [(x.dtype.real_dtype, sizes_of(x))],
        gradient=lambda op, g: [gradient(cast(g, op.inputs[0].dtype), op.inputs[0])],
        samples=_COMPLEX_SAMPLES,
    )


_define_part("Real", lambda g, x: g)
_define_part("Imag", lambda g, x: g * 1j)
_define_part("Angle", lambda g, x: g * 1j / conj(x))
_define_part("ComplexAbs", lambda g, x: g * make("Sign", x))
define_op(
    "Conj", "T", types=dtypes.COMPLEX, shape=same_shape, gradient=lambda op, g: [conj(g)], samples=_COMPLEX_SAMPLES
)
define_op(
    "Complex",
    "T T",
    types=dtypes.WIDE_FLOATS,
    outputs=lambda x, y: [
        (dtypes.complex64 if x.dtype is dtypes.float32 else dtypes.complex128, broadcast_shape(x, y))
    ],
    gradient=lambda op, g: [unbroadcast(real(g), op.inputs[0]), unbroadcast(imag(g), op.inputs[1])],
    samples=[Sample((2, 1), (3,))],
)


def complex(real: Any, imag: Any, name: str | None = None) -> Tensor:
    """The complex numbers with these parts."""
    return make("Complex", real, imag, name=name)


def real(input: Any, name: str | None = None) -> Tensor:
    """The real part."""
    x = convert_to_tensor(input)
    return make("Real", x, name=name) if x.dtype.is_complex else x


def imag(input: Any, name: str | None = None) -> Tensor:
    """The imaginary part."""
    x = convert_to_tensor(input)
    return make("Imag", x, name=name) if x.dtype.is_complex else array.zeros_like(x, name=name)


def angle(input: Any, name: str | None = None) -> Tensor:
    """The angle in the complex plane, between -pi and pi."""
    x = convert_to_tensor(input)
    return make("Angle", x, name=name) if x.dtype.is_complex else make("Atan2", 0, x, name=name or "Angle")


def conj(x: Any, name: str | None = None) -> Tensor:
    """The complex conjugate."""
    x = convert_to_tensor(x)
    return make("Conj", x, name=name) if x.dtype.is_complex else x
