"""What Python's operators on tensors build."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from rayflow.graph import hooks
from rayflow.graph.tensors import Tensor
from rayflow.ops.math import binary, logic, products, unary

# The ops of arithmetic operators are named after the method, and the others after their type.
_NAMED: dict[str, Callable[..., Tensor]] = {
    "add": binary.add,
    "sub": binary.subtract,
    "mul": binary.multiply,
    "div": binary.div,
    "truediv": binary.truediv,
    "floordiv": binary.floordiv,
    "mod": binary.floormod,
    "pow": binary.pow,
    "matmul": products.matmul,
    "and": logic.logical_and,
    "or": logic.logical_or,
    "xor": logic.logical_xor,
}
for _name, _function in _NAMED.items():
    hooks.operators[_name] = partial(_function, name=_name)

hooks.operators.update(
    lt=logic.less,
    le=logic.less_equal,
    gt=logic.greater,
    ge=logic.greater_equal,
    neg=unary.negative,
    abs=unary.abs,
    invert=logic.logical_not,
)
