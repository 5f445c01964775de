"""Replaying the work of a step whose shapes stay the same, as CUDA graphs.

CuPy refuses to capture cuBLAS, and a kernel that checks indices has to hear from the card. So a recording is a row of
graphs with such kernels called between them, all on buffers whose addresses are fixed. Variables change only in the
last graph, so until that is launched any failure can be answered by running the step in the ordinary way.
"""

from __future__ import annotations

import contextlib
import threading
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, StepContext
from rayflow.kernels.variables import VariableState

_RUNS_BEFORE_RECORDING = 2
_MAX_RECORDINGS = 4
_MAX_ATTEMPTS = 16
_MAX_SIGNATURES = 256
# A recording keeps every tensor that it makes. A step that needs more is bound by the card, and not by launching.
_MAX_BYTES = 1 << 30
_MAX_HOST_ELEMENTS = 64

_current = threading.local()


def between_graphs(kernel: Callable[..., Any], *inputs: Any, **options: Any) -> Any:
    """Call a kernel that cannot be captured, and whose outputs' shapes follow from its inputs'."""
    recording = getattr(_current, "recording", None)
    return kernel(*inputs, **options) if recording is None else recording.call(kernel, inputs, options)


class RecordedStep:
    """Runs the generated function that holds a step's work for the card."""

    def __init__(self, written: Sequence[int]) -> None:
        """`written` has the positions, among the function's arguments, of the Variables that it changes."""
        self._written = written
        self._runs: Counter[tuple[Any, ...]] = Counter()
        self._recordings: dict[tuple[Any, ...], _Recording] = {}
        self._attempts = 0

    def __call__(self, function: Callable[..., list[Array]], step: StepContext, *arguments: Any) -> list[Array]:
        with _locked(arguments):
            signature = _signature(arguments)
            results = None if signature is None else self._replayed(signature, function, step, arguments)
        if results is None:
            # A replay gives contiguous copies, and the order of a later sum follows from the layout.
            return [x.copy() if _is_on_card(x) and not x.flags.c_contiguous else x for x in function(step, arguments)]
        return results

    def _replayed(self, signature: Any, function: Any, step: StepContext, arguments: Any) -> list[Array] | None:
        """The results, or None if nothing has been done."""
        for at in self._written:
            arguments[at].writable()
        recording = self._recordings.pop(signature, None)  # No other thread gets it meanwhile.
        fresh = recording is None or not recording.fits(arguments)
        if fresh and not self._is_due(signature):
            return None
        undo: list[Callable[[], None]] = []
        try:
            if recording is None or fresh:
                recording = _Recording(function, step, arguments, undo)
            else:
                recording.advance(arguments, undo)
        except Exception:
            # If this was the user's error, the ordinary run raises it again, and names the op.
            for action in reversed(undo):
                action()
            if recording is not None and not fresh:
                self._recordings[signature] = recording
            return None
        results = recording.finish(arguments)
        self._recordings[signature] = recording
        return results

    def _is_due(self, signature: tuple[Any, ...]) -> bool:
        if len(self._runs) >= _MAX_SIGNATURES:
            self._runs.clear()
        self._runs[signature] += 1
        has_room = len(self._recordings) < _MAX_RECORDINGS and self._attempts < _MAX_ATTEMPTS
        if due := has_room and self._runs[signature] > _RUNS_BEFORE_RECORDING:
            self._runs[signature] = 0
            self._attempts += 1
        return due


@contextlib.contextmanager
def _locked(arguments: Sequence[Any]) -> Iterator[None]:
    with contextlib.ExitStack() as held:
        # In the order in which the optimizers take them. Two ops may name one Variable.
        for variable in sorted({x for x in arguments if isinstance(x, VariableState)}, key=id):
            held.enter_context(variable.lock)
        yield


def _is_on_card(value: Any) -> bool:
    return hasattr(value, "dtype") and not isinstance(value, (np.ndarray, np.generic))


def _signature(arguments: Sequence[Any]) -> tuple[Any, ...] | None:
    """All that a recording takes for granted, but for addresses. None if there cannot be one."""
    parts: list[Any] = []
    for argument in arguments:
        value = argument.buffer if isinstance(argument, VariableState) else argument
        if _is_on_card(value) and value.flags.c_contiguous:
            parts.append(value.shape)
        elif value is None or _is_on_card(value) or value.size > _MAX_HOST_ELEMENTS:
            return None
        else:
            parts.append((value.shape, value.tobytes()))
    return tuple(parts)


def _alias(value: Any) -> Any:
    """The same memory under an object of its own, which does not count as a read of a Variable."""
    import cupy

    if isinstance(value, VariableState):
        stand_in = VariableState(name=value.name, shape=value.declared_shape)
        stand_in.xp, stand_in.buffer = cupy, _alias(value.buffer)
        return stand_in
    return cupy.ndarray(value.shape, value.dtype, value.data, value.strides) if _is_on_card(value) else value


def _listed(results: Any) -> Sequence[Array]:
    return results if isinstance(results, (list, tuple)) else [results]


class _Recording:
    """Making one runs the step up to its last graph, as `advance` does later."""

    def __init__(self, function: Any, step: StepContext, arguments: Sequence[Any], undo: list[Any]) -> None:
        import cupy

        self._undo = undo
        self._memory: list[Any] = []
        self._bytes = sum(x.nbytes for x in arguments if _is_on_card(x))
        self._actions: list[Callable[[], Any]] = []
        self._stream = cupy.cuda.Stream(non_blocking=True)
        self._capturing = contextlib.ExitStack()
        self._addresses = {at: x.buffer.data.ptr for at, x in enumerate(arguments) if isinstance(x, VariableState)}
        self._inputs = {at: x.copy() for at, x in enumerate(arguments) if _is_on_card(x)}
        stand_ins = {arguments[at]: _alias(arguments[at]) for at in self._addresses}
        fixed = [stand_ins[x] if at in self._addresses else self._inputs.get(at, x) for at, x in enumerate(arguments)]
        self._begin_graph()
        with self._capturing:
            self._results = function(step, fixed)
        # A Variable that was still being read when it was updated has moved to a copy, and so must be moved back.
        self._moved = {at: fixed[at].buffer for at, old in self._addresses.items() if fixed[at].buffer.data.ptr != old}
        if any(buffer.shape != arguments[at].buffer.shape for at, buffer in self._moved.items()):
            raise ValueError("A Variable has changed its shape.")
        self._count(sum(x.nbytes for x in self._results))

    def _begin_graph(self) -> None:
        import cupy

        self._capturing.enter_context(cupy.cuda.using_allocator(self._allocate))
        self._capturing.enter_context(self._stream)
        self._stream.begin_capture()
        self._capturing.callback(self._end_graph)
        _current.recording = self

    def _end_graph(self) -> None:
        _current.recording = None
        self._actions.append(self._stream.end_capture().launch)

    def _count(self, size: int) -> None:
        self._bytes += size
        if self._bytes > _MAX_BYTES:
            raise MemoryError

    def _allocate(self, size: int) -> Any:
        """Memory that stays this recording's. CuPy's pool would lend it to others while the graphs still use it."""
        import cupy

        self._count(size)
        self._memory.append(cupy.cuda.Memory(size))
        return cupy.cuda.MemoryPointer(self._memory[-1], 0)

    def call(self, kernel: Callable[..., Any], inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        """End the graph and launch it, call a kernel, and begin the next graph."""
        self._capturing.close()
        self._actions[-1]()
        call = partial(self._call_undoably, kernel, [_alias(x) for x in inputs], options)
        results = call()
        # A view of an alias would not keep a Variable from being updated under it.
        arrays = [x.buffer if isinstance(x, VariableState) else x for x in inputs]
        if _is_on_card(results) and any(np.may_share_memory(results, x) for x in arrays if _is_on_card(x)):
            results = results.copy(order="K")
        self._count(sum(x.nbytes for x in _listed(results)))
        self._actions.append(partial(_call_into, call, list(_listed(results))))
        self._begin_graph()
        return results

    def _call_undoably(self, kernel: Callable[..., Any], inputs: Sequence[Any], options: dict[str, Any]) -> Any:
        if stream := options.get("stream"):
            self._undo.append(partial(stream.restore, stream.snapshot()))
        return kernel(*inputs, **options)

    def fits(self, arguments: Sequence[Any]) -> bool:
        """Whether the Variables are still where they were."""
        return all(arguments[at].buffer.data.ptr == address for at, address in self._addresses.items())

    def advance(self, arguments: Sequence[Any], undo: list[Any]) -> None:
        """Do all that changes no Variable. `undo` gains what would take back the random ops' counts."""
        self._undo = undo
        for at, fixed in self._inputs.items():
            fixed[...] = arguments[at]
        for action in self._actions[:-1]:
            action()

    def finish(self, arguments: Sequence[Any]) -> list[Array]:
        """Do the rest."""
        self._actions[-1]()
        results = [x.copy() if _is_on_card(x) else x for x in self._results]
        for at, buffer in self._moved.items():
            arguments[at].buffer[...] = buffer
        return results


def _call_into(call: Callable[[], Any], outputs: Sequence[Array]) -> None:
    for output, result in zip(outputs, _listed(call()), strict=True):
        output[...] = result
