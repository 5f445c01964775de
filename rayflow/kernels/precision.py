"""Computing in float32 for the 16-bit floats, whose sums would otherwise lose most of their digits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import ml_dtypes
import numpy as np

from rayflow.kernels.registry import Array

HALVES = frozenset({np.dtype(np.float16), np.dtype(ml_dtypes.bfloat16)})


def widened(function: Callable[..., Any], *, at: int = 0) -> Callable[..., Any]:
    """A kernel that runs `function` in float32 when input `at` is a 16-bit float, and rounds what it returns."""

    @functools.wraps(function)
    def run(*inputs: Array, **attrs: Any) -> Any:
        dtype = inputs[at].dtype
        if dtype not in HALVES:
            return function(*inputs, **attrs)
        result = function(*[x.astype(np.float32) if x.dtype == dtype else x for x in inputs], **attrs)
        return [part.astype(dtype) for part in result] if isinstance(result, tuple) else result.astype(dtype)

    return run


def limits(dtype: np.dtype) -> tuple[Any, Any]:
    """The values that nothing of a real dtype is below, and above."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return -np.inf, np.inf
