"""Learning rates that change with the step."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import pi
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, random
from rayflow.ops.build import convert_to_tensor

__all__ = [
    "cosine_decay",
    "cosine_decay_restarts",
    "exponential_decay",
    "inverse_time_decay",
    "linear_cosine_decay",
    "natural_exp_decay",
    "noisy_linear_cosine_decay",
    "piecewise_constant",
    "piecewise_constant_decay",
    "polynomial_decay",
]


@contextmanager
def _schedule(name: str | None, default_name: str, rate: Any, step: Any, *settings: Any) -> Iterator[list[Any]]:
    """Open a name scope, and give its name, then the rate, the step and the settings in the rate's dtype."""
    if step is None:
        raise ValueError(f"{default_name} needs a global_step. tf.train.get_or_create_global_step() gives one.")
    with name_scope(name, default_name, [rate, step]) as scope:
        rate = convert_to_tensor(rate, name="learning_rate")
        yield [scope, rate, *[math.cast(value, rate.dtype) for value in (step, *settings)]]


def _periods(step: Tensor, steps: Tensor, staircase: bool) -> Tensor:
    return math.floor(step / steps) if staircase else step / steps


def exponential_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * decay_rate ** (global_step / decay_steps)`. With `staircase` the quotient is rounded down."""
    with _schedule(name, "ExponentialDecay", learning_rate, global_step, decay_steps, decay_rate) as values:
        scope, rate, step, steps, decay = values
        return math.multiply(rate, decay ** _periods(step, steps, staircase), name=scope)


def natural_exp_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * exp(-decay_rate * global_step / decay_steps)`."""
    with _schedule(name, "NaturalExpDecay", learning_rate, global_step, decay_steps, decay_rate) as values:
        scope, rate, step, steps, decay = values
        return math.multiply(rate, math.exp(-decay * _periods(step, steps, staircase)), name=scope)


def inverse_time_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    decay_rate: Any,
    staircase: bool = False,
    name: str | None = None,
) -> Tensor:
    """`learning_rate / (1 + decay_rate * global_step / decay_steps)`."""
    with _schedule(name, "InverseTimeDecay", learning_rate, global_step, decay_steps, decay_rate) as values:
        scope, rate, step, steps, decay = values
        return math.divide(rate, 1 + decay * _periods(step, steps, staircase), name=scope)


def polynomial_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    end_learning_rate: Any = 0.0001,
    power: Any = 1.0,
    cycle: bool = False,
    name: str | None = None,
) -> Tensor:
    """Falls to `end_learning_rate` over `decay_steps`, or with `cycle` over their next multiple."""
    with _schedule(
        name, "PolynomialDecay", learning_rate, global_step, decay_steps, end_learning_rate, power
    ) as values:
        scope, rate, step, steps, end, power = values
        if cycle:
            steps *= math.maximum(math.ceil(step / steps), 1)
        return math.add((rate - end) * (1 - math.minimum(step, steps) / steps) ** power, end, name=scope)


def _cosine(half_turns: Tensor) -> Tensor:
    """Falls from 1 to 0 as its argument goes from 0 to 1."""
    return 0.5 * (1 + math.cos(pi * half_turns))


def cosine_decay(
    learning_rate: Any, global_step: Any, decay_steps: Any, alpha: Any = 0.0, name: str | None = None
) -> Tensor:
    """Falls along half a cosine to `alpha * learning_rate`, over `decay_steps`."""
    with _schedule(name, "CosineDecay", learning_rate, global_step, decay_steps, alpha) as values:
        scope, rate, step, steps, alpha = values
        return math.multiply(rate, (1 - alpha) * _cosine(math.minimum(step, steps) / steps) + alpha, name=scope)


def cosine_decay_restarts(
    learning_rate: Any,
    global_step: Any,
    first_decay_steps: Any,
    t_mul: Any = 2.0,
    m_mul: Any = 1.0,
    alpha: Any = 0.0,
    name: str | None = None,
) -> Tensor:
    """`cosine_decay` again and again, each time `t_mul` times as long and `m_mul` times as high."""
    with _schedule(name, "SGDRDecay", learning_rate, global_step, first_decay_steps, t_mul, m_mul, alpha) as values:
        scope, rate, step, steps, t_mul, m_mul, alpha = values
        time, even = step / steps, math.equal(t_mul, 1)
        # The periods' lengths form a geometric series, whose formula fails for a ratio of 1.
        restarts = math.floor(array.where(even, time, math.log(1 - time * (1 - t_mul)) / math.log(t_mul)))
        start = array.where(even, restarts, (1 - t_mul**restarts) / (1 - t_mul))
        height = m_mul**restarts * _cosine((time - start) / t_mul**restarts)
        return math.multiply(rate, (1 - alpha) * height + alpha, name=scope)


def _linear_cosine(step: Tensor, steps: Tensor, periods: Tensor, alpha: Tensor, beta: Tensor) -> Tensor:
    done = math.minimum(step, steps) / steps
    return (alpha + (1 - done)) * _cosine(2 * periods * done) + beta


def linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`learning_rate * ((alpha + linear decay) * cosine decay + beta)`."""
    with _schedule(
        name, "LinearCosineDecay", learning_rate, global_step, decay_steps, num_periods, alpha, beta
    ) as values:
        scope, rate, *settings = values
        return math.multiply(rate, _linear_cosine(*settings), name=scope)


def noisy_linear_cosine_decay(
    learning_rate: Any,
    global_step: Any,
    decay_steps: Any,
    initial_variance: Any = 1.0,
    variance_decay: Any = 0.55,
    num_periods: Any = 0.5,
    alpha: Any = 0.0,
    beta: Any = 0.001,
    name: str | None = None,
) -> Tensor:
    """`linear_cosine_decay`, with fading normal noise added to its linear part."""
    settings = decay_steps, initial_variance, variance_decay, num_periods, alpha, beta
    with _schedule(name, "NoisyLinearCosineDecay", learning_rate, global_step, *settings) as values:
        scope, rate, step, steps, variance, fading, periods, alpha, beta = values
        stddev = math.sqrt(variance / (1 + math.minimum(step, steps)) ** fading)
        noise = random.random_normal(array.shape(step), stddev=stddev, dtype=rate.dtype)
        return math.multiply(rate, _linear_cosine(step, steps, periods, alpha + noise, beta), name=scope)


def piecewise_constant(x: Any, boundaries: Sequence[Any], values: Sequence[Any], name: str | None = None) -> Tensor:
    """`values[0]` while `x <= boundaries[0]`, then `values[1]` while `x <= boundaries[1]`, and so on."""
    if len(boundaries) != len(values) - 1:
        raise ValueError(f"{len(values)} values need {len(values) - 1} boundaries, but there are {len(boundaries)}.")
    with name_scope(name, "PiecewiseConstant", [x]) as scope:
        x = convert_to_tensor(x)
        limits = [convert_to_tensor(boundary, preferred_dtype=x.dtype) for boundary in boundaries]
        choices = [convert_to_tensor(value) for value in values]
        for limit in limits:
            if limit.dtype is not x.dtype and (limit.dtype, x.dtype) != (dtypes.int32, dtypes.int64):
                raise ValueError(f"The boundaries must be {x.dtype.name}, as x is, but one is {limit.dtype.name}.")
        if len({choice.dtype for choice in choices}) > 1:
            raise ValueError(f"The values must have one dtype, not {[choice.dtype.name for choice in choices]}.")
        passed = (
            math.cast(x > array.stack([math.cast(limit, x.dtype) for limit in limits]), dtypes.int32) if limits else 0
        )
        return array.gather(array.stack(choices), math.reduce_sum(passed), name=scope)


piecewise_constant_decay = piecewise_constant
