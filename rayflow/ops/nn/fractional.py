"""Fractional pooling, whose cells have two neighbouring sizes in a random order. It loads on first use."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, checks, math
from rayflow.ops.basic import with_dependencies
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.random import random_uniform
from rayflow.ops.sampling import stateless_uniform

_ROWS, _COLUMNS = 1, 2


class Pooled(NamedTuple):
    """The result, and the boundaries of its cells."""

    output: Tensor
    row_pooling_sequence: Tensor
    col_pooling_sequence: Tensor


def _boundaries(size: Tensor, ratio: float, pseudo_random: bool, seed: Sequence[int] | None) -> Tensor:
    """Where each cell starts, and the last ends. With a seed they are the same in every run."""
    count = math.to_int64(math.to_float(size) / ratio)
    count = with_dependencies([checks.Assert(count > 0, ["The pooling_ratio exceeds the size", size])], count)
    shape = [1 if pseudo_random else count]
    draws = (
        random_uniform(shape, dtype=dtypes.float64)
        if seed is None
        else stateless_uniform(shape, seed, dtype=dtypes.float64)
    )
    if not pseudo_random:
        is_larger = math.to_int64(array.argsort(draws)) < size % count
        return array.pad(math.cumsum(size // count + math.to_int64(is_larger)), [[1, 0]])
    # Evenly spaced, from an offset that leaves the first and last cells with one of the two sizes.
    whole, cells, small = map(math.to_double, (size, count, size // count))
    step = whole / cells
    offset = draws * math.minimum((small + 2) / step - 1, (whole + 1 - small) / step - (cells - 1))
    inner = math.to_int64(math.ceil(step * (math.to_double(math.range(1, count)) + offset))) - 1
    return array.concat([array.zeros([1], dtypes.int64), inner, size[None]], 0)


def _cells(x: Tensor, axis: int, boundaries: Tensor, overlapping: bool) -> tuple[Tensor, Tensor]:
    """`x` with `axis` cut into cells along a new last axis, and a mask of what is not padding."""
    starts, ends = boundaries[:-1, None], math.minimum(boundaries[1:, None] + int(overlapping), boundaries[-1])
    places = starts + math.range(math.reduce_max(ends - starts))
    cells = array.gather(x, math.minimum(places, ends - 1), axis=axis)
    inside = (places < ends)[(slice(None), *[None] * (3 - axis))]
    return array.transpose(cells, [other for other in range(5) if other != axis + 1] + [axis + 1]), inside


def _masked_sum(cells: Tensor, mask: Tensor) -> Tensor:
    return math.reduce_sum(array.where_v2(mask, cells, array.zeros([], cells.dtype)), -1)


def _maxima(x: Tensor, boundaries: dict[int, Tensor], overlapping: bool) -> Tensor:
    for axis in _COLUMNS, _ROWS:  # In this order, the first of equal maxima gets the gradient.
        cells, _ = _cells(x, axis, boundaries[axis], overlapping)
        x = _masked_sum(cells, array.one_hot(math.argmax(cells, -1), array.shape(cells)[-1], True, False))
    return x


def _means(x: Tensor, boundaries: dict[int, Tensor], overlapping: bool) -> Tensor:
    counts: Any = 1
    for axis in _COLUMNS, _ROWS:
        cells, inside = _cells(x, axis, boundaries[axis], overlapping)
        x, counts = _masked_sum(cells, inside), counts * math.count_nonzero(inside, -1, dtype=x.dtype)
    return math.truncatediv(x, counts) if x.dtype.is_integer else x / counts


def _pooling(default_name: str, combine: Any, doc: str) -> Any:
    def pool(
        value: Any,
        pooling_ratio: Sequence[float],
        pseudo_random: bool = False,
        overlapping: bool = False,
        deterministic: bool = False,
        seed: int = 0,
        seed2: int = 0,
        name: str | None = None,
    ) -> Pooled:
        if len(pooling_ratio) != 4 or min(pooling_ratio) < 1 or (pooling_ratio[0], pooling_ratio[3]) != (1, 1):
            raise ValueError(f"pooling_ratio must be [1, rows, columns, 1], with none below 1, not {pooling_ratio}.")
        if (seed or seed2) and not deterministic:
            raise ValueError("seed and seed2 need deterministic=True.")
        with name_scope(name, default_name, [value]):
            value = convert_to_tensor(value)
            sizes, shape = value.shape.with_rank(4).as_list(), array.shape(value, out_type=dtypes.int64)
            boundaries = {}
            for axis in _ROWS, _COLUMNS:
                seeds = (seed, 2 * seed2 + axis) if deterministic else None
                boundaries[axis] = _boundaries(shape[axis], pooling_ratio[axis], pseudo_random, seeds)
            output = combine(value, boundaries, overlapping)
            output.set_shape(
                [
                    size and int(np.float32(size) / np.float32(ratio))
                    for size, ratio in zip(sizes, pooling_ratio, strict=True)
                ]
            )
            return Pooled(output, boundaries[_ROWS], boundaries[_COLUMNS])

    pool.__name__ = pool.__qualname__ = default_name
    pool.__doc__ = doc
    return pool


fractional_max_pool = _pooling("fractional_max_pool", _maxima, "The largest value in each cell of NHWC images.")
fractional_avg_pool = _pooling("fractional_avg_pool", _means, "The mean of each cell of NHWC images.")
