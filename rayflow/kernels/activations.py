"""Kernels for activations, biases, softmax and the cross-entropies."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.elementwise import sigmoid
from rayflow.kernels.hot import HotLoop
from rayflow.kernels.precision import widened
from rayflow.kernels.reductions import extreme, total
from rayflow.kernels.registry import Array, kernel

# The constants with which SELU keeps its outputs at mean 0 and variance 1.
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772
# NumPy is slow to reduce along rows shorter than this.
_SHORT_ROW = 32

kernel("Relu6")(lambda x: np.minimum(np.maximum(x, 0), 6))
kernel("Softsign")(lambda x: x / (1 + np.abs(x)))
kernel("SoftplusGrad")(lambda gradient, x: gradient * sigmoid(x))
kernel("SoftsignGrad")(lambda gradient, x: gradient / np.square(1 + np.abs(x)))
kernel("Relu6Grad")(lambda gradient, x: gradient * ((x > 0) & (x < 6)))
kernel("Elu")(lambda x: np.maximum(x, 0) + np.expm1(np.minimum(x, 0)))
kernel("EluGrad")(lambda gradient, y: gradient * (np.minimum(y, 0) + 1))


@kernel("Relu")
def relu(x: Array) -> Array:
    # NumPy vectorizes a maximum only between arrays: against a scalar 0 it is four times slower.
    result = np.zeros_like(x)
    return np.maximum(x, result, out=result)


@kernel("ReluGrad")
def relu_gradient(gradient: Array, x: Array) -> Array:
    # A product, as in TensorFlow: a gradient that is not finite shows as NaN even where the unit is off.
    result = (x > 0).astype(gradient.dtype)
    result *= gradient
    return result


@kernel("LeakyRelu")
@widened
def leaky_relu(x: Array, *, alpha: float) -> Array:
    return (np.maximum if alpha <= 1 else np.minimum)(x, x * alpha)


@kernel("LeakyReluGrad")
@widened
def leaky_relu_gradient(gradient: Array, x: Array, *, alpha: float) -> Array:
    return np.where(x > 0, gradient, gradient * alpha)


@kernel("Selu")
@widened
def selu(x: Array) -> Array:
    return SELU_SCALE * (np.maximum(x, 0) + SELU_ALPHA * np.expm1(np.minimum(x, 0)))


@kernel("SeluGrad")
@widened
def selu_gradient(gradient: Array, y: Array) -> Array:
    return gradient * np.where(y < 0, y + SELU_SCALE * SELU_ALPHA, SELU_SCALE)


@kernel("Softplus")
@widened
def softplus(x: Array) -> Array:
    return np.maximum(x, 0) + np.log1p(np.exp(-np.abs(x)))


@kernel("BiasAdd")
def bias_add(value: Array, bias: Array, *, data_format: str) -> Array:
    axis = 1 if data_format == "NCHW" else -1
    if value.ndim < 2 or bias.shape != (value.shape[axis],):
        raise ValueError(
            f"A bias of shape {bias.shape} does not fit a value of shape {value.shape}. The value needs "
            f"at least two axes, and the bias is a vector with one element for each along axis {axis}."
        )
    return value + (bias if axis == -1 else bias.reshape(-1, *[1] * (value.ndim - 2)))


@kernel("BiasAddGrad")
def bias_gradient(gradient: Array, *, data_format: str) -> Array:
    axes = (0, *range(2, gradient.ndim)) if data_format == "NCHW" else tuple(range(gradient.ndim - 1))
    return total(gradient, axes)


@kernel("L2Loss")
@widened
def l2_loss(x: Array) -> Array:
    return np.add.reduce(x * x, None) / 2


def _row_maxima(logits: Array) -> Array:
    """What is taken from each row, so that no exponential overflows."""
    if not logits.ndim:
        raise ValueError("The logits are a scalar. They need an axis of classes.")
    if logits.ndim == 2 and logits.shape[1] < _SHORT_ROW:
        return extreme(np.maximum, logits.T.copy(), (0,), True, -np.inf).T
    return extreme(np.maximum, logits, (-1,), True, -np.inf)


@HotLoop
def _exponentiate(result: Array, logits: Array, maxima: Array) -> None:
    np.subtract(logits, maxima, out=result)
    np.exp(result, out=result)


@HotLoop
def _divide(x: Array, divisors: Array) -> None:
    x /= divisors


def _probabilities(logits: Array, maxima: Array) -> tuple[Array, Array]:
    """The softmax, and the sums that it was divided by."""
    result = np.empty_like(logits, order="C")
    _exponentiate(result, logits, maxima)
    sums = _row_sums(result)
    _divide(result, sums)
    return result, sums


def _row_sums(x: Array) -> Array:
    return np.add.reduce(x, -1, keepdims=True)


@kernel("Softmax")
@widened
def softmax(logits: Array) -> Array:
    return _probabilities(logits, _row_maxima(logits))[0]


@kernel("LogSoftmax")
@widened
def log_softmax(logits: Array) -> Array:
    result = logits - _row_maxima(logits)
    result -= np.log(_row_sums(np.exp(result)))
    return result


@kernel("SoftmaxCrossEntropyWithLogits")
@widened
def softmax_cross_entropy(logits: Array, labels: Array, *, xp: Any) -> tuple[Array, Array]:
    if logits.shape != labels.shape:
        try:
            logits, labels = xp.broadcast_arrays(logits, labels)
        except ValueError:
            raise ValueError(
                f"The logits have shape {logits.shape} and the labels {labels.shape}. Give each example a row of "
                "probabilities, or use sparse_softmax_cross_entropy_with_logits for class numbers."
            ) from None
    maxima = _row_maxima(logits)
    gradient, sums = _probabilities(logits, maxima)
    gradient -= labels
    return np.add.reduce(labels * (np.log(sums) - (logits - maxima)), -1), gradient


def _check_one_class_per_row(scores: Array, classes: Array) -> None:
    if not scores.ndim or classes.shape != scores.shape[:-1]:
        raise ValueError(
            f"Scores of shape {scores.shape} do not fit class numbers of shape {classes.shape}. "
            "Each example needs a row of scores and one class number."
        )


@kernel("SparseSoftmaxCrossEntropyWithLogits")
@widened
def sparse_softmax_cross_entropy(logits: Array, labels: Array, *, xp: Any) -> tuple[Array, Array]:
    _check_one_class_per_row(logits, labels)
    count, classes = labels.size, logits.shape[-1]
    flat = labels.reshape(-1)
    # Read as unsigned, a negative label is a huge one.
    if count and flat.astype(np.uint64).max() >= classes:
        wrong = flat[(flat < 0) | (flat >= classes)][0]
        raise ValueError(f"The label {wrong} is outside the valid range [0, {classes}). Number the classes from 0.")
    rows, labelled = logits.reshape(count, classes), xp.arange(count) * classes + flat
    maxima = _row_maxima(rows)
    gradient, sums = _probabilities(rows, maxima)
    gradient.reshape(-1)[labelled] -= 1
    losses = np.log(sums[:, 0]) - (rows.take(labelled) - maxima[:, 0])
    return losses.reshape(labels.shape), gradient.reshape(logits.shape)


@kernel("InTopKV2")
def in_top_k(predictions: Array, targets: Array, k: Array, *, xp: Any) -> Array:
    _check_one_class_per_row(predictions, targets)
    valid = (targets >= 0) & (targets < predictions.shape[1])
    scores = predictions[xp.arange(len(targets)), targets * valid]
    return valid & np.isfinite(predictions).all(1) & ((predictions > scores[:, None]).sum(1) < k)
