"""Kernels for the Python objects that flow along edges for the sake of gradients.

A tape is the list of the values that a loop saved, one for each trip, and its gradient is a list like it.
A TensorArray's gradient is an `ElementGradients`, or None for zero.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel


class ElementGradients:
    """The gradients of some elements of a TensorArray. A sum is put off until it is read, so each term costs O(1)."""

    __slots__ = ("_by_index", "_terms")

    def __init__(self, by_index: dict[int, Array] | None, terms: tuple[ElementGradients, ...] = ()) -> None:
        self._by_index = by_index
        self._terms = terms

    def by_index(self) -> dict[int, Array]:
        """The gradient of each element that has one."""
        if self._by_index is None:
            total: dict[int, Array] = {}
            pending = [self]
            while pending:
                term = pending.pop()
                pending += reversed(term._terms)
                for index, gradient in (term._by_index or {}).items():
                    total[index] = total[index] + gradient if index in total else gradient
            self._by_index, self._terms = total, ()
        return self._by_index

    def converted(self, convert: Callable[[Array], Array]) -> ElementGradients:
        """The same with each array converted, for another memory."""
        return ElementGradients({index: convert(gradient) for index, gradient in self.by_index().items()})

    def __reduce__(self) -> tuple[Any, ...]:
        return ElementGradients, (self.by_index(),)


@kernel("_AddVariants")
def add(first: Any, second: Any) -> Any:
    if first is None or second is None:
        return second if first is None else first
    if isinstance(first, list):
        return list(map(add, first, second))
    return ElementGradients(None, (first, second)) if isinstance(first, ElementGradients) else first + second


@kernel("_ZeroVariant")
def zero(like: Any) -> Any:
    if isinstance(like, list):
        return list(map(zero, like))
    return np.zeros_like(like) if hasattr(like, "dtype") and hasattr(like, "ndim") else None


@kernel("_Filler")
def filler(*, dtype: np.dtype, shape: tuple[int | None, ...] | None, is_variant: bool, xp: Any) -> Any:
    """What a branch gives for a tensor that only another branch computes. It holds no memory."""
    return None if is_variant else xp.broadcast_to(xp.zeros((), dtype), tuple(size or 0 for size in shape or ()))


@kernel("_ConcatTape")
def concat_tape(tape: list[Array], no_rows: Array, *, xp: Any) -> Array:
    return xp.concatenate(tape) if tape else no_rows


@kernel("_SplitLikeTape")
def split_like_tape(value: Array, tape: list[Array], *, xp: Any) -> list[Array]:
    return xp.split(value, list(itertools.accumulate(map(len, tape[:-1])))) if tape else []
