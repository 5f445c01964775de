"""Computing in float32 for the 16-bit floats, whose sums would otherwise lose most of their digits."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array


def is_half(dtype: np.dtype) -> bool:
    """Whether it is float16 or bfloat16, whose kind is V."""
    return dtype.itemsize == 2 and dtype.kind in "fV"


def float_info(dtype: Any) -> Any:
    """`np.finfo`, for bfloat16 too. Its library is slow to import, so only those who use the type wait for it."""
    if np.dtype(dtype).kind != "V":
        return np.finfo(dtype)
    import ml_dtypes

    return ml_dtypes.finfo(dtype)


def widened(function: Callable[..., Any], *, at: int = 0) -> Callable[..., Any]:
    """A kernel that runs `function` in float32 when input `at` is a 16-bit float, and rounds what it returns."""

    @functools.wraps(function)
    def run(*inputs: Array, **attrs: Any) -> Any:
        dtype = inputs[at].dtype
        if not is_half(dtype):
            return function(*inputs, **attrs)
        result = function(*[x.astype(np.float32) if x.dtype == dtype else x for x in inputs], **attrs)
        return [part.astype(dtype) for part in result] if isinstance(result, tuple) else result.astype(dtype)

    return run


def limits(dtype: np.dtype) -> tuple[Any, Any]:
    """The values that nothing of a real dtype is below, and above."""
    if dtype.kind in "iu":
        return np.iinfo(dtype).min, np.iinfo(dtype).max
    return -np.inf, np.inf
