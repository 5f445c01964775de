"""Calling compiled code with NumPy's arrays, in parts that run side by side.

The parts run on OpenBLAS's own threads. Those spin for a while after each product, so a second pool would fight
them for the cores; and this way a device's limit on BLAS's threads holds for its loops too. With another BLAS a
loop runs on the calling thread. No result depends on how many parts there are.
"""

from __future__ import annotations

import ctypes
import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.native.assembly import Assembly, Word
from rayflow.kernels.native.machine import address_of

_MAX_PARTS = 64
# A table starts with the loop's address, the most parts worth making, and the addresses of the two symbols below.
_HEADER_WORDS = 4
_JOB_WORDS = 4
# The words of `PyArrayObject`, from NumPy's C interface, that follow the header of every Python object.
DATA, RANK, SIZES, STRIDES, _BASE, DTYPE = range(6)

# A symbol is also looked for in the libraries that NumPy's own is linked with.
_numpy = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
if hasattr(_numpy, "gotoblas_pthread") and hasattr(_numpy, "blas_cpu_number"):
    _run_on_pool = ctypes.cast(_numpy.gotoblas_pthread, ctypes.c_void_p).value or 0
    _threads = ctypes.c_int.in_dll(_numpy, "blas_cpu_number")
else:
    _run_on_pool, _threads = 0, ctypes.c_int(1)


def pool_size() -> int:
    """How many threads BLAS may use just now, or 0 if they are not ours to use."""
    return _threads.value if _run_on_pool else 0


class Part(Assembly):
    """The code of a loop, which is run once for each part of the work."""

    def __init__(self) -> None:
        super().__init__("ptr %job")
        self._operands, self._table = self.word("%job", 0, "ptr"), self.word("%job", 1, "ptr")
        self.part, self._parts = self.word("%job", 2), self.word("%job", 3)

    def operand(self, at: int, is_array: bool = True) -> str:
        """The address of an operand's first element.

        Right after the header that all Python objects have, a NumPy scalar holds its value and an array its address.
        """
        return self.word(self._fields(at), DATA, "ptr") if is_array else self._fields(at)

    def length(self, at: int) -> str:
        """The size of an operand's first axis."""
        return self.word(self.word(self._fields(at), SIZES, "ptr"), 0)

    def _fields(self, at: int) -> str:
        return self.moved(self.word(self.moved(self._operands, tuple.__basicsize__), at, "ptr"), object.__basicsize__)

    def setting(self, at: Word, kind: str = "i64") -> str:
        """One of the numbers that `Launch` was given."""
        return self.word(self._table, self.integer("add", at, _HEADER_WORDS), kind)

    def is_mine(self, number: str) -> str:
        """Whether this part has `number`, when numbers are dealt out in turn."""
        return self.integer("icmp eq", self.integer("urem", number, self._parts), self.part)

    def share(self, count: Word) -> tuple[str, str]:
        """Where this part's share of `count` things starts and ends."""
        start, end = (
            self.integer("sdiv", self.integer("mul", count, self.integer("add", self.part, later)), self._parts)
            for later in (0, 1)
        )
        return start, end


@functools.cache
def _launcher() -> Callable[[tuple[Any, ...], int], None]:
    code = Assembly("ptr %operands, ptr %table")
    loop, pool = code.word("%table", 0, "ptr"), code.word("%table", 2, "ptr")
    threads = code.let(f"load i32, ptr {code.word('%table', 3, 'ptr')}")
    parts = code.least(code.word("%table", 1), code.let(f"sext i32 {threads} to i64"))
    jobs = code.variable(f"[{_MAX_PARTS * _JOB_WORDS} x i64]")
    with code.loop(0, parts) as part:
        job = code.moved(jobs, part, 8 * _JOB_WORDS)
        for at, (value, kind) in enumerate([("%operands", "ptr"), ("%table", "ptr"), (part, "i64"), (parts, "i64")]):
            code.set_word(job, at, value, kind)
    with code.when(code.integer("icmp eq", parts, 1)):
        code.do(f"call void {loop}(ptr {jobs})")
    with code.when(code.integer("icmp sgt", parts, 1)):
        count = code.let(f"trunc i64 {parts} to i32")
        code.let(f"call i32 {pool}(i32 {count}, ptr {loop}, ptr {jobs}, i32 {8 * _JOB_WORDS})")
    return ctypes.CFUNCTYPE(None, ctypes.py_object, ctypes.c_void_p)(address_of(code.text()))


class Launch:
    """A compiled loop with its settings. `run(operands, table)` calls it on a tuple, without Python's global lock.

    The loop checks nothing: the operands must have the types, shapes and strides that the settings were made for.
    """

    def __init__(self, text: str, settings: Sequence[int], most_parts: int = 1) -> None:
        header = [address_of(text), max(1, min(most_parts, _MAX_PARTS)), _run_on_pool, ctypes.addressof(_threads)]
        self._words = np.array([*header, *settings], np.int64)
        self.table = self._words.ctypes.data
        self.run = _launcher()
