"""The instructions for each term of a trace.

Only what IEEE 754 rounds exactly is written out, and no product is merged with a sum. For `exp`, `tanh` and their
kin, a loop calls the very function that NumPy would.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Sequence

import numpy as np

from rayflow.kernels.native.assembly import ELEMENT_TYPES, Vectors
from rayflow.kernels.native.tracing import Term, UnsupportedError

_COMPARISONS = {"less": "lt", "less_equal": "le", "greater": "gt", "greater_equal": "ge"}
_BITS = {"bitwise_and": "and", "bitwise_or": "or", "bitwise_xor": "xor", "equal": "icmp eq", "not_equal": "icmp ne"}
_INTEGERS = {"add": "add", "subtract": "sub", "multiply": "mul"} | _BITS
# By the kind of dtype and the ufunc, the instruction that takes its two inputs.
_BINARY = {
    "f": {"add": "fadd", "subtract": "fsub", "multiply": "fmul", "divide": "fdiv"}
    | {"equal": "fcmp oeq", "not_equal": "fcmp une"}
    | {name: f"fcmp o{code}" for name, code in _COMPARISONS.items()},
    "i": _INTEGERS | {name: f"icmp s{code}" for name, code in _COMPARISONS.items()},
    "u": _INTEGERS | {name: f"icmp u{code}" for name, code in _COMPARISONS.items()},
    "b": _BITS,
}
_INTRINSICS = {"sqrt": "sqrt", "absolute": "fabs", "floor": "floor", "ceil": "ceil", "rint": "rint"}
_EXTREMES = {"maximum": "greater", "minimum": "less"}
_WRITTEN_OUT = {"operand", "constant", "cast", "where", "negative", "square", "reciprocal", *_INTRINSICS, *_BINARY["f"]}


@functools.cache
def _ties_go_to_the_second(operation: str, dtype: np.dtype) -> bool:
    """Which of 0 and -0 NumPy takes for the maximum depends on the processor."""
    ufunc, zeros = getattr(np, operation), np.zeros(67, dtype)
    return bool(np.signbit(ufunc(zeros, -zeros)).all() and not np.signbit(ufunc(-zeros, zeros)).any())


def is_call(term: Term) -> bool:
    """Whether it is left to NumPy's own loop."""
    if term.dtype.kind != "f" or term.operation in _WRITTEN_OUT:
        return False
    return term.operation not in _EXTREMES or not _ties_go_to_the_second(term.operation, term.dtype)


class _Ufunc(ctypes.Structure):
    """The start of `PyUFuncObject`, from NumPy's C interface."""

    _fields_ = (
        ("header", ctypes.c_byte * object.__basicsize__),
        ("counts", ctypes.c_int * 4),
        ("functions", ctypes.POINTER(ctypes.c_size_t)),
        ("data", ctypes.POINTER(ctypes.c_size_t)),
    )


def numpy_loop(term: Term) -> tuple[int, int]:
    """The address of NumPy's loop for a call, and the last argument that it takes."""
    ufunc, letter = getattr(np, term.operation), term.dtype.char
    at = ufunc.types.index(f"{letter * ufunc.nin}->{letter}")
    fields = _Ufunc.from_address(id(ufunc))
    if not fields.functions or not fields.functions[at]:
        raise UnsupportedError(ufunc)
    return fields.functions[at], fields.data[at] if fields.data else 0


def write_term(vectors: Vectors, terms: Sequence[Term], at: int, values: dict[int, str]) -> str:
    """Compute a term from the `values` of its inputs."""
    term = terms[at]
    if term.operation == "constant":
        return _constant(vectors, np.frombuffer(term.detail, term.dtype)[0])
    inputs, dtype = [values[earlier] for earlier in term.inputs], terms[term.inputs[-1]].dtype
    if term.operation == "cast":
        return _cast(vectors, inputs[0], dtype, term.dtype)
    if term.operation in ("remainder", "floor_divide"):
        divisor = terms[term.inputs[1]]
        if dtype.kind != "i" or divisor.operation != "constant" or np.frombuffer(divisor.detail, dtype)[0] <= 0:
            raise UnsupportedError("a division that may trap")
    return _apply(vectors, term.operation, dtype, *inputs)


def _constant(vectors: Vectors, value: np.generic) -> str:
    literal = f"0x{np.float64(value).view(np.uint64):016X}" if value.dtype.kind == "f" else str(value).lower()  # type: ignore[arg-type]
    return vectors.repeated(ELEMENT_TYPES[value.dtype], literal)


def _cast(vectors: Vectors, value: str, old: np.dtype, new: np.dtype) -> str:
    if new.kind == "b":
        return _apply(vectors, "not_equal", old, value, "zeroinitializer")
    if old.kind == "f":
        instruction = "fpext" if new.itemsize > old.itemsize else "fptrunc"
    elif new.kind == "f":
        instruction = "sitofp" if old.kind == "i" else "uitofp"
    else:
        instruction = "trunc" if new.itemsize < old.itemsize else "sext" if old.kind == "i" else "zext"
    source, target = (vectors.type(ELEMENT_TYPES[dtype]) for dtype in (old, new))
    return vectors.code.let(f"{instruction} {source} {value} to {target}")


def _apply(vectors: Vectors, operation: str, dtype: np.dtype, x: str, y: str = "", z: str = "") -> str:
    element, let = ELEMENT_TYPES[dtype], vectors.code.let
    kind = vectors.type(element)

    def apply(operation: str, *inputs: str) -> str:
        return _apply(vectors, operation, dtype, *inputs)

    match operation, dtype.kind:
        case _ if operation in _BINARY[dtype.kind]:
            return let(f"{_BINARY[dtype.kind][operation]} {kind} {x}, {y}")
        case _, "f" if operation in _INTRINSICS:
            return vectors.code.intrinsic(kind, f"{_INTRINSICS[operation]}.{vectors.suffix(element)}", (kind, x))
        case "where", _:
            return let(f"select {vectors.type('i1')} {x}, {kind} {y}, {kind} {z}")
        case "square", _:
            return apply("multiply", x, x)
        case "reciprocal", "f":
            return apply("divide", _constant(vectors, dtype.type(1)), x)
        case "negative", "f":
            return let(f"fneg {kind} {x}")
        case "negative", _:
            return apply("subtract", "zeroinitializer", x)
        case "invert", "b":
            return apply("equal", x, "zeroinitializer")
        case "maximum" | "minimum", _:
            extreme = apply("where", apply(_EXTREMES[operation], x, y), x, y)
            return apply("where", apply("not_equal", x, x), x, extreme)
        case "remainder", "i":
            rest = let(f"srem {kind} {x}, {y}")
            return apply("where", apply("less", rest, "zeroinitializer"), apply("add", rest, y), rest)
        case "floor_divide", "i":
            below_zero = apply("less", let(f"srem {kind} {x}, {y}"), "zeroinitializer")
            return apply("subtract", let(f"sdiv {kind} {x}, {y}"), _cast(vectors, below_zero, np.dtype(bool), dtype))
    raise UnsupportedError(operation)
