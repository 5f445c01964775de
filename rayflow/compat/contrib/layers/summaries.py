"""Summaries of many tensors at once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable
from typing import Any

from rayflow import summary
from rayflow.graph import dtypes
from rayflow.graph.defaults import GraphKeys, get_collection, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import math

__all__ = [
    "summarize_activation",
    "summarize_activations",
    "summarize_collection",
    "summarize_tensor",
    "summarize_tensors",
]

_Summarizer = Callable[[Any], Tensor]


def summarize_tensor(tensor: Any, tag: str | None = None) -> Tensor:
    """A summary of a scalar's value, or a histogram of anything else."""
    summarize = summary.scalar if tensor.shape.ndims == 0 else summary.histogram
    return summarize(tag or f"{tensor.op.name}_summary", tensor)


def summarize_activation(op: Tensor) -> Tensor:
    """A histogram of an activation. For a ReLU, summaries of the shares at its bounds are added too."""
    bounds = {"Relu": {"zeros": 0.0}, "Relu6": {"zeros": 0.0, "sixes": 6.0}}.get(op.op.type, {})
    for label, bound in bounds.items():
        with name_scope(None, label, [op]):
            share = math.reduce_mean(math.cast(math.equal(op, bound), dtypes.float32))
        summary.scalar(f"{op.op.name}/{label}", share)
    return summary.histogram(f"{op.op.name}/activation", op)


def summarize_tensors(tensors: Iterable[Any], summarizer: _Summarizer = summarize_tensor) -> list[Tensor]:
    """A summary of each."""
    return list(map(summarizer, tensors))


def summarize_collection(
    collection: Any, name_filter: str | None = None, summarizer: _Summarizer = summarize_tensor
) -> list[Tensor]:
    """A summary of each item of a collection whose name starts with the pattern `name_filter`."""
    return [summarizer(item) for item in get_collection(collection) if re.match(name_filter or "", item.op.name)]


def summarize_activations(
    name_filter: str | None = None, summarizer: _Summarizer = summarize_activation
) -> list[Tensor]:
    """`summarize_collection` for `GraphKeys.ACTIVATIONS`."""
    return summarize_collection(GraphKeys.ACTIVATIONS, name_filter, summarizer)
