"""Contrib's layers without weights, and its ways to chain layers."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow import layers
from rayflow.compat.contrib.framework.arg_scopes import add_arg_scope
from rayflow.compat.contrib.layers.building import data_format_of
from rayflow.compat.contrib.layers.utils import collect_named_outputs
from rayflow.graph import shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.layers.utils import all_sizes
from rayflow.ops import array, basic, math, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.callables import documented
from rayflow.ops.variables import variable_scope

__all__ = [
    "avg_pool2d",
    "avg_pool3d",
    "dropout",
    "flatten",
    "max_pool2d",
    "max_pool3d",
    "maxout",
    "one_hot_encoding",
    "repeat",
    "scale_gradient",
    "softmax",
    "stack",
]


def _pooling(name: str, default_scope: str, kind: Any) -> Callable[..., Tensor]:
    def pool(
        inputs: Any,
        kernel_size: Any,
        stride: Any = 2,
        padding: str = "VALID",
        data_format: str | None = None,
        outputs_collections: Any = None,
        scope: str | None = None,
    ) -> Tensor:
        with name_scope(scope, default_scope, [inputs]) as opened:
            x, layer = convert_to_tensor(inputs), kind(kernel_size, stride, padding, data_format_of(data_format))
            layer._check(x)
            return collect_named_outputs(outputs_collections, opened, layer.call(x))

    return add_arg_scope(documented(pool, name, kind.__doc__))


avg_pool2d = _pooling("avg_pool2d", "AvgPool2D", layers.AveragePooling2D)
avg_pool3d = _pooling("avg_pool3d", "AvgPool3D", layers.AveragePooling3D)
max_pool2d = _pooling("max_pool2d", "MaxPool2D", layers.MaxPooling2D)
max_pool3d = _pooling("max_pool3d", "MaxPool3D", layers.MaxPooling3D)


@add_arg_scope
def dropout(
    inputs: Any,
    keep_prob: Any = 0.5,
    noise_shape: Any = None,
    is_training: Any = True,
    outputs_collections: Any = None,
    scope: Any = None,
    seed: int | None = None,
) -> Tensor:
    """`tf.layers.dropout`, by the share that is kept, and by default in training."""
    with variable_scope(scope, "Dropout", [inputs]) as opened:
        outputs = layers.dropout(inputs, 1 - keep_prob, noise_shape, seed, is_training)
        return collect_named_outputs(outputs_collections, opened.name, outputs)


@add_arg_scope
def flatten(inputs: Any, outputs_collections: Any = None, scope: str | None = None) -> Tensor:
    """One row for each example."""
    with name_scope(scope, "Flatten", [inputs]) as opened:
        return collect_named_outputs(outputs_collections, opened, layers.flatten(inputs))


@add_arg_scope
def one_hot_encoding(
    labels: Any,
    num_classes: Any,
    on_value: Any = 1.0,
    off_value: Any = 0.0,
    outputs_collections: Any = None,
    scope: str | None = None,
) -> Tensor:
    """`tf.one_hot`."""
    with name_scope(scope, "OneHotEncoding", [labels]) as opened:
        outputs = array.one_hot(labels, num_classes, on_value, off_value)
        return collect_named_outputs(outputs_collections, opened, outputs)


@add_arg_scope
def softmax(logits: Any, scope: Any = None) -> Tensor:
    """`tf.nn.softmax`."""
    with variable_scope(scope, "softmax", [logits]):
        # Programs find the predictions of slim's networks under this op's name, "Reshape_1".
        rows = array.reshape(logits, [-1, logits.shape[-1].value])
        outputs = array.reshape(nn.softmax(rows), array.shape(logits))
        outputs.set_shape(logits.shape)
        return outputs


@add_arg_scope
def maxout(inputs: Any, num_units: int, axis: int = -1, scope: Any = None) -> Tensor:
    """The largest in each of `num_units` runs of elements along an axis."""
    with variable_scope(scope, "MaxOut", [inputs]):
        x = convert_to_tensor(inputs)
        sizes = all_sizes(x)
        axis = shapes.normalize_axis(axis, len(sizes))
        if not isinstance(sizes[axis], int) or sizes[axis] % num_units:
            raise ValueError(f"Axis {axis} of {x} must be known to divide into {num_units} units.")
        sizes[axis : axis + 1] = num_units, sizes[axis] // num_units
        return math.reduce_max(array.reshape(x, sizes), axis + 1)


def scale_gradient(inputs: Any, gradient_multiplier: Any) -> Tensor:
    """The inputs, with their gradient multiplied on its way back."""
    fixed = basic.stop_gradient(inputs)
    return fixed + (inputs - fixed) * basic.stop_gradient(math.cast(gradient_multiplier, fixed.dtype))


def _chain(default_scope: str, inputs: Any, layer: Any, arguments: Sequence[Any], kwargs: dict[str, Any]) -> Any:
    scope = kwargs.pop("scope", None)
    prefix = scope or getattr(getattr(layer, "func", layer), "__name__", default_scope.lower())
    with variable_scope(scope, default_scope, [inputs]):
        outputs = convert_to_tensor(inputs)
        for number, args in enumerate(arguments, 1):
            outputs = layer(outputs, *args, scope=f"{prefix}_{number}", **kwargs)
        return outputs


def repeat(inputs: Any, repetitions: int, layer: Any, *args: Any, **kwargs: Any) -> Any:
    """Apply a layer several times over, in the scopes `scope/scope_1`, `scope/scope_2` and so on."""
    return _chain("Repeat", inputs, layer, [args] * repetitions, kwargs)


def stack(inputs: Any, layer: Any, stack_args: Sequence[Any], **kwargs: Any) -> Any:
    """`repeat`, with the next item of `stack_args` as the argument or arguments each time."""
    if not isinstance(stack_args, (list, tuple)):
        raise ValueError(f"stack_args must be a list with an item for each layer, not {stack_args!r}.")
    return _chain("Stack", inputs, layer, [a if isinstance(a, (list, tuple)) else [a] for a in stack_args], kwargs)
