"""Metrics over the counts of each pair of label and predicted class."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.callables import documented
from rayflow.ops.metrics.streaming import Metric, Total, itself, metric, paired, published, running_total, weighted
from rayflow.ops.variables import variable_scope

__all__ = [
    "false_negatives", "false_positives", "mean_iou", "mean_per_class_accuracy", "precision", "recall",
    "true_negatives", "true_positives",
]  # fmt: skip

# The label and the prediction of each outcome.
OUTCOMES = {
    "true_positives": (True, True),
    "false_negatives": (True, False),
    "true_negatives": (False, False),
    "false_positives": (False, True),
}


def is_outcome(outcome: str, labels: Tensor, predictions: Tensor) -> Tensor:
    """Where boolean labels and predictions have one of the `OUTCOMES`."""
    label, prediction = OUTCOMES[outcome]
    return (labels if label else ~labels) & (predictions if prediction else ~predictions)


def _count(outcome: str, labels: Any, predictions: Any, weights: Any) -> Total:
    labels, predictions = paired(math.cast(labels, dtypes.bool), math.cast(predictions, dtypes.bool))
    return running_total("count", math.reduce_sum(weighted(is_outcome(outcome, labels, predictions), weights)))


def _counter(outcome: str) -> Callable[..., Metric]:
    def function(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, outcome, [predictions, labels, weights]):
            return metric(
                itself, [_count(outcome, labels, predictions, weights)], metrics_collections, updates_collections
            )

    return documented(function, outcome, f"The sum of the weights of the {outcome.replace('_', ' ')}.")


true_positives = _counter("true_positives")
false_negatives = _counter("false_negatives")
true_negatives = _counter("true_negatives")
false_positives = _counter("false_positives")


def _share_of_true_positives(function_name: str, mistake: str, doc: str) -> Callable[..., Metric]:
    def function(
        labels: Any,
        predictions: Any,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, function_name, [predictions, labels, weights]):
            totals = []
            for outcome in ("true_positives", mistake):
                with variable_scope(None, outcome):
                    totals.append(_count(outcome, labels, predictions, weights))
            return metric(
                lambda right, wrong: math.div_no_nan(right, right + wrong),
                totals,
                metrics_collections,
                updates_collections,
            )

    return documented(function, function_name, doc)


precision = _share_of_true_positives("precision", "false_positives", "The share of true predictions that are right.")
recall = _share_of_true_positives("recall", "false_negatives", "The share of true labels that are predicted.")


def _flattened(labels: Any, predictions: Any, weights: Any, dtype: Any) -> tuple[Tensor, Tensor, Tensor]:
    labels, predictions = (array.reshape(math.cast(each, dtypes.int64), [-1]) for each in (labels, predictions))
    labels, predictions = paired(labels, predictions)
    ones = array.ones_like(labels, dtype)
    return labels, predictions, ones if weights is None else ones * array.reshape(math.cast(weights, dtype), [-1])


def mean_iou(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean, over the classes that occur, of intersection over union. The update gives the confusion matrix."""
    with variable_scope(name, "mean_iou", [predictions, labels, weights]):
        labels, predictions, weights = _flattened(labels, predictions, weights, dtypes.float64)
        sizes = [num_classes, num_classes]
        of_batch = array.scatter_nd(array.stack([labels, predictions], 1), weights, math.cast(sizes, dtypes.int64))
        matrix = running_total("total_confusion_matrix", of_batch, sizes)
        counts = math.cast(matrix.variable, dtypes.float32)
        both = array.reshape(counts, [-1])[:: num_classes + 1]
        either = math.reduce_sum(counts, 0) + math.reduce_sum(counts, 1) - both
        occurring = math.count_nonzero(either, dtype=dtypes.float32)
        value = math.div_no_nan(math.reduce_sum(math.div_no_nan(both, either)), occurring, name="mean_iou")
        return published(value, matrix.updated, metrics_collections, updates_collections)


def mean_per_class_accuracy(
    labels: Any,
    predictions: Any,
    num_classes: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean over the classes of how often each label is predicted. The update gives that for each class."""
    with variable_scope(name, "mean_accuracy", [predictions, labels, weights]):
        labels, predictions, weights = _flattened(labels, predictions, weights, dtypes.float32)
        right = weights * math.cast(math.equal(labels, predictions), dtypes.float32)
        total, count = (
            running_total(
                what, array.scatter_nd(labels[:, None], each, math.cast([num_classes], labels.dtype)), [num_classes]
            )
            for what, each in (("total", weights), ("count", right))
        )
        value = math.reduce_mean(math.div_no_nan(count.variable, total.variable), name="mean_accuracy")
        update = math.div_no_nan(count.updated, total.updated, name="update_op")
        return published(value, update, metrics_collections, updates_collections)
