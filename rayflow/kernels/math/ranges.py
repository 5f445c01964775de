"""Kernels for evenly spaced values."""

from __future__ import annotations

import math
from typing import Any

from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


def _check_scalars(**values: Array) -> None:
    for name, value in values.items():
        if value.ndim:
            raise ValueError(f"{name} must be a scalar, but has shape {value.shape}.")


def range_length(start: Array, limit: Array, delta: Array) -> int:
    """How many values a range holds."""
    if delta == 0:
        raise ValueError("The delta of a range must not be 0.")
    if start != limit and (start < limit) != (delta > 0):
        raise ValueError(f"A range from {start} by {delta} never reaches {limit}. Change the sign of delta.")
    if start.dtype.kind in "iu":
        return -((int(start) - int(limit)) // int(delta))
    steps = float((limit - start) / delta)
    if not math.isfinite(steps):
        raise ValueError(f"A range from {start} to {limit} by {delta} has no finite length. Use finite values.")
    return math.ceil(steps)


@kernel("Range")
def range_(start: Array, limit: Array, delta: Array, *, xp: Any) -> Array:
    _check_scalars(start=start, limit=limit, delta=delta)
    return start + xp.arange(range_length(start, limit, delta)).astype(start.dtype) * delta


@kernel("LinSpace")
@widened
def linspace(start: Array, stop: Array, num: Array, *, xp: Any) -> Array:
    _check_scalars(start=start, stop=stop, num=num)
    return xp.linspace(start, stop, int(num), dtype=start.dtype)
