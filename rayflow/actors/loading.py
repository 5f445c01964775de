"""Turning a program's text into functions, and their frames back into ops."""

from __future__ import annotations

import itertools
import linecache
import weakref
from collections.abc import Callable
from types import FrameType
from typing import Any

import numpy as np

from rayflow.compiler.program import ENTRY, Program, ResourceSpec
from rayflow.kernels.device_types import DeviceType
from rayflow.kernels.resources import Resource

_OPS_BY_LINE = "__ops_by_line__"
_numbers = itertools.count()

# Called on each actor when a session opens it, before it loads any program. They travel by cloudpickle.
ACTOR_SETUP: list[Callable[[], Any]] = []


class LoadedProgram:
    """A program that is ready to run on one device. Its text shows in tracebacks for as long as it lives."""

    def __init__(self, program: Program, find: Callable[[ResourceSpec], Resource], device_type: DeviceType) -> None:
        namespace = {**program.bindings, **{name: find(spec) for name, spec in program.resources.items()}}
        namespace |= {"xp": np, "device_type": device_type}
        namespace[_OPS_BY_LINE] = {function.name: function.ops for function in program.functions}
        number, files = next(_numbers), []
        for function in program.functions:
            files.append(file := f"<rayflow program {number}, {function.name}>")
            linecache.cache[file] = (len(function.source), None, function.source.splitlines(keepends=True), file)
            exec(compile(function.source, file, "exec"), namespace)
        self.entry: Callable[..., Any] = namespace[ENTRY]
        weakref.finalize(self, _forget, files).atexit = False


def _forget(files: list[str]) -> None:
    for file in files:
        linecache.cache.pop(file, None)


def op_at(frame: FrameType, line: int) -> str | None:
    """The name of the op that a line of generated code belongs to. None for any other code."""
    ops_by_line = frame.f_globals.get(_OPS_BY_LINE)
    return ops_by_line[frame.f_code.co_name][line - 1] if ops_by_line else None
