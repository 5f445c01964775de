"""Contrib's normalizing layers."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow import layers
from rayflow.compat.contrib.framework.arg_scopes import add_arg_scope
from rayflow.compat.contrib.layers.building import data_format_of, finished, layer_scope
from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import GraphKeys, add_to_collections, control_dependencies, name_scope
from rayflow.graph.tensors import Tensor
from rayflow.layers import utils
from rayflow.layers.utils import ONES, ZEROS
from rayflow.ops import array, basic, math, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.variables import get_variable
from rayflow.train.optimization.averages import assign_moving_average

__all__ = ["batch_norm", "group_norm", "instance_norm", "layer_norm", "unit_norm"]

_INITIALIZERS = {"beta": ZEROS, "gamma": ONES, "moving_mean": ZEROS, "moving_variance": ONES}


class _OlderBatchNorm(layers.BatchNormalization):
    """Batch normalization with the options that only contrib has. It leaves its updates to the caller."""

    _parameter_order = ("beta", "gamma")
    batch_weights: Any = None
    debiases = False
    pending: Sequence[Tensor] = ()

    def add_update(self, updates: Any, inputs: Any = None) -> None:
        self.pending = updates

    def _moments(self, x: Tensor, axes: list[int], keep_dims: bool) -> Any:
        if self.batch_weights is None:
            return super()._moments(x, axes, keep_dims)
        weights = array.reshape(self.batch_weights, [-1, *[1] * (len(x.shape) - 1)])
        return nn.weighted_moments(x, axes, weights, keep_dims=keep_dims)

    def _updates(self, mean: Tensor, variance: Tensor, training: Any) -> list[Tensor]:
        def move() -> list[Tensor]:
            return [
                assign_moving_average(self.moving_mean, mean, self.momentum, self.debiases),
                assign_moving_average(self.moving_variance, variance, self.momentum, False),
            ]

        return utils.smart_cond(training, move, lambda: [mean, variance])


@add_arg_scope
def batch_norm(
    inputs: Any,
    decay: Any = 0.999,
    center: bool = True,
    scale: bool = False,
    epsilon: float = 0.001,
    activation_fn: Any = None,
    param_initializers: Any = None,
    param_regularizers: Any = None,
    updates_collections: Any = GraphKeys.UPDATE_OPS,
    is_training: Any = True,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    batch_weights: Any = None,
    fused: bool | None = None,
    data_format: str = "NHWC",
    zero_debias_moving_mean: bool = False,
    scope: Any = None,
    renorm: bool = False,
    renorm_clipping: Any = None,
    renorm_decay: Any = 0.99,
    adjustment: Any = None,
) -> Tensor:
    """`tf.layers.batch_normalization`, by default in training and without `gamma`.

    Args:
        param_initializers, param_regularizers: Dicts by the Variables' names.
        updates_collections: Where the moving averages' updates go. With None, computing the outputs runs them.
        batch_weights: How much each example counts in the batch's statistics.
        zero_debias_moving_mean: Correct the moving mean for starting at zero.
    """
    with layer_scope(scope, "BatchNorm", inputs, reuse, variables_collections) as opened:
        x = convert_to_tensor(inputs)
        may_fuse = fused is not False and batch_weights is None and not renorm and adjustment is None
        as_images = may_fuse and x.shape.ndims == 2  # So contrib averages the unbiased variance of rows too.
        own_updates = zero_debias_moving_mean or updates_collections != GraphKeys.UPDATE_OPS
        older = as_images or own_updates or batch_weights is not None
        if older and renorm:
            raise ValueError("renorm cannot be used with batch_weights, zero debiasing or updates_collections.")
        axis = 1 if data_format_of(data_format) == "channels_first" and not as_images else -1
        initializers = _INITIALIZERS | (param_initializers or {})
        options: dict[str, Any] = {f"{name}_initializer": initializers[name] for name in _INITIALIZERS}
        options |= {f"{name}_regularizer": (param_regularizers or {}).get(name) for name in ("beta", "gamma")}
        layer = (_OlderBatchNorm if older else layers.BatchNormalization)(
            axis, decay, epsilon, center, scale, renorm=renorm, renorm_clipping=renorm_clipping,
            renorm_momentum=renorm_decay, fused=may_fuse, trainable=trainable, adjustment=adjustment, name=opened.name,
            _scope=opened, **options,
        )  # fmt: skip
        if not isinstance(layer, _OlderBatchNorm):
            return finished(layer(x, training=is_training), opened, activation_fn, outputs_collections)
        layer.batch_weights, layer.debiases = batch_weights, zero_debias_moving_mean
        outputs = layer(x[:, None, None] if as_images else x, training=is_training)
        outputs = array.squeeze(outputs, [1, 2]) if as_images else outputs
        if updates_collections is None:
            with control_dependencies(layer.pending):
                outputs = basic.identity(outputs)
        else:
            for update in layer.pending:
                add_to_collections(updates_collections, update)
        return finished(outputs, opened, activation_fn, outputs_collections)


def _offset_and_scale(
    x: Tensor, shape: Any, center: bool, scale: bool, initializers: Any, trainable: bool
) -> list[Any]:
    if not all(size.value is not None for size in shape):
        raise ValueError(f"Normalizing {x} needs the size of the axes that beta and gamma are for. Use set_shape.")
    initializers = _INITIALIZERS | (initializers or {})
    return [
        get_variable(name, shape, x.dtype, initializers[name], trainable=trainable) if wanted else None
        for name, wanted in (("beta", center), ("gamma", scale))
    ]


def _rank_of(x: Tensor) -> int:
    if x.shape.ndims is None:
        raise ValueError(f"Normalizing {x} needs its rank. Give its placeholder a shape, or call set_shape.")
    return x.shape.ndims


def normalized(x: Tensor, axes: Sequence[int], offset: Any, scale: Any, epsilon: float | None = None) -> Tensor:
    """`x` with mean `offset` and deviation `scale` over these axes. By default `epsilon` is as small as is safe."""
    if epsilon is None:
        epsilon = 1e-3 if x.dtype is dtypes.float16 else 1e-12
    return nn.batch_normalization(x, *nn.moments(x, list(axes), keep_dims=True), offset, scale, epsilon)


@add_arg_scope
def layer_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    activation_fn: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    begin_norm_axis: int = 1,
    begin_params_axis: int = -1,
    scope: Any = None,
) -> Tensor:
    """Normalizes over the axes from `begin_norm_axis` on. `beta` and `gamma` are for those from `begin_params_axis`."""
    with layer_scope(scope, "LayerNorm", inputs, reuse, variables_collections) as opened:
        x = convert_to_tensor(inputs)
        rank = _rank_of(x)
        first, first_of_params = (shapes.normalize_axis(axis, rank) for axis in (begin_norm_axis, begin_params_axis))
        beta, gamma = _offset_and_scale(x, x.shape[first_of_params:], center, scale, None, trainable)
        return finished(normalized(x, range(first, rank), beta, gamma), opened, activation_fn, outputs_collections)


def _shaped(vectors: list[Any], sizes: list[int], trailing_axes: int) -> list[Any]:
    return [None if vector is None else array.reshape(vector, sizes + [1] * trailing_axes) for vector in vectors]


@add_arg_scope
def instance_norm(
    inputs: Any,
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    data_format: str = "NHWC",
    scope: Any = None,
) -> Tensor:
    """Normalizes each channel of each example by itself."""
    with layer_scope(scope, "InstanceNorm", inputs, reuse, variables_collections) as opened:
        x = convert_to_tensor(inputs)
        rank = _rank_of(x)
        axis = 1 if data_format_of(data_format) == "channels_first" else rank - 1
        parameters = _offset_and_scale(x, [x.shape[axis]], center, scale, param_initializers, trainable)
        beta, gamma = _shaped(parameters, [-1], rank - 1 - axis)
        outputs = normalized(x, [other for other in range(1, rank) if other != axis], beta, gamma, epsilon)
        return finished(outputs, opened, activation_fn, outputs_collections)


@add_arg_scope
def group_norm(
    inputs: Any,
    groups: int = 32,
    channels_axis: int = -1,
    reduction_axes: Sequence[int] = (-3, -2),
    center: bool = True,
    scale: bool = True,
    epsilon: float = 1e-6,
    activation_fn: Any = None,
    param_initializers: Any = None,
    reuse: Any = None,
    variables_collections: Any = None,
    outputs_collections: Any = None,
    trainable: bool = True,
    scope: Any = None,
    mean_close_to_zero: bool = False,
) -> Tensor:
    """Normalizes each group of channels over `reduction_axes`. The variance is always computed the stable way."""
    with layer_scope(scope, "GroupNorm", inputs, reuse, variables_collections) as opened:
        x = convert_to_tensor(inputs)
        rank = _rank_of(x)
        axis, *over = (shapes.normalize_axis(axis, rank) for axis in (channels_axis, *reduction_axes))
        parameters = _offset_and_scale(x, [x.shape[axis]], center, scale, param_initializers, trainable)
        sizes = utils.all_sizes(x)
        if sizes[axis] % groups or axis in over:
            raise ValueError(f"The channels of {x} must divide into {groups} groups, and not be in reduction_axes.")
        grouping = [groups, sizes[axis] // groups]
        grouped = array.reshape(x, [*sizes[:axis], *grouping, *sizes[axis + 1 :]])
        beta, gamma = _shaped(parameters, grouping, rank - 1 - axis)
        outputs = normalized(grouped, [axis + 1, *(other + (other > axis) for other in over)], beta, gamma, epsilon)
        return finished(array.reshape(outputs, sizes), opened, activation_fn, outputs_collections)


def unit_norm(inputs: Any, dim: int, epsilon: float = 1e-7, scope: Any = None) -> Tensor:
    """The inputs, scaled to have length 1 along an axis."""
    with name_scope(scope, "UnitNorm", [inputs]):
        return inputs / math.sqrt(epsilon + math.reduce_sum(math.square(inputs), dim, keepdims=True))
