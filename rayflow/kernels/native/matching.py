"""A compiled matrix product that takes over from BLAS only where it is shown to give the same bits, and sooner.

BLAS's bits follow from the order of its sums, which depends on shapes and threads but not on values. So a trial on
random matrices finds that order among the usual ones, or finds none, and then BLAS keeps the job.
"""

from __future__ import annotations

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from time import perf_counter
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from rayflow.kernels.native.launching import Launch, pool_size
from rayflow.kernels.native.products import Product
from rayflow.kernels.native.tracing import UnsupportedError

# The lengths that OpenBLAS cuts the inner axis into on various processors, and what it rounds a last half up to.
_BLOCK_LENGTHS = (448, 384, 320, 256, 512, 352, 240, 224, 192, 128)
_ROUNDINGS = (1, 16, 8, 4)
# A longer block's panel would take too much of a thread's stack.
_MAX_BLOCK = 1024
_MAX_TRIAL_ELEMENTS = 2**24
# Two orders may give one element the same bits by chance, but hardly so many times over.
_TRIALS = 6
# Timings are noisy, and the compiled form is usually the quicker.
_TOLERATED_SLOWNESS = 1.1
_CALLS_BETWEEN_RACES = 16


def matched(by_blas: Callable[[Sequence[Any]], None], arguments: tuple[Any, ...]) -> Callable[[tuple[Any, ...]], None]:
    """The compiled form of `math.products.multiply`, for its arguments."""
    left, right, result, *form = arguments
    if max(left.size, right.size, result.size) > _MAX_TRIAL_ELEMENTS:
        raise UnsupportedError("matrices too large to try")
    product = Product(*arguments)
    expected, got = np.empty_like(result), np.empty_like(result)
    first, *others = zip(_random_like(left, 1), _random_like(right, 2), strict=True)
    _plant_underflow(product, *first)
    by_blas((*first, expected, *form))
    race = _Race(_find_order(product, *first, got, expected), by_blas, is_square=result.shape[-1] == result.shape[-2])
    for trial in others:
        race.time(False, (*trial, expected, *form))
        race.time(True, (*trial, got, *form))
        if not _same_bits(got, expected):
            raise UnsupportedError("BLAS sums some elements in another order")
    return race.run


class _Race:
    """Runs the quicker of two forms that give the same bits."""

    def __init__(self, launch: Launch, by_blas: Callable[[Sequence[Any]], None], is_square: bool) -> None:
        self._launch, self._by_blas, self._is_square = launch, by_blas, is_square
        self._threads, self._calls = pool_size(), itertools.count(1)
        self._best_seconds = {True: math.inf, False: math.inf}
        self._compiled_wins = False

    def time(self, compiled: bool, arguments: tuple[Any, ...]) -> None:
        """Run one of the forms against the clock."""
        best, start = self._best_seconds, perf_counter()
        if compiled:
            self._launch(arguments)
        else:
            self._by_blas(arguments)
        best[compiled] = min(best[compiled], perf_counter() - start)
        self._compiled_wins = best[True] <= best[False] * _TOLERATED_SLOWNESS

    def run(self, arguments: tuple[Any, ...]) -> None:
        """Do as `math.products.multiply` does."""
        # NumPy has another routine for a matrix times its own transpose.
        if pool_size() != self._threads or (self._is_square and np.may_share_memory(*arguments[:2])):
            self._by_blas(arguments)
        elif self._compiled_wins:
            self._launch(arguments)
        else:
            # It may have lost only because the machine was busy.
            self.time(next(self._calls) % _CALLS_BETWEEN_RACES == 0, arguments)


def _same_bits(first: np.ndarray, second: np.ndarray) -> bool:
    return np.array_equal(first.view(np.uint32), second.view(np.uint32))


def _block_bounds(depth: int) -> Iterator[tuple[int, ...]]:
    """The ways to cut the inner axis: whole blocks, until what is left makes one block or two halves."""
    for length in _BLOCK_LENGTHS:
        for rounding in _ROUNDINGS:
            bounds = list(range(0, max(1, depth - length + 1), length))
            if (rest := depth - bounds[-1]) > length:
                half = (rest + 1) // 2 if rounding == 1 else -(-(rest // 2) // rounding) * rounding
                bounds.append(bounds[-1] + half)
            yield (*bounds, depth)
    if depth <= _MAX_BLOCK:
        yield 0, depth


def _plant_underflow(product: Product, left: np.ndarray, right: np.ndarray) -> None:
    """Make the first element of the product underflow, so that it shows the sign of BLAS's zero."""
    tiny, first_row = np.finfo(left.dtype).tiny, product.inner_offsets // left.itemsize
    as_strided(left, (first_row.max() + 1,), (left.itemsize,))[first_row] = -tiny
    right[..., 0] = tiny


def _find_order(
    product: Product, left: np.ndarray, right: np.ndarray, result: np.ndarray, expected: np.ndarray
) -> Launch:
    """The loop, with the blocks and the zero that give `expected`."""
    zero = int(np.array([expected.flat[0], 0], expected.dtype).view(np.int64)[0])
    np.copyto(result, expected)
    for bounds in dict.fromkeys(_block_bounds(right.shape[-2])):
        # The first task alone is enough to rule out a wrong order.
        for tasks in (1, product.tasks):
            launch = product.launch(tasks, zero, bounds)
            launch((left, right, result))
            if not _same_bits(result, expected):
                break
        else:
            return launch
        if tasks > 1:
            break
    raise UnsupportedError("BLAS sums in another order")


def _random_like(array: np.ndarray, shift: int) -> list[np.ndarray]:
    """For each trial a random array with the same strides, which starts `shift` elements after the one before."""
    size = array.itemsize
    span = 1 + sum((length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)) // size
    if min(array.strides) < 0 or span > _MAX_TRIAL_ELEMENTS or any(stride % size for stride in array.strides):
        raise UnsupportedError("strides that a trial cannot copy")
    values = np.random.default_rng(shift).random(span + _TRIALS * shift, array.dtype)
    values -= 0.5
    return [as_strided(values[at * shift :], array.shape, array.strides) for at in range(_TRIALS)]
