"""Writing one function in LLVM's assembly language."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TypeAlias

import numpy as np

from rayflow.kernels.native.machine import ENTRY

# The name of a register, or a literal.
Word: TypeAlias = str | int

ELEMENT_TYPES = {
    np.dtype(dtype): name
    for dtype, name in {"f4": "float", "f8": "double", "i4": "i32", "i8": "i64", "u1": "i8", "?": "i1"}.items()
}


class Assembly:
    """The lines of a function. Sizes, offsets and counters are 64-bit integers, and offsets count bytes."""

    def __init__(self, parameters: str, result: str = "void") -> None:
        self._parameters, self._result = parameters, result
        self._numbers = itertools.count()
        self._declarations: dict[str, None] = {}
        self._variables: list[str] = []
        self._lines: list[str] = []

    def text(self, result: str = "") -> str:
        """The finished module, whose function ends by returning `result`."""
        header, end = f"define {self._result} {ENTRY}({self._parameters}) nounwind {{", f"ret {self._result} {result}"
        return "\n".join([*self._declarations, header, *self._variables, *self._lines, end, "}"])

    def do(self, instruction: str) -> None:
        """Add an instruction that has no result."""
        self._lines.append(instruction)

    def let(self, instruction: str) -> str:
        """Add an instruction, and give the name of its result."""
        name = f"%r{next(self._numbers)}"
        self.do(f"{name} = {instruction}")
        return name

    def variable(self, kind: str) -> str:
        """The address of a new local variable."""
        name = f"%v{next(self._numbers)}"
        self._variables.append(f"{name} = alloca {kind}, align 64")
        return name

    def intrinsic(self, result: str, name: str, *arguments: tuple[str, Word]) -> str:
        """Call one of LLVM's own functions."""
        return self.call(result, f"llvm.{name}", *arguments)

    def call(self, result: str, name: str, *arguments: tuple[str, Word]) -> str:
        """Call a function, with (type, value) pairs."""
        self._declarations[f"declare {result} @{name}({', '.join(kind for kind, _ in arguments)})"] = None
        call = f"call {result} @{name}({', '.join(f'{kind} {value}' for kind, value in arguments)})"
        if result != "void":
            return self.let(call)
        self.do(call)
        return ""

    # Integers and addresses

    def integer(self, operation: str, first: Word, second: Word) -> str:
        """Such as `add` or `icmp slt`."""
        return self.let(f"{operation} i64 {first}, {second}")

    def least(self, first: Word, second: Word) -> str:
        """The smaller of two integers."""
        return self.intrinsic("i64", "smin.i64", ("i64", first), ("i64", second))

    def greatest(self, first: Word, second: Word) -> str:
        """The larger of two integers."""
        return self.intrinsic("i64", "smax.i64", ("i64", first), ("i64", second))

    def moved(self, address: str, count: Word, stride: Word = 1) -> str:
        """The address that is `count` strides further on."""
        return self.let(f"getelementptr i8, ptr {address}, i64 {self.integer('mul', count, stride)}")

    def word(self, address: str, at: Word, kind: str = "i64") -> str:
        """Entry `at` of a table of 64-bit words."""
        return self.let(f"load {kind}, ptr {self.moved(address, at, 8)}")

    def set_word(self, address: str, at: Word, value: Word, kind: str = "i64") -> None:
        """Change entry `at` of such a table."""
        self.do(f"store {kind} {value}, ptr {self.moved(address, at, 8)}")

    def prefetch(self, address: str) -> None:
        """Start to bring what is at any address, valid or not, into the cache."""
        self.intrinsic("void", "prefetch.p0", ("ptr", address), ("i32", 0), ("i32", 3), ("i32", 1))

    # Control flow

    def leave(self, instruction: str) -> None:
        """Add a jump or a return, like `break`."""
        self.do(f"{instruction}\nunreached{next(self._numbers)}:")

    @contextmanager
    def when(self, condition: str) -> Iterator[None]:
        """An `if`."""
        label = f"if{next(self._numbers)}"
        self.do(f"br i1 {condition}, label %{label}, label %{label}.end\n{label}:")
        yield
        self.do(f"br label %{label}.end\n{label}.end:")

    @contextmanager
    def loop(self, start: Word, end: Word, step: Word = 1) -> Iterator[str]:
        """A `for` over a range, which gives the name of its counter."""
        label, counter = f"for{next(self._numbers)}", self.variable("i64")
        self.set_word(counter, 0, start)
        with self.when(self.integer("icmp slt", start, end)):
            self.do(f"br label %{label}\n{label}:")
            at = self.let(f"load i64, ptr {counter}")
            yield at
            following = self.integer("add", at, step)
            self.do(f"store i64 {following}, ptr {counter}")
            self.do(f"br i1 {self.integer('icmp slt', following, end)}, label %{label}, label %{label}.end")
            self.do(f"{label}.end:")


class Vectors:
    """The instructions for vectors of one length."""

    def __init__(self, code: Assembly, lanes: int) -> None:
        self.code = code
        self.lanes = lanes

    def type(self, element: str) -> str:
        """The type of a vector of `element`s."""
        return f"<{self.lanes} x {element}>"

    def suffix(self, element: str) -> str:
        """That type, as the names of intrinsics spell it."""
        return f"v{self.lanes}{ {'float': 'f32', 'double': 'f64'}.get(element, element) }"

    def repeated(self, element: str, value: Word) -> str:
        """A vector with `value` in each lane."""
        kind = self.type(element)
        first = self.code.let(f"insertelement {kind} poison, {element} {value}, i32 0")
        return self.code.let(f"shufflevector {kind} {first}, {kind} poison, {self.type('i32')} zeroinitializer")

    def first_lanes(self, count: Word) -> str:
        """The mask of the first `count` lanes."""
        numbers = ", ".join(f"i32 {lane}" for lane in range(self.lanes))
        limit = self.repeated("i32", self.code.let(f"trunc i64 {self.code.least(count, self.lanes)} to i32"))
        return self.code.let(f"icmp slt {self.type('i32')} <{numbers}>, {limit}")

    def transposed(self, element: str, rows: list[str]) -> list[str]:
        """The columns of a square. Each round interleaves the upper half of the rows with the lower."""
        kind, half = self.type(element), self.lanes // 2
        orders = [
            ", ".join(f"i32 {start + lane // 2 + lane % 2 * self.lanes}" for lane in range(self.lanes))
            for start in (0, half)
        ]
        for _ in range(half.bit_length()):
            rows = [
                self.code.let(f"shufflevector {kind} {upper}, {kind} {lower}, {self.type('i32')} <{order}>")
                for upper, lower in zip(rows[:half], rows[half:], strict=True)
                for order in orders
            ]
        return rows

    def load(self, element: str, address: str, mask: str | None = None) -> str:
        """Consecutive elements. Lanes outside `mask` are not read, and hold zeros."""
        if element == "i1":
            return self.code.let(f"icmp ne {self.type('i8')} {self.load('i8', address, mask)}, zeroinitializer")
        kind = self.type(element)
        if mask is None:
            return self.code.let(f"load {kind}, ptr {address}, align 1")
        arguments = ("ptr", address), ("i32", 1), (self.type("i1"), mask), (kind, "zeroinitializer")
        return self.code.intrinsic(kind, f"masked.load.{self.suffix(element)}.p0", *arguments)

    def load_repeated(self, element: str, address: str) -> str:
        """One element, in each lane."""
        if element == "i1":
            return self.code.let(f"icmp ne {self.type('i8')} {self.load_repeated('i8', address)}, zeroinitializer")
        return self.repeated(element, self.code.let(f"load {element}, ptr {address}, align 1"))

    def store(self, element: str, address: str, value: str, mask: str | None = None) -> None:
        """Write the lanes in `mask` to consecutive elements."""
        if element == "i1":
            element, value = "i8", self.code.let(f"zext {self.type('i1')} {value} to {self.type('i8')}")
        kind = self.type(element)
        if mask is None:
            self.code.do(f"store {kind} {value}, ptr {address}, align 1")
        else:
            arguments = (kind, value), ("ptr", address), ("i32", 1), (self.type("i1"), mask)
            self.code.intrinsic("void", f"masked.store.{self.suffix(element)}.p0", *arguments)
