"""Kernels that choose, group or interleave elements by the values of other arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.array.filling import zeros
from rayflow.kernels.array.gathering import check_indices
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.rows import combine_at


@kernel("Where")
def coordinates(condition: Array, *, xp: Any) -> Array:
    return xp.argwhere(condition).astype(np.int64, copy=False)


@kernel("Select")
def select(condition: Array, x: Array, y: Array, *, xp: Any) -> Array:
    if x.shape != y.shape or condition.shape not in (x.shape, x.shape[:1], ()):
        raise ValueError(
            f"tf.where needs x {x.shape} and y {y.shape} of one shape, and a condition {condition.shape} for each "
            "element or each row. tf.where_v2 broadcasts."
        )
    if condition.ndim == 1 and x.ndim > 1:
        condition = condition.reshape(condition.shape + (1,) * (x.ndim - 1))
    return xp.where(condition, x, y)


@kernel("SelectV2")
def select_broadcasting(condition: Array, x: Array, y: Array, *, xp: Any) -> Array:
    return xp.where(condition, x, y)


@kernel("Unique")
def unique(x: Array, *, out_idx: Any) -> tuple[Array, Array]:
    if x.ndim != 1:
        raise ValueError(f"tf.unique takes a vector, not shape {x.shape}. Flatten it with tf.reshape(x, [-1]).")
    order, numbers = x.argsort(), np.arange(len(x))
    ordered, run_starts = x[order], numbers.copy()
    run_starts[1:] *= ordered[1:] != ordered[:-1]
    # For each element, where its run of equal ones starts when they are sorted, and then where it first appears.
    runs, firsts = np.empty_like(numbers), np.full(len(x), len(x))
    runs[order] = np.maximum.accumulate(run_starts)
    np.minimum.at(firsts, runs, numbers)
    firsts = firsts[runs]
    # TF1 keeps the values in the order of their first appearance.
    kept, positions = (firsts == numbers).nonzero()[0], np.empty(len(x), out_idx)
    positions[kept] = numbers[: len(kept)]
    return x[kept], positions[firsts]


@kernel("UniqueWithCounts")
def unique_with_counts(x: Array, *, out_idx: Any) -> tuple[Array, Array, Array]:
    values, positions = unique(x, out_idx=out_idx)
    return values, positions, np.bincount(positions).astype(out_idx)


def _rows(data: Array, labels: Array, what: str) -> Array:
    """`data` with one row for each element of `labels`."""
    if data.shape[: labels.ndim] != labels.shape:
        raise ValueError(f"The shape of data, {data.shape}, must start with that of {what}, {labels.shape}.")
    return data.reshape(labels.size, *data.shape[labels.ndim :])


@kernel("DynamicPartition", many=True)
def dynamic_partition(data: Array, partitions: Array, *, num_partitions: int) -> list[Array]:
    check_indices(partitions, num_partitions, "partitions")
    rows, labels = _rows(data, partitions, "partitions"), partitions.reshape(-1)
    return [rows[labels == part] for part in range(num_partitions)]


@kernel("DynamicStitch")
def dynamic_stitch(*inputs: Array, xp: Any) -> Array:
    half = len(inputs) // 2
    parts = [(at.reshape(-1), _rows(data, at, "indices")) for at, data in zip(inputs, inputs[half:], strict=False)]
    row_shapes = {rows.shape[1:] for _, rows in parts}
    if len(row_shapes) > 1:
        raise ValueError(f"The rows that tf.dynamic_stitch merges must have one shape, not {sorted(row_shapes)}.")
    count = max((int(at.max()) + 1 for at, _ in parts if at.size), default=0)
    merged = zeros((max(count, 0), *row_shapes.pop()), inputs[-1].dtype, xp)
    for at, rows in parts:
        check_indices(at, len(merged))
        combine_at(None, merged, at, rows)
    return merged
