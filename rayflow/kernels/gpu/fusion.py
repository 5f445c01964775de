"""Elementwise NumPy code as one CUDA kernel: fused ops, the CPU's hot loops, and updates of some rows.

The kernel is made at the first call, so a step's bits do not depend on how often it has run. Code that cannot be
traced runs as it is, on CuPy's arrays.
"""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from rayflow.kernels.gpu.source import C_TYPES, statements
from rayflow.kernels.native.tracing import Term, Trace, UnsupportedError, changes_by, needed_for
from rayflow.kernels.registry import Array

_MAX_SIGNATURES = 1024


@functools.lru_cache(_MAX_SIGNATURES)
def cuda_kernel(inputs: str, outputs: str, body: str) -> Any:
    """CuPy's kernel that runs `body` for each element. No product is merged with a sum, as none is on the CPU."""
    import cupy

    return cupy.ElementwiseKernel(inputs, outputs, body, "rayflow", no_return=True, options=("--fmad=false",))


class _Operand(NamedTuple):
    """All that a trace knows of an array."""

    dtype: np.dtype
    shape: tuple[int, ...]


def _signature(arguments: Sequence[Any]) -> tuple[Any, ...]:
    return tuple([_Operand(x.dtype, x.shape) if hasattr(x, "dtype") else x for x in arguments])


def _symbols(trace: Trace, signature: Sequence[Any]) -> list[Any]:
    return [
        trace.add(Term("operand", x.dtype, (), at), x.shape) if isinstance(x, _Operand) else x
        for at, x in enumerate(signature)
    ]


def _changes(function: Callable[..., None], signature: Sequence[Any]) -> tuple[Trace, dict[int, int]]:
    """Trace a function that changes arguments in place. Gives the new term of each of those, by position."""
    trace = Trace()
    stores = changes_by(lambda symbols: function(*symbols), _symbols(trace, signature))
    if trace.sums:
        raise UnsupportedError("a sum, which is for CuPy's reductions")
    return trace, stores


def _operands_of(trace: Trace, stores: dict[int, int]) -> list[int]:
    """The positions of those that are only read."""
    used = (trace.terms[at] for at in needed_for(trace.terms, stores.values()))
    return [term.detail for term in used if term.operation == "operand" and term.detail not in stores]


def _declared(signature: Sequence[Any], positions: Sequence[int], raw: bool = False) -> str:
    return ", ".join(f"{'raw ' * raw}{signature[at].dtype.name} x{at}" for at in positions)


def _sweep(trace: Trace, stores: dict[int, int], signature: Sequence[Any]) -> Callable[[Sequence[Any]], None]:
    """A function that computes `stores`, given arguments of this signature."""
    read = _operands_of(trace, stores)
    used = [*read, *stores]
    if {signature[at].shape for at in stores} != {np.broadcast_shapes(*[signature[at].shape for at in used])}:
        raise UnsupportedError("results of several shapes")
    body = statements(trace.terms, stores.values(), "x{}".format) + [f"x{at} = v{term};" for at, term in stores.items()]
    kernel = cuda_kernel(_declared(signature, read), _declared(signature, list(stores)), "\n".join(body))
    return lambda arguments: kernel(*[arguments[at] for at in used])


class FusedKernel:
    """Runs a generated function of elementwise ops. There is one for each such function in a program."""

    def __init__(self) -> None:
        self._plans: dict[tuple[Any, ...], Callable[[Sequence[Array]], Any]] = {}

    def __call__(self, function: Callable[[Sequence[Array]], Any], *arguments: Array) -> Any:
        signature = _signature(arguments)
        if (plan := self._plans.get(signature)) is None:
            if len(self._plans) >= _MAX_SIGNATURES:
                self._plans.clear()
            try:
                plan = _with_results(function, signature)
            except UnsupportedError:
                plan = function
            self._plans[signature] = plan
        return plan(arguments)


def _with_results(function: Callable[..., Any], signature: tuple[Any, ...]) -> Callable[[Sequence[Array]], Any]:
    import cupy

    trace = Trace()
    symbols = [trace.converted(result, result.dtype) for result in function(_symbols(trace, signature))]
    outputs = _signature(symbols)
    stores = {at: symbol.at for at, symbol in enumerate(symbols, len(signature))}
    launch = _sweep(trace, stores, signature + outputs)

    def plan(arguments: Sequence[Array]) -> list[Array]:
        results = [cupy.empty(output.shape, output.dtype) for output in outputs]
        launch((*arguments, *results))
        return results

    return plan


def in_place(function: Callable[..., None], *arguments: Any) -> None:
    """Call a function that changes some of its arguments."""
    _in_place_plan(function, _signature(arguments))(arguments)


@functools.lru_cache(_MAX_SIGNATURES)
def _in_place_plan(function: Callable[..., None], signature: tuple[Any, ...]) -> Callable[[Sequence[Any]], None]:
    try:
        return _sweep(*_changes(function, signature), signature)
    except UnsupportedError:
        return lambda arguments: function(*arguments)


def on_rows(indices: Array, rule: Callable[..., None], count: int, *operands: Array) -> None:
    """See `HotRows`. The updates of one row are applied in their order, by one thread, so nothing is atomic."""
    updates = operands[count]
    if not updates.size:
        return
    order = indices.argsort(kind="stable")
    rows = indices.take(order).astype(np.int64, copy=False)
    if plan := _rows_plan(rule, count, tuple(operand.dtype for operand in operands)):
        kernel, used = plan
        kernel(rows, order, len(rows), updates.shape[1], *[operands[at] for at in used], size=updates.size)
    else:
        _in_rounds(rows, order, rule, operands[:count], updates, operands[count + 1 :])


_ROWS_BODY = """
const long long first = i / width, column = i % width, row = rows[first];
if (first == 0 || rows[first - 1] != row) {{
  const long long cell = row * width + column;
  {loads}
  for (long long at = first; at < length && rows[at] == row; ++at) {{
    {update}
  }}
  {stores}
}}"""


@functools.lru_cache(_MAX_SIGNATURES)
def _rows_plan(rule: Callable[..., None], count: int, dtypes: tuple[np.dtype, ...]) -> tuple[Any, list[int]] | None:
    signature = [_Operand(dtype, (2,) if at <= count else ()) for at, dtype in enumerate(dtypes)]

    def spelling(at: int) -> str:
        if at in stores:
            return f"held{at}"
        return f"x{at}[{'cell' if at < count else 'order[at] * width + column' if at == count else 0}]"

    try:
        trace, stores = _changes(rule, signature)
        update = statements(trace.terms, stores.values(), spelling)
    except UnsupportedError:
        return None
    read = _operands_of(trace, stores)
    body = _ROWS_BODY.format(
        loads=" ".join(f"{C_TYPES[dtypes[at]]} held{at} = x{at}[cell];" for at in stores),
        update="\n".join(update + [f"held{at} = v{term};" for at, term in stores.items()]),
        stores=" ".join(f"x{at}[cell] = held{at};" for at in stores),
    )
    inputs = f"raw int64 rows, raw int64 order, int64 length, int64 width, {_declared(signature, read, raw=True)}"
    return cuda_kernel(inputs, _declared(signature, list(stores), raw=True), body), [*read, *stores]


def _in_rounds(
    rows: Array, order: Array, rule: Callable[..., None], matrices: Any, updates: Array, scalars: Any
) -> None:
    """For a rule that has no kernel: every row's first update, then every row's second, and so on."""
    turns = np.arange(len(rows), like=rows) - rows.searchsorted(rows)
    for turn in range(int(turns.max()) + 1):
        (chosen,) = (turns == turn).nonzero()
        distinct = rows.take(chosen)
        parts = [matrix.take(distinct, 0) for matrix in matrices]
        rule(*[part.ravel() for part in parts], updates.take(order.take(chosen), 0).ravel(), *scalars)
        for matrix, part in zip(matrices, parts, strict=True):
            matrix[distinct] = part
