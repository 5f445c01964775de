"""Kernels that make, reshape, join and index arrays. Sizes, axes and bounds are always NumPy's, on the host."""

from rayflow.kernels.array import (  # noqa: F401
    diagonals,
    filling,
    gathering,
    joining,
    padding,
    rearranging,
    selecting,
    shaping,
    slicing,
    sorting,
)
