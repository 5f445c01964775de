"""Recording what NumPy code does to each element, by running it on stand-ins for its arrays."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np

from rayflow.kernels.native.assembly import ELEMENT_TYPES


class UnsupportedError(Exception):
    """There is no compiled form that is sure to give NumPy's bits, so the code stays with NumPy."""


class Term(NamedTuple):
    """One step of a trace. Its inputs are the positions of earlier terms."""

    # A ufunc's name, or "operand", "constant", "cast" or "where".
    operation: str
    dtype: np.dtype
    inputs: tuple[int, ...] = ()
    # An operand's position, or a constant's bytes.
    detail: Any = None


def needed_for(terms: tuple[Term, ...], results: Iterable[int], given: Iterable[int] = ()) -> list[int]:
    """The terms that lead to `results`, in order, as far back as those that are `given`."""
    needed, ends = set(results), set(given)
    for at in reversed(range(len(terms))):
        if at in needed and at not in ends:
            needed.update(terms[at].inputs)
    return sorted(needed)


class Trace:
    """The terms so far, each of them once."""

    def __init__(self) -> None:
        self._positions: dict[Term, int] = {}
        # The terms that give a single element.
        self.singles: list[Term] = []
        # Whether its results are totals, to which each row adds.
        self.sums = False

    @property
    def terms(self) -> tuple[Term, ...]:
        """In the order in which they were made."""
        return tuple(self._positions)

    def add(self, term: Term, shape: tuple[int, ...]) -> Symbol:
        """A stand-in for the array that `term` gives."""
        if term.dtype not in ELEMENT_TYPES:
            raise UnsupportedError(term.dtype)
        if math.prod(shape) == 1:
            self.singles.append(term)
        return Symbol(self, self._positions.setdefault(term, len(self._positions)), term.dtype, shape)

    def operand(self, at: int, value: Any) -> Symbol:
        """A stand-in for an array or a NumPy scalar that the loop is given."""
        if type(value) is not np.ndarray and not (isinstance(value, np.generic) and type(value) is value.dtype.type):
            raise UnsupportedError(type(value))
        return self.add(Term("operand", value.dtype, (), at), value.shape)

    def converted(self, value: Any, dtype: np.dtype) -> Symbol:
        """A symbol or a number, as a symbol of `dtype`."""
        if not isinstance(value, Symbol):
            if np.ndim(value):
                raise UnsupportedError("an array that is no operand")
            return self.add(Term("constant", dtype, (), np.array(value, dtype).tobytes()), ())
        if value.dtype.kind == "f" and dtype.kind in "iu":
            raise UnsupportedError("each processor has its own answer for a float that is out of range")
        if value.dtype == dtype:
            return Symbol(self, value.at, dtype, value.shape)
        return self.add(Term("cast", dtype, (value.at,)), value.shape)

    def applied(self, operation: str, values: Iterable[Any], dtypes: Iterable[np.dtype]) -> Symbol:
        """An operation on `values`. `dtypes` has one for each of them, and one for the result."""
        *wanted, dtype = dtypes
        inputs = [self.converted(value, kind) for value, kind in zip(values, wanted, strict=True)]
        if operation == "power" and inputs[1].shape:
            raise UnsupportedError("NumPy takes short cuts that depend on the exponent's strides")
        shape = np.broadcast_shapes(*[symbol.shape for symbol in inputs])
        return self.add(Term(operation, dtype, tuple(symbol.at for symbol in inputs)), shape)


class Symbol(np.lib.mixins.NDArrayOperatorsMixin):
    """What traced code has in place of an array. Like an array it can be changed in place, but only as a whole."""

    def __init__(self, trace: Trace, at: int, dtype: np.dtype, shape: tuple[int, ...]) -> None:
        self.trace, self.at, self.dtype, self.shape = trace, at, dtype, shape
        self.ndim, self.size = len(shape), math.prod(shape)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *values: Any, out: Any = None, **more: Any) -> Symbol:
        if method != "__call__" or more or ufunc.signature or ufunc is not getattr(np, ufunc.__name__, None):
            raise UnsupportedError(ufunc)
        kinds = [type(value) if type(value) in (int, float) else _dtype_of(value) for value in values]
        result = self.trace.applied(ufunc.__name__, values, ufunc.resolve_dtypes((*kinds, None)))
        if out is None:
            return result
        if not isinstance(out[0], Symbol):
            raise UnsupportedError("an array that is no operand")
        out[0][...] = result
        return out[0]

    def __array_function__(self, function: Any, types: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Symbol:
        if function is np.zeros_like and len(args) == 1 and not kwargs:
            return Symbol(self.trace, self.trace.converted(0, self.dtype).at, self.dtype, self.shape)
        if function is np.where and len(args) == 3:
            dtype = np.result_type(*[side.dtype if isinstance(side, Symbol) else side for side in args[1:]])
            return self.trace.applied("where", args, (np.dtype(bool), dtype, dtype, dtype))
        raise UnsupportedError(function)

    def astype(self, dtype: Any) -> Symbol:
        return self.trace.converted(self, np.dtype(dtype))

    def sum(self, axis: int, out: Symbol, keepdims: bool) -> None:
        """Along the middle one of three contiguous axes, where NumPy adds row after row. `out` must hold zeros."""
        if (self.ndim, axis, keepdims) != (3, 1, True):
            raise UnsupportedError("a sum whose order is not known")
        self.trace.sums = True
        out += self

    def __getitem__(self, key: Any) -> Symbol:
        if key is not ...:
            raise UnsupportedError("a subscript")
        return self

    def __setitem__(self, key: Any, value: Any) -> None:
        self[key].at = self.trace.converted(value, self.dtype).at

    def __bool__(self) -> bool:
        raise UnsupportedError("a branch on a value")

    def __array__(self, *args: Any, **kwargs: Any) -> np.ndarray:
        raise UnsupportedError("a conversion to an array")

    def __getattr__(self, name: str) -> Any:
        raise AttributeError(name) if name.startswith("_") else UnsupportedError(name)


def changes_by(function: Callable[[list[Any]], object], arguments: list[Any]) -> dict[int, int]:
    """Run a function that changes symbols in place. Gives the new term of each of those, by its position."""
    before = {at: argument.at for at, argument in enumerate(arguments) if isinstance(argument, Symbol)}
    function(arguments)
    return {at: arguments[at].at for at, term in before.items() if arguments[at].at != term}


def _dtype_of(value: Any) -> np.dtype:
    return value.dtype if isinstance(value, Symbol) else np.asarray(value).dtype
