"""Drawing the classes that a sampled loss scores beside the true ones."""

from __future__ import annotations

import math
import threading
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from rayflow.kernels.registry import Array, StepContext, kernel
from rayflow.kernels.resources import Resource, State
from rayflow.kernels.streams import RandomStream

# Drawing goes on until enough classes are distinct, in ever larger rounds, and gives up after this many draws.
_MAX_DRAWS = 1 << 24


class _Distribution(NamedTuple):
    size: int
    class_at: Callable[[Array], Array]  # The inverse of the cumulative distribution.
    probability: Callable[[Array], Array]


def _check_true_classes(true_classes: Array, num_true: int) -> None:
    if true_classes.ndim != 2 or true_classes.shape[1] != num_true:
        raise ValueError(f"The true classes must have shape [batch, num_true={num_true}], not {true_classes.shape}.")


def _distinct(distribution: _Distribution, count: int, generator: np.random.Generator) -> tuple[Array, int]:
    """The first `count` distinct classes of a sequence of draws, and how many draws that took."""
    drawn = np.zeros(0, np.int64)
    while count <= distribution.size and len(drawn) < max(_MAX_DRAWS, 64 * count):
        drawn = np.concatenate([drawn, distribution.class_at(generator.random(2 * max(count, len(drawn))))])
        firsts = np.sort(np.unique(drawn, return_index=True)[1])[:count]
        if len(firsts) == count:
            return drawn[firsts], int(firsts[-1]) + 1
    raise ValueError(
        f"Cannot draw {count} distinct classes: there are {distribution.size}, or too few of them are likely. "
        "Lower num_sampled, or pass unique=False."
    )


def _sample(
    distribution: _Distribution, true_classes: Array, num_true: int, count: int, unique: bool, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    _check_true_classes(true_classes, num_true)
    outside = true_classes[(true_classes < 0) | (true_classes >= distribution.size)]
    if outside.size:
        raise ValueError(
            f"The true class {outside[0]} is not in [0, {distribution.size}). Check the number of classes."
        )
    sampled, draws = (
        _distinct(distribution, count, rng) if unique else (distribution.class_at(rng.random(count)), count)
    )

    def expected_count(classes: Array) -> Array:
        chance = distribution.probability(classes)
        # Where repeats were dropped, a class is there once if any draw gave it.
        return (chance * count if draws == count else -np.expm1(draws * np.log1p(-chance))).astype(np.float32)

    return sampled, expected_count(true_classes), expected_count(sampled)


def _uniform(size: int) -> _Distribution:
    return _Distribution(
        size, lambda at: (at * size).astype(np.int64), lambda classes: np.full(classes.shape, 1 / size)
    )


def _log_uniform(size: int) -> _Distribution:
    span = math.log1p(size)
    return _Distribution(
        size,
        lambda at: np.minimum(np.expm1(at * span).astype(np.int64), size - 1),
        lambda classes: np.log1p(1 / (classes + 1)) / span,
    )


def _register_sampler(op_type: str, distribution: Callable[[int], _Distribution]) -> None:
    @kernel(op_type)
    def sample(
        true_classes: Array, *,
        num_true: int, num_sampled: int, unique: bool, range_max: int, stream: RandomStream, step: StepContext,
    ) -> tuple[Array, Array, Array]:  # fmt: skip
        return _sample(distribution(range_max), true_classes, num_true, num_sampled, unique, stream.next(step))


_register_sampler("UniformCandidateSampler", _uniform)
_register_sampler("LogUniformCandidateSampler", _log_uniform)


@kernel("_UnigramCandidateSampler")
def sample_by_weight(
    true_classes: Array, bounds: Array, *,
    num_true: int, num_sampled: int, unique: bool, stream: RandomStream, step: StepContext,
) -> tuple[Array, Array, Array]:  # fmt: skip
    """Class i has the weight `bounds[i + 1] - bounds[i]`."""
    distribution = _Distribution(
        len(bounds) - 1,
        lambda at: bounds.searchsorted(at * bounds[-1], "right").astype(np.int64) - 1,
        lambda classes: (bounds[classes + 1] - bounds[classes]) / bounds[-1],
    )
    return _sample(distribution, true_classes, num_true, num_sampled, unique, stream.next(step))


@kernel("_ClassCounts")
class ClassCounts(Resource):
    """One more than how often each class has been a true class."""

    def __init__(self, *, range_max: int) -> None:
        self.counts = np.ones(range_max, np.int64)
        self.lock = threading.Lock()

    def snapshot(self) -> State:
        with self.lock:
            return {"counts": self.counts.copy()}

    def restore(self, state: State) -> None:
        with self.lock:
            self.counts = np.array(state["counts"])


@kernel("_CountClasses")
def count_classes(seen: ClassCounts, true_classes: Array) -> Array:
    """The bounds for `sample_by_weight` as they were before these classes. That kernel reports any out of range."""
    with seen.lock:
        bounds = np.cumulative_sum(seen.counts, dtype=np.float64, include_initial=True)
        np.add.at(seen.counts, true_classes[(true_classes >= 0) & (true_classes < len(seen.counts))], 1)
    return bounds


@kernel("AllCandidateSampler")
def all_candidates(true_classes: Array, *, num_true: int, num_sampled: int) -> tuple[Array, Array, Array]:
    _check_true_classes(true_classes, num_true)
    return (
        np.arange(num_sampled, dtype=np.int64),
        np.ones(true_classes.shape, np.float32),
        np.ones(num_sampled, np.float32),
    )


@kernel("ComputeAccidentalHits")
def accidental_hits(true_classes: Array, sampled: Array, *, num_true: int) -> tuple[Array, Array, Array]:
    _check_true_classes(true_classes, num_true)
    # Of a class that was drawn twice, only the last place counts, as in TF1.
    classes, from_the_end = np.unique(sampled[::-1], return_index=True)
    rows, columns = np.nonzero(np.isin(true_classes, classes))
    places = len(sampled) - 1 - from_the_end[classes.searchsorted(true_classes[rows, columns])]
    return rows.astype(np.int32), places.astype(np.int64), np.full(len(rows), np.finfo(np.float32).min, np.float32)
