"""Evenly spaced numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operand, Tensor, sizes_of
from rayflow.kernels.math.ranges import range_, range_length
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.math.casts import cast
from rayflow.ops.static import constant_value

__all__ = ["lin_space", "linspace", "range"]

# A range whose arguments have several dtypes takes the last of them in this order.
_WIDENING = [dtypes.int32, dtypes.int64, dtypes.float16, dtypes.bfloat16, dtypes.float32, dtypes.float64]
# Longer ranges are not worth working out while the graph is built: they are neither axes nor shapes.
_MAX_STATIC_LENGTH = 1024


def _range_shape(*bounds: Tensor) -> Sizes:
    for bound in bounds:
        shapes.with_rank(sizes_of(bound), 0)
    values = [constant_value(bound) for bound in bounds]
    return (None if any(value is None for value in values) else range_length(*values),)


def _range_value(*bounds: Tensor) -> np.ndarray | None:
    values = [constant_value(bound) for bound in bounds]
    if any(value is None for value in values) or range_length(*values) > _MAX_STATIC_LENGTH:
        return None
    return range_(*values, xp=np)


define_op(
    "Range",
    "T T T",
    types=frozenset(_WIDENING),
    shape=_range_shape,
    static_value=_range_value,
    samples=[Sample(1, 8, 3), Sample(1.0, 0.0, -0.25), Sample(2, 2, 1)],
)


def range(start: Any, limit: Any = None, delta: Any = 1, dtype: Any = None, name: str | None = "range") -> Tensor:
    """The numbers from `start` in steps of `delta`, up to but without `limit`. Given one bound, it is the limit."""
    if limit is None:
        start, limit = 0, start
    with name_scope(name, "Range", [start, limit, delta]) as scope:
        bounds = [
            convert_to_tensor(value, None if isinstance(value, Operand) else dtype, name=label)
            for label, value in (("start", start), ("limit", limit), ("delta", delta))
        ]
        if any(bound.dtype not in _WIDENING for bound in bounds):
            raise TypeError(f"A range takes int32, int64 or floats, not {[b.dtype.name for b in bounds]}. Use tf.cast.")
        dtype = dtype or max((bound.dtype for bound in bounds), key=_WIDENING.index)
        return make("Range", *[cast(bound, dtype) for bound in bounds], name=scope)


def _linspace_shape(start: Tensor, stop: Tensor, num: Tensor) -> Sizes:
    for scalar in (start, stop, num):
        shapes.with_rank(sizes_of(scalar), 0)
    return (shapes.as_size(constant_value(num)),)


define_op("LinSpace", "T T index", types=dtypes.FLOATS, shape=_linspace_shape, samples=[Sample((), (), 4)])


def linspace(start: Any, stop: Any, num: Any, name: str | None = None) -> Tensor:
    """`num` evenly spaced floats, of which the first is `start` and the last is `stop`."""
    return make("LinSpace", start, stop, num, name=name)


lin_space = linspace
