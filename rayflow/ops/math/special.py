"""Special functions, and other arithmetic that few programs need."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import FLOATS
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, convert_together, make
from rayflow.ops.math.binary import div_no_nan, xlogy
from rayflow.ops.math.families import Unary, broadcast_shape, define_binary, unary, unbroadcast
from rayflow.ops.math.logic import equal
from rayflow.ops.math.reductions import reduce_sum
from rayflow.ops.math.unary import abs, exp, lgamma, log1p, sign

__all__ = ["betainc", "igamma", "igammac", "lbeta"]

_POSITIVE = (0.5, 2.0)


def _igamma_gradient(g: Tensor, a: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    return g * make("IgammaGradA", a, x), g * exp(xlogy(a - 1, x) - x - lgamma(a))


define_binary("Igamma", _igamma_gradient, types=dtypes.WIDE_FLOATS, between=_POSITIVE)
define_binary("Igammac", lambda g, *rest: _igamma_gradient(-g, *rest), types=dtypes.WIDE_FLOATS, between=_POSITIVE)
define_op(
    "IgammaGradA", "T T", types=dtypes.WIDE_FLOATS, shape=broadcast_shape, gradient=None,
    samples=[Sample((2, 1), (3,), between=_POSITIVE)],
)  # fmt: skip


def igamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """The lower regularized incomplete gamma function, P(a, x)."""
    return make("Igamma", a, x, name=name)


def igammac(a: Any, x: Any, name: str | None = None) -> Tensor:
    """1 - igamma(a, x), accurate where that is small."""
    return make("Igammac", a, x, name=name)


def _betainc_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    a, b, x = op.inputs
    density = exp(xlogy(a - 1, x) + xlogy(b - 1, 1 - x) + lgamma(a + b) - lgamma(a) - lgamma(b))
    return [None, None, unbroadcast(g * density, x)]


define_op(
    "Betainc",
    "T T T",
    types=dtypes.WIDE_FLOATS,
    shape=lambda *inputs: functools.reduce(shapes.broadcast, map(sizes_of, inputs)),
    gradient=_betainc_gradient,
    samples=[Sample([0.5, 2.0], 3.0, (2,), between=(0.1, 0.9))],
)


def betainc(a: Any, b: Any, x: Any, name: str | None = None) -> Tensor:
    """The regularized incomplete beta function. Only `x` has a gradient."""
    return make("Betainc", a, b, x, name=name)


def lbeta(x: Any, name: str | None = None) -> Tensor:
    """The logarithm of the multivariate beta function of the vectors along the last axis."""
    with name_scope(name, "lbeta", [x]):
        x = convert_to_tensor(x)
        return reduce_sum(lgamma(x), -1) - lgamma(reduce_sum(x, -1))


def _i1e_gradient(g: Tensor, x: Tensor, y: Tensor) -> Tensor:
    at_zero = equal(x, 0)
    return g * array.where_v2(at_zero, 0.5, bessel_i0e(x) - y * (sign(x) + 1 / array.where_v2(at_zero, 1, x)))


_special = functools.partial(unary, types=FLOATS, between=(0.1, 0.9))

bessel_i0e: Unary = _special(
    "bessel_i0e", "BesselI0e", "exp(-|x|) * bessel_i0(x).", lambda g, x, y: g * (bessel_i1e(x) - sign(x) * y)
)
bessel_i1e: Unary = _special("bessel_i1e", "BesselI1e", "exp(-|x|) * bessel_i1(x).", _i1e_gradient)
erfinv: Unary = _special(
    "erfinv", "Erfinv", "The inverse of erf.", lambda g, x, y: g * (math.sqrt(math.pi) / 2) * exp(y * y)
)
ndtri: Unary = _special(
    "ndtri", "Ndtri", "The standard normal quantile.", lambda g, x, y: g * math.sqrt(math.tau) * exp(y * y / 2)
)


def bessel_i0(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 0."""
    with name_scope(name, "bessel_i0", [x]):
        return exp(abs(x)) * bessel_i0e(x)


def bessel_i1(x: Any, name: str | None = None) -> Tensor:
    """The modified Bessel function of the first kind, of order 1."""
    with name_scope(name, "bessel_i1", [x]):
        return exp(abs(x)) * bessel_i1e(x)


define_binary("NextAfter", lambda g, x, y, z: (g, array.zeros_like(g)), types=dtypes.WIDE_FLOATS)


def nextafter(x1: Any, x2: Any, name: str | None = None) -> Tensor:
    """The float that is next to `x1`, on the side of `x2`."""
    return make("NextAfter", x1, x2, name=name)


def polyval(coeffs: Sequence[Any], x: Any, name: str | None = None) -> Tensor:
    """The polynomial at `x`. Its coefficients are a list, from the highest power down."""
    with name_scope(name, "polyval", [*coeffs, x]):
        x, *terms = convert_together(x, *coeffs)
        return functools.reduce(lambda value, term: term + value * x, terms) if terms else array.zeros_like(x)


def reciprocal_no_nan(x: Any, name: str | None = None) -> Tensor:
    """1 / x, or 0 where x is."""
    x = convert_to_tensor(x)
    return div_no_nan(1, x, name or "reciprocal_no_nan")


def xlog1py(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x * log(1 + y), or 0 where x is."""
    with name_scope(name, "xlog1py", [x, y]):
        x, y = convert_together(x, y)
        return x * log1p(array.where_v2(equal(x, 0), 0, y))
