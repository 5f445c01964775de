"""Calling compiled code with NumPy's arrays, in parts that run side by side.

The parts run on OpenBLAS's own threads. Those spin for a while after each product, so a second pool would fight
them for the cores; and this way a device's limit on BLAS's threads holds for its loops too. With another BLAS a
loop runs on the calling thread. No result depends on how many parts there are.

When other programs keep the cores busy, waiting for a thread can take far longer than the work. Loops then stay on the
calling thread for a while.
"""

from __future__ import annotations

import ctypes
import functools
import time
from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from rayflow.kernels.native.assembly import Assembly, Word
from rayflow.kernels.native.builtin import DATA, SIZES, Builtin, fields_of, items_of
from rayflow.kernels.native.machine import address_of

Launch: TypeAlias = Callable[[tuple[Any, ...]], None]

_MAX_PARTS = 64
# A table starts with the loop's address, the most parts worth making, and the address of `_pool`.
_HEADER_WORDS = 3
_LOOP, _MOST_PARTS, _POOL = range(_HEADER_WORDS)
# A job is the operands, the table, the part's number, how many parts there are, and the time at which it ended.
_JOB_WORDS = 5
_OPERANDS, _TABLE, _PART, _PARTS, _ENDED = range(_JOB_WORDS)
# Each nanosecond lost by waiting for threads, beyond the usual, is paid for by so many without them. Time in which
# nothing is lost builds up credit, so a rare delay has no effect.
_USUAL_DELAY, _PENALTY, _MOST_CREDIT = 100_000, 16, 300_000_000


class _Pool(ctypes.Structure):
    """What compiled code knows of the threads."""

    _fields_ = (
        ("run", ctypes.c_void_p),
        ("timed_part", ctypes.c_void_p),
        ("size", ctypes.POINTER(ctypes.c_int)),
        ("clock_gettime", ctypes.c_void_p),
        ("clock", ctypes.c_int64),
        ("shunned_until", ctypes.c_int64),
    )


_RUN, _TIMED_PART, _SIZE, _CLOCK_GETTIME, _CLOCK, _SHUNNED_UNTIL = range(6)
_pool = _Pool(size=ctypes.pointer(ctypes.c_int(1)))
# A symbol is also looked for in the libraries that NumPy's own is linked with.
_numpy = ctypes.CDLL(np._core._multiarray_umath.__file__)  # type: ignore[attr-defined]
if all(hasattr(_numpy, name) for name in ("gotoblas_pthread", "blas_cpu_number", "clock_gettime")):
    _pool.run = ctypes.cast(_numpy.gotoblas_pthread, ctypes.c_void_p)
    _pool.size = ctypes.pointer(ctypes.c_int.in_dll(_numpy, "blas_cpu_number"))
    _pool.clock_gettime, _pool.clock = ctypes.cast(_numpy.clock_gettime, ctypes.c_void_p), time.CLOCK_MONOTONIC
_threads = _pool.size.contents if _pool.run else ctypes.c_int(0)


def pool_size() -> int:
    """How many threads BLAS may use just now, or 0 if they are not ours to use."""
    return _threads.value


class Part(Assembly):
    """The code of a loop, which is run once for each part of the work."""

    def __init__(self) -> None:
        super().__init__("ptr %job")
        self._operands, self._table = self.word("%job", _OPERANDS, "ptr"), self.word("%job", _TABLE, "ptr")
        self.part, self._parts = self.word("%job", _PART), self.word("%job", _PARTS)

    def operand(self, at: int, is_array: bool = True) -> str:
        """The address of an operand's first element."""
        return self.word(self._fields(at), DATA, "ptr") if is_array else self._fields(at)

    def length(self, at: int) -> str:
        """The size of an operand's first axis."""
        return self.word(self.word(self._fields(at), SIZES, "ptr"), 0)

    def _fields(self, at: int) -> str:
        return fields_of(self, self.word(items_of(self, self._operands), at, "ptr"))

    def setting(self, at: Word, kind: str = "i64") -> str:
        """One of the numbers that `launch_of` was given."""
        return self.word(self.settings_from(at), 0, kind)

    def settings_from(self, at: Word) -> str:
        """The address of one of those numbers."""
        return self.moved(self._table, self.integer("add", at, _HEADER_WORDS), 8)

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


def _now(code: Assembly, pool: str) -> str:
    """In nanoseconds."""
    moment, clock = code.variable("[2 x i64]"), code.let(f"trunc i64 {code.word(pool, _CLOCK)} to i32")
    code.let(f"call i32 {code.word(pool, _CLOCK_GETTIME, 'ptr')}(i32 {clock}, ptr {moment})")
    return code.integer("add", code.integer("mul", code.word(moment, 0), 10**9), code.word(moment, 1))


def _timed_part() -> str:
    code = Assembly("ptr %job")
    table = code.word("%job", _TABLE, "ptr")
    code.do(f"call void {code.word(table, _LOOP, 'ptr')}(ptr %job)")
    code.set_word("%job", _ENDED, _now(code, code.word(table, _POOL, "ptr")))
    return code.text()


@functools.cache
def _launcher() -> Callable[..., Launch]:
    code = Builtin()
    pool, jobs = code.word(code.table, _POOL, "ptr"), code.variable(f"[{_MAX_PARTS * _JOB_WORDS} x i64]")
    unlocked = code.call("ptr", "PyEval_SaveThread")

    def finish() -> None:
        code.call("void", "PyEval_RestoreThread", ("ptr", unlocked))
        code.give(1)

    def make_jobs(parts: Word) -> None:
        with code.loop(0, parts) as part:
            job = code.moved(jobs, part, 8 * _JOB_WORDS)
            for at, value in enumerate(["%arguments", code.table, part, parts]):
                code.set_word(job, at, value, "ptr" if at < _PART else "i64")

    threads = code.let(f"sext i32 {code.word(code.word(pool, _SIZE, 'ptr'), 0, 'i32')} to i64")
    parts = code.least(code.word(code.table, _MOST_PARTS), threads)
    with code.when(code.integer("icmp sgt", parts, 1)):
        start, shunned_until = _now(code, pool), code.word(pool, _SHUNNED_UNTIL)
        with code.when(code.integer("icmp sge", start, shunned_until)):
            make_jobs(parts)
            count, run = code.let(f"trunc i64 {parts} to i32"), code.word(pool, _RUN, "ptr")
            timed_part = code.word(pool, _TIMED_PART, "ptr")
            code.let(f"call i32 {run}(i32 {count}, ptr {timed_part}, ptr {jobs}, i32 {8 * _JOB_WORDS})")
            # The first part ran on this thread, which tells how long all would have taken here.
            end = _now(code, pool)
            alone = code.integer("mul", code.integer("sub", code.word(jobs, _ENDED), start), parts)
            lost = code.integer("sub", code.integer("sub", end, start), code.integer("add", alone, _USUAL_DELAY))
            with code.when(code.integer("icmp sgt", lost, 0)):
                paid_until = code.greatest(shunned_until, code.integer("sub", end, _MOST_CREDIT))
                penalty = code.least(code.integer("mul", lost, _PENALTY), _MOST_CREDIT)
                code.set_word(pool, _SHUNNED_UNTIL, code.integer("add", paid_until, penalty))
            finish()
    make_jobs(1)
    code.do(f"call void {code.word(code.table, _LOOP, 'ptr')}(ptr {jobs})")
    finish()
    _pool.timed_part = address_of(_timed_part())
    return code.compiled()


def launch_of(text: str, settings: Sequence[int] | np.ndarray, most_parts: int = 1) -> Launch:
    """A loop with its settings, as a function of a tuple of operands. It runs without Python's global lock.

    It checks nothing: the operands must have the types, shapes and strides that the settings were made for.
    """
    header = [address_of(text), max(1, min(most_parts, _MAX_PARTS)), ctypes.addressof(_pool)]
    return _launcher()(np.concatenate([header, np.asarray(settings, np.int64)]), None)
