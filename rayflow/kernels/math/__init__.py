"""Kernels for arithmetic, comparisons, products and reductions."""

from rayflow.kernels.math import (  # noqa: F401
    contractions,
    counts,
    elementwise,
    products,
    ranges,
    reductions,
    segments,
    sorted_segments,
    special,
)
