"""Candidate samplers. Each draws classes, and says how often the true and the drawn are expected among them."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Effect, OutputSpec, Sample, define_op
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops.build import make, make_op, make_resource
from rayflow.ops.random import seed_attrs

__all__ = [
    "all_candidate_sampler", "compute_accidental_hits", "fixed_unigram_candidate_sampler",
    "learned_unigram_candidate_sampler", "log_uniform_candidate_sampler", "uniform_candidate_sampler",
]  # fmt: skip


class Candidates(NamedTuple):
    """What a sampler gives, and what a sampled loss takes as `sampled_values`."""

    sampled_candidates: Tensor
    true_expected_count: Tensor
    sampled_expected_count: Tensor


class AccidentalHits(NamedTuple):
    """For each true class that was drawn: its row, its place among the drawn, and the lowest float32."""

    indices: Tensor
    ids: Tensor
    weights: Tensor


def _candidates(
    true_classes: Tensor, *others: Tensor, num_true: int, num_sampled: int, **attrs: Any
) -> list[OutputSpec]:
    batch = shapes.with_rank(sizes_of(true_classes), 2)[0]
    return [(dtypes.int64, (num_sampled,)), (dtypes.float32, (batch, num_true)), (dtypes.float32, (num_sampled,))]


def _hits(true_classes: Tensor, sampled: Tensor, *, num_true: int) -> list[OutputSpec]:
    shapes.merge(sizes_of(true_classes), (None, num_true))
    return [(dtype, (None,)) for dtype in (dtypes.int32, dtypes.int64, dtypes.float32)]


define_op("UniformCandidateSampler", "int64", outputs=_candidates, effect=Effect.RANDOM)
define_op("LogUniformCandidateSampler", "int64", outputs=_candidates, effect=Effect.RANDOM)
define_op("_UnigramCandidateSampler", "int64 float64", outputs=_candidates, effect=Effect.RANDOM)
define_op("_ClassCounts", dtype=dtypes.resource, shape=lambda **attrs: (), effect=Effect.RESOURCE)
define_op("_CountClasses", "resource int64", dtype=dtypes.float64, shape=lambda *_: (None,), effect=Effect.STATEFUL)
define_op("AllCandidateSampler", "int64", outputs=_candidates, samples=[Sample([[1], [0]], num_true=1, num_sampled=3)])
define_op("ComputeAccidentalHits", "int64 int64", outputs=_hits, samples=[Sample([[1, 5], [0, 2]], [2, 1], num_true=2)])


def _positive(**numbers: Any) -> dict[str, Any]:
    for what, number in numbers.items():
        if operator.index(number) < 1:
            raise ValueError(f"{what} must be at least 1, not {number}.")
    return {what: operator.index(number) for what, number in numbers.items()}


def _draw(op_type: str, inputs: list[Any], unique: bool, seed: Any, name: str | None, **numbers: Any) -> Candidates:
    with name_scope(name, op_type, inputs) as scope:
        attrs = _positive(**numbers) | seed_attrs(seed)
        return Candidates(*make_op(op_type, *inputs, unique=bool(unique), name=scope, **attrs).outputs)


def uniform_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, range_max: int,
    seed: int | None = None, name: str | None = None,
) -> Candidates:  # fmt: skip
    """Classes drawn evenly from [0, range_max), without repeats if `unique`."""
    numbers = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
    return _draw("UniformCandidateSampler", [true_classes], unique, seed, name, **numbers)


def log_uniform_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, range_max: int,
    seed: int | None = None, name: str | None = None,
) -> Candidates:  # fmt: skip
    """Class c is drawn in proportion to log((c + 2) / (c + 1)), which suits words sorted by falling frequency."""
    numbers = {"num_true": num_true, "num_sampled": num_sampled, "range_max": range_max}
    return _draw("LogUniformCandidateSampler", [true_classes], unique, seed, name, **numbers)


def learned_unigram_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, range_max: int,
    seed: int | None = None, name: str | None = None,
) -> Candidates:  # fmt: skip
    """Each class is drawn in proportion to one more than how often it was a true class in earlier runs."""
    with name_scope(name, "LearnedUnigramCandidateSampler", [true_classes]) as scope:
        bounds = make("_CountClasses", make_resource("_ClassCounts", **_positive(range_max=range_max)), true_classes)
        inputs = [true_classes, bounds]
        return _draw(
            "_UnigramCandidateSampler", inputs, unique, seed, scope, num_true=num_true, num_sampled=num_sampled
        )


def _weights_in(path: str) -> list[float]:
    """The last comma-separated field of each line."""
    weights = []
    for number, line in enumerate(Path(path).read_text("utf-8-sig", "replace").split("\n"), 1):
        try:
            weights += [float(line.rpartition(",")[2])] if line.strip() else []
        except ValueError:
            raise ValueError(
                f"Line {number} of {path} must end in a comma and a weight, but is {line!r:.200}."
            ) from None
    return weights


def fixed_unigram_candidate_sampler(
    true_classes: Any,
    num_true: int,
    num_sampled: int,
    unique: bool,
    range_max: int,
    vocab_file: str = "",
    distortion: float = 1.0,
    num_reserved_ids: int = 0,
    num_shards: int = 1,
    shard: int = 0,
    unigrams: Sequence[float] = (),
    seed: int | None = None,
    name: str | None = None,
) -> Candidates:
    """Classes drawn in proportion to `unigrams ** distortion`, or to the weights that end the lines of `vocab_file`.

    The weights are for the classes from `num_reserved_ids` on. Only those equal to `shard` modulo `num_shards` are
    drawn. The file is read now, and not in a run.
    """
    if bool(vocab_file) == bool(len(unigrams)):
        raise ValueError("fixed_unigram_candidate_sampler needs either a vocab_file or unigrams, and not both.")
    given = np.array(_weights_in(vocab_file) if vocab_file else unigrams, np.float64)
    if num_reserved_ids + len(given) != range_max:
        raise ValueError(
            f"range_max is {range_max}, but there are {num_reserved_ids} reserved ids and {len(given)} weights."
        )
    if not (np.isfinite(given).all() and given.min() >= 0):
        raise ValueError("The weights of a unigram sampler must be finite and not negative.")
    weights = np.concatenate([np.zeros(num_reserved_ids), given**distortion])
    weights[np.arange(range_max) % num_shards != shard] = 0
    if not weights.any():
        raise ValueError(f"No class of shard {shard} of {num_shards} has a weight above 0.")
    inputs, name = (
        [true_classes, np.cumulative_sum(weights, include_initial=True)],
        name or "FixedUnigramCandidateSampler",
    )
    return _draw("_UnigramCandidateSampler", inputs, unique, seed, name, num_true=num_true, num_sampled=num_sampled)


def all_candidate_sampler(
    true_classes: Any, num_true: int, num_sampled: int, unique: bool, seed: int | None = None, name: str | None = None
) -> Candidates:
    """Every class in [0, num_sampled), once."""
    attrs = _positive(num_true=num_true, num_sampled=num_sampled)
    return Candidates(*make_op("AllCandidateSampler", true_classes, name=name, **attrs).outputs)


def compute_accidental_hits(
    true_classes: Any, sampled_candidates: Any, num_true: int, seed: int | None = None, name: str | None = None
) -> AccidentalHits:
    """The true classes that are among the drawn ones."""
    hits = make_op("ComputeAccidentalHits", true_classes, sampled_candidates, name=name, **_positive(num_true=num_true))
    return AccidentalHits(*hits.outputs)
