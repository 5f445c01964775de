"""Taking a sparse tensor apart along its first axis, and putting it together again."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from rayflow.kernels.registry import Array


def unstacked(indices: Array, values: Array, dense_shape: Array) -> list[tuple[Array, Array, Array]]:
    """The indices, values and shape of each row of a sparse tensor."""
    order = np.argsort(indices[:, 0], kind="stable")
    rows = np.split(order, np.searchsorted(indices[order, 0], np.arange(1, dense_shape[0] + 1)))[:-1]
    return [(indices[entries, 1:], values[entries], dense_shape[1:]) for entries in rows]


def stacked(tensors: Sequence[Sequence[Array]]) -> list[Array]:
    """The indices, values and shape of one sparse tensor that has these as its rows."""
    if not tensors:
        raise ValueError("A batch of sparse tensors needs at least one.")
    indices, values, shapes = zip(*tensors, strict=True)
    if len(set(map(len, shapes))) > 1:
        raise ValueError(f"Sparse tensors in one batch must have one rank, not {sorted(set(map(len, shapes)))}.")
    rows = np.repeat(np.arange(len(tensors), dtype=np.int64), [len(part) for part in values])
    dense_shape = np.array([len(tensors), *np.max(shapes, axis=0)], np.int64)
    return [np.column_stack([rows, np.concatenate(indices)]), np.concatenate(values), dense_shape]
