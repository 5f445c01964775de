"""`tf.test.compute_gradient`: a Jacobian from the graph's gradients, beside one from finite differences."""

from typing import Any

import numpy as np

import rayflow as tf


def _jacobians(x: Any, value: np.ndarray, y: Any, y_shape: Any, delta: float, feeds: Any) -> tuple[Any, Any]:
    if not (x.dtype.is_floating and y.dtype.is_floating):
        raise TypeError(f"Gradients are checked for floats, not for {x.dtype.name} and {y.dtype.name}.")
    weights = tf.placeholder(y.dtype, y_shape)
    gradient = tf.convert_to_tensor(tf.gradients(y, x, weights, unconnected_gradients="zero")[0])
    computed = np.zeros((value.size, int(np.prod(y_shape))), value.dtype)
    estimated = np.zeros_like(computed)
    for column in range(computed.shape[1]):
        chosen = np.eye(1, computed.shape[1], column).reshape(y_shape)
        computed[:, column] = gradient.eval({**feeds, x: value, weights: chosen}).ravel()
    for row in range(value.size):
        step = delta * np.eye(1, value.size, row).reshape(value.shape)
        above, below = (y.eval({**feeds, x: moved}) for moved in (value + step, value - step))
        estimated[row] = np.ravel(above - below) / (2 * delta)
    return computed, estimated


def compute_gradient(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> Any:
    """(computed, estimated) Jacobians of shape (x's size, y's size), or for a list `x` a list of those.

    It uses the default session. By default `x` is random in [0, 1).
    """
    for target in init_targets or ():
        target.run()
    several = isinstance(x, list)
    given = (x_init_value or [None] * len(x)) if several else [x_init_value]
    results = []
    for tensor, shape, value in zip(x if several else [x], x_shape if several else [x_shape], given, strict=True):
        value = np.random.random_sample(shape) if value is None else value
        value = np.asarray(value, tensor.dtype.as_numpy_dtype).reshape(shape)
        results.append(_jacobians(tensor, value, y, list(y_shape), delta, extra_feed_dict or {}))
    return results if several else results[0]


def compute_gradient_error(
    x: Any,
    x_shape: Any,
    y: Any,
    y_shape: Any,
    x_init_value: Any = None,
    delta: float = 1e-3,
    init_targets: Any = None,
    extra_feed_dict: Any = None,
) -> float:
    """The largest difference between the two Jacobians of `compute_gradient`."""
    pairs = compute_gradient(x, x_shape, y, y_shape, x_init_value, delta, init_targets, extra_feed_dict)
    pairs = pairs if isinstance(pairs, list) else [pairs]
    return max(float(np.abs(computed - estimated).max(initial=0)) for computed, estimated in pairs)
