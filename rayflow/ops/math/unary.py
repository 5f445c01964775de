"""Functions of one number, applied to each element. A gradient rule is given `g`, the input `x` and the output `y`."""

from __future__ import annotations

import math
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import FLOATS, INEXACT, NUMBERS, REALS
from rayflow.graph.tensors import Tensor
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.math.families import Unary, conjugate, define_fused_gradient, unary

__all__ = [
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atanh", "ceil", "cos", "cosh", "digamma", "erf", "erfc", "exp",
    "expm1", "floor", "inv", "is_finite", "is_inf", "is_nan", "lgamma", "log", "log1p", "log_sigmoid", "neg",
    "negative", "reciprocal", "rint", "round", "rsqrt", "sigmoid", "sign", "sin", "sinh", "sqrt", "square", "tan",
    "tanh",
]  # fmt: skip

_POSITIVE = (0.5, 2.0)
_WITHIN_ONE = (-0.8, 0.8)


def _sign_gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    if not x.dtype.is_complex:
        return array.zeros_like(x)
    # The sign of a complex number moves only along the unit circle. `x * conjugate(y)` is its length.
    return make("DivNoNan", g - conjugate(g * y * y), 2 * x * conjugate(y))


negative: Unary = unary("negative", "Neg", "-x.", lambda g, x, y: -g, types=NUMBERS, keeps_zero=True)
square: Unary = unary("square", "Square", "x * x.", lambda g, x, y: g * (x * 2), types=NUMBERS, keeps_zero=True)
sign: Unary = unary("sign", "Sign", "-1, 0 or 1.", _sign_gradient, types=NUMBERS, keeps_zero=True)
_real_abs: Unary = unary("abs", "Abs", "|x|.", lambda g, x, y: g * sign(x), types=REALS, keeps_zero=True)
reciprocal: Unary = unary("reciprocal", "Reciprocal", "1 / x.", lambda g, x, y: -g * (y * y), between=_POSITIVE)
sqrt: Unary = unary("sqrt", "Sqrt", "The square root.", lambda g, x, y: 0.5 * g / y, between=_POSITIVE, keeps_zero=True)
rsqrt: Unary = unary("rsqrt", "Rsqrt", "1 / sqrt(x).", lambda g, x, y: -0.5 * (g * y) * (y * y), between=_POSITIVE)

exp: Unary = unary("exp", "Exp", "e ** x.", lambda g, x, y: g * y)
expm1: Unary = unary("expm1", "Expm1", "exp(x) - 1, accurate near 0.", lambda g, x, y: g * exp(x))
log: Unary = unary("log", "Log", "The natural logarithm.", lambda g, x, y: g / x, between=_POSITIVE)
log1p: Unary = unary("log1p", "Log1p", "log(1 + x), accurate near 0.", lambda g, x, y: g / (1 + x), between=_POSITIVE)

sin: Unary = unary("sin", "Sin", "The sine.", lambda g, x, y: g * cos(x))
cos: Unary = unary("cos", "Cos", "The cosine.", lambda g, x, y: -g * sin(x))
tan: Unary = unary("tan", "Tan", "The tangent.", lambda g, x, y: g * (1 + y * y), between=_WITHIN_ONE)
asin: Unary = unary("asin", "Asin", "The inverse sine.", lambda g, x, y: g * rsqrt(1 - x * x), between=_WITHIN_ONE)
acos: Unary = unary("acos", "Acos", "The inverse cosine.", lambda g, x, y: -g * rsqrt(1 - x * x), between=_WITHIN_ONE)
atan: Unary = unary("atan", "Atan", "The inverse tangent.", lambda g, x, y: g / (1 + x * x))
sinh: Unary = unary("sinh", "Sinh", "The hyperbolic sine.", lambda g, x, y: g * cosh(x))
cosh: Unary = unary("cosh", "Cosh", "The hyperbolic cosine.", lambda g, x, y: g * sinh(x))
tanh: Unary = unary("tanh", "Tanh", "The hyperbolic tangent.", lambda g, x, y: make("TanhGrad", y, g), keeps_zero=True)
asinh: Unary = unary("asinh", "Asinh", "The inverse of sinh.", lambda g, x, y: g / cosh(y))
acosh: Unary = unary("acosh", "Acosh", "The inverse of cosh.", lambda g, x, y: g / sinh(y), between=(1.5, 3.0))
atanh: Unary = unary("atanh", "Atanh", "The inverse of tanh.", lambda g, x, y: g / (1 - x * x), between=_WITHIN_ONE)
sigmoid: Unary = unary("sigmoid", "Sigmoid", "1 / (1 + exp(-x)).", lambda g, x, y: make("SigmoidGrad", y, g))

define_fused_gradient("TanhGrad", lambda g, y, dy: [-2 * g * dy * y, make("TanhGrad", y, g)], INEXACT)
define_fused_gradient("SigmoidGrad", lambda g, y, dy: [g * dy * (1 - 2 * y), make("SigmoidGrad", y, g)], INEXACT)


def _erf_gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return g * (2 / math.sqrt(math.pi)) * exp(-x * x)


erf: Unary = unary("erf", "Erf", "The error function.", _erf_gradient, types=FLOATS, keeps_zero=True)
erfc: Unary = unary("erfc", "Erfc", "1 - erf(x).", lambda g, x, y: -_erf_gradient(g, x, y), types=FLOATS)
lgamma: Unary = unary(
    "lgamma", "Lgamma", "log|gamma(x)|.", lambda g, x, y: g * digamma(x), types=FLOATS, between=_POSITIVE
)
digamma: Unary = unary(
    "digamma",
    "Digamma",
    "The derivative of lgamma.",
    lambda g, x, y: g * make("Polygamma", 1, x),
    types=FLOATS,
    between=_POSITIVE,
)

floor: Unary = unary("floor", "Floor", "The largest whole number that is not above x.", types=FLOATS)
ceil: Unary = unary("ceil", "Ceil", "The smallest whole number that is not below x.", types=FLOATS)
rint: Unary = unary("rint", "Rint", "The nearest whole number. Halves go to the even one.", types=FLOATS)
round: Unary = unary("round", "Round", "The nearest whole number. Halves go to the even one.", types=REALS)

is_nan: Unary = unary("is_nan", "IsNan", "Whether x is NaN.", types=FLOATS, dtype=dtypes.bool)
is_inf: Unary = unary("is_inf", "IsInf", "Whether x is infinite.", types=FLOATS, dtype=dtypes.bool)
is_finite: Unary = unary(
    "is_finite", "IsFinite", "Whether x is neither NaN nor infinite.", types=FLOATS, dtype=dtypes.bool
)


def abs(x: Any, name: str | None = None) -> Any:
    """|x|, which is real even if x is complex."""
    with name_scope(name, "Abs", [x]) as scope:
        x = x if isinstance(getattr(x, "dtype", None), dtypes.DType) else convert_to_tensor(x)
        return make("ComplexAbs", x, name=scope) if x.dtype.is_complex else _real_abs(x, scope)


def log_sigmoid(x: Any, name: str | None = None) -> Tensor:
    """log(sigmoid(x)), without underflow."""
    with name_scope(name, "LogSigmoid", [x]) as scope:
        return negative(make("Softplus", negative(x)), name=scope)


# Other spellings.
neg: Unary = negative
inv: Unary = reciprocal
