"""Convolutional layers over one, two or three axes."""

from __future__ import annotations

from typing import Any

from rayflow.graph.tensors import Tensor
from rayflow.layers import by_name, utils
from rayflow.layers.base import InputSpec, as_function
from rayflow.layers.core import Affine
from rayflow.layers.utils import ZEROS
from rayflow.ops import array, nn

__all__ = [
    "Conv1D",
    "Conv2D",
    "Conv2DTranspose",
    "Conv3D",
    "Conv3DTranspose",
    "SeparableConv1D",
    "SeparableConv2D",
    "conv1d",
    "conv2d",
    "conv2d_transpose",
    "conv3d",
    "conv3d_transpose",
    "separable_conv1d",
    "separable_conv2d",
]


class _Conv(Affine):
    rank: int

    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            activation, use_bias, kernel_initializer, bias_initializer, kernel_regularizer, bias_regularizer,
            activity_regularizer, kernel_constraint, bias_constraint, trainable, name, **kwargs,
        )  # fmt: skip
        self.filters = int(filters)
        self.kernel_size = utils.normalize_tuple(kernel_size, self.rank, "kernel_size")
        self.strides = utils.normalize_tuple(strides, self.rank, "strides")
        self.dilation_rate = utils.normalize_tuple(dilation_rate, self.rank, "dilation_rate")
        if max(self.strides) > 1 and max(self.dilation_rate) > 1:
            raise ValueError(f"A layer may have strides or a dilation_rate, not both: {strides} and {dilation_rate}.")
        self.padding = utils.normalize_padding(padding, also=["causal"] if self.rank == 1 else [])
        self.data_format = utils.normalize_data_format(data_format)
        self.input_spec = InputSpec(ndim=self.rank + 2)

    def build(self, input_shape: Any) -> None:
        """Make the kernel and the bias."""
        self._add_kernel(self._input_depth(input_shape, 1 if self.data_format == "channels_first" else -1))
        self._add_bias(self.filters)
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        """Compute the outputs."""
        padding, order = self.padding.upper(), utils.convert_data_format(self.data_format, self.rank + 2)
        if padding == "CAUSAL":
            past = self.dilation_rate[0] * (self.kernel_size[0] - 1)
            inputs, padding = array.pad(inputs, utils.in_format(self.data_format, [0, 0], [[past, 0]], [0, 0])), "VALID"
        return self._finish(self._convolve(inputs, padding, order), order)

    def _add_kernel(self, depth: int) -> None:
        self.kernel = self._add_part("kernel", [*self.kernel_size, depth, self.filters])

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        raise NotImplementedError

    def _for_each_axis(self, spatial: tuple[int, ...]) -> list[int]:
        return utils.in_format(self.data_format, 1, spatial, 1)


class Conv1D(_Conv):
    """Convolution of sequences. With `padding="causal"`, no output depends on a later input."""

    rank = 1

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        return nn.conv1d(inputs, self.kernel, self.strides[0], padding, data_format=order, dilations=self.dilation_rate)


class Conv2D(_Conv):
    """Convolution of images."""

    rank = 2

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        return nn.conv2d(inputs, self.kernel, self.strides, padding, data_format=order, dilations=self.dilation_rate)


class Conv3D(_Conv):
    """Convolution of volumes."""

    rank = 3

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        strides, dilations = self._for_each_axis(self.strides), self._for_each_axis(self.dilation_rate)
        return nn.conv3d(inputs, self.kernel, strides, padding, data_format=order, dilations=dilations)


class _Transposed(_Conv):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        activation: Any = None,
        use_bias: bool = True,
        kernel_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        kernel_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        kernel_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        if max(utils.normalize_tuple(kwargs.pop("dilation_rate", 1), self.rank, "dilation_rate")) > 1:
            raise NotImplementedError("rayflow lacks a dilation_rate here. Use tf.nn.atrous_conv2d_transpose.")
        super().__init__(
            filters, kernel_size, strides, padding, data_format, 1, activation, use_bias, kernel_initializer,
            bias_initializer, kernel_regularizer, bias_regularizer, activity_regularizer, kernel_constraint,
            bias_constraint, trainable, name, **kwargs,
        )  # fmt: skip

    def _add_kernel(self, depth: int) -> None:
        self.kernel = self._add_part("kernel", [*self.kernel_size, self.filters, depth])

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        sizes = utils.all_sizes(inputs)
        axes = zip(utils.spatial_part(self.data_format, sizes), self.kernel_size, self.strides, strict=True)
        grown = [
            size * stride + (max(window - stride, 0) if padding == "VALID" else 0) for size, window, stride in axes
        ]
        shape = utils.in_format(self.data_format, sizes[0], grown, self.filters)
        transpose = nn.conv2d_transpose if self.rank == 2 else nn.conv3d_transpose
        outputs = transpose(inputs, self.kernel, shape, self._for_each_axis(self.strides), padding, order)
        outputs.set_shape([size if isinstance(size, int) else None for size in shape])
        return outputs


class Conv2DTranspose(_Transposed):
    """The transpose of a convolution of images, which enlarges them by `strides`."""

    rank = 2


class Conv3DTranspose(_Transposed):
    """The transpose of a convolution of volumes, which enlarges them by `strides`."""

    rank = 3


class _Separable(_Conv):
    def __init__(
        self,
        filters: int,
        kernel_size: Any,
        strides: Any = 1,
        padding: str = "valid",
        data_format: str = "channels_last",
        dilation_rate: Any = 1,
        depth_multiplier: int = 1,
        activation: Any = None,
        use_bias: bool = True,
        depthwise_initializer: Any = None,
        pointwise_initializer: Any = None,
        bias_initializer: Any = ZEROS,
        depthwise_regularizer: Any = None,
        pointwise_regularizer: Any = None,
        bias_regularizer: Any = None,
        activity_regularizer: Any = None,
        depthwise_constraint: Any = None,
        pointwise_constraint: Any = None,
        bias_constraint: Any = None,
        trainable: bool = True,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(
            filters, kernel_size, strides, padding, data_format, dilation_rate, activation, use_bias, None,
            bias_initializer, None, bias_regularizer, activity_regularizer, None, bias_constraint, trainable, name,
            **kwargs,
        )  # fmt: skip
        self.depth_multiplier = depth_multiplier
        self.depthwise_initializer = by_name.initializer(depthwise_initializer)
        self.pointwise_initializer = by_name.initializer(pointwise_initializer)
        self.depthwise_regularizer = by_name.regularizer(depthwise_regularizer)
        self.pointwise_regularizer = by_name.regularizer(pointwise_regularizer)
        self.depthwise_constraint = depthwise_constraint
        self.pointwise_constraint = pointwise_constraint

    def _add_kernel(self, depth: int) -> None:
        depthwise = [*self.kernel_size, depth, self.depth_multiplier]
        pointwise = [*[1] * self.rank, depth * self.depth_multiplier, self.filters]
        self.depthwise_kernel = self._add_part("depthwise_kernel", depthwise, "depthwise")
        self.pointwise_kernel = self._add_part("pointwise_kernel", pointwise, "pointwise")


class SeparableConv1D(_Separable):
    """Convolution of each channel of sequences by itself, and then a mix of the channels."""

    rank = 1

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        kernels = array.expand_dims(self.depthwise_kernel, 0), array.expand_dims(self.pointwise_kernel, 0)
        strides, rate, order = self._for_each_axis(self.strides * 2), (1, *self.dilation_rate), order.replace("W", "HW")
        return utils.as_images(
            lambda x: nn.separable_conv2d(x, *kernels, strides, padding, rate, data_format=order),
            inputs,
            self.data_format,
        )


class SeparableConv2D(_Separable):
    """Convolution of each channel of images by itself, and then a mix of the channels."""

    rank = 2

    def _convolve(self, inputs: Tensor, padding: str, order: str) -> Tensor:
        kernels, strides = (self.depthwise_kernel, self.pointwise_kernel), self._for_each_axis(self.strides)
        return nn.separable_conv2d(inputs, *kernels, strides, padding, self.dilation_rate, data_format=order)


conv1d = as_function(Conv1D, "conv1d")
conv2d = as_function(Conv2D, "conv2d")
conv3d = as_function(Conv3D, "conv3d")
conv2d_transpose = as_function(Conv2DTranspose, "conv2d_transpose")
conv3d_transpose = as_function(Conv3DTranspose, "conv3d_transpose")
separable_conv1d = as_function(SeparableConv1D, "separable_conv1d")
separable_conv2d = as_function(SeparableConv2D, "separable_conv2d")
