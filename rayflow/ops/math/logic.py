"""Comparisons, and operations on booleans."""

from __future__ import annotations

import functools
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample
from rayflow.graph.tensors import Tensor
from rayflow.ops.math.families import Binary, Unary, binary, unary

__all__ = [
    "equal", "greater", "greater_equal", "less", "less_equal", "logical_and", "logical_not", "logical_or",
    "logical_xor", "not_equal",
]  # fmt: skip

_BOOL = frozenset({dtypes.bool})
_WITH_STRINGS = [Sample((2, 1), (3,)), Sample([b"a", b"b"], b"a"), Sample(b"a", b"a")]
_ordering = functools.partial(binary, types=dtypes.REALS, dtype=dtypes.bool)
_equality = functools.partial(binary, types=dtypes.VALUES, dtype=dtypes.bool, samples=_WITH_STRINGS)
_connective = functools.partial(binary, types=_BOOL, samples=[Sample([[True], [False]], [True, False])])

less: Binary = _ordering("less", "Less", "x < y.")
less_equal: Binary = _ordering("less_equal", "LessEqual", "x <= y.")
greater: Binary = _ordering("greater", "Greater", "x > y.")
greater_equal: Binary = _ordering("greater_equal", "GreaterEqual", "x >= y.")
equal: Binary = _equality("equal", "Equal", "Whether the elements are equal. `==` compares the tensors themselves.")
not_equal: Binary = _equality(
    "not_equal", "NotEqual", "Whether the elements differ. `!=` compares the tensors themselves."
)
logical_and: Binary = _connective("logical_and", "LogicalAnd", "x and y.")
logical_or: Binary = _connective("logical_or", "LogicalOr", "x or y.")
logical_not: Unary = unary(
    "logical_not", "LogicalNot", "not x.", types=_BOOL, samples=[Sample([True, False]), Sample(True)]
)


def logical_xor(x: Any, y: Any, name: str | None = "LogicalXor") -> Tensor:
    """x or y, but not both."""
    with name_scope(name, "LogicalXor", [x, y]) as scope:
        return logical_and(logical_or(x, y), logical_not(logical_and(x, y)), scope)
