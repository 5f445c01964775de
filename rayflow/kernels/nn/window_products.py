"""The product of a convolution, whose left matrix is a view of overlapping windows.

BLAS needs a copy of that view, and the compiled product does not. Usually the compiled one takes over once it is hot
and shown to give BLAS's bits. But OpenBLAS's float32 code for AVX2 sums some elements in another order than others,
which nothing matches. There the compiled product does the job from the first call. Shapes and the processor decide
that, never the clock, so a replay still gives the same bits.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy._core._multiarray_umath import __cpu_features__ as _features  # type: ignore[import-not-found]

from rayflow.kernels.math.products import multiply
from rayflow.kernels.registry import Array

_BLAS_MIXES_ORDERS = _features.get("AVX2") and not _features.get("AVX512_SKX")
# A smaller product does not repay loading the compiler.
_MIN_MULTIPLICATIONS = 4_000_000
# With more columns the copy counts for little, and BLAS is as quick.
_MAX_COLUMNS = 128
_MAX_LOOPS = 128
_loops: dict[tuple[Any, ...], Callable[[tuple[Any, ...]], None] | None] = {}


def multiply_windows(left: Array, right: Array, result: Array, split: int, transposed: bool) -> None:
    """Do as `products.multiply` does."""
    arguments = left, right, result, split, transposed
    if _BLAS_MIXES_ORDERS and _repays(right, result) and (loop := _loop_for(arguments)):
        loop(arguments)
    else:
        multiply(*arguments)


def _repays(right: Array, result: Array) -> bool:
    if not isinstance(result, np.ndarray) or result.dtype != np.float32:
        return False
    return result.size * right.shape[-2] >= _MIN_MULTIPLICATIONS and result.shape[-1] <= _MAX_COLUMNS


def _loop_for(arguments: tuple[Any, ...]) -> Callable[[tuple[Any, ...]], None] | None:
    from rayflow.kernels.native import launching, products

    signature = (*[(x.shape, x.strides) for x in arguments[:3]], *arguments[3:], launching.pool_size())
    try:
        return _loops[signature]
    except KeyError:
        if len(_loops) >= _MAX_LOOPS:
            _loops.clear()
        loop = _loops[signature] = products.in_own_order(arguments)
        return loop
