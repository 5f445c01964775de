"""Contrib's layers with weights. Each is a linear map, then a bias or else a normalizer, then by default a ReLU."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any

from rayflow import layers
from rayflow.compat.contrib.framework.arg_scopes import add_arg_scope
from rayflow.compat.contrib.layers.building import data_format_of, finished, layer_scope
from rayflow.compat.contrib.layers.initializers import xavier_initializer
from rayflow.graph.tensors import Tensor
from rayflow.layers.utils import ZEROS
from rayflow.ops import array, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import get_variable

__all__ = [
    "bias_add",
    "conv1d",
    "conv2d",
    "conv2d_in_plane",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "convolution",
    "convolution1d",
    "convolution2d",
    "convolution2d_in_plane",
    "convolution2d_transpose",
    "convolution3d",
    "convolution3d_transpose",
    "elu",
    "fully_connected",
    "linear",
    "relu",
    "relu6",
    "separable_conv2d",
    "separable_convolution2d",
]

_XAVIER = xavier_initializer()


def _apply(
    make: Callable[..., layers.Layer],
    default_scope: str,
    inputs: Any,
    activation_fn: Any,
    normalizer_fn: Any,
    normalizer_params: Any,
    weights_initializer: Any,
    weights_regularizer: Any,
    biases_initializer: Any,
    biases_regularizer: Any,
    reuse: Any,
    variables_collections: Any,
    outputs_collections: Any,
    trainable: bool,
    scope: Any,
    kernel: str = "kernel",
) -> Tensor:
    """Make one of `tf.layers` from contrib's arguments, and apply it. `kernel` is its name for the weights."""
    with layer_scope(scope, default_scope, inputs, reuse, variables_collections, renames=True) as opened:
        layer = make(
            use_bias=not normalizer_fn and biases_initializer is not None,
            bias_initializer=biases_initializer,
            bias_regularizer=biases_regularizer,
            trainable=trainable,
            name=opened.name,
            _scope=opened,
            **{f"{kernel}_initializer": weights_initializer, f"{kernel}_regularizer": weights_regularizer},
        )
        outputs = layer(convert_to_tensor(inputs))
        if normalizer_fn:
            outputs = normalizer_fn(outputs, **(normalizer_params or {}))
        return finished(outputs, opened, activation_fn, outputs_collections)


@add_arg_scope
def fully_connected(
    inputs: Any,
    num_outputs: int,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """A dense layer along the last axis. With `biases_initializer=None` it has no bias."""
    try:
        make = functools.partial(layers.Dense, operator.index(num_outputs))
    except TypeError:
        raise ValueError(f"num_outputs must be an integer, not {num_outputs!r}.") from None
    return _apply(
        make, "fully_connected", inputs,
        activation_fn, normalizer_fn, normalizer_params, weights_initializer, weights_regularizer,
        biases_initializer, biases_regularizer, reuse, variables_collections, outputs_collections, trainable, scope,
    )  # fmt: skip


def _convolution(name: str, rank: int | None) -> Callable[..., Tensor]:
    def convolve(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        rate: Any = 1,
        activation_fn: Any = nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = _XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
        conv_dims: int | None = rank,
    ) -> Tensor:
        """A convolutional layer, over as many axes as the inputs have between the batch and the channels."""
        inputs = convert_to_tensor(inputs)
        kind = {3: layers.Conv1D, 4: layers.Conv2D, 5: layers.Conv3D}.get(inputs.shape.ndims)
        if kind is None or conv_dims not in (None, kind.rank):
            raise ValueError(f"{name} needs inputs of rank {conv_dims + 2 if conv_dims else '3 to 5'}: {inputs}.")
        make = functools.partial(kind, num_outputs, kernel_size, stride, padding, data_format_of(data_format), rate)
        return _apply(
            make, "Conv", inputs,
            activation_fn, normalizer_fn, normalizer_params, weights_initializer, weights_regularizer,
            biases_initializer, biases_regularizer, reuse, variables_collections, outputs_collections, trainable, scope,
        )  # fmt: skip

    convolve.__name__ = convolve.__qualname__ = name
    return add_arg_scope(convolve)


def _transposed(name: str, kind: Any) -> Callable[..., Tensor]:
    def convolve(
        inputs: Any,
        num_outputs: int,
        kernel_size: Any,
        stride: Any = 1,
        padding: str = "SAME",
        data_format: str | None = None,
        activation_fn: Any = nn.relu,
        normalizer_fn: Any = None,
        normalizer_params: Any = None,
        weights_initializer: Any = _XAVIER,
        weights_regularizer: Any = None,
        biases_initializer: Any = ZEROS,
        biases_regularizer: Any = None,
        reuse: Any = None,
        variables_collections: Any = None,
        outputs_collections: Any = None,
        trainable: bool = True,
        scope: Any = None,
    ) -> Tensor:
        """The transpose of a convolutional layer, which enlarges the inputs by `stride`."""
        make = functools.partial(kind, num_outputs, kernel_size, stride, padding, data_format_of(data_format))
        return _apply(
            make, f"Conv{kind.rank}d_transpose", inputs,
            activation_fn, normalizer_fn, normalizer_params, weights_initializer, weights_regularizer,
            biases_initializer, biases_regularizer, reuse, variables_collections, outputs_collections, trainable, scope,
        )  # fmt: skip

    convolve.__name__ = convolve.__qualname__ = name
    return add_arg_scope(convolve)


class _Depthwise(layers.Conv2D):
    """Convolves each channel by itself, into `filters` channels."""

    def _add_kernel(self, depth: int) -> None:
        self.kernel = self._add_part("depthwise_kernel", [*self.kernel_size, depth, self.filters], "kernel")

    def _add_bias(self, size: int) -> None:
        super()._add_bias(size * self.kernel.shape[2].value)

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        strides = self._for_each_axis(self.strides)
        return nn.depthwise_conv2d(inputs, self.kernel, strides, padding, self.dilation_rate, data_format=order)


class _InPlane(layers.Conv2D):
    """Convolves each channel by itself, all with one kernel."""

    def _add_kernel(self, depth: int) -> None:
        self.kernel, self.filters = self._add_part("kernel", [*self.kernel_size, 1, 1]), depth

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        kernel = array.tile(self.kernel, [1, 1, self.filters, 1])
        return nn.depthwise_conv2d(inputs, kernel, self._for_each_axis(self.strides), padding)


@add_arg_scope
def separable_convolution2d(
    inputs: Any,
    num_outputs: int | None,
    kernel_size: Any,
    depth_multiplier: int = 1,
    stride: Any = 1,
    padding: str = "SAME",
    data_format: str = "NHWC",
    rate: Any = 1,
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    pointwise_initializer: Any = None,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """Convolution of each channel by itself, and then, unless `num_outputs` is None, a mix of the channels."""
    window = kernel_size, stride, padding, data_format_of(data_format), rate
    make: Any = functools.partial(_Depthwise, depth_multiplier, *window)
    if num_outputs is not None:
        make = functools.partial(
            layers.SeparableConv2D, num_outputs, *window, depth_multiplier,
            pointwise_initializer=pointwise_initializer or weights_initializer,
            pointwise_regularizer=weights_regularizer,
        )  # fmt: skip
    return _apply(
        make, "SeparableConv2d", inputs,
        activation_fn, normalizer_fn, normalizer_params, weights_initializer, weights_regularizer,
        biases_initializer, biases_regularizer, reuse, variables_collections, outputs_collections, trainable, scope,
        kernel="kernel" if num_outputs is None else "depthwise",
    )  # fmt: skip


@add_arg_scope
def convolution2d_in_plane(
    inputs: Any,
    kernel_size: Any,
    stride: Any = 1,
    padding: str = "SAME",
    activation_fn: Any = nn.relu,
    normalizer_fn: Any = None,
    normalizer_params: Any = None,
    weights_initializer: Any = _XAVIER,
    weights_regularizer: Any = None,
    biases_initializer: Any = ZEROS,
    biases_regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
) -> Tensor:
    """Convolution of each channel by itself, all with one kernel."""
    make = functools.partial(_InPlane, 1, kernel_size, stride, padding)
    return _apply(
        make, "ConvInPlane", inputs,
        activation_fn, normalizer_fn, normalizer_params, weights_initializer, weights_regularizer,
        biases_initializer, biases_regularizer, reuse, variables_collections, outputs_collections, trainable, scope,
    )  # fmt: skip


@add_arg_scope
def bias_add(
    inputs: Any,
    activation_fn: Any = None,
    initializer: Any = ZEROS,
    regularizer: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """The inputs plus a Variable with an element for each channel."""
    with layer_scope(scope, "BiasAdd", inputs, reuse, variables_collections) as opened:
        inputs = convert_to_tensor(inputs)
        channels = inputs.shape[1 if data_format_of(data_format) == "channels_first" else -1]
        biases = get_variable("biases", [channels], inputs.dtype, initializer, regularizer, trainable)
        return finished(nn.bias_add(inputs, biases, data_format), opened, activation_fn, outputs_collections)


convolution = _convolution("convolution", None)
conv1d = convolution1d = _convolution("convolution1d", 1)
conv2d = convolution2d = _convolution("convolution2d", 2)
conv3d = convolution3d = _convolution("convolution3d", 3)
conv2d_transpose = convolution2d_transpose = _transposed("convolution2d_transpose", layers.Conv2DTranspose)
conv3d_transpose = convolution3d_transpose = _transposed("convolution3d_transpose", layers.Conv3DTranspose)
conv2d_in_plane = convolution2d_in_plane
separable_conv2d = separable_convolution2d
elu = functools.partial(fully_connected, activation_fn=nn.elu)
linear = functools.partial(fully_connected, activation_fn=None)
relu = functools.partial(fully_connected, activation_fn=nn.relu)
relu6 = functools.partial(fully_connected, activation_fn=nn.relu6)
