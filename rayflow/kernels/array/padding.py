"""Kernels that put a border around an array."""

from __future__ import annotations

from typing import Any

from rayflow.kernels.array.filling import filled, zeros
from rayflow.kernels.registry import Array, kernel


def _borders(x: Array, paddings: Array) -> list[list[int]]:
    if paddings.shape != (x.ndim, 2) or (paddings < 0).any():
        raise ValueError(
            f"tf.pad needs a pair [before, after] of sizes >= 0 for each axis of {x.shape}, not {paddings.tolist()}."
        )
    return paddings.tolist()


@kernel("Pad", "PadV2")
def pad(x: Array, paddings: Array, value: Array = None, *, xp: Any) -> Array:
    if value is not None and value.ndim:
        raise ValueError(f"The constant_values of tf.pad must be a scalar, but has shape {value.shape}.")
    axes = list(zip(x.shape, _borders(x, paddings), strict=True))
    sizes = [before + size + after for size, (before, after) in axes]
    result = zeros(sizes, x.dtype, xp) if value is None else filled(sizes, value, xp)
    result[*[slice(before, before + size) for size, (before, _) in axes], ...] = x
    return result


@kernel("MirrorPad")
def mirror_pad(x: Array, paddings: Array, *, mode: str, xp: Any) -> Array:
    borders = _borders(x, paddings)
    for size, border in zip(x.shape, borders, strict=True):
        most = max(size - (mode == "REFLECT"), 0)
        if max(border) > most:
            raise ValueError(f"{mode} padding of an axis of size {size} may be at most {most}, but is {border}.")
    return xp.pad(x, borders, mode.lower()) if borders else x


@kernel("MirrorPadGrad")
def mirror_pad_grad(dy: Array, paddings: Array, *, mode: str) -> Array:
    """Fold each border back onto the elements that it mirrors."""
    edge = int(mode == "REFLECT")
    for axis, (before, after) in enumerate(_borders(dy, paddings)):
        padded = dy.swapaxes(0, axis)
        size = len(padded) - before - after
        inner = padded[before : before + size].copy(order="K")
        inner[edge : edge + before] += padded[:before][::-1]
        inner[size - edge - after : size - edge] += padded[before + size :][::-1]
        dy = inner.swapaxes(0, axis)
    return dy
