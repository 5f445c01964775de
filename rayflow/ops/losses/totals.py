"""Reducing weighted losses, and adding up the collections of losses."""

from __future__ import annotations

import numbers
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_collection, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.build import constant, convert_to_tensor
from rayflow.ops.losses.weights import broadcast_weights

__all__ = [
    "Reduction", "add_loss", "compute_weighted_loss", "get_losses", "get_regularization_loss",
    "get_regularization_losses", "get_total_loss",
]  # fmt: skip


class Reduction:
    """How weighted losses become a scalar: not at all, their sum, or their sum over one of three divisors."""

    NONE = "none"
    SUM = "weighted_sum"
    MEAN = "weighted_mean"  # Over the sum of the weights.
    SUM_OVER_BATCH_SIZE = "weighted_sum_over_batch_size"  # Over the number of losses.
    SUM_BY_NONZERO_WEIGHTS = SUM_OVER_NONZERO_WEIGHTS = "weighted_sum_by_nonzero_weights"

    @classmethod
    def all(cls) -> tuple[str, ...]:
        """Every reduction."""
        return (
            cls.NONE, cls.SUM, cls.MEAN, cls.SUM_OVER_BATCH_SIZE, cls.SUM_OVER_NONZERO_WEIGHTS,
            cls.SUM_BY_NONZERO_WEIGHTS,
        )  # fmt: skip

    @classmethod
    def validate(cls, key: Any) -> None:
        """Raise ValueError unless `key` is a reduction."""
        if key not in cls.all():
            raise ValueError(f"The reduction must be one of tf.losses.Reduction, {set(cls.all())}, not {key!r}.")


def _divisor(losses: Tensor, weights: Tensor | None, reduction: str) -> Tensor:
    if weights is None or reduction == Reduction.SUM_OVER_BATCH_SIZE:
        return math.cast(array.size(losses), dtypes.float32)
    return math.reduce_sum(weights) if reduction == Reduction.MEAN else math.count_nonzero(weights, dtype=losses.dtype)


def compute_weighted_loss(
    losses: Any,
    weights: Any = 1.0,
    scope: str | None = None,
    loss_collection: str | None = GraphKeys.LOSSES,
    reduction: str = Reduction.SUM_BY_NONZERO_WEIGHTS,
) -> Tensor:
    """losses * weights, reduced in float32 and added to `loss_collection`. A divisor of 0 gives 0."""
    Reduction.validate(reduction)
    with name_scope(scope, "weighted_loss", [losses, weights]):
        given = convert_to_tensor(losses, name="losses")
        loss = losses = math.cast(given, dtypes.float32)
        if isinstance(weights, numbers.Real) and weights == 1:
            weights = None
        else:
            weights = broadcast_weights(weights, losses)
            loss = losses * weights
        if reduction != Reduction.NONE:
            loss = math.reduce_sum(loss)
        if reduction not in (Reduction.NONE, Reduction.SUM):
            loss = math.div_no_nan(loss, _divisor(losses, weights, reduction), name="value")
        loss = math.cast(loss, given.dtype)
        add_loss(loss, loss_collection)
        return loss


def add_loss(loss: Any, loss_collection: str | None = GraphKeys.LOSSES) -> None:
    """Add a loss to a collection, unless that is None."""
    if loss_collection:
        loss = convert_to_tensor(loss)
        loss.graph.add_to_collection(loss_collection, loss)


def get_losses(scope: str | None = None, loss_collection: str = GraphKeys.LOSSES) -> list[Tensor]:
    """The losses in a collection whose names start with `scope`."""
    return get_collection(loss_collection, scope)


def get_regularization_losses(scope: str | None = None) -> list[Tensor]:
    """The regularizers' losses whose names start with `scope`."""
    return get_collection(GraphKeys.REGULARIZATION_LOSSES, scope)


def get_regularization_loss(scope: str | None = None, name: str = "total_regularization_loss") -> Tensor:
    """The sum of `get_regularization_losses`, which is 0 if there are none."""
    losses = get_regularization_losses(scope)
    return math.add_n(losses, name=name) if losses else constant(0.0)


def get_total_loss(
    add_regularization_losses: bool = True, name: str = "total_loss", scope: str | None = None
) -> Tensor:
    """The sum of `get_losses`, and of the regularizers' losses."""
    losses = get_losses(scope) + (get_regularization_losses(scope) if add_regularization_losses else [])
    if not losses:
        raise ValueError("There are no losses to add up. Make one with tf.losses, or pass it to tf.losses.add_loss.")
    return math.add_n(losses, name=name)


def compute_average_loss(per_example_loss: Any, sample_weight: Any = None, global_batch_size: Any = None) -> Tensor:
    """The sum of the weighted losses, over `global_batch_size` or else the size of their first axis."""
    losses = convert_to_tensor(per_example_loss)
    if losses.shape.ndims == 0:
        raise ValueError("per_example_loss must have a loss for each example, and is a scalar.")
    count = array.shape(losses)[0] if global_batch_size is None else global_batch_size
    if sample_weight is not None:
        weights = math.cast(sample_weight, losses.dtype)
        # A last axis of one on either side is not broadcast against the batch.
        if weights.shape.ndims and losses.shape.ndims:
            extra = weights.shape.ndims - losses.shape.ndims
            weights = array.squeeze(weights, [-1]) if extra == 1 else weights[..., None] if extra == -1 else weights
        losses = losses * weights
    return math.reduce_sum(losses) / math.cast(count, losses.dtype)
