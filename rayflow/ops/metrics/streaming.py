"""What every metric is made of: running totals in local Variables, and a formula over them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, variables
from rayflow.ops.basic import identity
from rayflow.ops.losses.weights import of_one_rank, weights_for

Metric: TypeAlias = tuple[Tensor, Tensor]


class Total(NamedTuple):
    """A running total, and its value once the batch has been added."""

    variable: variables.Variable
    updated: Tensor


def running_total(name: str, of_batch: Tensor, shape: Any = ()) -> Total:
    """A local Variable that starts at zero, and to which `of_batch` is added."""
    keys = [GraphKeys.LOCAL_VARIABLES, GraphKeys.METRIC_VARIABLES]
    variable = variables.Variable(lambda: array.zeros(shape, of_batch.dtype), False, keys, name=name)
    return Total(variable, variables.assign_add(variable, of_batch))


def published(value: Tensor, update: Tensor, metrics_collections: Any, updates_collections: Any) -> Metric:
    """The pair, each added to its collections."""
    value.graph.add_to_collections(metrics_collections or (), value)
    value.graph.add_to_collections(updates_collections or (), update)
    return value, update


def metric(formula: Callable[..., Tensor], totals: Sequence[Total], *collections: Any) -> Metric:
    """`formula` of the totals as they are, and as they are after the update."""
    value = identity(formula(*[identity(total.variable) for total in totals]), name="value")
    return published(value, identity(formula(*[total.updated for total in totals]), name="update_op"), *collections)


def itself(total: Tensor) -> Tensor:
    """The formula of a metric that is a count."""
    return total


def paired(labels: Any, predictions: Any) -> tuple[Tensor, Tensor]:
    """Labels and predictions of one shape, of which either may come with a last axis of size 1."""
    labels, predictions = of_one_rank(labels, predictions)
    if not labels.shape.is_compatible_with(predictions.shape):
        raise ValueError(f"The labels and predictions need one shape, not {labels.shape} and {predictions.shape}.")
    return labels, predictions


def weighted(values: Tensor, weights: Any) -> Tensor:
    """`values` as float32, times their weights if they have any."""
    values = math.cast(values, dtypes.float32)
    return values if weights is None else values * weights_for(weights, values)
