"""Elementwise kernels that few programs need: special functions, and operations on bits."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.math.elementwise import from_scipy, special_functions
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

for _op_type, _name in {
    "BesselI0e": "i0e",
    "BesselI1e": "i1e",
    "Betainc": "betainc",
    "Erfinv": "erfinv",
    "Igamma": "gammainc",
    "Igammac": "gammaincc",
    "Ndtri": "ndtri",
}.items():
    kernel(_op_type)(from_scipy(_name))


@kernel("IgammaGradA")
def igamma_grad_a(a: Array, x: Array) -> Array:
    """A central difference of fourth order in float64, on whichever tail is the smaller and so the more exact."""
    gammainc, gammaincc = special_functions(a).gammainc, special_functions(a).gammaincc
    shape, at = a.astype(np.float64), x.astype(np.float64)
    step = 1e-3 * np.minimum(shape, np.sqrt(shape))

    def value(steps: int) -> Array:
        return np.where(at < shape, gammainc(shape + steps * step, at), -gammaincc(shape + steps * step, at))

    return ((8 * (value(1) - value(-1)) - (value(2) - value(-2))) / (12 * step)).astype(a.dtype)


@kernel("CumulativeLogsumexp")
@widened
def cumulative_logsumexp(x: Array, axis: Array, *, exclusive: bool, reverse: bool, xp: Any) -> Array:
    result = xp.full(x.shape, -np.inf, x.dtype)
    source, target = (xp.moveaxis(side, axis.item(), 0)[:: -1 if reverse else 1] for side in (x, result))
    target[int(exclusive) :] = np.logaddexp.accumulate(source[:-1] if exclusive else source)
    return result


def _within_bits(count: Array) -> Array:
    return np.clip(count, count.dtype.type(0), count.dtype.type(8 * count.itemsize - 1))


kernel("NextAfter")(np.nextafter)
kernel("BitwiseAnd")(np.bitwise_and)
kernel("BitwiseOr")(np.bitwise_or)
kernel("BitwiseXor")(np.bitwise_xor)
kernel("Invert")(np.invert)
kernel("LeftShift")(lambda x, y: x << _within_bits(y))
kernel("RightShift")(lambda x, y: x >> _within_bits(y))
