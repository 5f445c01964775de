"""`tf.contrib.losses` and `contrib.metrics`, which take the predictions before the labels."""

from collections.abc import Callable, Mapping
from typing import Any

import rayflow as tf


def _swapped(namespace: str, name: str, first: str, second: str) -> Callable[..., Any]:
    """`tf.<namespace>.<name>`, with its first two arguments the other way round."""

    def call(*args: Any, **kwargs: Any) -> Any:
        named = dict(zip((first, second), args, strict=False)) | kwargs
        if first not in named or second not in named:
            raise TypeError(f"{name} needs both {first} and {second}.")
        if "weight" in named:  # Before TF 1.0.
            named["weights"] = named.pop("weight")
        return getattr(getattr(tf, namespace), name)(named.pop(second), named.pop(first), *args[2:], **named)

    return call


absolute_difference = _swapped("losses", "absolute_difference", "predictions", "labels")
log_loss = _swapped("losses", "log_loss", "predictions", "labels")
mean_squared_error = _swapped("losses", "mean_squared_error", "predictions", "labels")
sigmoid_cross_entropy = _swapped("losses", "sigmoid_cross_entropy", "logits", "multi_class_labels")
softmax_cross_entropy = _swapped("losses", "softmax_cross_entropy", "logits", "onehot_labels")
sparse_softmax_cross_entropy = _swapped("losses", "sparse_softmax_cross_entropy", "logits", "labels")

streaming_accuracy = _swapped("metrics", "accuracy", "predictions", "labels")
streaming_auc = _swapped("metrics", "auc", "predictions", "labels")
streaming_mean_absolute_error = _swapped("metrics", "mean_absolute_error", "predictions", "labels")
streaming_mean_iou = _swapped("metrics", "mean_iou", "predictions", "labels")
streaming_mean_squared_error = _swapped("metrics", "mean_squared_error", "predictions", "labels")
streaming_precision = _swapped("metrics", "precision", "predictions", "labels")
streaming_recall = _swapped("metrics", "recall", "predictions", "labels")
streaming_root_mean_squared_error = _swapped("metrics", "root_mean_squared_error", "predictions", "labels")


def accuracy(predictions: Any, labels: Any, weights: Any = None, name: str | None = None) -> tf.Tensor:
    """The weighted share of this batch's predictions that equal their labels."""
    with tf.name_scope(name, "accuracy", [predictions, labels]):
        predictions, labels = tf.convert_to_tensor(predictions), tf.convert_to_tensor(labels)
        if labels.dtype.is_floating or labels.dtype != predictions.dtype:
            raise ValueError(f"Both must have one dtype, and not a float: {predictions.dtype!r}, {labels.dtype!r}.")
        correct = tf.to_float(tf.equal(predictions, labels))
        if weights is None:
            return tf.reduce_mean(correct)
        weights = tf.to_float(weights) * tf.ones_like(correct)
        return tf.reduce_sum(correct * weights) / tf.reduce_sum(weights)


def aggregate_metrics(*value_update_tuples: tuple[Any, Any]) -> tuple[list[Any], list[Any]]:
    """The metrics' values, and their updates."""
    return [value for value, _ in value_update_tuples], [update for _, update in value_update_tuples]


def aggregate_metric_map(names_to_tuples: Mapping[str, tuple[Any, Any]]) -> tuple[dict[str, Any], dict[str, Any]]:
    """The metrics' values by name, and their updates by name."""
    values, updates = aggregate_metrics(*names_to_tuples.values())
    return dict(zip(names_to_tuples, values, strict=True)), dict(zip(names_to_tuples, updates, strict=True))
