"""Metrics of the `k` classes that score highest, against a set of true classes for each example.

The labels are int64, with a last axis for each example's classes if it may have several, or a SparseTensor.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, sparse
from rayflow.ops.array.sorting import top_k
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import documented
from rayflow.ops.losses.weights import broadcast_weights
from rayflow.ops.metrics.streaming import Metric, Total, metric, running_total

__all__ = [
    "average_precision_at_k", "precision_at_k", "precision_at_top_k", "recall_at_k", "recall_at_top_k",
    "sparse_average_precision_at_k", "sparse_precision_at_k",
]  # fmt: skip


def _among(classes: Tensor, others: Tensor) -> Tensor:
    """For each of the classes in a row and each of the others in that row, whether they are the same."""
    return math.equal(classes[..., :, None], others[..., None, :])


def _first_occurrences(classes: Tensor, there: Any) -> Tensor:
    places = math.range(array.shape(classes)[-1])
    return there & ~math.reduce_any(_among(classes, classes) & (places[:, None] > places), -1)


class _Rows:
    """Each example's labels and predicted classes, as rows of a common length."""

    def __init__(self, labels: Any, predicted: Any, weights: Any) -> None:
        self.predicted, self._weights = math.cast(predicted, dtypes.int64), weights
        self.is_sparse = isinstance(labels, (sparse.SparseTensor, sparse.SparseTensorValue))
        if self.is_sparse:
            labels = sparse.SparseTensor.from_value(labels)
            there = array.ones_like(labels.values, dtypes.bool)
            there = sparse.sparse_to_dense(labels.indices, labels.dense_shape, there, False, validate_indices=False)
            labels = sparse.sparse_tensor_to_dense(labels, -1, validate_indices=False)
        else:
            labels = convert_to_tensor(labels, name="labels")
            there = array.ones_like(labels, dtypes.bool)
        ranks = labels.shape.ndims, self.predicted.shape.ndims
        if ranks[0] is not None and ranks[1] is not None and ranks[1] - ranks[0] not in (0, 1):
            raise ValueError(f"Labels of shape {labels.shape} do not fit predictions of rank {ranks[1]}.")
        # A label for each example becomes a row of one.
        sizes = array.concat([array.shape(labels), [1]], 0)[: array.rank(self.predicted)]
        self.labels, self.there = array.reshape(math.cast(labels, dtypes.int64), sizes), array.reshape(there, sizes)
        self.is_right = math.reduce_any(_among(self.predicted, self.labels) & self.there[..., None, :], -1)

    def total(self, name: str, of_each: Tensor) -> Total:
        """The running, weighted sum of a number for each example."""
        with name_scope(name) as scope:
            if self._weights is not None:
                of_each = of_each * broadcast_weights(self._weights, of_each)
            return running_total(scope, math.reduce_sum(of_each))


def _count(found: Tensor) -> Tensor:
    return math.count_nonzero(found, -1, dtype=dtypes.float64)


def _at_k(what: str, k: Any, class_id: int | None = None) -> str:
    return f"{what}_at_{'k' if k is None else k}" + ("" if class_id is None else f"_class{class_id}")


def _of_top_k(what: str, mistake: str, doc: str) -> Callable[..., Metric]:
    def function(
        labels: Any,
        predictions_idx: Any,
        k: int | None = None,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at_k(what, k, class_id), [predictions_idx, labels, weights]):
            rows = _Rows(labels, predictions_idx, weights)
            predicted, true = _first_occurrences(rows.predicted, True), _first_occurrences(rows.labels, rows.there)
            if class_id is not None:
                predicted &= math.equal(rows.predicted, class_id)
                true &= math.equal(rows.labels, class_id)
            right = _count(predicted & rows.is_right)
            wrong = _count(predicted if mistake == "false_positive" else true) - right
            outcomes = {"true_positive": right, mistake: wrong}
            totals = [rows.total(_at_k(outcome, k, class_id), count) for outcome, count in outcomes.items()]
            return metric(
                lambda right, wrong: right / (right + wrong), totals, metrics_collections, updates_collections
            )

    return documented(function, what + "_at_top_k", f"{doc}, or of those that are `class_id`. NaN if there are none.")


precision_at_top_k = _of_top_k("precision", "false_positive", "The share of the predicted classes that are labels")
recall_at_top_k = _of_top_k("recall", "false_negative", "The share of the labels that are predicted")


def _of_scores(what: str, of_top_k: Callable[..., Metric]) -> Callable[..., Metric]:
    def function(
        labels: Any,
        predictions: Any,
        k: int,
        class_id: int | None = None,
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with name_scope(name, _at_k(what, k, class_id), [predictions, labels, weights]) as scope:
            _, top = top_k(predictions, k)
            return of_top_k(labels, top, k, class_id, weights, metrics_collections, updates_collections, scope)

    return documented(function, what + "_at_k", f"`{what}_at_top_k` of the `k` classes that score highest.")


precision_at_k = sparse_precision_at_k = _of_scores("precision", precision_at_top_k)
recall_at_k = _of_scores("recall", recall_at_top_k)


def average_precision_at_k(
    labels: Any,
    predictions: Any,
    k: int,
    weights: Any = None,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The mean over examples of the mean precision at those of the first `k` places that hold a label."""
    if k < 1:
        raise ValueError(f"k must be at least 1, not {k}.")
    with name_scope(name, _at_k("average_precision", k), [predictions, labels, weights]):
        predictions = convert_to_tensor(predictions, name="predictions")
        rows = _Rows(labels, top_k(predictions, k)[1], weights)
        is_class = rows.there & (rows.labels >= 0) & (rows.labels < array.shape(predictions, out_type=dtypes.int64)[-1])
        relevant = _count(_first_occurrences(rows.labels, rows.there) if rows.is_sparse else is_class)
        right = math.cast(rows.is_right, dtypes.float64)
        precisions = math.cumsum(right, -1) / math.range(1, k + 1, dtype=dtypes.float64)
        averages = math.reduce_sum(precisions * right, -1) / math.minimum(relevant, k)
        count, total = rows.total("max", array.ones_like(averages)), rows.total("total", averages)
        return metric(math.div_no_nan, [total, count], metrics_collections, updates_collections)


sparse_average_precision_at_k = average_precision_at_k
