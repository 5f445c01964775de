"""What programs that register gradients of their own import from `tensorflow.python`."""

from types import SimpleNamespace
from typing import Any

import rayflow as tf
from rayflow.graph.registry import USER_GRADIENTS

# Programs look a name up in `_gradient_registry._registry` before they register it.
gradient_registry = SimpleNamespace(_registry=USER_GRADIENTS)


def relu_grad(gradients: Any, features: Any, name: str | None = None) -> tf.Tensor:
    """`gradients` where `features` is positive, and zero elsewhere."""
    return tf.where(tf.greater(features, 0), gradients, tf.zeros_like(gradients), name=name or "ReluGrad")


def max_pool_grad(
    orig_input: Any,
    orig_output: Any,
    grad: Any,
    ksize: Any,
    strides: Any,
    padding: str | bytes,
    data_format: str | bytes = "NHWC",
    name: str | None = None,
) -> tf.Tensor:
    """`grad`, moved to the places in `orig_input` that `max_pool` took its values from."""
    with tf.name_scope(name, "MaxPoolGrad", [orig_input, grad]):
        images = tf.identity(orig_input)
        pooled = tf.nn.max_pool(images, ksize, strides, tf.compat.as_str(padding), tf.compat.as_str(data_format))
        return tf.gradients(pooled, images, grad)[0]
