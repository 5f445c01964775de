"""Datasets and their iterators.

A dataset op's kernel gives a `Dataset`, which opens a `Stage` for each pass over the data. A stage pulls
blocks of elements from the stages before it, so the cost of a Python call is shared among many elements.
"""

from rayflow.kernels.datasets import (  # noqa: F401
    batching,
    grouping,
    interleaving,
    iterators,
    mapping,
    prefetching,
    remembering,
    sequences,
    shuffling,
    sources,
)
