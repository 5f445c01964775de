"""Kernels that check values, or show them."""

from __future__ import annotations

import sys
import threading
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.resources import Resource, State


def _word(item: Any) -> str:
    if isinstance(item, bytes):
        return item.decode(errors="backslashreplace")
    return f"{item:.9g}" if isinstance(item, float) else str(item)


def summary(value: Array, limit: int) -> str:
    """The first `limit` elements, or for a negative limit all of them, with a bracket around each row."""
    shown = value.size if limit < 0 else min(limit, value.size)
    words = [_word(item) for item in value.reshape(-1)[:shown].tolist()]
    if shown < value.size:
        words[-1:] = ["".join(words[-1:]) + "..."]
    separator = " "
    for size in value.shape[:0:-1]:
        words = [f"[{separator.join(words[at : at + size])}]" for at in range(0, len(words), size or 1)]
        separator = ""
    return f"[{separator.join(words)}]"


def failure_message(data: Sequence[Array], summarize: int) -> str:
    """What a failed assertion says."""
    return "assertion failed: " + " ".join(summary(value, summarize) for value in data)


@kernel("Assert")
def check(condition: Array, *data: Array, summarize: int) -> None:
    if condition.shape not in ((), (1,)):
        raise ValueError(f"tf.Assert takes a scalar condition, not shape {condition.shape}. Use tf.reduce_all.")
    if not condition:
        raise ValueError(failure_message(data, summarize))


@kernel("CheckNumerics")
def check_numerics(x: Array, *, message: str, xp: Any) -> Array:
    if not xp.isfinite(x).all():
        found = [kind for kind, test in (("Inf", xp.isinf), ("NaN", xp.isnan)) if test(x).any()]
        raise ValueError(f"{message} : Tensor had {' and '.join(found)} values")
    return x


@kernel("Print")
def show(x: Array, *data: Array, message: str, summarize: int) -> Array:
    sys.stderr.write(message + "".join(summary(value, summarize) for value in data) + "\n")
    sys.stderr.flush()
    return x


@kernel("_PrintCount")
class PrintCount(Resource):
    """How often a tf.Print with `first_n` has run."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.count = 0

    def snapshot(self) -> State:
        return {"count": np.array(self.count, np.int64)}

    def restore(self, state: State) -> None:
        self.count = int(state["count"])


@kernel("_PrintFirst")
def show_first(runs: PrintCount, x: Array, *data: Array, message: str, first_n: int, summarize: int) -> Array:
    with runs.lock:
        runs.count += 1
        wanted = runs.count <= first_n
    return show(x, *data, message=message, summarize=summarize) if wanted else x
