"""Losses over many classes that score only the true ones and a few drawn at random."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.nn.activations import softplus
from rayflow.ops.nn.candidates import compute_accidental_hits, log_uniform_candidate_sampler
from rayflow.ops.nn.classes import softmax_cross_entropy_with_logits_v2
from rayflow.ops.nn.embeddings import embedding_lookup

__all__ = ["nce_loss", "sampled_softmax_loss"]


def _logits(
    weights: Any, biases: Any, labels: Any, inputs: Any, num_sampled: int, num_classes: int, num_true: int,
    sampled_values: Any, remove_accidental_hits: bool, partition_strategy: str, seed: int | None = None,
) -> tuple[Tensor, Tensor]:  # fmt: skip
    """The logits of the true and of the drawn classes, less the logarithm of how often each is expected to be drawn."""
    labels = math.cast(labels, dtypes.int64)
    if labels.shape.ndims not in (None, 2):
        raise ValueError(f"The labels of a sampled loss must have shape [batch, num_true], not {labels.shape}.")
    if sampled_values is None:
        sampled_values = log_uniform_candidate_sampler(labels, num_true, num_sampled, True, num_classes, seed)
    sampled, *expected_counts = map(stop_gradient, sampled_values)
    sampled, inputs = math.cast(sampled, dtypes.int64), convert_to_tensor(inputs, name="inputs")

    # One lookup in each table, so that each shard is asked once.
    ids, parts = array.concat([array.reshape(labels, [-1]), sampled], 0), [array.size(labels), array.size(sampled)]
    (true_rows, drawn_rows), (true_biases, drawn_biases) = (
        array.split(math.cast(embedding_lookup(table, ids, partition_strategy), inputs.dtype), parts)
        for table in (weights, biases)
    )
    true_offsets, drawn_offsets = (math.log(math.cast(counts, inputs.dtype)) for counts in expected_counts)
    true_rows = array.reshape(true_rows, [-1, num_true, array.shape(inputs)[1]])
    true = math.reduce_sum(inputs[:, None] * true_rows, 2) + (array.reshape(true_biases, [-1, num_true]) - true_offsets)
    drawn = math.matmul(inputs, drawn_rows, transpose_b=True) + (drawn_biases - drawn_offsets)
    if remove_accidental_hits:
        rows, places, _ = compute_accidental_hits(labels, sampled, num_true)
        hits = array.stack([rows, math.cast(places, dtypes.int32)], 1)
        is_hit = array.scatter_nd(hits, array.ones_like(rows), array.shape(drawn)) > 0
        drawn = array.where_v2(is_hit, max(drawn.dtype.min, dtypes.float32.min), drawn)
    return true, drawn


def nce_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = False,
    partition_strategy: str = "mod",
    name: str | None = "nce_loss",
) -> Tensor:
    """Noise-contrastive estimation: for each example, the logistic loss of telling its classes from drawn ones.

    `weights` and `biases` have a row for each class, and may be shards, as for `embedding_lookup`. The classes are
    drawn by `log_uniform_candidate_sampler` unless `sampled_values` gives another sampler's result.
    """
    with name_scope(name, "nce_loss", [inputs, labels]):
        true, drawn = _logits(
            weights, biases, labels, inputs, num_sampled, num_classes, num_true,
            sampled_values, remove_accidental_hits, partition_strategy,
        )  # fmt: skip
        # Each true class has the label 1 / num_true, and each drawn one 0.
        of_true = softplus(-true) if num_true == 1 else softplus(true) - true / num_true
        return math.reduce_sum(of_true, 1) + math.reduce_sum(softplus(drawn), 1)


def sampled_softmax_loss(
    weights: Any,
    biases: Any,
    labels: Any,
    inputs: Any,
    num_sampled: int,
    num_classes: int,
    num_true: int = 1,
    sampled_values: Any = None,
    remove_accidental_hits: bool = True,
    partition_strategy: str = "mod",
    name: str | None = "sampled_softmax_loss",
    seed: int | None = None,
) -> Tensor:
    """For each example, the softmax cross-entropy over its true classes and drawn ones. See `nce_loss`."""
    with name_scope(name, "sampled_softmax_loss", [inputs, labels]):
        true, drawn = _logits(
            weights, biases, labels, inputs, num_sampled, num_classes, num_true,
            sampled_values, remove_accidental_hits, partition_strategy, seed,
        )  # fmt: skip
        targets = array.concat([array.ones_like(true) / num_true, array.zeros_like(drawn)], 1)
        return softmax_cross_entropy_with_logits_v2(stop_gradient(targets), array.concat([true, drawn], 1))
