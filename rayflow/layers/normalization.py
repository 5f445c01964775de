"""Batch normalization."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.defaults import graph_of
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.layers import by_name, utils
from rayflow.layers.base import InputSpec, Layer
from rayflow.layers.utils import ONES, ZEROS
from rayflow.ops import array, basic, math, nn, variables
from rayflow.ops.build import convert_to_tensor
from rayflow.train.optimization.averages import assign_moving_average

__all__ = ["BatchNormalization", "batch_normalization"]


class BatchNormalization(Layer):
    """`gamma * (inputs - mean) / sqrt(variance + epsilon) + beta`, with one of each for each element of `axis`.

    In training the mean and variance are the batch's, and ops that move the averages towards them join
    `GraphKeys.UPDATE_OPS`. Otherwise they are those averages.

    Args:
        renorm: In training, correct the batch's statistics towards averages that move by `renorm_momentum`.
        renorm_clipping: Bounds on that correction's factor ("rmin", "rmax") and offset ("dmax").
        fused: Whether images may use `fused_batch_norm`, which averages the unbiased variance. By default, yes.
        virtual_batch_size: Normalize groups of this many examples, each by itself.
        adjustment: A function of the inputs' shape that gives a factor and an offset to apply in training.
    """

    _parameter_order = ("gamma", "beta")

    def __init__(
        self,
        axis: Any = -1,
        momentum: Any = 0.99,
        epsilon: float = 1e-3,
        center: bool = True,
        scale: bool = True,
        beta_initializer: Any = ZEROS,
        gamma_initializer: Any = ONES,
        moving_mean_initializer: Any = ZEROS,
        moving_variance_initializer: Any = ONES,
        beta_regularizer: Any = None,
        gamma_regularizer: Any = None,
        beta_constraint: Any = None,
        gamma_constraint: Any = None,
        renorm: bool = False,
        renorm_clipping: dict[str, Any] | None = None,
        renorm_momentum: Any = 0.99,
        fused: bool | None = None,
        trainable: bool = True,
        virtual_batch_size: int | None = None,
        adjustment: Any = None,
        name: Any = None,
        **kwargs: Any,
    ) -> None:
        super().__init__(trainable, name, **kwargs)
        if renorm and set(renorm_clipping or ()) - {"rmin", "rmax", "dmax"}:
            raise ValueError(f"renorm_clipping may have the keys rmin, rmax and dmax, but is {renorm_clipping}.")
        if virtual_batch_size is not None and (virtual_batch_size < 1 or adjustment is not None):
            raise ValueError("virtual_batch_size must be positive, and cannot be used with an adjustment.")
        self.axis, self.momentum, self.epsilon, self.center, self.scale = axis, momentum, epsilon, center, scale
        self.beta_initializer, self.gamma_initializer = beta_initializer, gamma_initializer
        self.moving_mean_initializer = moving_mean_initializer
        self.moving_variance_initializer = by_name.initializer(moving_variance_initializer)
        self.beta_regularizer, self.gamma_regularizer = beta_regularizer, gamma_regularizer
        self.beta_constraint, self.gamma_constraint = beta_constraint, gamma_constraint
        self.renorm, self.renorm_clipping, self.renorm_momentum = renorm, renorm_clipping or {}, renorm_momentum
        self.fused = fused is None or fused
        self.virtual_batch_size, self.adjustment = virtual_batch_size, adjustment

    def build(self, input_shape: Any) -> None:
        """Make `gamma`, `beta` and the moving averages."""
        shape = self._settle_axes(TensorShape(input_shape))
        dtype = dtypes.as_dtype(self.dtype or dtypes.float32)
        dtype = dtypes.float32 if dtype.size < 4 else dtype  # Sums of halves would lose too much.

        def average(name: str, initializer: Any) -> Any:
            return self.add_weight(name, shape, dtype, initializer, trainable=False)

        def first_stddev(*args: Any, **kwargs: Any) -> Tensor:
            return math.sqrt(self.moving_variance_initializer(*args, **kwargs))

        options = {
            "gamma": self.scale and (self.gamma_initializer, self.gamma_regularizer, True, self.gamma_constraint),
            "beta": self.center and (self.beta_initializer, self.beta_regularizer, True, self.beta_constraint),
        }
        made = {key: self.add_weight(key, shape, dtype, *how) for key in self._parameter_order if (how := options[key])}
        self.gamma, self.beta = made.get("gamma"), made.get("beta")
        # The averages are assigned to, which a partitioned Variable cannot be.
        assert self._scope is not None
        partitioner, self._scope.partitioner = self._scope.partitioner, None
        self.moving_mean = average("moving_mean", self.moving_mean_initializer)
        self.moving_variance = average("moving_variance", self.moving_variance_initializer)
        if self.renorm:
            self.moving_stddev = average("moving_stddev", first_stddev)
            self.renorm_mean = average("renorm_mean", self.moving_mean_initializer)
            self.renorm_stddev = average("renorm_stddev", first_stddev)
        self._scope.partitioner = partitioner
        self.built = True

    def _settle_axes(self, input_shape: TensorShape) -> list[Any]:
        """Check `axis` against the inputs, and give the shape of the Variables."""
        rank = input_shape.ndims
        if not rank:
            raise ValueError(f"Layer {self.name} needs inputs of known rank. Give it with set_shape or tf.reshape.")
        axes = [axis + rank if axis < 0 else axis for axis in np.atleast_1d(self.axis).tolist()]
        if len(set(axes) & set(range(rank))) < len(axes) or (self.virtual_batch_size and 0 in axes):
            raise ValueError(f"axis={self.axis} does not name distinct feature axes of inputs of shape {input_shape}.")
        sizes = {axis: input_shape[axis].value for axis in axes}
        if None in sizes.values():
            raise ValueError(f"Layer {self.name} needs to know the size of axis {self.axis} in {input_shape}.")
        self.axis, self.input_spec = axes, InputSpec(ndim=rank, axes=sizes)
        plain = not self.renorm and self.virtual_batch_size is None and self.adjustment is None
        self.fused = self.fused and plain and rank == 4 and axes in ([1], [3])
        self._broadcast_shape = [1] * bool(self.virtual_batch_size) + [sizes.get(axis, 1) for axis in range(rank)]
        return list(sizes.values()) if len(axes) == 1 and not self.virtual_batch_size else self._broadcast_shape

    def call(self, inputs: Any, training: Any = False) -> Tensor:
        """Compute the outputs. `training` is a bool, or a tensor that holds one."""
        training = False if training is None else training
        normalize = self._fused if self.fused else self._unfused
        # Outside training the statistics are the averages themselves, so the updates then change nothing.
        outputs, mean, variance = utils.smart_cond(
            training, lambda: normalize(inputs, True), lambda: normalize(inputs, False)
        )
        outputs.set_shape(inputs.shape)
        if utils.constant_value(training) is not False:
            self.add_update(self._updates(mean, variance, training))
        return outputs

    def _fused(self, x: Tensor, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        shape, dtype = self.moving_mean.shape, self.moving_mean.dtype
        gamma = array.ones(shape, dtype) if self.gamma is None else self.gamma
        beta = array.zeros(shape, dtype) if self.beta is None else self.beta
        mean, variance = (None, None) if training else (self.moving_mean, self.moving_variance)
        order = "NCHW" if self.axis == [1] else "NHWC"
        y, mean, variance = nn.fused_batch_norm(x, gamma, beta, mean, variance, self.epsilon, order, training)
        return (y, mean, variance) if training else (y, self.moving_mean, self.moving_variance)

    def _unfused(self, inputs: Tensor, training: bool) -> tuple[Tensor, Tensor, Tensor]:
        x = math.cast(inputs, self.moving_mean.dtype)
        kept = self.axis
        if self.virtual_batch_size:
            x = array.reshape(x, [self.virtual_batch_size, -1, *utils.all_sizes(x)[1:]])
            kept = [1, *(axis + 1 for axis in kept)]
        over = [axis for axis in range(len(x.shape)) if axis not in kept]
        mean, variance = self.moving_mean, self.moving_variance
        if training:
            mean, variance = self._moments(x, over, keep_dims=len(kept) > 1)
        scale, offset = self._spread(self.gamma), self._spread(self.beta)
        if training and self.adjustment:
            scale, offset = _composed(self.adjustment(array.shape(x)), scale, offset)
        if training and self.renorm:
            scale, offset = _composed(map(self._spread, self._correction(mean, variance)), scale, offset)
        y = nn.batch_normalization(x, self._spread(mean), self._spread(variance), offset, scale, self.epsilon)
        if self.virtual_batch_size:
            y = array.reshape(y, array.shape(inputs))
            mean, variance = (math.reduce_mean(statistic, 1, keepdims=True) for statistic in (mean, variance))
        return math.cast(y, inputs.dtype), mean, variance

    def _moments(self, x: Tensor, axes: list[int], keep_dims: bool) -> Any:
        return nn.moments(x, axes, keep_dims=keep_dims)

    def _spread(self, vector: Any) -> Any:
        """Something with a value for each feature, shaped to broadcast against the inputs."""
        if vector is None or vector.shape.ndims > 1 or self.axis == [len(self._broadcast_shape) - 1]:
            return vector
        return array.reshape(vector, self._broadcast_shape)

    def _correction(self, mean: Tensor, variance: Tensor) -> tuple[Tensor, Tensor]:
        """The factor and offset that turn normalizing by the batch into normalizing by renorm's averages."""
        bounds = self.renorm_clipping
        stddev = math.maximum(self.renorm_stddev, self.epsilon**0.5)
        factor, offset = math.sqrt(variance + self.epsilon) / stddev, (mean - self.renorm_mean) / stddev
        if bounds.get("rmin") is not None:
            factor = math.maximum(factor, bounds["rmin"])
        if bounds.get("rmax") is not None:
            factor = math.minimum(factor, bounds["rmax"])
        if bounds.get("dmax") is not None:
            offset = math.clip_by_value(offset, -bounds["dmax"], bounds["dmax"])
        return basic.stop_gradient(factor), basic.stop_gradient(offset)

    def _updates(self, mean: Tensor, variance: Tensor, training: Any) -> list[Tensor]:
        def move(average: Any, value: Tensor, momentum: Any = self.momentum) -> Tensor:
            return assign_moving_average(average, value, momentum, zero_debias=False)

        def renormalizing() -> list[Tensor]:
            stddev = math.sqrt(variance + self.epsilon)
            own = [move(self.renorm_mean, mean, self.renorm_momentum)]
            own.append(move(self.renorm_stddev, stddev, self.renorm_momentum))
            with mean.graph.control_dependencies(own):
                moved = nn.relu(math.square(move(self.moving_stddev, stddev)) - self.epsilon)
                return [move(self.moving_mean, mean), variables.assign(self.moving_variance, moved)]

        if self.renorm:
            return utils.smart_cond(training, renormalizing, lambda: [mean, variance])
        return [move(self.moving_mean, mean), move(self.moving_variance, variance)]


def _composed(first: Any, scale: Any, offset: Any) -> tuple[Any, Any]:
    """The one factor and offset that do the pair `first`, and then `scale` and `offset`, which may be None."""
    factor, shift = first
    if scale is not None:
        factor, shift = factor * scale, shift * scale
    return factor, shift if offset is None else shift + offset


def batch_normalization(
    inputs: Any,
    axis: Any = -1,
    momentum: Any = 0.99,
    epsilon: float = 1e-3,
    center: bool = True,
    scale: bool = True,
    beta_initializer: Any = ZEROS,
    gamma_initializer: Any = ONES,
    moving_mean_initializer: Any = ZEROS,
    moving_variance_initializer: Any = ONES,
    beta_regularizer: Any = None,
    gamma_regularizer: Any = None,
    beta_constraint: Any = None,
    gamma_constraint: Any = None,
    training: Any = False,
    trainable: bool = True,
    name: Any = None,
    reuse: Any = None,
    renorm: bool = False,
    renorm_clipping: dict[str, Any] | None = None,
    renorm_momentum: Any = 0.99,
    fused: bool | None = None,
    virtual_batch_size: int | None = None,
    adjustment: Any = None,
) -> Tensor:
    """Make a `BatchNormalization` layer and apply it to `inputs`."""
    with graph_of([inputs]).as_default():
        layer = BatchNormalization(
            axis, momentum, epsilon, center, scale, beta_initializer, gamma_initializer, moving_mean_initializer,
            moving_variance_initializer, beta_regularizer, gamma_regularizer, beta_constraint, gamma_constraint,
            renorm, renorm_clipping, renorm_momentum, fused, trainable, virtual_batch_size, adjustment, name,
            _scope=name, _reuse=reuse,
        )  # fmt: skip
        return layer(convert_to_tensor(inputs), training=training)
