"""The pixels under each stop of a window, laid out along the channels."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from rayflow.kernels.nn import windows
from rayflow.kernels.registry import Array, kernel


def _slides(shape: Sequence[int], ksizes: Sequence[int], *steps: Sequence[int], padding: str) -> list[windows.Slide]:
    if len(shape) != len(ksizes):
        raise ValueError(f"Patches of sizes {list(ksizes)} need an input of as many axes, not of shape {list(shape)}.")
    axes = zip(shape, ksizes, *steps, strict=True)
    return [windows.slide(size, window, stride, rate, padding) for size, window, stride, rate in axes][1:-1]


@kernel("ExtractImagePatches")
def extract(
    x: Array, *, ksizes: Sequence[int], strides: Sequence[int], rates: Sequence[int], padding: str, xp: Any
) -> Array:
    slides = _slides(x.shape, ksizes, strides, rates, padding=padding)
    leading = len(x), *[way.stops for way in slides]
    patches = xp.zeros((*leading, *ksizes[1:-1], x.shape[-1]), x.dtype)
    for places, stops, inputs in windows.taps(slides):
        patches[:, *stops, *places] = x[:, *inputs]
    return patches.reshape(*leading, math.prod(ksizes) * x.shape[-1])


@kernel("_FoldPatches")
def fold(
    patches: Array,
    shape: Array,
    *,
    ksizes: Sequence[int],
    strides: Sequence[int],
    rates: Sequence[int],
    padding: str,
    xp: Any,
) -> Array:
    total = xp.zeros(shape.tolist(), patches.dtype)
    patches = patches.reshape(*patches.shape[:-1], *ksizes[1:-1], total.shape[-1])
    for places, stops, inputs in windows.taps(_slides(total.shape, ksizes, strides, rates, padding=padding)):
        total[:, *inputs] += patches[:, *stops, *places]
    return total
