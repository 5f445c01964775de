"""The compiled forms of NumPy functions. Each is made for arguments of one signature, and called as the function is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from rayflow.kernels.native.arithmetic import is_call, write_term
from rayflow.kernels.native.assembly import ELEMENT_TYPES, Vectors
from rayflow.kernels.native.launching import Part, launch_of
from rayflow.kernels.native.matching import matched
from rayflow.kernels.native.sweeps import Rows, Stores, sweep
from rayflow.kernels.native.tracing import Trace, UnsupportedError, changes_by, needed_for

Plan: TypeAlias = Callable[[tuple[Any, ...]], Any]
_Function: TypeAlias = Callable[[Any], Any]

# Between so many trips, a loop goes back to Python to see whether it was cancelled.
_TRIPS_AT_ONCE = 1_000_000


def attempt(planner: Callable[..., Plan], function: _Function, arguments: tuple[Any, ...], results: Any) -> Plan | None:
    """What one of the planners below makes of a call, or None if it is to stay with NumPy."""
    try:
        return planner(function, arguments, results)
    except (UnsupportedError, MemoryError):
        return None


def _symbols(trace: Trace, arguments: Sequence[Any]) -> list[Any]:
    return [trace.operand(at, x) if hasattr(x, "dtype") else x for at, x in enumerate(arguments)]


def _changes(function: _Function, arguments: Sequence[Any]) -> tuple[Trace, Stores]:
    trace = Trace()
    return trace, tuple(changes_by(function, _symbols(trace, arguments)).items())


def in_place(function: _Function, arguments: tuple[Any, ...], results: None) -> Plan:
    """For a function that changes some of its arguments."""
    return sweep(*_changes(function, arguments), arguments)


def with_results(function: _Function, arguments: tuple[Any, ...], results: Sequence[Any]) -> Plan:
    """For a function that has just given these new arrays.

    The compiled form gives arrays with the very same strides, since the order of a later sum depends on them.
    """
    trace = Trace()
    symbols = function(_symbols(trace, arguments))
    if any(type(result) is not np.ndarray or result.base is not None for result in results):
        raise UnsupportedError("a result that is a view or a scalar")
    terms = [trace.converted(symbol, result.dtype).at for symbol, result in zip(symbols, results, strict=True)]
    launch = sweep(trace, tuple(enumerate(terms, len(arguments))), (*arguments, *results))
    layouts = [(result.shape, result.dtype, None, 0, result.strides) for result in results]

    def plan(arguments: tuple[Any, ...]) -> list[np.ndarray]:
        results = [np.ndarray(*layout) for layout in layouts]
        launch((*arguments, *results))
        return results

    return plan


def on_rows(function: _Function, arguments: tuple[Any, ...], results: None) -> Plan:
    """For a function that applies a rule to rows, as `HotRows` describes."""
    indices, rule, count, *operands = arguments
    rows = [np.empty(x.shape[1], x.dtype) if x.ndim else x for x in operands]
    trace, stores = _changes(lambda symbols: rule(*symbols), rows)
    launch = sweep(trace, stores, rows, Rows(len(rows), count, len(indices)))
    return lambda arguments: launch((*arguments[3:], arguments[0]))


def product(by_blas: _Function, arguments: tuple[Any, ...], results: None) -> Plan:
    """For a matrix product."""
    return matched(by_blas, arguments)


def repeated(trip: _Function, arguments: tuple[Any, ...], results: Sequence[Any]) -> Plan:
    """For one trip of a loop over scalars, which gives a predicate and then new values for its first arguments.

    The compiled form makes many trips, or fewer if the predicate fails, and gives those arguments' last values.
    """
    trace, code = Trace(), Part()
    predicate, *following = trip(_symbols(trace, arguments))
    goes_on = trace.converted(predicate, np.dtype(bool)).at
    updates = [trace.converted(value, old.dtype).at for value, old in zip(following, arguments, strict=False)]
    terms, vectors = trace.terms, Vectors(code, 1)
    if any(map(is_call, terms)):
        raise UnsupportedError("NumPy has other loops for scalars")
    elements = [ELEMENT_TYPES[argument.dtype] for argument in arguments]
    variables = [code.variable(vectors.type("i8" if element == "i1" else element)) for element in elements]
    for at, element in enumerate(elements):
        vectors.store(element, variables[at], vectors.load(element, code.operand(at)))
    with code.loop(0, _TRIPS_AT_ONCE):
        values: dict[int, str] = {}
        for at in needed_for(terms, [goes_on, *updates]):
            if terms[at].operation == "operand":
                values[at] = vectors.load(elements[terms[at].detail], variables[terms[at].detail])
            else:
                values[at] = write_term(vectors, terms, at, values)
        first_lane = code.let(f"extractelement {vectors.type('i1')} {values[goes_on]}, i32 0")
        code.do(f"br i1 {first_lane}, label %trip, label %done\ntrip:")
        for at, update in enumerate(updates):
            vectors.store(elements[at], variables[at], values[update])
    code.do("br label %done\ndone:")
    for at in range(len(updates)):
        vectors.store(elements[at], code.operand(at), vectors.load(elements[at], variables[at]))
    launch = launch_of(code.text(), [])

    def plan(arguments: tuple[Any, ...]) -> list[Any]:
        cells = tuple(map(np.array, arguments))
        launch(cells)
        return [cell[()] for cell in cells[: len(updates)]]

    return plan
