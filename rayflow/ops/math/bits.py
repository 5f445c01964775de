"""Operations on the bits of integers."""

from __future__ import annotations

import functools

from rayflow.graph import dtypes
from rayflow.graph.registry import Sample
from rayflow.ops.math.families import Binary, Unary, binary, unary

_on_bits = functools.partial(binary, types=dtypes.INTEGERS, samples=[Sample([[5], [-12]], [1, 6])])

bitwise_and: Binary = _on_bits("bitwise_and", "BitwiseAnd", "x & y.")
bitwise_or: Binary = _on_bits("bitwise_or", "BitwiseOr", "x | y.")
bitwise_xor: Binary = _on_bits("bitwise_xor", "BitwiseXor", "x ^ y.")
left_shift: Binary = _on_bits("left_shift", "LeftShift", "x << y, with y kept between 0 and the last bit.")
right_shift: Binary = _on_bits("right_shift", "RightShift", "x >> y, with y kept between 0 and the last bit.")
invert: Unary = unary("invert", "Invert", "~x.", types=dtypes.INTEGERS, samples=[Sample([0, -3])])
