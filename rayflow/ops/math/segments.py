"""Combining the rows of a tensor that share a segment id. Rows with a negative id are left out."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_index, convert_to_tensor, make
from rayflow.ops.math.binary import maximum
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import documented
from rayflow.ops.math.logic import equal
from rayflow.ops.math.unary import sqrt
from rayflow.ops.static import constant_value

__all__ = [
    "unsorted_segment_max", "unsorted_segment_mean", "unsorted_segment_min", "unsorted_segment_sqrt_n",
    "unsorted_segment_sum",
]  # fmt: skip


def _segments_shape(data: Tensor, ids: Tensor, count: Tensor) -> Sizes:
    count.shape.assert_has_rank(0)
    sizes, leading = sizes_of(data), sizes_of(ids)
    if sizes is None or leading is None:
        return None
    shapes.merge(sizes[: len(leading)], leading)
    return (shapes.as_size(constant_value(count)), *sizes[len(leading) :])


def _across_rows(vector: Tensor, data: Tensor) -> Tensor:
    """`vector` with axes of size 1 added at the end, so that it broadcasts along the rows of `data`."""
    ones = array.ones([array.rank(data) - array.rank(vector)], dtypes.int32)
    return array.reshape(vector, array.concat([array.shape(vector), ones], 0))


def _segment_of_each_row(segments: Tensor, ids: Tensor) -> Tensor:
    """For each id its row of `segments`, or zeros if it is negative."""
    rows = array.gather(segments, maximum(ids, 0))
    return array.where_v2(_across_rows(ids >= 0, rows), rows, 0)


def _extreme_gradient(op: Operation, g: Tensor) -> Tensor:
    """The rows that tie for a maximum or minimum share its gradient."""
    data, ids, count = op.inputs
    chosen = cast(equal(data, _segment_of_each_row(op.outputs[0], ids)), data.dtype)
    return chosen * _segment_of_each_row(g / maximum(unsorted_segment_sum(chosen, ids, count), 1), ids)


def _unsorted(
    function_name: str, op_type: str, doc: str, types: frozenset[DType], gradient: Callable[..., Tensor]
) -> Callable[..., Tensor]:
    define_op(
        op_type,
        "T index index",
        types=types,
        shape=_segments_shape,
        gradient=lambda op, g: [gradient(op, g), None, None],
        samples=[Sample((4, 2), [1, 0, -1, 1], 2), Sample((2, 2, 16), [[1, 0], [1, 1]], 2)],
    )

    def function(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
        return make(op_type, data, segment_ids, num_segments, name=name)

    return documented(function, function_name, doc)


unsorted_segment_sum: Callable[..., Tensor] = _unsorted(
    "unsorted_segment_sum",
    "UnsortedSegmentSum",
    "Row i is the sum of the rows of `data` whose id is i, added in the order in which they come.",
    dtypes.NUMBERS,
    lambda op, g: _segment_of_each_row(g, op.inputs[1]),
)
unsorted_segment_max: Callable[..., Tensor] = _unsorted(
    "unsorted_segment_max",
    "UnsortedSegmentMax",
    "Row i is the maximum of the rows whose id is i, or the lowest finite value if there are none.",
    dtypes.REALS,
    _extreme_gradient,
)
unsorted_segment_min: Callable[..., Tensor] = _unsorted(
    "unsorted_segment_min",
    "UnsortedSegmentMin",
    "Row i is the minimum of the rows whose id is i, or the highest finite value if there are none.",
    dtypes.REALS,
    _extreme_gradient,
)


def _sums_and_counts(data: Any, segment_ids: Any, num_segments: Any) -> tuple[Tensor, Tensor]:
    data, ids = convert_to_tensor(data), convert_index(segment_ids)
    sums = unsorted_segment_sum(data, ids, num_segments)
    counts = unsorted_segment_sum(array.ones_like(ids), ids, num_segments)
    return sums, _across_rows(cast(maximum(counts, 1), data.dtype), sums)


def unsorted_segment_mean(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the mean of the rows whose id is i, or 0 if there are none."""
    with name_scope(name, "UnsortedSegmentMean", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / counts


def unsorted_segment_sqrt_n(data: Any, segment_ids: Any, num_segments: Any, name: str | None = None) -> Tensor:
    """Row i is the sum of the rows whose id is i, over the square root of their number."""
    with name_scope(name, "UnsortedSegmentSqrtN", [data, segment_ids]):
        sums, counts = _sums_and_counts(data, segment_ids, num_segments)
        return sums / sqrt(counts)
