"""The helpers for shapes in `tensor_shape` and `array_ops`."""

from typing import Any

import rayflow as tf


def shape_internal(input: Any, name: str | None = None, optimize: bool = True, out_type: Any = tf.int32) -> tf.Tensor:
    """`tf.shape`. `optimize` changes no result."""
    return tf.shape(input, name, out_type)


def as_shape(shape: Any) -> tf.TensorShape:
    """`shape` as a TensorShape."""
    return tf.TensorShape(shape)


def scalar() -> tf.TensorShape:
    """The shape of rank 0."""
    return tf.TensorShape([])


def vector(length: Any) -> tf.TensorShape:
    """A shape of rank 1."""
    return tf.TensorShape([length])


def matrix(rows: Any, cols: Any) -> tf.TensorShape:
    """A shape of rank 2."""
    return tf.TensorShape([rows, cols])


def unknown_shape(rank: int | None = None, ndims: int | None = None) -> tf.TensorShape:
    """A shape of which at most the rank is known."""
    rank = ndims if rank is None else rank
    return tf.TensorShape(None if rank is None else [None] * rank)
