"""Writing generated functions, line by line.

Nothing that a user wrote gets into the text: names are made here, and everything else is a bound value.
"""

from __future__ import annotations

import itertools
import re
from collections import Counter
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import Any

from rayflow.compiler.ir import Value
from rayflow.compiler.program import Function, Program, resource_spec
from rayflow.graph.tensors import Operation

_LOCAL = re.compile(r"\bt\d+\b")


class Names:
    """The names in one program."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self._numbers = itertools.count()
        self._names: dict[Hashable, str] = {}

    def fresh(self, prefix: str = "t") -> str:
        """A new name. Those that start with `t` are local."""
        return f"{prefix}{next(self._numbers)}"

    def of(self, value: Value) -> str:
        """The name of a value."""
        if value.constant is not None:
            return self.bind(value.constant, "c")
        if value.resource is not None:
            return self.resource(value.resource)
        if value not in self._names:
            self._names[value] = self.fresh()
        return self._names[value]

    def bind(self, thing: Any, prefix: str) -> str:
        """A global name for `thing`."""
        if id(thing) not in self._names:
            self._names[id(thing)] = name = self.fresh(prefix)
            self.program.bindings[name] = thing
        return self._names[id(thing)]

    def resource(self, op: Operation) -> str:
        """A global name for the state of `op`, which the device will fill in."""
        if op not in self._names:
            self._names[op] = name = self.fresh("r")
            self.program.resources[name] = resource_spec(op)
        return self._names[op]


class Writer:
    """The lines of one function."""

    def __init__(self, name: str, signature: str) -> None:
        self.name = name
        self.lines = [f"def {name}({signature}):"]
        self.ops: list[str | None] = [None]
        self.depth = 1
        self.waits = False

    def line(self, text: str, op: Operation | None = None) -> None:
        """Add a line, and blame `op` for whatever it raises."""
        self.lines.append("    " * self.depth + text)
        self.ops.append(op.name if op else None)

    def insert_first(self, text: str) -> None:
        """Add a line before all the others."""
        self.lines.insert(1, "    " + text)
        self.ops.insert(1, None)

    def waiting(self, call: str) -> str:
        """The expression that runs a generator to its end."""
        self.waits = True
        return f"yield from {call}"

    @contextmanager
    def suite(self, header: str, op: Operation) -> Iterator[None]:
        """Put the lines of a `with` block under an `if` or a `while`."""
        self.line(header, op)
        length = len(self.lines)
        self.depth += 1
        yield
        if len(self.lines) == length:
            self.line("pass")
        self.depth -= 1


def finish(entry: Writer, pieces: list[Writer]) -> list[Function]:
    """An entry and its pieces. A local that several of them mention moves into their shared list, `frame`."""
    slots: dict[str, str] = {}
    if pieces:
        mentions = Counter(
            name for writer in (entry, *pieces) for name in dict.fromkeys(_LOCAL.findall("\n".join(writer.lines)))
        )
        slots = {name: f"frame[{at}]" for at, name in enumerate(name for name, n in mentions.items() if n > 1)}
        entry.insert_first(f"frame = [None] * {len(slots)}")
    functions = []
    for writer in (entry, *pieces):
        source = "\n".join(writer.lines) + "\n"
        if slots:
            source = _LOCAL.sub(lambda match: slots.get(match[0], match[0]), source)
        functions.append(Function(writer.name, source, tuple(writer.ops)))
    return functions
