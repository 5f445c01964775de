"""Telling which of some signatures a call has, in compiled code. Python takes longer over that than a small loop."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.native.builtin import DTYPE, RANK, SIZES, STRIDES, Builtin, fields_of, items_of

# Where a Python object has its type. A tuple's length is in the word after.
_TYPE = object.__basicsize__ // 8 - 1
# An argument is described by the object's address, its type's, its dtype's, its rank, and then its sizes and strides.
# Zero stands for any object, and for a type that is not an array's.
_FIXED_WORDS = 4


def _described(argument: Any) -> list[int]:
    if type(argument) is np.ndarray:
        return [0, id(np.ndarray), id(argument.dtype), argument.ndim, *argument.shape, *argument.strides]
    is_scalar = isinstance(argument, np.generic)
    return [0 if is_scalar else id(argument), id(type(argument)), 0, 0]


class Example:
    """What a call's arguments must be like to share its signature."""

    def __init__(self, arguments: Sequence[Any]) -> None:
        self.words = [len(arguments), *(word for argument in arguments for word in _described(argument))]
        # An address must not come to mean another object.
        self._alive = [argument.dtype if type(argument) is np.ndarray else argument for argument in arguments]


def recognizer(examples: Sequence[tuple[Example, Any]]) -> Callable[[tuple[Any, ...]], Any]:
    """A function of a call's arguments, which gives what goes with the first example that they are like, or None."""
    starts = np.cumsum([1 + len(examples), *(len(example.words) for example, _ in examples[:-1])])
    table = np.array([len(examples), *starts, *(word for example, _ in examples for word in example.words)], np.int64)
    return _search()(table, None, *[answer for _, answer in examples], examples)


@functools.cache
def _search() -> Callable[..., Callable[[tuple[Any, ...]], Any]]:
    code = Builtin()
    cursor, count = code.variable("ptr"), code.word(code.table, 0)

    def expect(value: str, wanted: str) -> None:
        with code.when(code.integer("icmp ne", value, wanted)):
            code.leave("br label %unlike")

    with code.loop(0, count) as number:
        example = code.moved(code.table, code.word(code.table, code.integer("add", number, 1)), 8)
        expect(code.word("%arguments", _TYPE + 1), code.word(example, 0))
        code.set_word(cursor, 0, code.moved(example, 8), "ptr")
        with code.loop(0, code.word(example, 0)) as at:
            items, words = items_of(code, "%arguments"), code.word(cursor, 0, "ptr")
            item = code.word(items, at, "ptr")
            identity, kind, dtype, rank = (code.word(words, index) for index in range(_FIXED_WORDS))
            expect(code.word(item, _TYPE), kind)
            with code.when(code.integer("icmp ne", identity, 0)):
                expect(code.word(items, at), identity)
            with code.when(code.integer("icmp ne", dtype, 0)):
                fields = fields_of(code, item)
                expect(code.word(fields, DTYPE), dtype)
                expect(code.let(f"sext i32 {code.word(fields, RANK, 'i32')} to i64"), rank)
                sizes = code.moved(words, _FIXED_WORDS, 8)
                with code.loop(0, rank) as axis:
                    for field, wanted in ((SIZES, sizes), (STRIDES, code.moved(sizes, rank, 8))):
                        expect(code.word(code.word(fields, field, "ptr"), axis), code.word(wanted, axis))
            code.set_word(cursor, 0, code.moved(code.moved(words, _FIXED_WORDS, 8), rank, 16), "ptr")
        code.give(code.integer("add", number, 2))
        code.do("br label %unlike\nunlike:")
    code.give(1)
    return code.compiled()
