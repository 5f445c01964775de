"""Kernels that make, reshape, join and index arrays. Sizes, axes and bounds are always NumPy's, on the host."""

from rayflow.kernels.array import filling, gathering, joining, padding, selecting, shaping, slicing  # noqa: F401
