"""How often values occur."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.math.binary import maximum, minimum
from rayflow.ops.math.casts import cast
from rayflow.ops.math.reductions import reduce_max
from rayflow.ops.math.unary import floor
from rayflow.ops.static import constant_value

__all__ = ["bincount", "confusion_matrix", "histogram_fixed_width", "histogram_fixed_width_bins"]


def _bins_shape(count: Tensor) -> Sizes:
    count.shape.assert_has_rank(0)
    return (shapes.as_size(constant_value(count)),)


def _bincount_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    values, size, weights = op.inputs
    if weights.shape.num_elements() == 0:
        return [None, None, None]
    return [None, None, array.gather(array.pad(g, [[0, 1]]), minimum(values, size))]


define_op(
    "Bincount",
    "int32 int32 T",
    types=dtypes.NUMBERS,
    shape=lambda values, size, weights: _bins_shape(size),
    gradient=_bincount_gradient,
    samples=[Sample([[1, 3], [1, 0]], 3, (2, 2))],
)


def bincount(
    arr: Any, weights: Any = None, minlength: Any = None, maxlength: Any = None, dtype: Any = dtypes.int32
) -> Tensor:
    """How often each of 0, 1, 2, ... occurs, or the sum of its weights. Values from `maxlength` up are left out."""
    with name_scope(None, "bincount", [arr, weights]):
        values = cast(convert_to_tensor(arr, dtype_hint=dtypes.int32), dtypes.int32)
        size = maximum(reduce_max(values), -1) + 1
        size = size if minlength is None else maximum(size, minlength)
        size = size if maxlength is None else minimum(size, maxlength)
        return make("Bincount", values, size, array.zeros([0], dtype) if weights is None else weights)


def confusion_matrix(
    labels: Any,
    predictions: Any,
    num_classes: Any = None,
    dtype: Any = dtypes.int32,
    name: str | None = None,
    weights: Any = None,
) -> Tensor:
    """How often each label, a row, met each prediction, a column; or the sum of the weights of those examples."""
    with name_scope(name, "confusion_matrix", [labels, predictions, num_classes, weights]):
        pairs = array.stack([array.reshape(cast(x, dtypes.int64), [-1]) for x in (labels, predictions)], 1)
        size = reduce_max(pairs) + 1 if num_classes is None else cast(num_classes, dtypes.int64)
        each = array.ones(array.shape(pairs)[:1], dtype) if weights is None else array.reshape(weights, [-1])
        return array.scatter_nd(pairs, cast(each, dtype), [size, size])


define_op(
    "HistogramFixedWidth",
    "T T int32",
    types=dtypes.REALS,
    dtype="dtype",
    shape=lambda values, value_range, nbins, *, dtype: _bins_shape(nbins),
    samples=[Sample([-1.0, 0.5, 1.5, 9.0], [0.0, 3.0], 3, dtype=dtypes.int32)],
)


def histogram_fixed_width(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """How many values fall in each of `nbins` equal parts of a range. Those outside it count for its ends."""
    attrs = {"dtype": dtypes.as_dtype(dtype)}
    return make("HistogramFixedWidth", values, value_range, nbins, name=name or "histogram_fixed_width", **attrs)


def histogram_fixed_width_bins(
    values: Any, value_range: Any, nbins: Any = 100, dtype: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """The bin of `histogram_fixed_width` in which each value falls."""
    with name_scope(name, "histogram_fixed_width_bins", [values, value_range, nbins]):
        values = convert_to_tensor(values)
        low, high = array.unstack(convert_to_tensor(value_range, values.dtype), 2)
        fractions = (values - low) / (high - low)
        count = cast(nbins, fractions.dtype)
        return cast(maximum(minimum(floor(fractions * count), count - 1), 0), dtype)
