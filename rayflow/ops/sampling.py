"""The rarer random ops: gamma and Poisson values, and values that follow from a seed alone. They load on first use."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels import sampling as _kernels  # noqa: F401
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.math.families import broadcast_shape
from rayflow.ops.random import random_uniform, samples_shape


def _gamma_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    """By implicit differentiation, as in Figurnov, Mohamed and Mnih, "Implicit reparameterization gradients"."""
    (alpha, chance), x = op.inputs, op.outputs[0]
    by_chance = gradient * math.exp(x + math.lgamma(alpha) - (alpha - 1) * math.log(x))
    by_alpha = -by_chance * make("IgammaGradA", alpha, x)
    return [math.unbroadcast(by_alpha, alpha), math.unbroadcast(by_chance, chance)]


_QUANTILES = [Sample((2,), (3, 2), between=(0.2, 0.9))]
define_op(
    "_GammaQuantile",
    "T T",
    types=dtypes.WIDE_FLOATS,
    shape=broadcast_shape,
    gradient=_gamma_gradient,
    samples=_QUANTILES,
)
define_op("_PoissonQuantile", "T T", types=dtypes.WIDE_FLOATS, shape=broadcast_shape, samples=_QUANTILES)


def _drawn(op_type: str, shape: Any, parameter: Tensor, seed: int | None) -> Tensor:
    """One uniform value for each element, so that it depends on its offset alone, through the inverse distribution."""
    sizes = array.concat([math.to_int32(array.convert_shape(shape)), array.shape(parameter)], 0)
    return make(op_type, math.to_double(parameter), random_uniform(sizes, dtype=dtypes.float64, seed=seed))


def random_gamma(
    shape: Any, alpha: Any, beta: Any = None, dtype: Any = dtypes.float32, seed: Any = None, name: str | None = None
) -> Tensor:
    """`shape` values from each gamma distribution of concentration `alpha` and rate `beta`. It has gradients."""
    with name_scope(name, "random_gamma", [shape, alpha, beta]) as scope:
        alpha, beta = convert_to_tensor(alpha, dtype), convert_to_tensor(1 if beta is None else beta, dtype)
        values = math.cast(_drawn("_GammaQuantile", shape, alpha + array.zeros_like(beta), seed), dtype) / beta
        return math.maximum(values, np.finfo(alpha.dtype.as_numpy_dtype).tiny, name=scope)


def random_poisson(lam: Any, shape: Any, dtype: Any = dtypes.float32, seed: Any = None, name: Any = None) -> Tensor:
    """`shape` values from each Poisson distribution of rate `lam`."""
    with name_scope(name, "random_poisson", [lam, shape]) as scope:
        return stop_gradient(math.cast(_drawn("_PoissonQuantile", shape, convert_to_tensor(lam), seed), dtype), scope)


def _given_shape(shape: Tensor, seed: Tensor, *bounds: Tensor, **attrs: Any) -> shapes.Sizes:
    shapes.merge(sizes_of(seed), (2,))
    return array.shape_from_tensor(shape)


for _op_type in ("StatelessRandomNormal", "StatelessRandomUniform", "StatelessTruncatedNormal"):
    _samples = [Sample([2, 3], [1, 2], dtype=dtypes.float32)]
    define_op(_op_type, "index index", dtype="dtype", shape=_given_shape, samples=_samples)
define_op(
    "StatelessRandomUniformInt",
    "index index T T",
    types=dtypes.INDICES,
    shape=_given_shape,
    samples=[Sample([2, 3], [1, 2], 0, 9)],
)
define_op(
    "StatelessMultinomial",
    "T index index",
    types=dtypes.REALS,
    dtype="output_dtype",
    shape=samples_shape,
    samples=[Sample([[0.0, 1.0]], 3, [1, 2], output_dtype=dtypes.int64)],
)


def _stateless(op_type: str, shape: Any, seed: Any, scale: Any, shift: Any, dtype: Any, name: str | None) -> Tensor:
    with name_scope(name, op_type, [shape, seed]) as scope:
        values = make(op_type, array.convert_shape(shape), seed, dtype=dtypes.as_dtype(dtype))
        return math.add(values * convert_to_tensor(scale, dtype), convert_to_tensor(shift, dtype), name=scope)


def stateless_uniform(
    shape: Any, seed: Any, minval: Any = 0, maxval: Any = None, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`tf.random.uniform`, with values that follow from `seed`, two integers, alone."""
    if dtypes.as_dtype(dtype).is_integer and maxval is None:
        raise ValueError("Random integers need a maxval.")
    low, high = convert_to_tensor(minval, dtype), convert_to_tensor(1 if maxval is None else maxval, dtype)
    if low.dtype.is_integer:
        return make("StatelessRandomUniformInt", array.convert_shape(shape), seed, low, high, name=name)
    return _stateless("StatelessRandomUniform", shape, seed, high - low, low, dtype, name)


def stateless_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`tf.random.normal`, with values that follow from `seed` alone."""
    return _stateless("StatelessRandomNormal", shape, seed, stddev, mean, dtype, name)


def stateless_truncated_normal(
    shape: Any, seed: Any, mean: Any = 0.0, stddev: Any = 1.0, dtype: Any = dtypes.float32, name: str | None = None
) -> Tensor:
    """`tf.random.truncated_normal`, with values that follow from `seed` alone."""
    return _stateless("StatelessTruncatedNormal", shape, seed, stddev, mean, dtype, name)


def stateless_multinomial(
    logits: Any, num_samples: Any, seed: Any, output_dtype: Any = dtypes.int64, name: str | None = None
) -> Tensor:
    """`tf.random.multinomial`, with values that follow from `seed` alone."""
    return make(
        "StatelessMultinomial", logits, num_samples, seed, output_dtype=dtypes.as_dtype(output_dtype), name=name
    )


def stateless_categorical(
    logits: Any, num_samples: Any, seed: Any, dtype: Any = dtypes.int64, name: Any = None
) -> Tensor:
    """`stateless_multinomial`, under its later name."""
    return stateless_multinomial(logits, num_samples, seed, dtype, name)
