"""Kernels that choose, group or interleave elements by the values of other arrays."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.array.filling import zeros
from rayflow.kernels.array.gathering import check_indices
from rayflow.kernels.registry import Array, kernel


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


@kernel("UniqueWithCounts")
def unique_with_counts(x: Array, *, out_idx: Any) -> tuple[Array, Array, Array]:
    if x.ndim != 1:
        raise ValueError(f"tf.unique takes a vector, not shape {x.shape}. Flatten it with tf.reshape(x, [-1]).")
    _, first, inverse, counts = np.unique(x, True, True, True, equal_nan=False)
    # NumPy sorts the values, and TF1 keeps them in the order of their first appearance.
    order = np.argsort(first)
    return x[first[order]], np.argsort(order).astype(out_idx)[inverse], counts[order].astype(out_idx)


@kernel("Unique")
def unique(x: Array, *, out_idx: Any) -> tuple[Array, Array]:
    return unique_with_counts(x, out_idx=out_idx)[:2]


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
        merged[at] = rows
    return merged
