"""`tf.contrib.losses` and `contrib.metrics`, which take the predictions before the labels."""

import inspect
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import rayflow as tf
from rayflow.ops.callables import documented


def _along_first_axes(weights: Any, values: Any, summed_axes: int = 0) -> Any:
    """Contrib's weights are for the first axes of the losses, which are `values` less the last `summed_axes`."""
    own, full = _rank(weights), _rank(values)
    if not own or full is None or own == full - summed_axes:
        return weights
    lacking = full - summed_axes - own
    return tf.squeeze(weights, [-1]) if lacking < 0 else tf.convert_to_tensor(weights)[(..., *[None] * lacking)]


def _rank(value: Any) -> int | None:
    if isinstance(value, numbers.Number):
        return 0
    return (value if tf.is_tensor(value) else tf.convert_to_tensor(value)).shape.ndims


def _swapped(
    function: Callable[..., Any], name: str, first: str, second: str, summed_axes: int | None = None
) -> Callable[..., Any]:
    """`function`, with its first two arguments the other way round. Only a loss has `summed_axes`."""

    def call(*args: Any, **kwargs: Any) -> Any:
        if "weight" in kwargs:  # Before TF 1.0.
            kwargs["weights"] = kwargs.pop("weight")
        named = dict(zip((first, second), args, strict=False)) | kwargs
        if first not in named or second not in named:
            raise TypeError(f"{name} needs both {first} and {second}.")
        labels, predictions = named.pop(second), named.pop(first)
        given = inspect.signature(function).bind(labels, predictions, *args[2:], **named)
        if summed_axes is not None and "weights" in given.arguments:
            given.arguments["weights"] = _along_first_axes(given.arguments["weights"], predictions, summed_axes)
        return function(*given.args, **given.kwargs)

    return documented(call, name, f"`{function.__name__}`, with `{first}` before `{second}`.")


def _loss(name: str, first: str = "predictions", second: str = "labels", summed_axes: int = 0) -> Callable[..., Any]:
    return _swapped(getattr(tf.losses, name), name, first, second, summed_axes)


def _metric(name: str) -> Callable[..., Any]:
    return _swapped(getattr(tf.metrics, name), f"streaming_{name}", "predictions", "labels")


absolute_difference = _loss("absolute_difference")
log_loss = _loss("log_loss")
mean_squared_error = _loss("mean_squared_error")
sigmoid_cross_entropy = _loss("sigmoid_cross_entropy", "logits", "multi_class_labels")
softmax_cross_entropy = _loss("softmax_cross_entropy", "logits", "onehot_labels", summed_axes=1)
sparse_softmax_cross_entropy = _loss("sparse_softmax_cross_entropy", "logits", "labels", summed_axes=1)

streaming_accuracy = _metric("accuracy")
streaming_auc = _metric("auc")
streaming_mean_absolute_error = _metric("mean_absolute_error")
streaming_mean_iou = _metric("mean_iou")
streaming_mean_squared_error = _metric("mean_squared_error")
streaming_precision = _metric("precision")
streaming_recall = _metric("recall")
streaming_root_mean_squared_error = _metric("root_mean_squared_error")


def compute_weighted_loss(losses: Any, weights: Any = 1.0, *args: Any, **kwargs: Any) -> tf.Tensor:
    """`tf.losses.compute_weighted_loss`, with weights for the first axes of the losses."""
    return tf.losses.compute_weighted_loss(losses, _along_first_axes(weights, losses), *args, **kwargs)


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
