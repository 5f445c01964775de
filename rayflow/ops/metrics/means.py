"""Metrics that are the weighted mean of something."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.losses.weights import weights_for
from rayflow.ops.metrics.streaming import Metric, metric, paired, published, running_total
from rayflow.ops.variables import variable_scope

__all__ = [
    "accuracy", "mean", "mean_absolute_error", "mean_cosine_distance", "mean_relative_error", "mean_squared_error",
    "mean_tensor", "percentage_below", "root_mean_squared_error",
]  # fmt: skip


def _ratio(total: Tensor, count: Tensor) -> Tensor:
    return math.div_no_nan(total, math.maximum(count, 0))


def _weighted_and_weights(values: Any, weights: Any) -> tuple[Tensor, Tensor]:
    values = math.cast(values, dtypes.float32)
    if weights is None:
        return values, array.ones_like(values)
    weights = weights_for(weights, values)
    return values * weights, weights


def mean(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of all the elements, or 0 while there are none."""
    with variable_scope(name, "mean", [values, weights]):
        total, count = map(math.reduce_sum, _weighted_and_weights(values, weights))
        return metric(
            _ratio,
            [running_total("total", total), running_total("count", count)],
            metrics_collections,
            updates_collections,
        )


def mean_tensor(
    values: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The weighted mean of each element, over the batches."""
    with variable_scope(name, "mean", [values, weights]):
        total, count = _weighted_and_weights(values, weights)
        if not total.shape.is_fully_defined():
            raise ValueError(f"mean_tensor has a total for each element, so needs a known shape, not {total.shape}.")
        totals = [running_total("total_tensor", total, total.shape), running_total("count_tensor", count, total.shape)]
        return metric(_ratio, totals, metrics_collections, updates_collections)


def accuracy(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """How often the prediction equals the label."""
    labels, predictions = paired(labels, predictions)
    right = math.equal(math.cast(predictions, labels.dtype), labels)
    return mean(right, weights, metrics_collections, updates_collections, name or "accuracy")


def percentage_below(
    values: Any,
    threshold: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The share of the values that are below `threshold`, from 0 to 1."""
    below = math.less(values, threshold)
    return mean(below, weights, metrics_collections, updates_collections, name or "percentage_below_threshold")


def _errors(labels: Any, predictions: Any) -> Tensor:
    predictions = convert_to_tensor(predictions)
    labels, predictions = paired(convert_to_tensor(labels, preferred_dtype=predictions.dtype), predictions)
    return predictions - labels


def mean_absolute_error(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of |predictions - labels|."""
    errors = math.abs(_errors(labels, predictions))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_absolute_error")


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of (predictions - labels) ** 2."""
    errors = math.square(_errors(labels, predictions))
    return mean(errors, weights, metrics_collections, updates_collections, name or "mean_squared_error")


def root_mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The square root of `mean_squared_error`."""
    value, update = mean_squared_error(labels, predictions, weights, name=name or "root_mean_squared_error")
    return published(math.sqrt(value), math.sqrt(update), metrics_collections, updates_collections)


def mean_relative_error(
    labels: Any,
    predictions: Any,
    normalizer: Any,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean of |predictions - labels| / normalizer, which counts as 0 where the normalizer is."""
    errors = math.abs(_errors(labels, predictions))
    normalizer, errors = paired(convert_to_tensor(normalizer, preferred_dtype=errors.dtype), errors)
    relative = math.div_no_nan(errors, normalizer)
    return mean(relative, weights, metrics_collections, updates_collections, name or "mean_relative_error")


def mean_cosine_distance(
    labels: Any,
    predictions: Any,
    dim: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """1 minus the mean dot product along `dim`. Both vectors should have norm 1 already."""
    labels, predictions = paired(labels, predictions)
    cosines = math.reduce_sum(predictions * labels, [dim], keepdims=True)
    value, update = mean(cosines, weights, name=name or "mean_cosine_distance")
    return published(1 - value, 1 - update, metrics_collections, updates_collections)
