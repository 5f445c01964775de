"""What Python's operators on tensors build."""

from __future__ import annotations

from functools import partial

from rayflow.graph import hooks
from rayflow.ops.math import binary, logic, products, unary

# The ops of arithmetic operators are named after the method, and the others after their type.
for _name, _function in {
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
}.items():
    hooks.operators[_name] = partial(_function, name=_name)  # type: ignore[arg-type]

hooks.operators.update(
    lt=logic.less,
    le=logic.less_equal,
    gt=logic.greater,
    ge=logic.greater_equal,
    neg=unary.negative,
    abs=unary.abs,
    invert=logic.logical_not,
)
