"""Running totals along an axis."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.basic import same_shape
from rayflow.ops.build import make
from rayflow.ops.callables import documented
from rayflow.ops.math.binary import div_no_nan
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import conjugate
from rayflow.ops.math.logic import equal
from rayflow.ops.math.unary import exp, log

__all__ = ["cumprod", "cumsum"]


def _scan_shape(x: Tensor, axis: Tensor, **attrs: Any) -> Sizes:
    axis.shape.assert_has_rank(0)
    return sizes_of(x)


def _cumsum_gradient(op: Operation, g: Tensor) -> Tensor:
    attrs = attrs_of(op)
    return cumsum(g, op.inputs[1], attrs["exclusive"], not attrs["reverse"])


def _cumprod_gradient(op: Operation, g: Tensor) -> Tensor:
    """Each product's derivative is that product without the element. A zero cannot be divided out, so 1 replaces it."""
    (x, axis), attrs = op.inputs, attrs_of(op)
    is_zero = equal(x, 0)
    # Past the first zero every product holds it, and the derivatives are 0.
    is_first_zero = is_zero & equal(cumsum(cast(is_zero, dtypes.int32), axis, reverse=attrs["reverse"]), 1)
    without_it = make("Cumprod", array.where_v2(is_first_zero, 1, x), axis, **attrs)
    at_first_zero = _cumsum_gradient(op, g * conjugate(without_it))
    elsewhere = div_no_nan(_cumsum_gradient(op, g * conjugate(op.outputs[0])), conjugate(x))
    return array.where_v2(is_first_zero, at_first_zero, elsewhere)


def _scan(function_name: str, op_type: str, doc: str, gradient: Callable[..., Tensor]) -> Callable[..., Tensor]:
    define_op(
        op_type,
        "T index",
        types=dtypes.NUMBERS,
        shape=_scan_shape,
        gradient=lambda op, g: [gradient(op, g), None],
        samples=[Sample((2, 3), -1, between=(0.5, 2), exclusive=flag, reverse=flag) for flag in (False, True)],
    )

    def function(
        x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
    ) -> Tensor:
        return make(op_type, x, axis, exclusive=bool(exclusive), reverse=bool(reverse), name=name)

    return documented(function, function_name, f"{doc} along an axis. With `exclusive`, each leaves its element out.")


cumsum: Callable[..., Tensor] = _scan("cumsum", "Cumsum", "The running sums", _cumsum_gradient)
cumprod: Callable[..., Tensor] = _scan("cumprod", "Cumprod", "The running products", _cumprod_gradient)


def _running_logsumexp_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    """Each element gets the sum of g * exp(x - y) over the results that it is in, added up in logarithms."""
    (x, axis), y, attrs = op.inputs, op.outputs[0], attrs_of(op)

    def part(signed: Tensor) -> Tensor:
        counts = (signed > 0) & (y > -math.inf)
        terms = array.where_v2(counts, log(array.where_v2(counts, signed, 1)) - y, -math.inf)
        return exp(x + cumulative_logsumexp(terms, axis, attrs["exclusive"], not attrs["reverse"]))

    return [part(g) - part(-g), None]


define_op(
    "CumulativeLogsumexp",
    "T index",
    types=dtypes.FLOATS,
    shape=same_shape,
    gradient=_running_logsumexp_gradient,
    samples=[Sample((2, 3), -1, exclusive=False, reverse=flag) for flag in (False, True)],
)


def cumulative_logsumexp(
    x: Any, axis: Any = 0, exclusive: bool = False, reverse: bool = False, name: str | None = None
) -> Tensor:
    """log(cumsum(exp(x))), without overflow."""
    return make("CumulativeLogsumexp", x, axis, exclusive=bool(exclusive), reverse=bool(reverse), name=name)
