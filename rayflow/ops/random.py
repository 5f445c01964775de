"""Random ops.

What one draws depends on the graph's seed, on its own seed or else its name, and on how often it has run.
With neither seed, each session draws other values.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import control_dependencies, get_default_graph, name_scope
from rayflow.graph.registry import Effect, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels import random as _kernels  # noqa: F401
from rayflow.ops import array, checks, math
from rayflow.ops.basic import identity, same_shape
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.static import constant_value

__all__ = [
    "get_seed",
    "multinomial",
    "random_crop",
    "random_normal",
    "random_shuffle",
    "random_uniform",
    "set_random_seed",
    "truncated_normal",
]

# What TF1's get_seed gives in place of a graph seed that is not set.
_DEFAULT_GRAPH_SEED = 87654321


def _as_seed(seed: Any) -> int | None:
    try:
        return None if seed is None else operator.index(seed)
    except TypeError:
        raise TypeError(f"A seed must be an integer or None, not {seed!r}.") from None


def set_random_seed(seed: int | None) -> None:
    """Make the default graph's later random ops draw the same values in every session."""
    get_default_graph().seed = _as_seed(seed)


def seed_attrs(seed: Any) -> dict[str, Any]:
    """The attributes of a new op of the default graph that has a random stream."""
    return {"seed": _as_seed(get_default_graph().seed), "seed2": _as_seed(seed)}


def get_seed(op_seed: int | None) -> tuple[int | None, int | None]:
    """Two integers that stand for the graph's seed and an op's, or two Nones if there is neither."""
    graph, op_seed = get_default_graph(), _as_seed(op_seed)
    if graph.seed is None:
        return (None, None) if op_seed is None else (_DEFAULT_GRAPH_SEED, op_seed)
    return graph.seed, graph.version if op_seed is None else op_seed


def _drawn_shape(shape: Tensor, *bounds: Tensor, **attrs: Any) -> Sizes:
    for bound in bounds:
        shapes.with_rank(sizes_of(bound), 0)
    return array.shape_from_tensor(shape)


def samples_shape(logits: Tensor, num_samples: Tensor, *seed: Tensor, **attrs: Any) -> Sizes:
    """The shape rule of an op that draws classes."""
    shapes.with_rank(sizes_of(num_samples), 0)
    return shapes.with_rank(sizes_of(logits), 2)[0], shapes.as_size(constant_value(num_samples))


for _op_type in ("RandomUniform", "RandomStandardNormal", "TruncatedNormal"):
    define_op(_op_type, "index", dtype="dtype", shape=_drawn_shape, effect=Effect.RANDOM)
define_op("RandomUniformInt", "index T T", types=dtypes.INDICES, shape=_drawn_shape, effect=Effect.RANDOM)
define_op("Multinomial", "T index", types=dtypes.REALS, dtype="output_dtype", shape=samples_shape, effect=Effect.RANDOM)
define_op("RandomShuffle", "T", shape=same_shape, gradient=None, effect=Effect.RANDOM)


def _draw(op_type: str, shape: Any, dtype: Any, seed: Any) -> Tensor:
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.FLOATS:
        raise TypeError(f"{op_type} draws floats, not {dtype.name}. Draw tf.float32 and convert it with tf.cast.")
    return make(op_type, array.convert_shape(shape), dtype=dtype, **seed_attrs(seed))


def _is_number(value: Any, number: int) -> bool:
    return isinstance(value, (int, float)) and value == number


def _rescaled(values: Tensor, scale: Any, shift: Any, name: str) -> Tensor:
    """`values * scale + shift`, without the passes that would change nothing."""
    steps: list[tuple[Callable[..., Tensor], Any, int]] = [(math.multiply, scale, 1), (math.add, shift, 0)]
    for combine, operand, neutral in steps:
        if not _is_number(operand, neutral):
            values = combine(values, convert_to_tensor(operand, values.dtype))
    return identity(values, name=name)


def random_uniform(
    shape: Any,
    minval: Any = 0,
    maxval: Any = None,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values spread evenly over [minval, maxval). For floats `maxval` is 1 by default; integers need one."""
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.FLOATS | dtypes.INDICES:
        raise ValueError(f"tf.random_uniform draws floats, int32 or int64, not {dtype.name}. Use tf.cast afterwards.")
    if maxval is None and dtype.is_integer:
        raise ValueError(f"Random values of dtype {dtype.name} need a maxval.")
    with name_scope(name, "random_uniform", [shape, minval, maxval]) as scope:
        maxval = 1 if maxval is None else maxval
        if dtype.is_integer:
            bounds = convert_to_tensor(minval, dtype, "min"), convert_to_tensor(maxval, dtype, "max")
            return make("RandomUniformInt", array.convert_shape(shape), *bounds, name=scope, **seed_attrs(seed))
        span = maxval
        if not _is_number(minval, 0):
            minval = convert_to_tensor(minval, dtype, "min")
            span = convert_to_tensor(maxval, dtype, "max") - minval
        return _rescaled(_draw("RandomUniform", shape, dtype, seed), span, minval, scope)


def random_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values from a normal distribution."""
    with name_scope(name, "random_normal", [shape, mean, stddev]) as scope:
        return _rescaled(_draw("RandomStandardNormal", shape, dtype, seed), stddev, mean, scope)


def truncated_normal(
    shape: Any,
    mean: Any = 0.0,
    stddev: Any = 1.0,
    dtype: Any = dtypes.float32,
    seed: int | None = None,
    name: str | None = None,
) -> Tensor:
    """Values from a normal distribution, but none more than two deviations from the mean."""
    with name_scope(name, "truncated_normal", [shape, mean, stddev]) as scope:
        return _rescaled(_draw("TruncatedNormal", shape, dtype, seed), stddev, mean, scope)


def categorical(
    logits: Any, num_samples: Any, dtype: Any = None, seed: int | None = None, name: str | None = None
) -> Tensor:
    """For each row of unnormalized log-probabilities, `num_samples` classes drawn from it."""
    dtype = dtypes.as_dtype(dtypes.int64 if dtype is None else dtype)
    if dtype not in dtypes.INDICES:
        raise ValueError(f"Classes are drawn as tf.int32 or tf.int64, not {dtype!r}.")
    with name_scope(name, "categorical", [logits]):
        return make("Multinomial", logits, num_samples, output_dtype=dtype, **seed_attrs(seed))


def multinomial(
    logits: Any, num_samples: Any, seed: int | None = None, name: str | None = None, output_dtype: Any = None
) -> Tensor:
    """`tf.random.categorical`, with its older order of arguments."""
    return categorical(logits, num_samples, output_dtype, seed, name or "multinomial")


def random_shuffle(value: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """The rows of a tensor in a random order."""
    with name_scope(name, "RandomShuffle", [value]) as scope:
        return make("RandomShuffle", value, name=scope, **seed_attrs(seed))


def random_crop(value: Any, size: Any, seed: int | None = None, name: str | None = None) -> Tensor:
    """A block of shape `size`, from a random place in the tensor."""
    with name_scope(name, "random_crop", [value, size]) as scope:
        value, size = convert_to_tensor(value), convert_to_tensor(size, dtypes.int32)
        shape = array.shape(value)
        fits = checks.Assert(math.reduce_all(shape >= size), ["Cannot crop shape", shape, "to", size], shapes.MAX_RANK)
        with control_dependencies([fits]):
            places = shape - size + 1
        offset = random_uniform(array.shape(shape), 0, dtypes.int32.max, dtypes.int32, seed) % places
        return array.slice(value, offset, size, name=scope)
