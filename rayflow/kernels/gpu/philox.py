"""NumPy's Philox generator on the card, word for word, so that a random op draws the same on any device."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.gpu.fusion import cuda_kernel
from rayflow.kernels.registry import KERNELS, Array, StepContext
from rayflow.kernels.sampling import FromSeed
from rayflow.kernels.streams import RandomStream

# Philox4x64-10, of Salmon, Moraes, Dror and Shaw (2011). NumPy counts up before it makes a block of four words.
_BLOCK = """
typedef unsigned long long word;
word c[4] = {{c0 + i + 1, c1, c2, c3}}, first_key = k0, second_key = k1;
for (int turn = 0; turn < 10; ++turn) {{
  const word a = 0xD2E7470EE14C6C93ULL, b = 0xCA5A826395121157ULL;
  const word high_a = __umul64hi(a, c[0]), low_a = a * c[0], high_b = __umul64hi(b, c[2]), low_b = b * c[2];
  c[0] = high_b ^ c[1] ^ first_key; c[1] = low_b;
  c[2] = high_a ^ c[3] ^ second_key; c[3] = low_a;
  first_key += 0x9E3779B97F4A7C15ULL; second_key += 0xBB67AE8584CAA73BULL;
}}
for (int at = 0; at < {count}; ++at) {{
  const long long place = (long long)i * {count} + at;
  if (place < length) values[place] = {value};
}}"""
_STATE = "uint64 c0, uint64 c1, uint64 c2, uint64 c3, uint64 k0, uint64 k1, int64 length"
# For each dtype, how many values a block gives, and the one at `at`.
_VALUES = {
    np.dtype(np.uint64): (4, "c[at]"),
    np.dtype(np.float64): (4, "(c[at] >> 11) / 9007199254740992.0"),
    np.dtype(np.float32): (8, "((unsigned int)(c[at / 2] >> 32 * (at % 2)) >> 8) / 16777216.0f"),
}


class _Generator:
    """Stands in for a new generator of NumPy's, for one draw."""

    def __init__(self, generator: np.random.Generator) -> None:
        self._philox: Any = generator.bit_generator

    def advance(self, blocks: int) -> None:
        self._philox.advance(blocks)

    @property
    def bit_generator(self) -> _Generator:
        return self

    def random_raw(self, count: int) -> Array:
        return self.random([count], np.uint64)

    def random(self, sizes: Any, dtype: Any = np.float64) -> Array:
        import cupy

        values, length = cupy.empty(tuple(sizes), dtype), math.prod(sizes)
        count, value = _VALUES[values.dtype]
        kernel = cuda_kernel(_STATE, f"raw {values.dtype.name} values", _BLOCK.format(count=count, value=value))
        state = self._philox.state["state"]
        kernel(*state["counter"], *state["key"], length, values, size=-(-length // count))
        return values


class _Stream:
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    def next(self, step: StepContext) -> _Generator:
        return _Generator(self._stream.next(step))

    def again(self, count: int) -> _Generator:
        return _Generator(self._stream.again(count))


def draw_on_card(kernel: Callable[..., Array], *inputs: Array, stream: RandomStream, **options: Any) -> Array:
    """Call the CPU's kernel of a random op, with the card's generator."""
    return kernel(*inputs, stream=_Stream(stream), **options)


def stateless(op_type: str) -> Callable[..., Array]:
    """The kernel for the stateless form of a random op. Its seed follows the inputs that give the shape."""
    draw, at = KERNELS[op_type, "CPU"], 2 if op_type == "Multinomial" else 1

    def run(*inputs: Array, attrs: dict[str, Any]) -> Array:
        options = attrs | {"stream": _Stream(FromSeed(inputs[at])), "step": None}
        return draw.function(*inputs[:at], *inputs[at + 1 :], **{key: options[key] for key in draw.keywords})

    return run
