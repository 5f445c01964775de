"""What layers are made of besides activations: biases, dropout and L2 norms."""

from __future__ import annotations

import numbers
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math, random
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.nn.activations import relu

__all__ = ["bias_add", "dropout", "l2_loss", "l2_normalize", "relu_layer", "xw_plus_b"]


def _channel_axis(value: Tensor, data_format: str) -> int:
    value.shape.with_rank_at_least(2)
    return 1 if data_format == "NCHW" else -1


def _biased_shape(value: Tensor, bias: Tensor, *, data_format: str) -> Sizes:
    axis, sizes = _channel_axis(value, data_format), sizes_of(value)
    expected = shapes.with_rank(sizes_of(bias), 1)
    if sizes is None:
        return None
    with_channels: list[shapes.Size] = [None] * len(sizes)
    with_channels[axis] = expected[0]
    return shapes.merge(sizes, tuple(with_channels))


def _bias_sum_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    return [make("BiasAdd", array.zeros_like(op.inputs[0]), g, **attrs_of(op))]


define_op(
    "BiasAdd",
    "T T",
    types=dtypes.NUMBERS,
    shape=_biased_shape,
    gradient=lambda op, g: [g, make("BiasAddGrad", g, **attrs_of(op))],
    samples=[Sample((2, 3), (3,), data_format="NHWC"), Sample((2, 3, 2), (3,), data_format="NCHW")],
)
define_op(
    "BiasAddGrad",
    "T",
    types=dtypes.NUMBERS,
    shape=lambda g, *, data_format: (g.shape[_channel_axis(g, data_format)].value,),
    gradient=_bias_sum_gradient,
    samples=[Sample((2, 3), data_format="NHWC"), Sample((2, 3, 2), data_format="NCHW")],
)


def bias_add(value: Any, bias: Any, data_format: str | None = None, name: str | None = None) -> Tensor:
    """`value` plus a vector along its last axis, or along axis 1 if `data_format` starts with "NC"."""
    data_format = data_format or "NHWC"
    if not (data_format.startswith("NC") or (data_format.startswith("N") and data_format.endswith("C"))):
        raise ValueError(f"data_format must look like 'N...C' or 'NC...', but is {data_format!r}.")
    return make("BiasAdd", value, bias, data_format="NCHW" if data_format.startswith("NC") else "NHWC", name=name)


def xw_plus_b(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """matmul(x, weights) + biases."""
    with name_scope(name, "xw_plus_b", [x, weights, biases]) as scope:
        return bias_add(math.matmul(x, weights), biases, name=scope)


def relu_layer(x: Any, weights: Any, biases: Any, name: str | None = None) -> Tensor:
    """relu(matmul(x, weights) + biases)."""
    with name_scope(name, "relu_layer", [x, weights, biases]) as scope:
        return relu(bias_add(math.matmul(x, weights), biases), name=scope)


define_op(
    "L2Loss",
    "T",
    types=dtypes.FLOATS,
    shape=lambda t: (),
    gradient=lambda op, g: [op.inputs[0] * g],
    samples=[Sample((2, 3)), Sample(())],
)


def l2_loss(t: Any, name: str | None = None) -> Tensor:
    """Half the sum of the squares."""
    return make("L2Loss", t, name=name)


def l2_normalize(x: Any, axis: Any = None, epsilon: Any = 1e-12, name: str | None = None, dim: Any = None) -> Tensor:
    """x / sqrt(max(sum(x ** 2), epsilon)), with the sum taken along `axis`."""
    axis = renamed_argument("axis", axis, "dim", dim)
    with name_scope(name, "l2_normalize", [x]) as scope:
        x = convert_to_tensor(x, name="x")
        squares = math.reduce_sum(math.square(x), axis, keepdims=True)
        return math.multiply(x, math.rsqrt(math.maximum(squares, epsilon)), name=scope)


def _noise_sizes(x: Tensor, noise_shape: Any) -> Any:
    if noise_shape is None:
        return array.shape(x)
    if isinstance(noise_shape, TensorShape):
        noise_shape = noise_shape.as_list()
    if isinstance(noise_shape, (list, tuple)):
        return [array.shape(x)[axis] if size is None else size for axis, size in enumerate(noise_shape)]
    return noise_shape


def dropout(
    x: Any,
    keep_prob: Any = None,
    noise_shape: Any = None,
    seed: int | None = None,
    name: str | None = None,
    rate: Any = None,
) -> Tensor:
    """`x` with each element kept with probability `keep_prob`, or 1 - `rate`, and divided by it. The rest are 0.

    Elements share one decision along the axes where `noise_shape` is 1.
    """
    if (keep_prob is None) == (rate is None):
        raise ValueError("dropout needs either keep_prob or rate, and not both.")
    with name_scope(name, "dropout", [x]):
        x = convert_to_tensor(x, name="x")
        if not x.dtype.is_floating:
            raise ValueError(f"dropout scales what it keeps, so it needs floats, not {x.dtype.name}. Use tf.cast.")
        keep = 1 - rate if keep_prob is None else keep_prob
        if isinstance(keep, numbers.Real):
            if not 0 < float(keep) <= 1:
                raise ValueError(f"keep_prob must be in (0, 1] and rate in [0, 1), but this would keep {keep}.")
            if keep == 1:
                return x
        keep = convert_to_tensor(keep, x.dtype, name="keep_prob")
        keep.shape.assert_has_rank(0)
        noise = random.random_uniform(_noise_sizes(x, noise_shape), dtype=x.dtype, seed=seed)
        # The mask is scaled, not x, so that the gradient costs one product.
        result = x * (math.cast(noise < keep, x.dtype) / keep)
        result.set_shape(x.shape)
        return result
