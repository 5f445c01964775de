"""Discrete Fourier transforms."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.kernels.registry import Array, kernel

# How an op's type tells the number of axes that it transforms.
SUFFIXES = {1: "", 2: "2D", 3: "3D"}


def _transform(name: str, rank: int) -> Callable[..., Array]:
    def transform(x: Array, lengths: Array = None, *, xp: Any) -> Array:
        if x.ndim < rank or (lengths is not None and lengths.shape != (rank,)):
            raise ValueError(f"This transform needs {rank} axes and a length for each, not {x.shape} and {lengths}.")
        return getattr(xp.fft, name)(x, None if lengths is None else lengths.tolist(), tuple(range(-rank, 0)))

    return transform


for _rank, _suffix in SUFFIXES.items():
    for _prefix in ("FFT", "IFFT", "RFFT", "IRFFT"):
        kernel(_prefix + _suffix)(_transform(_prefix.lower() + "n", _rank))
