"""The usual losses. `compute_weighted_loss` explains their last arguments."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, name_scope
from rayflow.graph.tensors import Operand, Tensor
from rayflow.ops import array, math, nn
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor, renamed_argument
from rayflow.ops.losses.totals import Reduction, add_loss, compute_weighted_loss
from rayflow.ops.losses.weights import broadcast_weights, of_one_rank, squeezed_to

__all__ = [
    "absolute_difference", "cosine_distance", "hinge_loss", "huber_loss", "log_loss", "mean_pairwise_squared_error",
    "mean_squared_error", "sigmoid_cross_entropy", "softmax_cross_entropy", "sparse_softmax_cross_entropy",
]  # fmt: skip


def _check_given(labels: Any, predictions: Any) -> None:
    if labels is None or predictions is None:
        raise ValueError("A loss needs labels, and predictions or logits. Neither may be None.")


def _alike(labels: Any, predictions: Any, keep_dtype: bool = False) -> tuple[Tensor, Tensor]:
    """The two as float32, or in the predictions' dtype. They must have one shape."""
    _check_given(labels, predictions)
    predictions = convert_to_tensor(predictions, name="predictions")
    dtype = predictions.dtype if keep_dtype else dtypes.float32
    labels = convert_to_tensor(labels, name="labels", preferred_dtype=dtype)
    if not labels.shape.is_compatible_with(predictions.shape):
        raise ValueError(f"The labels and predictions need one shape, not {labels.shape} and {predictions.shape}.")
    return math.cast(labels, dtype), math.cast(predictions, dtype)


def _smooths(label_smoothing: Any) -> bool:
    return isinstance(label_smoothing, Operand) or label_smoothing > 0


def absolute_difference(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """|predictions - labels|."""
    with name_scope(scope, "absolute_difference", [predictions, labels, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        return compute_weighted_loss(math.abs(predictions - labels), weights, scope, loss_collection, reduction)


def mean_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """(predictions - labels) ** 2."""
    with name_scope(scope, "mean_squared_error", [predictions, labels, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = math.squared_difference(predictions, labels)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def huber_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    delta: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """Half the squared error up to an error of `delta`, and a straight line from there."""
    with name_scope(scope, "huber_loss", [predictions, labels, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        error = math.abs(predictions - labels)
        curved = math.minimum(error, delta)
        losses = curved * (error - 0.5 * curved)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def hinge_loss(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """max(0, 1 - logits) where the label is 1, and max(0, 1 + logits) where it is 0."""
    with name_scope(scope, "hinge_loss", [logits, labels, weights]) as scope:
        labels, logits = _alike(labels, logits)
        return compute_weighted_loss(nn.relu(1 - (2 * labels - 1) * logits), weights, scope, loss_collection, reduction)


def log_loss(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    epsilon: Any = 1e-7,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """The cross-entropy between two probabilities, with `epsilon` added inside each logarithm."""
    with name_scope(scope, "log_loss", [predictions, labels, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = (labels - 1) * math.log(1 - predictions + epsilon) - labels * math.log(predictions + epsilon)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def cosine_distance(
    labels: Any,
    predictions: Any,
    axis: Any = None,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
    dim: Any = None,
) -> Tensor:
    """1 minus the dot product along `axis`, which is kept. Both vectors should have norm 1 already."""
    axis = renamed_argument("axis", axis, "dim", dim)
    if axis is None:
        raise ValueError("cosine_distance needs an axis.")
    with name_scope(scope, "cosine_distance_loss", [predictions, labels, weights]) as scope:
        labels, predictions = _alike(labels, predictions)
        losses = 1 - math.reduce_sum(predictions * labels, [axis], keepdims=True)
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def mean_pairwise_squared_error(
    labels: Any,
    predictions: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
) -> Tensor:
    """For each example, the mean squared error of the differences between its elements; summed over the batch."""
    with name_scope(scope, "mean_pairwise_squared_error", [predictions, labels, weights]):
        labels, predictions = _alike(labels, predictions)
        errors, weights = predictions - labels, math.cast(weights, dtypes.float32)
        within = math.range(1, array.rank(errors))
        count = math.count_nonzero(broadcast_weights(weights, errors), within, True, dtypes.float32)
        squares, sums = (math.reduce_sum(each, within, keepdims=True) for each in (math.square(errors), errors))
        others = math.maximum(count - 1, 0)
        spread = math.div_no_nan(squares, others) - math.div_no_nan(math.square(sums), count * others)
        loss = math.reduce_sum(2 * spread * weights, name="value")
        add_loss(loss, loss_collection)
        return loss


def sigmoid_cross_entropy(
    multi_class_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: Any = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`tf.nn.sigmoid_cross_entropy_with_logits`, with the labels moved toward 0.5 by `label_smoothing`."""
    with name_scope(scope, "sigmoid_cross_entropy_loss", [logits, multi_class_labels, weights]) as scope:
        labels, logits = _alike(multi_class_labels, logits, keep_dtype=True)
        if _smooths(label_smoothing):
            labels = labels * (1 - label_smoothing) + 0.5 * label_smoothing
        losses = nn.sigmoid_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def softmax_cross_entropy(
    onehot_labels: Any,
    logits: Any,
    weights: Any = 1.0,
    label_smoothing: Any = 0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`tf.nn.softmax_cross_entropy_with_logits`, with the labels moved toward uniform by `label_smoothing`."""
    with name_scope(scope, "softmax_cross_entropy_loss", [logits, onehot_labels, weights]) as scope:
        labels, logits = _alike(onehot_labels, logits, keep_dtype=True)
        if _smooths(label_smoothing):
            classes = math.cast(array.shape(labels)[-1], labels.dtype)
            labels = labels * (1 - label_smoothing) + label_smoothing / classes
        losses = nn.softmax_cross_entropy_with_logits_v2(stop_gradient(labels), logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)


def sparse_softmax_cross_entropy(
    labels: Any,
    logits: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """`tf.nn.sparse_softmax_cross_entropy_with_logits`. Labels and weights may have a last axis of size 1."""
    _check_given(labels, logits)
    with name_scope(scope, "sparse_softmax_cross_entropy_loss", [logits, labels, weights]) as scope:
        labels, logits = of_one_rank(labels, logits, more_axes=1)
        if not isinstance(weights, (int, float)):
            weights = squeezed_to(convert_to_tensor(weights, name="weights"), labels)
        losses = nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits, name="xentropy")
        return compute_weighted_loss(losses, weights, scope, loss_collection, reduction)
