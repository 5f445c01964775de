"""The kernels that are put between a step's own, to time them or to check their results."""

from __future__ import annotations

import time
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, StepContext, kernel

# The most that one device records in one step. A long loop would fill the memory.
MAX_RECORDS = 200_000
_RECORDS = "trace"


@kernel("_Now")
def now() -> int:
    return time.time_ns()


@kernel("_Record")
def record(began: int, *values: Any, step: StepContext, label: int, is_inner: bool) -> None:
    ended, records = time.time_ns(), step.scratch.setdefault(_RECORDS, [])
    if len(records) < MAX_RECORDS or not is_inner:
        records.append((label, began, ended, sum(getattr(value, "nbytes", 0) for value in values)))


@kernel("_Records")
def take_records(*, step: StepContext) -> Array:
    """A row for each node that ran: its label, when it began and ended, and the bytes that it gave or sent."""
    return np.array(step.scratch.pop(_RECORDS, ()), np.int64).reshape(-1, 4)


@kernel("_CheckFinite")
def check_finite(output: Array, *inputs: Array, subject: str) -> None:
    """Only the op that brings a NaN or an infinity about is at fault, so that of two devices the right one speaks."""
    if np.isfinite(output).all():
        return
    if np.isnan(output).any() and not any(np.isnan(value).any() for value in inputs):
        kind, bad = "NaN", np.isnan(output)
    elif all(np.isfinite(value).all() for value in inputs):
        kind, bad = "an infinity", np.isinf(output)
    else:
        return
    first = [int(at) for at in np.unravel_index(int(bad.argmax()), bad.shape)]
    where = f" in {int(bad.sum())} of {bad.size} elements, first at {first}" if bad.ndim else ""
    ranges = [f"from {float(value.real.min()):g} to {float(value.real.max()):g}" for value in inputs if value.size]
    given = f" Its float inputs run {' and '.join(ranges)}." if ranges else ""
    raise ValueError(f"{subject} is not finite: it has {kind}{where}.{given}")
