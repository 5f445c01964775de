"""`tf.contrib.seq2seq.sequence_loss`."""

from collections.abc import Callable
from typing import Any

import rayflow as tf


def sequence_loss(
    logits: Any,
    targets: Any,
    weights: Any,
    average_across_timesteps: bool = True,
    average_across_batch: bool = True,
    softmax_loss_function: Callable[..., Any] | None = None,
    name: str | None = None,
) -> tf.Tensor:
    """The weighted cross-entropy of [batch, time, classes] logits, averaged over either axis, both or neither."""
    with tf.name_scope(name, "sequence_loss", [logits, targets, weights]):
        logits, weights = tf.convert_to_tensor(logits), tf.convert_to_tensor(weights)
        logits.shape.assert_has_rank(3)
        rows = tf.reshape(logits, [-1, logits.shape[2].value or tf.shape(logits)[2]])
        loss_of = softmax_loss_function or tf.nn.sparse_softmax_cross_entropy_with_logits
        losses = tf.reshape(loss_of(labels=tf.reshape(targets, [-1]), logits=rows), tf.shape(weights)) * weights
        axes = [0] * average_across_batch + [1] * average_across_timesteps
        return tf.div_no_nan(tf.reduce_sum(losses, axes), tf.reduce_sum(weights, axes)) if axes else losses
