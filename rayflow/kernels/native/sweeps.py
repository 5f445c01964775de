"""A trace as one vectorized pass over arrays that broadcast against each other.

The code depends on the number of axes and on how the last one is laid out. Sizes and strides are settings.
"""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple, TypeAlias

import numpy as np

from rayflow.kernels.native.arithmetic import is_call, numpy_loop, write_term
from rayflow.kernels.native.assembly import ELEMENT_TYPES, Vectors, Word
from rayflow.kernels.native.launching import Launch, Part, launch_of
from rayflow.kernels.native.tracing import Term, Trace, UnsupportedError, needed_for

_LANES = 16
# NumPy's own loops are called on this many elements at a time, in buffers on the stack.
_CHUNK = 256
# Another thread is worth it for so much arithmetic, in elements times terms, or for more memory than a core's own
# cache holds. With less, moving the operands from core to core costs more than it saves.
_WORK_FOR_A_THREAD = 180_000
_WORK_OF_A_CALL = 18
_BYTES_FOR_A_THREAD = 700_000
_ROWS_AHEAD = 6

# How an operand's elements lie along the last axis: one after another, the same one throughout, or in a NumPy scalar.
_Layout: TypeAlias = Literal["dense", "repeated", "scalar"]
# The operand that is written, and the term that it receives.
Stores: TypeAlias = tuple[tuple[int, int], ...]


class Rows(NamedTuple):
    """Says that a sweep over vectors is repeated for each of some indices, on rows of matrices."""

    # The operand that holds the indices.
    indices: int
    # So many operands, from the first, have the indexed row taken. The others have their rows taken in turn.
    indexed: int
    usual_count: int


def sweep(trace: Trace, stores: Stores, operands: Sequence[Any], rows: Rows | None = None) -> Launch:
    """The loop for operands that have the types, shapes and strides of these."""
    terms = trace.terms
    live = [terms[at] for at in needed_for(terms, [term for _, term in stores])]
    written = [at for at, _ in stores]
    used = list(dict.fromkeys(written + [term.detail for term in live if term.operation == "operand"]))
    shape = np.broadcast_shapes(*[operands[at].shape for at in used])
    wanted = (shape[0], 1, shape[2]) if trace.sums else shape
    if 0 in shape or any(type(operands[at]) is not np.ndarray or operands[at].shape != wanted for at in written):
        raise UnsupportedError("results of several shapes")
    all_strides = [np.broadcast_to(operands[at], shape).strides for at in used]
    axes = range(3) if trace.sums else sorted(range(len(shape)), key=lambda axis: -all_strides[0][axis])
    sizes, strides = _merged_axes(shape, axes, all_strides)
    layouts = tuple((at, _layout(operands[at], steps[-1])) for at, steps in zip(used, strides, strict=True))
    if any(layout != "dense" for _, layout in layouts[: len(written)]):
        raise UnsupportedError("a result whose last axis has gaps")
    calls = [numpy_loop(term) for term in live if is_call(term)]
    if calls and (any(map(is_call, trace.singles)) or min(map(min, strides)) < 0):
        raise UnsupportedError("NumPy may round otherwise for a single element, or going backwards")
    settings = [*sizes, *(step for steps in strides for step in steps), *(word for call in calls for word in call)]
    arithmetic = sum(term.operation not in ("operand", "constant") for term in live) + _WORK_OF_A_CALL * len(calls)
    moved = sum(operands[at].nbytes for at in used)
    if rows:
        # Neighbouring rows go to different threads, which then fight over the cache lines between them.
        parts, rows = rows.usual_count * moved // (4 * _BYTES_FOR_A_THREAD), rows._replace(usual_count=0)
    elif strides[0][0]:
        parts = min(sizes[0], max(math.prod(sizes) * arithmetic // _WORK_FOR_A_THREAD, moved // _BYTES_FOR_A_THREAD))
    else:  # Parts must not add to the same totals.
        parts = 1
    return launch_of(_text(terms, stores, layouts, len(sizes), rows), settings, parts)


def _merged_axes(
    shape: tuple[int, ...], axes: Sequence[int], strides: list[tuple[int, ...]]
) -> tuple[list[int], list[tuple[int, ...]]]:
    """Sizes, and each operand's strides, for as few axes as can be, in the order of `axes`."""
    sizes: list[int] = []
    columns: list[list[int]] = []
    for axis in (axis for axis in axes if shape[axis] > 1):
        column = [steps[axis] for steps in strides]
        if columns and columns[-1] == [step * shape[axis] for step in column]:
            sizes[-1] *= shape[axis]
            columns[-1] = column
        else:
            sizes.append(shape[axis])
            columns.append(column)
    if not sizes:
        raise UnsupportedError("a single element")
    return sizes, list(zip(*columns, strict=True))


def _layout(operand: Any, stride: int) -> _Layout:
    if stride not in (0, operand.itemsize):
        raise UnsupportedError("an operand whose last axis has gaps")
    return "dense" if stride else "repeated" if isinstance(operand, np.ndarray) else "scalar"


@functools.lru_cache(1024)
def _text(
    terms: tuple[Term, ...], stores: Stores, layouts: tuple[tuple[int, _Layout], ...], rank: int, rows: Rows | None
) -> str:
    return _Writer(terms, stores, dict(layouts), rank, rows).code.text()


class _Writer:
    def __init__(
        self, terms: tuple[Term, ...], stores: Stores, layouts: dict[int, _Layout], rank: int, rows: Rows | None
    ) -> None:
        self.code = code = Part()
        self._vectors = Vectors(code, _LANES)
        self._terms, self._stores, self._layouts = terms, stores, layouts
        self._sizes = [code.setting(axis) for axis in range(rank)]
        self._strides = {
            at: [code.setting(rank * (row + 1) + axis) for axis in range(rank)] for row, at in enumerate(layouts)
        }
        calls = [at for at in needed_for(terms, [term for _, term in stores]) if is_call(terms[at])]
        self._calls = {at: rank * (len(layouts) + 1) + 2 * row for row, at in enumerate(calls)}
        addresses = {at: code.operand(at, layout != "scalar") for at, layout in layouts.items()}
        self._uniform = self._uniform_values(addresses)
        if rows:
            self._rows(rows, addresses)
        else:
            self._axis(0, addresses, *code.share(self._sizes[0]))

    def _uniform_values(self, addresses: dict[int, str]) -> dict[int, str]:
        """Compute, once, the terms that are the same for all elements."""
        values: dict[int, str] = {}
        for at in needed_for(self._terms, [term for _, term in self._stores]):
            term = self._terms[at]
            if term.operation == "operand":
                if self._layouts[term.detail] == "scalar":
                    values[at] = self._vectors.load_repeated(ELEMENT_TYPES[term.dtype], addresses[term.detail])
            elif not is_call(term) and all(earlier in values for earlier in term.inputs):
                values[at] = write_term(self._vectors, self._terms, at, values)
        return values

    def _rows(self, rows: Rows, addresses: dict[int, str]) -> None:
        """Each index belongs to one part, so the updates of a row that comes up again stay in their order."""
        code, width = self.code, self._sizes[0]
        indices, count = code.operand(rows.indices), code.length(rows.indices)

        def in_row(at: int, row: str) -> str:
            return code.moved(addresses[at], row, code.integer("mul", width, self._strides[at][0]))

        with code.loop(0, count) as turn:
            # Rows lie anywhere in memory, so the processor cannot guess the next.
            later = code.word(
                indices, code.least(code.integer("add", turn, _ROWS_AHEAD), code.integer("sub", count, 1))
            )
            with code.when(code.is_mine(later)), code.loop(0, code.least(width, _CHUNK), _LANES) as column:
                for at in (at for at in addresses if at < rows.indexed):
                    code.prefetch(code.moved(in_row(at, later), column, self._strides[at][0]))
            index = code.word(indices, turn)
            with code.when(code.is_mine(index)):
                self._axis(0, {at: in_row(at, index if at < rows.indexed else turn) for at in addresses}, 0, width)

    def _axis(self, axis: int, addresses: dict[int, str], start: Word, end: Word) -> None:
        code, last = self.code, axis == len(self._sizes) - 1

        def from_element(index: Word) -> dict[int, str]:
            return {at: code.moved(address, index, self._strides[at][axis]) for at, address in addresses.items()}

        if not last:
            with code.loop(start, end) as index:
                self._axis(axis + 1, from_element(index), 0, self._sizes[axis + 1])
        elif self._calls:
            with code.loop(start, end, _CHUNK) as index:
                self._run(from_element(index), code.least(code.integer("sub", end, index), _CHUNK))
        else:
            self._run(from_element(start), code.integer("sub", end, start))

    def _run(self, addresses: dict[int, str], count: str) -> None:
        """Do `count` consecutive elements: a pass before each call, for its inputs, and a last one for the results."""
        # For each term that is in memory: where, and whether it is dense there.
        held = {
            at: (addresses[term.detail], self._layouts[term.detail] == "dense")
            for at, term in enumerate(self._terms)
            if term.operation == "operand" and term.detail in addresses
        }
        for at, setting in self._calls.items():
            term = self._terms[at]
            missing = {earlier: self._buffer(term) for earlier in term.inputs if earlier not in held}
            self._pass(held, [(address, earlier) for earlier, address in missing.items()], count)
            held |= {earlier: (address, True) for earlier, address in missing.items()}
            held[at] = self._buffer(term), True
            places = [held[which] for which in (*term.inputs, at)]
            if term.operation == "power":  # Its exponent is a scalar, and NumPy must see that.
                places[1] = places[1][0], False
            self._call(setting, places, term.dtype.itemsize, count)
        self._pass(held, [(addresses[operand], at) for operand, at in self._stores], count)

    def _buffer(self, term: Term) -> str:
        # NumPy takes another path for buffers that touch, so there is a gap after each.
        return self.code.variable(f"[{_CHUNK + _LANES} x {ELEMENT_TYPES[term.dtype]}]")

    def _call(self, setting: int, places: list[tuple[str, bool]], itemsize: int, count: str) -> None:
        code = self.code
        pointers, steps, length = (code.variable(f"[{len(places)} x i64]") for _ in range(3))
        for at, (address, dense) in enumerate(places):
            code.set_word(pointers, at, address, "ptr")
            code.set_word(steps, at, itemsize * dense)
        code.set_word(length, 0, count)
        function, data = code.setting(setting, "ptr"), code.setting(setting + 1, "ptr")
        code.do(f"call void {function}(ptr {pointers}, ptr {length}, ptr {steps}, ptr {data})")

    def _pass(self, held: dict[int, tuple[str, bool]], targets: list[tuple[str, int]], count: str) -> None:
        code = self.code
        if targets:
            whole = code.integer("and", count, -_LANES)
            with code.loop(0, whole, _LANES) as index:
                self._vector(held, targets, index, None)
            with code.when(code.integer("icmp slt", whole, count)):
                self._vector(held, targets, whole, self._vectors.first_lanes(code.integer("sub", count, whole)))

    def _vector(
        self, held: dict[int, tuple[str, bool]], targets: list[tuple[str, int]], index: str, mask: str | None
    ) -> None:
        code, vectors, terms = self.code, self._vectors, self._terms
        values = dict(self._uniform)
        for at in needed_for(terms, [at for _, at in targets], [*held, *values]):
            dtype = terms[at].dtype
            if at in values:
                continue
            if at not in held:
                values[at] = write_term(vectors, terms, at, values)
            elif held[at][1]:
                values[at] = vectors.load(ELEMENT_TYPES[dtype], code.moved(held[at][0], index, dtype.itemsize), mask)
            else:
                values[at] = vectors.load_repeated(ELEMENT_TYPES[dtype], held[at][0])
        for address, at in targets:
            dtype = terms[at].dtype
            vectors.store(ELEMENT_TYPES[dtype], code.moved(address, index, dtype.itemsize), values[at], mask)
