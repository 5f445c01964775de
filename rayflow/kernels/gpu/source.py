"""A trace of elementwise NumPy code, as CUDA statements."""

from __future__ import annotations

from collections.abc import Callable, Iterable

import numpy as np

from rayflow.kernels.native.tracing import Term, UnsupportedError, needed_for

C_TYPES = {
    np.dtype(dtype): name
    for dtype, name in {
        "f4": "float", "f8": "double", "i4": "int", "i8": "long long", "u1": "unsigned char", "?": "bool",
    }.items()
}  # fmt: skip

_OPERATORS = {
    "add": "+", "subtract": "-", "multiply": "*", "bitwise_and": "&", "bitwise_or": "|", "bitwise_xor": "^",
    "equal": "==", "not_equal": "!=", "less": "<", "less_equal": "<=", "greater": ">", "greater_equal": ">=",
}  # fmt: skip
_FOR_ANY = {name: f"{{0}} {sign} {{1}}" for name, sign in _OPERATORS.items()} | {
    "cast": "{0}",
    "where": "{0} ? {1} : {2}",
    "negative": "-{0}",
    "square": "{0} * {0}",
    "absolute": "{0} < 0 ? -{0} : {0}",
    "sign": "{0} > 0 ? 1 : {0} < 0 ? -1 : {0} - {0}",
    # A NaN on either side wins, as in NumPy.
    "maximum": "{0} > {1} || {0} != {0} ? {0} : {1}",
    "minimum": "{0} < {1} || {0} != {0} ? {0} : {1}",
}
_FUNCTIONS = ("ceil", "cos", "exp", "expm1", "floor", "log", "log1p", "rint", "sin", "sqrt", "tanh")
# By the kind of the inputs' dtype. `{f}` is the ending of the C library's names for it.
_EXPRESSIONS = {
    "f": _FOR_ANY
    | {name: name + "{f}({0})" for name in _FUNCTIONS}
    | {"absolute": "fabs{f}({0})", "divide": "{0} / {1}", "power": "pow{f}({0}, {1})", "reciprocal": "1 / {0}"},
    "i": _FOR_ANY,
    "u": _FOR_ANY,
    "b": _FOR_ANY | {"invert": "!{0}"},
}


def statements(terms: tuple[Term, ...], results: Iterable[int], operand: Callable[[int], str]) -> list[str]:
    """Lines that give term n the name `vn`, for all that lead to `results`. `operand` spells the one at a position."""
    return [
        f"const {C_TYPES[terms[at].dtype]} v{at} = {_expression(terms, terms[at], operand)};"
        for at in needed_for(terms, results)
    ]


def _expression(terms: tuple[Term, ...], term: Term, operand: Callable[[int], str]) -> str:
    if term.operation == "operand":
        return operand(term.detail)
    if term.operation == "constant":
        return _literal(term.detail, term.dtype)
    dtype = terms[term.inputs[-1]].dtype
    if (form := _EXPRESSIONS[dtype.kind].get(term.operation)) is None:
        raise UnsupportedError(term.operation)
    return form.format(*[f"v{at}" for at in term.inputs], f="f" if dtype == np.float32 else "")


def _literal(bits: bytes, dtype: np.dtype) -> str:
    """Exact, for infinities and NaNs too."""
    word = f"0x{int.from_bytes(bits, 'little'):x}ULL"
    if dtype == np.float32:
        return f"__int_as_float((int){word})"
    return f"__longlong_as_double((long long){word})" if dtype == np.float64 else f"({C_TYPES[dtype]}){word}"
