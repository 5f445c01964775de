"""Arithmetic on two tensors. A gradient rule is given `g`, the inputs `x` and `y` and the output `z`."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import FLOATS, INEXACT, REALS
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operand, Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, convert_together, make
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import Binary, binary, conjugate, define_binary, with_values
from rayflow.ops.math.unary import floor, log

__all__ = [
    "accumulate_n", "add", "add_n", "atan2", "div", "div_no_nan", "divide", "floor_div", "floordiv", "floormod",
    "maximum", "minimum", "mod", "mul", "multiply", "polygamma", "pow", "realdiv", "scalar_mul", "squared_difference",
    "sub", "subtract", "truediv", "truncatediv", "truncatemod", "zeta",
]  # fmt: skip

_POSITIVE = (0.5, 2.0)
_DIVISIONS = [Sample((2, 1), (3,), between=_POSITIVE), Sample([7, -7], [[2], [-2]])]

define_binary("Add", lambda g, x, y, z: (g, g), types=dtypes.NUMBERS | {dtypes.string})
define_binary("AddV2", lambda g, x, y, z: (g, g))


def add(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x + y. Strings are joined."""
    if isinstance(x, Operand) and x._as_tensor().dtype is not dtypes.string:
        return make("AddV2", x, y, name=name or "Add")
    with name_scope(name, "Add", [x, y]) as scope:
        x, y = convert_together(x, y)
        return make("Add" if x.dtype is dtypes.string else "AddV2", x, y, name=scope)


subtract: Binary = binary("subtract", "Sub", "x - y.", lambda g, x, y, z: (g, -g))
multiply: Binary = binary("multiply", "Mul", "x * y.", lambda g, x, y, z: (g * y, g * x))
realdiv: Binary = binary(
    "realdiv", "RealDiv", "x / y of floats.", lambda g, x, y, z: (g / y, g * (-z / y)), types=INEXACT, between=_POSITIVE
)
floor_div: Binary = binary("floor_div", "FloorDiv", "x / y, rounded down.", types=REALS, samples=_DIVISIONS)
floormod: Binary = binary(
    "floormod",
    "FloorMod",
    "The remainder of floordiv, which has the sign of y.",
    lambda g, x, y, z: (g, -g * floor(x / y)),
    types=REALS,
    samples=_DIVISIONS,
)
truncatediv: Binary = binary("truncatediv", "TruncateDiv", "x / y, rounded towards 0.", types=REALS, samples=_DIVISIONS)
truncatemod: Binary = binary(
    "truncatemod", "TruncateMod", "The remainder of truncatediv.", types=REALS, samples=_DIVISIONS
)


def truediv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y. Integers of up to 16 bits give float32, and wider ones float64."""
    with name_scope(name, "truediv", [x, y]) as scope:
        x, y = convert_together(x, y)
        if x.dtype.is_integer and x.dtype is y.dtype:
            dtype = dtypes.float32 if x.dtype.size <= 2 else dtypes.float64
            x, y = cast(x, dtype), cast(y, dtype)
        return realdiv(x, y, scope)


def floordiv(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y, rounded down."""
    return floor_div(x, y, name or "floordiv")


def div(x: Any, y: Any, name: str | None = None) -> Tensor:
    """x / y as in Python 2: rounded down for integers."""
    with name_scope(name, "div", [x, y]) as scope:
        x, y = convert_together(x, y)
        return (floor_div if x.dtype.is_integer else realdiv)(x, y, scope)


def _pow_gradient(g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    # Where x has no logarithm, 1 stands in for it, and the exponent's gradient is 0.
    has_log = make("NotEqual" if x.dtype.is_complex else "Greater", x, 0)
    return g * y * pow(x, y - 1), g * z * log(array.where_v2(has_log, x, 1))


def _gradient_of_choice(comparison: str) -> Callable[..., tuple[Tensor, Tensor]]:
    def gradient(g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        chose_x = make(comparison, x, y)
        return array.where_v2(chose_x, g, 0), array.where_v2(chose_x, 0, g)

    return gradient


def _squared_difference_gradient(g: Tensor, x: Tensor, y: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    for_x = (g + conjugate(g)) * conjugate(x - y)
    return for_x, -for_x


def _atan2_gradient(g: Tensor, y: Tensor, x: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
    scaled = g / (x * x + y * y)
    return x * scaled, -y * scaled


pow: Binary = binary("pow", "Pow", "x ** y.", _pow_gradient, between=_POSITIVE)
maximum: Binary = binary(
    "maximum", "Maximum", "The larger of x and y.", _gradient_of_choice("GreaterEqual"), types=REALS
)
minimum: Binary = binary("minimum", "Minimum", "The smaller of x and y.", _gradient_of_choice("LessEqual"), types=REALS)
squared_difference: Binary = binary(
    "squared_difference", "SquaredDifference", "(x - y) ** 2.", _squared_difference_gradient
)
define_binary("Atan2", _atan2_gradient, types=FLOATS, between=_POSITIVE)


def atan2(y: Any, x: Any, name: str | None = None) -> Tensor:
    """The angle of the point (x, y), between -pi and pi."""
    return make("Atan2", y, x, name=name)


# Operations that are 0 where one input is, whatever the other is.


def _nonzero(x: Tensor) -> Tensor:
    return cast(make("NotEqual", x, 0), x.dtype)


_guarded = functools.partial(binary, types=INEXACT, between=_POSITIVE)
div_no_nan: Binary = _guarded(
    "div_no_nan",
    "DivNoNan",
    "x / y, or 0 where y is.",
    lambda g, x, y, z: (div_no_nan(g, y), g * div_no_nan(-z, y)),
    default_name="div_no_nan",
)
multiply_no_nan: Binary = _guarded(
    "multiply_no_nan",
    "MulNoNan",
    "x * y, or 0 where y is.",
    lambda g, x, y, z: (multiply_no_nan(g, y), multiply_no_nan(x, g)),
    default_name="multiply_no_nan",
)
xdivy: Binary = _guarded(
    "xdivy", "Xdivy", "x / y, or 0 where x is.", lambda g, x, y, z: (g * xdivy(_nonzero(x), y), g * xdivy(-x, y * y))
)
xlogy: Binary = _guarded(
    "xlogy", "Xlogy", "x * log(y), or 0 where x is.", lambda g, x, y, z: (g * xlogy(_nonzero(x), y), g * xdivy(x, y))
)

# These have a gradient for their second input only.
define_binary(
    "Polygamma",
    lambda g, a, x, z: (None, g * polygamma(a + 1, x)),
    types=FLOATS,
    samples=[Sample([[1.0], [2.0]], (3,), between=_POSITIVE)],
)
define_binary(
    "Zeta",
    lambda g, x, q, z: (None, -g * x * zeta(x + 1, q)),
    types=FLOATS,
    samples=[Sample([[2.0], [3.5]], (3,), between=_POSITIVE)],
)


def polygamma(a: Any, x: Any, name: str | None = None) -> Tensor:
    """Derivative number `a` of digamma, at x."""
    return make("Polygamma", a, x, name=name)


def zeta(x: Any, q: Any, name: str | None = None) -> Tensor:
    """Hurwitz's zeta function: the sum of (q + n) ** -x over n from 0."""
    return make("Zeta", x, q, name=name)


def scalar_mul(scalar: Any, x: Any, name: str | None = None) -> Any:
    """A scalar times a tensor or IndexedSlices."""
    if isinstance(x, IndexedSlices):
        return with_values(x, scalar_mul(scalar, x.values, name))
    x, scalar = convert_together(x, scalar)
    scalar.shape.assert_has_rank(0)
    return multiply(scalar, x, name)


define_op(
    "AddN",
    "T*",
    types=dtypes.NUMBERS,
    shape=lambda *terms: functools.reduce(shapes.merge, map(sizes_of, terms)),
    gradient=lambda op, g: [g] * len(op.inputs),
    keeps_sparse=True,
    samples=[Sample((2, 3), (2, 3), (2, 3)), Sample((), ())],
)


def add_n(inputs: Iterable[Any], name: str | None = None) -> Tensor:
    """The dense sum, from first to last, of tensors or IndexedSlices of one shape."""
    terms = [] if isinstance(inputs, Operand) else list(inputs)
    if not terms:
        raise ValueError("add_n needs a list of at least one tensor. To sum one tensor's elements, use tf.reduce_sum.")
    if len(terms) == 1:
        return make("Identity", terms[0], name=name) if name else convert_to_tensor(terms[0])
    return make("AddN", *terms, name=name)


def accumulate_n(inputs: Iterable[Any], shape: Any = None, tensor_dtype: Any = None, name: str | None = None) -> Tensor:
    """`add_n`, checked against a shape and a dtype."""
    total = add_n(inputs, name)
    if tensor_dtype is not None and total.dtype != tensor_dtype:
        raise TypeError(f"tensor_dtype is {tensor_dtype}, but the inputs are {total.dtype.name}. Leave it out.")
    total.set_shape(shape)
    return total


# Other spellings.
sub: Binary = subtract
mul: Binary = multiply
mod: Binary = floormod
divide_no_nan: Binary = div_no_nan
divide: Binary = truediv
