"""Elementwise loops that start in NumPy, and are compiled once they have done much work.

A loop is written once, over `for at in positions(vector)`. In NumPy `at` is a slice, and under Numba an index,
so both run the same operations in the same order. For the same bits, a loop keeps to what IEEE 754 rounds
exactly (+ - * / and sqrt), and takes its constants as arguments, since Numba makes a literal float64.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

# Loading Numba takes most of a second, so it waits for this many elements: the sign of a long job.
HOT_AFTER = 50_000_000
# The operands and temporaries of one block stay in the processor's cache.
_BLOCK = 16_384


def positions(vector: np.ndarray) -> Sequence[Any]:
    """Subscripts that cover `vector`."""
    return [slice(start, start + _BLOCK) for start in range(0, vector.size, _BLOCK)]


@functools.cache
def _compiler() -> Callable[..., Any]:
    import numba

    numba.extending.overload(positions, inline="always")(lambda vector: lambda vector: range(vector.size))
    return functools.partial(numba.njit, nogil=True, error_model="numpy")


class HotLoop:
    """A decorator for a loop that changes contiguous vectors in place. Its first argument is one of them."""

    def __init__(self, loop: Callable[..., None]) -> None:
        self._loop = loop
        self._compiled: Callable[..., None] | None = None
        self._elements = 0

    def __call__(self, *args: Any) -> None:
        compilable = args[0].dtype.char in "fd"
        if compilable and self._elements >= HOT_AFTER:
            self._run_compiled(args)
        else:
            self._elements += compilable * args[0].size
            self._loop(*args)

    def _run_compiled(self, args: tuple[Any, ...]) -> None:
        try:
            self._compiled = self._compiled or _compiler()(self._loop, cache=True)
            self._compiled(*args)
        except Exception:
            # The cache has no folder, or is full or damaged. That shows before the loop has changed anything.
            self._compiled = _compiler()(self._loop)
            self._compiled(*args)
