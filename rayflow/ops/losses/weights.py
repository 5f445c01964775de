"""Fitting labels and weights to predictions, for losses and metrics.

NumPy's broadcasting would turn a vector of labels and a column of predictions into a matrix, and a wrong result.
"""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import control_dependencies
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array, checks, math
from rayflow.ops.build import convert_to_tensor


def broadcast_weights(weights: Any, values: Tensor) -> Tensor:
    """`weights` in the shape and dtype of `values`. They must be a scalar, or have the same rank."""
    weights = math.cast(convert_to_tensor(weights, name="weights"), values.dtype)
    own, wanted, ready = sizes_of(weights), sizes_of(values), []
    rule = (
        "weights can not be broadcast to values. They must be a scalar, or have the values' rank, and size 1 or theirs"
    )
    if own != () and (own is None or wanted is None):
        rank = array.rank(weights)
        fits = math.equal(rank, 0) | math.equal(rank, array.rank(values))
        ready = [checks.Assert(fits, [f"{rule}. The shapes are", array.shape(weights), array.shape(values)])]
    elif own and wanted is not None:
        pairs = zip(own, wanted, strict=False)
        if len(own) != len(wanted) or any(size not in (None, 1, full) and full is not None for size, full in pairs):
            raise ValueError(f"{rule}. The weights have shape {weights.shape}, and the values {values.shape}.")
    with control_dependencies(ready):
        result = array.broadcast_to(weights, array.shape(values))
    result.set_shape(values.shape)
    return result


def _rank(x: Tensor) -> Any:
    return array.rank(x) if x.shape.ndims is None else x.shape.ndims


def squeezed_to(x: Tensor, other: Tensor, more_axes: int = 0) -> Tensor:
    """`x` without a last axis of size 1, if that leaves it the rank of `other` plus `more_axes`."""
    sizes, excess = sizes_of(x), _rank(x) - _rank(other) - more_axes
    if sizes == () or (sizes and sizes[-1] not in (None, 1)):
        return x
    if isinstance(excess, int):
        return array.squeeze(x, [-1]) if excess == 1 else x
    return array.reshape(x, array.shape(x)[: _rank(x) - math.cast(math.equal(excess, 1), dtypes.int32)])


def of_one_rank(labels: Any, predictions: Any, more_axes: int = 0) -> tuple[Tensor, Tensor]:
    """The two, less a last axis of size 1 that either has too many. The predictions should have `more_axes`."""
    labels, predictions = convert_to_tensor(labels, name="labels"), convert_to_tensor(predictions, name="predictions")
    return squeezed_to(labels, predictions, -more_axes), squeezed_to(predictions, labels, more_axes)


def weights_for(weights: Any, values: Tensor) -> Tensor:
    """`broadcast_weights`, for weights that may have a last axis of size 1 too many or too few."""
    weights = squeezed_to(convert_to_tensor(weights, name="weights"), values)
    if weights.shape.ndims != 0:
        lacking = _rank(values) - _rank(weights)
        if not isinstance(lacking, int):
            added = math.cast(math.equal(lacking, 1), dtypes.int32)
            weights = array.reshape(weights, array.concat([array.shape(weights), array.ones([added], dtypes.int32)], 0))
        elif lacking == 1:
            weights = array.expand_dims(weights, -1)
    return broadcast_weights(weights, values)
