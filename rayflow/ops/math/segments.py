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
from rayflow.ops.array.known import row_shape
from rayflow.ops.build import convert_index, convert_to_tensor, make
from rayflow.ops.callables import documented
from rayflow.ops.math.binary import maximum
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import conjugate
from rayflow.ops.math.logic import equal
from rayflow.ops.math.reductions import product_of_others, reduce_max
from rayflow.ops.math.unary import sqrt
from rayflow.ops.static import constant_value

__all__ = [
    "segment_max", "segment_mean", "segment_min", "segment_prod", "segment_sum", "sparse_segment_mean",
    "sparse_segment_sqrt_n", "sparse_segment_sum", "unsorted_segment_max", "unsorted_segment_mean",
    "unsorted_segment_min", "unsorted_segment_prod", "unsorted_segment_sqrt_n", "unsorted_segment_sum",
]  # fmt: skip


def _segments_shape(data: Tensor, ids: Tensor, count: Tensor) -> Sizes:
    count.shape.assert_has_rank(0)
    row = row_shape(data, ids)
    return None if row is None else (shapes.as_size(constant_value(count)), *row)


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
    (data, ids), count = op.inputs[:2], array.shape(op.outputs[0])[0]
    chosen = cast(equal(data, _segment_of_each_row(op.outputs[0], ids)), data.dtype)
    return chosen * _segment_of_each_row(g / maximum(unsorted_segment_sum(chosen, ids, count), 1), ids)


def _product_gradient(op: Operation, g: Tensor) -> Tensor:
    data, ids, count = conjugate(op.inputs[0]), op.inputs[1], array.shape(op.outputs[0])[0]

    def over_segment(combine: Callable[..., Tensor]) -> Callable[[Tensor], Tensor]:
        return lambda rows: array.gather(combine(rows, ids, count), maximum(ids, 0))

    others = product_of_others(data, over_segment(unsorted_segment_sum), over_segment(unsorted_segment_prod))
    return _segment_of_each_row(g, ids) * others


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


unsorted_segment_prod: Callable[..., Tensor] = _unsorted(
    "unsorted_segment_prod",
    "UnsortedSegmentProd",
    "Row i is the product of the rows whose id is i, or 1 if there are none.",
    dtypes.NUMBERS,
    _product_gradient,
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


# With ids in rising order. There are as many segments as the last id calls for.


def _sorted_shape(data: Tensor, ids: Tensor) -> Sizes:
    sizes, count = shapes.as_sizes(data.shape.with_rank_at_least(1)), shapes.with_rank(sizes_of(ids), 1)
    if sizes is None:
        return None
    shapes.merge(sizes[:1], count)
    return (None, *sizes[1:])


def _mean_gradient(op: Operation, g: Tensor) -> Tensor:
    ids = op.inputs[1]
    counts = array.gather(segment_sum(array.ones_like(ids), ids), ids)
    rows = array.gather(g, ids)
    return rows / _across_rows(cast(counts, g.dtype), rows)


def _sorted(word: str, doc: str, types: frozenset[DType], gradient: Callable[..., Tensor]) -> Callable[..., Tensor]:
    op_type = f"Segment{word.title()}"
    define_op(
        op_type,
        "T index",
        types=types,
        shape=_sorted_shape,
        gradient=lambda op, g: [gradient(op, g), None],
        samples=[Sample((4, 2), [0, 0, 2, 2]), Sample((3,), [1, 1, 1])],
    )

    def function(data: Any, segment_ids: Any, name: str | None = None) -> Tensor:
        return make(op_type, data, segment_ids, name=name)

    return documented(function, f"segment_{word}", f"Row i is the {doc}. The ids must be sorted.")


segment_sum: Callable[..., Tensor] = _sorted(
    "sum", "sum of the rows whose id is i", dtypes.NUMBERS, lambda op, g: array.gather(g, op.inputs[1])
)
segment_mean = _sorted("mean", "mean of the rows whose id is i, or 0", dtypes.NUMBERS, _mean_gradient)
segment_prod = _sorted("prod", "product of the rows whose id is i, or 1", dtypes.NUMBERS, _product_gradient)
segment_max = _sorted("max", "maximum of the rows whose id is i, or 0", dtypes.REALS, _extreme_gradient)
segment_min = _sorted("min", "minimum of the rows whose id is i, or 0", dtypes.REALS, _extreme_gradient)


def _of_chosen_rows(word: str, combine: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def function(
        data: Any, indices: Any, segment_ids: Any, name: str | None = None, num_segments: Any = None
    ) -> Tensor:
        with name_scope(name, "SparseSegment" + word.title().replace("_", ""), [data, indices, segment_ids]):
            ids = convert_index(segment_ids)
            count = maximum(reduce_max(ids), -1) + 1 if num_segments is None else num_segments
            return combine(array.gather(data, indices), ids, count)

    return documented(function, f"sparse_segment_{word}", f"`unsorted_segment_{word}` of the rows `data[indices]`.")


sparse_segment_sum = _of_chosen_rows("sum", unsorted_segment_sum)
sparse_segment_mean = _of_chosen_rows("mean", unsorted_segment_mean)
sparse_segment_sqrt_n = _of_chosen_rows("sqrt_n", unsorted_segment_sqrt_n)
