"""Dense layers, dropout and flattening."""

from __future__ import annotations

from math import prod
from typing import Any

from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.layers import by_name, utils
from rayflow.layers.base import InputSpec, Layer, as_function
from rayflow.layers.utils import ZEROS
from rayflow.ops import array, basic, math, nn
from rayflow.ops.build import convert_to_tensor

__all__ = ["Dense", "Dropout", "Flatten", "dense", "dropout", "flatten"]


class Affine(Layer):
    """A layer that computes `activation(linear(inputs) + bias)`, for some linear map with a `kernel`."""

    def __init__(
        self,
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
        super().__init__(trainable, name, activity_regularizer=activity_regularizer, **kwargs)
        self.activation = by_name.activation(activation)
        self.use_bias = use_bias
        self.kernel_initializer = by_name.initializer(kernel_initializer)
        self.bias_initializer = by_name.initializer(bias_initializer)
        self.kernel_regularizer = by_name.regularizer(kernel_regularizer)
        self.bias_regularizer = by_name.regularizer(bias_regularizer)
        self.kernel_constraint = kernel_constraint
        self.bias_constraint = bias_constraint

    def _input_depth(self, input_shape: Any, axis: int) -> int:
        """The size of the axis that the kernel takes, which later inputs must share."""
        depth = TensorShape(input_shape)[axis].value
        if depth is None:
            raise ValueError(
                f"Layer {self.name} needs to know the size of axis {axis} of its inputs, whose shape is {input_shape}. "
                "Give it with set_shape or tf.reshape."
            )
        if self.dtype and self.dtype.startswith(("int", "uint", "bool", "string")):
            raise TypeError(f"Layer {self.name} needs floats, not {self.dtype}. Convert its inputs with tf.cast.")
        self.input_spec = InputSpec(ndim=self.input_spec.ndim, min_ndim=2, axes={axis: depth})
        return depth

    def _add_part(self, name: str, shape: Any, part: str | None = None) -> Any:
        """A Variable with the initializer, regularizer and constraint that were given for `part`."""
        keys = ("initializer", "regularizer", "constraint")
        return self.add_weight(name, shape, **{key: getattr(self, f"{part or name}_{key}") for key in keys})

    def _add_bias(self, size: int) -> None:
        self.bias = self._add_part("bias", [size]) if self.use_bias else None

    def _finish(self, outputs: Tensor, data_format: str | None = None) -> Tensor:
        if self.use_bias:
            outputs = nn.bias_add(outputs, self.bias, data_format)
        return outputs if self.activation is None else self.activation(outputs)


class Dense(Affine):
    """`activation(inputs @ kernel + bias)`, along the last axis."""

    def __init__(
        self,
        units: int,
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
        self.units = int(units)
        self.input_spec = InputSpec(min_ndim=2)

    def build(self, input_shape: Any) -> None:
        """Make `kernel` and `bias`."""
        self.kernel = self._add_part("kernel", [self._input_depth(input_shape, -1), self.units])
        self._add_bias(self.units)
        self.built = True

    def call(self, inputs: Any) -> Tensor:
        """Compute the outputs."""
        if inputs.shape.ndims == 2:
            return self._finish(math.matmul(math.cast(inputs, self.kernel.dtype), self.kernel))
        # One large product is much faster than a batch of small ones.
        rows = math.matmul(array.reshape(inputs, [-1, self.kernel.shape[0].value]), self.kernel)
        return self._finish(array.reshape(rows, [*utils.all_sizes(inputs)[:-1], self.units], name="Tensordot"))


class Dropout(Layer):
    """In training, zeroes a share `rate` of the inputs and scales up the rest. Otherwise, changes nothing."""

    def __init__(
        self, rate: Any = 0.5, noise_shape: Any = None, seed: int | None = None, name: Any = None, **kwargs: Any
    ) -> None:
        super().__init__(name=name, **kwargs)
        self.rate = rate
        self.noise_shape = noise_shape
        self.seed = seed

    def call(self, inputs: Any, training: Any = False) -> Tensor:
        """Compute the outputs. `training` is a bool, or a tensor that holds one."""
        return utils.smart_cond(
            False if training is None else training,
            lambda: nn.dropout(inputs, noise_shape=self.noise_shape, seed=self.seed, rate=self.rate),
            lambda: basic.identity(inputs),
        )


class Flatten(Layer):
    """Makes one row of each example. Channels that come first are moved to the end beforehand."""

    def __init__(self, data_format: str | None = None, **kwargs: Any) -> None:
        super().__init__(**kwargs)
        self.data_format = utils.normalize_data_format(data_format)
        self.input_spec = InputSpec(min_ndim=1)

    def call(self, inputs: Any) -> Tensor:
        """Compute the outputs."""
        if self.data_format == "channels_first" and inputs.shape.ndims > 2:
            inputs = array.transpose(inputs, [0, *range(2, inputs.shape.ndims), 1])
        example = inputs.shape[1:]
        if example.is_fully_defined() and (width := prod(example.as_list())):
            return array.reshape(inputs, [-1, width])
        return array.reshape(inputs, [array.size_along(inputs, 0), -1])


dense = as_function(Dense, "dense")


def dropout(
    inputs: Any,
    rate: Any = 0.5,
    noise_shape: Any = None,
    seed: int | None = None,
    training: Any = False,
    name: str | None = None,
) -> Tensor:
    """Make a `Dropout` layer and apply it to `inputs`."""
    return Dropout(rate, noise_shape, seed, name)(convert_to_tensor(inputs), training=training)


def flatten(inputs: Any, name: str | None = None, data_format: str = "channels_last") -> Tensor:
    """Make a `Flatten` layer and apply it to `inputs`."""
    return Flatten(data_format, name=name)(convert_to_tensor(inputs))
