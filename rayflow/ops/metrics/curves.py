"""Metrics of scores from 0 to 1, which count as a true prediction where they are above each of several thresholds."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import control_dependencies
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, checks, math
from rayflow.ops.build import constant
from rayflow.ops.callables import documented
from rayflow.ops.losses.weights import weights_for
from rayflow.ops.metrics.classes import OUTCOMES, is_outcome
from rayflow.ops.metrics.streaming import Metric, Total, itself, metric, paired, running_total
from rayflow.ops.variables import variable_scope

__all__ = [
    "auc", "false_negatives_at_thresholds", "false_positives_at_thresholds", "precision_at_thresholds",
    "recall_at_thresholds", "sensitivity_at_specificity", "specificity_at_sensitivity", "true_negatives_at_thresholds",
    "true_positives_at_thresholds",
]  # fmt: skip

# It keeps divisors from 0, and puts the outermost thresholds beyond every score.
_TINY = 1e-7
_SUMMATIONS: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "trapezoidal": lambda left, right: (left + right) / 2,
    "careful_interpolation": lambda left, right: (left + right) / 2,
    "minoring": math.minimum,
    "majoring": math.maximum,
}


def _counts(
    labels: Any, predictions: Any, weights: Any, thresholds: Sequence[float], outcomes: Sequence[str] = tuple(OUTCOMES)
) -> list[Total]:
    """For each outcome, its weight at each threshold."""
    labels, scores = paired(math.cast(labels, dtypes.bool), math.cast(predictions, dtypes.float32))
    in_range = math.reduce_all((scores >= 0) & (scores <= 1))
    with control_dependencies(
        [checks.Assert(in_range, ["predictions must be in [0, 1]. Apply tf.sigmoid to", scores])]
    ):
        above = array.reshape(scores, [1, -1]) > constant(thresholds, dtypes.float32)[:, None]
    labels, totals = array.reshape(labels, [1, -1]), []
    weights = None if weights is None else array.reshape(weights_for(weights, scores), [1, -1])
    for outcome in outcomes:
        counted = math.cast(is_outcome(outcome, labels, above), dtypes.float32)
        of_batch = math.reduce_sum(counted if weights is None else counted * weights, 1)
        totals.append(running_total(outcome, of_batch, [len(thresholds)]))
    return totals


def _share(right: Tensor, wrong: Tensor) -> Tensor:
    return right / (right + wrong + _TINY)


def _at_thresholds(what: str, formula: Callable[..., Tensor], *outcomes: str) -> Callable[..., Metric]:
    function_name = what + "_at_thresholds"

    def function(
        labels: Any,
        predictions: Any,
        thresholds: Sequence[float],
        weights: Any = None,
        metrics_collections: Any = None,
        updates_collections: Any = None,
        name: str | None = None,
    ) -> Metric:
        with variable_scope(name, function_name if outcomes else what, [predictions, labels, weights]):
            totals = _counts(labels, predictions, weights, thresholds, outcomes or [what])
            return metric(formula, totals, metrics_collections, updates_collections)

    return documented(function, function_name, f"`{what}` at each threshold.")


true_positives_at_thresholds = _at_thresholds("true_positives", itself)
false_negatives_at_thresholds = _at_thresholds("false_negatives", itself)
true_negatives_at_thresholds = _at_thresholds("true_negatives", itself)
false_positives_at_thresholds = _at_thresholds("false_positives", itself)
precision_at_thresholds = _at_thresholds("precision", _share, "true_positives", "false_positives")
recall_at_thresholds = _at_thresholds("recall", _share, "true_positives", "false_negatives")


def _evenly_between(num_thresholds: int) -> list[float]:
    """All but the two outermost of that many thresholds."""
    return [step / (num_thresholds - 1) for step in range(1, num_thresholds - 1)]


def _interpolated_area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
    """The area under precision against recall, if between thresholds true positives are linear in all positives."""
    positives, gained = tp + fp, tp[:-1] - tp[1:]
    more, fewer = positives[:-1], positives[1:]
    slope = math.div_no_nan(gained, math.maximum(more - fewer, 0))
    growth = array.where_v2((more > 0) & (fewer > 0), math.div_no_nan(more, fewer), 1.0)
    areas = slope * (gained + (tp[1:] - slope * fewer) * math.log(growth))
    return math.reduce_sum(math.div_no_nan(areas, math.maximum(tp[1:] + fn[1:], 0)))


def auc(
    labels: Any,
    predictions: Any,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    curve: str = "ROC",
    name: str | None = None,
    summation_method: str = "trapezoidal",
    thresholds: Sequence[float] | None = None,
) -> Metric:
    """The area under the "ROC" or the "PR" curve, summed over `thresholds` or `num_thresholds` even ones."""
    if curve not in ("ROC", "PR") or summation_method not in _SUMMATIONS:
        raise ValueError(
            f"curve must be 'ROC' or 'PR', and summation_method one of {list(_SUMMATIONS)}, "
            f"but they are {curve!r} and {summation_method!r}."
        )

    def area(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        if (curve, summation_method) == ("PR", "careful_interpolation"):
            return _interpolated_area(tp, fn, tn, fp)
        recall, precision = ((tp + 1e-6) / (tp + wrong + 1e-6) for wrong in (fn, fp))
        x, y = (fp / (fp + tn + 1e-6), recall) if curve == "ROC" else (recall, precision)
        return math.reduce_sum((x[:-1] - x[1:]) * _SUMMATIONS[summation_method](y[:-1], y[1:]))

    inner = _evenly_between(num_thresholds) if thresholds is None else sorted(thresholds)
    with variable_scope(name, "auc", [labels, predictions, weights]):
        totals = _counts(labels, predictions, weights, [-_TINY, *inner, 1 + _TINY])
        return metric(area, totals, metrics_collections, updates_collections)


def _check_rate(what: str, rate: float) -> None:
    if not 0 <= rate <= 1:
        raise ValueError(f"{what} must be in [0, 1], but is {rate}.")


def sensitivity_at_specificity(
    labels: Any,
    predictions: Any,
    specificity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The recall of true labels, at the lowest threshold where that of false labels is nearest `specificity`."""
    _check_rate("specificity", specificity)

    def sensitivity(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return _share(tp, fn)[math.argmin(math.abs(_share(tn, fp) - specificity), 0)]

    with variable_scope(name, "sensitivity_at_specificity", [predictions, labels, weights]):
        totals = _counts(labels, predictions, weights, [-_TINY, *_evenly_between(num_thresholds), 1 + _TINY])
        return metric(sensitivity, totals, metrics_collections, updates_collections)


def specificity_at_sensitivity(
    labels: Any,
    predictions: Any,
    sensitivity: float,
    weights: Any = None,
    num_thresholds: int = 200,
    metrics_collections: Any = None,
    updates_collections: Any = None,
    name: str | None = None,
) -> Metric:
    """The recall of false labels, at the highest threshold where that of true labels is nearest `sensitivity`."""
    _check_rate("sensitivity", sensitivity)

    def specificity(tp: Tensor, fn: Tensor, tn: Tensor, fp: Tensor) -> Tensor:
        return _share(tn, fp)[::-1][math.argmin(math.abs(_share(tp, fn) - sensitivity)[::-1], 0)]

    with variable_scope(name, "specificity_at_sensitivity", [predictions, labels, weights]):
        totals = _counts(labels, predictions, weights, [-_TINY, *_evenly_between(num_thresholds), 1 - _TINY])
        return metric(specificity, totals, metrics_collections, updates_collections)
