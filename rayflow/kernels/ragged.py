"""Arrays of many shapes as three plain ones, for a snapshot."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from typing import Any

import numpy as np


def flattened(arrays: Sequence[np.ndarray], dtype: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The values of all the arrays, the rank of each, and the sizes of all their axes."""
    return (
        np.concatenate([np.empty(0, dtype), *map(np.ravel, arrays)]),
        np.array([array.ndim for array in arrays], np.int64),
        np.array([size for array in arrays for size in array.shape], np.int64),
    )


def unflattened(values: np.ndarray, ranks: np.ndarray, sizes: np.ndarray) -> list[np.ndarray]:
    """The inverse of `flattened`, as views of `values`."""
    remaining = iter(sizes.tolist())
    shapes = [tuple(itertools.islice(remaining, rank)) for rank in ranks.tolist()]
    bounds = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
    return [values[start:end].reshape(shape) for (start, end), shape in zip(bounds, shapes, strict=True)]
