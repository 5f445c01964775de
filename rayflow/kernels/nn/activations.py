"""Kernels for activations, biases and the L2 loss."""

from __future__ import annotations

import numpy as np

from rayflow.kernels.math.elementwise import sigmoid
from rayflow.kernels.math.reductions import total
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# The constants with which SELU keeps its outputs at mean 0 and variance 1.
SELU_SCALE = 1.0507009873554805
SELU_ALPHA = 1.6732632423543772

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
