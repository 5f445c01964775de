"""The cross-entropy of predicted sequences."""

from __future__ import annotations

import inspect
from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, nn
from rayflow.ops.callables import accepts
from rayflow.ops.variables import get_variable_scope, variable_scope

__all__ = ["model_with_buckets", "sequence_loss", "sequence_loss_by_example"]


def _step_loss(function: Any, logits: Any, labels: Any) -> Tensor:
    if function is None:
        return nn.sparse_softmax_cross_entropy_with_logits(labels=array.reshape(labels, [-1]), logits=logits)
    if accepts(function, "labels") and accepts(function, "logits"):
        return function(labels=labels, logits=logits)
    # Early versions passed the two by position, and TF 1.0 swapped them, so only the names tell what is expected.
    labels_first = next(iter(inspect.signature(function).parameters)).startswith(("label", "target"))
    return function(labels, logits) if labels_first else function(logits, labels)


def sequence_loss_by_example(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    """Each example's weighted mean, or sum, of the steps' losses: `softmax_loss_function(labels, logits)`."""
    if not len(logits) == len(targets) == len(weights):
        raise ValueError(
            f"There are {len(logits)} steps of logits, {len(targets)} of targets, {len(weights)} of weights."
        )
    with name_scope(name, "sequence_loss_by_example", list(logits)):
        steps = zip(logits, targets, weights, strict=True)
        total = math.add_n([_step_loss(softmax_loss_function, x, labels) * weight for x, labels, weight in steps])
        return total / (math.add_n(list(weights)) + 1e-12) if average_across_timesteps else total


def sequence_loss(
    logits: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Any = None,
    name: str | None = None,
) -> Tensor:
    """The mean, or sum, of `sequence_loss_by_example`."""
    with name_scope(name, "sequence_loss", list(logits)):
        each = sequence_loss_by_example(logits, targets, weights, average_across_timesteps, softmax_loss_function)
        total = math.reduce_sum(each)
        return total / math.cast(array.shape(targets[0])[0], total.dtype) if average_across_batch else total


def model_with_buckets(
    encoder_inputs: Sequence[Any],
    decoder_inputs: Sequence[Any],
    targets: Sequence[Any],
    weights: Sequence[Any],
    buckets: Sequence[tuple[int, int]],
    seq2seq: Callable[[Any, Any], Any],
    softmax_loss_function: Any = None,
    per_example_loss: bool = False,
    name: str | None = None,
) -> tuple[list[Any], list[Tensor]]:
    """The outputs and the loss of `seq2seq` for each bucket, a pair of lengths. All share their Variables."""
    longest_input, longest_output = buckets[-1]
    if len(encoder_inputs) < longest_input or min(len(targets), len(weights)) < longest_output:
        raise ValueError(
            f"The last bucket needs {longest_input} encoder inputs, and {longest_output} targets and weights."
        )
    loss = sequence_loss_by_example if per_example_loss else sequence_loss
    outputs, losses = [], []
    with name_scope(name, "model_with_buckets", list(encoder_inputs)):
        for at, (read, written) in enumerate(buckets):
            with variable_scope(get_variable_scope(), reuse=at > 0):
                logits, _ = seq2seq(encoder_inputs[:read], decoder_inputs[:written])
                outputs.append(logits)
                losses.append(
                    loss(logits, targets[:written], weights[:written], softmax_loss_function=softmax_loss_function)
                )
    return outputs, losses
