"""Kernels that treat each element by itself.

Where a ufunc is the whole kernel it is registered as it is: that saves a call, and ufuncs take CuPy's arrays too.
Augmented assignments reuse a kernel's own temporary, and unlike `out=` they also work on scalars.
"""

from __future__ import annotations

import importlib
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# On NumPy scalars an operator is ten times quicker than its ufunc.
for _op_type, _function, _expression in (
    ("Add", operator.add, "{0} + {1}"),
    ("AddV2", operator.add, "{0} + {1}"),
    ("Sub", operator.sub, "{0} - {1}"),
    ("Mul", operator.mul, "{0} * {1}"),
    ("RealDiv", operator.truediv, "{0} / {1}"),
    ("Neg", operator.neg, "-{0}"),
    ("Square", np.square, "{0} * {0}"),
    ("Less", operator.lt, "{0} < {1}"),
    ("LessEqual", operator.le, "{0} <= {1}"),
    ("Greater", operator.gt, "{0} > {1}"),
    ("GreaterEqual", operator.ge, "{0} >= {1}"),
    ("Equal", operator.eq, "{0} == {1}"),
    ("NotEqual", operator.ne, "{0} != {1}"),
    ("LogicalAnd", operator.and_, "{0} & {1}"),
    ("LogicalOr", operator.or_, "{0} | {1}"),
    ("LogicalNot", operator.invert, "~{0}"),
):
    kernel(_op_type, expression=_expression)(_function)

_UFUNCS: dict[str, Callable[..., Array]] = {
    "Abs": np.abs,
    "Acos": np.arccos,
    "Acosh": np.arccosh,
    "Asin": np.arcsin,
    "Asinh": np.arcsinh,
    "Atan": np.arctan,
    "Atan2": np.arctan2,
    "Atanh": np.arctanh,
    "Ceil": np.ceil,
    "ComplexAbs": np.abs,
    "Conj": np.conjugate,
    "Cos": np.cos,
    "Cosh": np.cosh,
    "Exp": np.exp,
    "Expm1": np.expm1,
    "Floor": np.floor,
    "IsFinite": np.isfinite,
    "IsInf": np.isinf,
    "IsNan": np.isnan,
    "Log": np.log,
    "Log1p": np.log1p,
    "Maximum": np.maximum,
    "Minimum": np.minimum,
    "Pow": np.power,
    "Reciprocal": np.reciprocal,
    "Rint": np.rint,
    "Sign": np.sign,
    "Sin": np.sin,
    "Sinh": np.sinh,
    "Sqrt": np.sqrt,
    "Tan": np.tan,
    "Tanh": np.tanh,
}
for _op_type, _function in _UFUNCS.items():
    kernel(_op_type)(_function)


def special_functions(x: Array) -> Any:
    """SciPy's module, or CuPy's for one of its arrays."""
    return importlib.import_module(
        "scipy.special" if isinstance(x, (np.ndarray, np.generic)) else "cupyx.scipy.special"
    )


def from_scipy(name: str) -> Callable[..., Array]:
    """The kernel that is one of those."""
    return widened(lambda x, *more: getattr(special_functions(x), name)(x, *more).astype(x.dtype, copy=False))


for _op_type, _name in {
    "Digamma": "digamma",
    "Erf": "erf",
    "Erfc": "erfc",
    "Lgamma": "gammaln",
    "Polygamma": "polygamma",
    "Zeta": "zeta",
}.items():
    kernel(_op_type)(from_scipy(_name))


@kernel("Round")
def round_to_even(x: Array) -> Array:
    return x if x.dtype.kind in "iu" else np.rint(x)


@kernel("Rsqrt")
def rsqrt(x: Array) -> Array:
    return np.reciprocal(np.sqrt(x))


@kernel("Sigmoid")
@widened
def sigmoid(x: Array) -> Array:
    # Far below zero this keeps its relative accuracy, until the exponential overflows and the result is rightly 0.
    y = np.exp(-x)
    y += 1
    return np.reciprocal(y)


@kernel("SigmoidGrad")
def sigmoid_gradient(y: Array, gradient: Array) -> Array:
    result = 1 - y
    result *= y
    result *= gradient
    return result


@kernel("TanhGrad")
def tanh_gradient(y: Array, gradient: Array) -> Array:
    result = 1 - y * y
    result *= gradient
    return result


@kernel("SquaredDifference")
def squared_difference(x: Array, y: Array) -> Array:
    difference = x - y
    difference *= difference.conjugate() if difference.dtype.kind == "c" else difference
    return difference


def _is_integer_division(divisor: Array) -> bool:
    """Whether the divisor is an integer, which then must not be zero."""
    if divisor.dtype.kind not in "iu":
        return False
    if not (divisor.all() if divisor.ndim else divisor):
        raise ValueError("Integer division by zero. Keep the divisor from being 0, or cast both sides to a float.")
    return True


@kernel("FloorDiv")
def floor_divide(x: Array, y: Array) -> Array:
    return x // y if _is_integer_division(y) else np.floor(x / y)


@kernel("FloorMod")
def floor_remainder(x: Array, y: Array) -> Array:
    _is_integer_division(y)
    return x % y


@kernel("TruncateDiv")
def truncate_divide(x: Array, y: Array) -> Array:
    return (x - np.fmod(x, y)) // y if _is_integer_division(y) else np.trunc(x / y)


@kernel("TruncateMod")
def truncate_remainder(x: Array, y: Array) -> Array:
    _is_integer_division(y)
    return np.fmod(x, y)


def _zero_where_zero(guard: Array, result: Array) -> Array:
    return np.where(guard == 0, result.dtype.type(0), result)


kernel("DivNoNan")(lambda x, y: _zero_where_zero(y, x / y))
kernel("MulNoNan")(lambda x, y: _zero_where_zero(y, x * y))
kernel("Xdivy")(lambda x, y: _zero_where_zero(x, x / y))
kernel("Xlogy")(lambda x, y: _zero_where_zero(x, x * np.log(y)))
kernel("Real")(lambda x: x.real)
kernel("Imag")(lambda x: x.imag)
kernel("Angle")(lambda x: np.arctan2(x.imag, x.real))


@kernel("Complex")
def join_parts(real: Array, imag: Array, *, xp: Any) -> Array:
    result = xp.empty(np.broadcast_shapes(real.shape, imag.shape), np.result_type(real.dtype, np.complex64))
    result.real, result.imag = real, imag
    return result


@kernel("Cast")
def cast(x: Array, *, DstT: Any) -> Array:  # noqa: N803
    if x.dtype.kind == "c" and np.dtype(DstT).kind != "c":
        x = x.real
    return x.astype(DstT)


@kernel("AddN")
def add_n(first: Array, *others: Array) -> Array:
    for other in others:
        if other.shape != first.shape:
            raise ValueError(f"add_n needs equal shapes, but got {first.shape} and {other.shape}. `+` broadcasts.")
    if not others:
        return first
    total = first + others[0]
    for other in others[1:]:
        total += other
    return total
