"""Kernels for scores over classes: softmax, the cross-entropies and `in_top_k`."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.hot import HotLoop
from rayflow.kernels.math.reductions import extreme
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel

# NumPy is slow to reduce along rows shorter than this.
_SHORT_ROW = 32


def _row_maxima(logits: Array) -> Array:
    """What is taken from each row, so that no exponential overflows."""
    if not logits.ndim:
        raise ValueError("The logits are a scalar. They need an axis of classes.")
    if logits.ndim == 2 and logits.shape[1] < _SHORT_ROW:
        return extreme(np.maximum, logits.T.copy(), (0,), True, -np.inf).T
    return extreme(np.maximum, logits, (-1,), True, -np.inf)


@HotLoop
def _exponentiate(result: Array, logits: Array, maxima: Array) -> None:
    np.subtract(logits, maxima, out=result)
    np.exp(result, out=result)


@HotLoop
def _divide(x: Array, divisors: Array) -> None:
    x /= divisors


def _probabilities(logits: Array, maxima: Array) -> tuple[Array, Array]:
    """The softmax, and the sums that it was divided by."""
    result = np.empty_like(logits, order="C")
    _exponentiate(result, logits, maxima)
    sums = _row_sums(result)
    _divide(result, sums)
    return result, sums


def _row_sums(x: Array) -> Array:
    return np.add.reduce(x, -1, keepdims=True)


@kernel("Softmax")
@widened
def softmax(logits: Array) -> Array:
    return _probabilities(logits, _row_maxima(logits))[0]


@kernel("LogSoftmax")
@widened
def log_softmax(logits: Array) -> Array:
    result = logits - _row_maxima(logits)
    result -= np.log(_row_sums(np.exp(result)))
    return result


@kernel("SoftmaxCrossEntropyWithLogits")
@widened
def softmax_cross_entropy(logits: Array, labels: Array, *, xp: Any) -> tuple[Array, Array]:
    if logits.shape != labels.shape:
        try:
            logits, labels = xp.broadcast_arrays(logits, labels)
        except ValueError:
            raise ValueError(
                f"The logits have shape {logits.shape} and the labels {labels.shape}. Give each example a row of "
                "probabilities, or use sparse_softmax_cross_entropy_with_logits for class numbers."
            ) from None
    maxima = _row_maxima(logits)
    gradient, sums = _probabilities(logits, maxima)
    gradient -= labels
    return np.add.reduce(labels * (np.log(sums) - (logits - maxima)), -1), gradient


def _check_one_class_per_row(scores: Array, classes: Array) -> None:
    if not scores.ndim or classes.shape != scores.shape[:-1]:
        raise ValueError(
            f"Scores of shape {scores.shape} do not fit class numbers of shape {classes.shape}. "
            "Each example needs a row of scores and one class number."
        )


@kernel("SparseSoftmaxCrossEntropyWithLogits")
@widened
def sparse_softmax_cross_entropy(logits: Array, labels: Array, *, xp: Any) -> tuple[Array, Array]:
    _check_one_class_per_row(logits, labels)
    count, classes = labels.size, logits.shape[-1]
    flat = labels.reshape(-1)
    # Read as unsigned, a negative label is a huge one.
    if count and flat.astype(np.uint64).max() >= classes:
        wrong = flat[(flat < 0) | (flat >= classes)][0]
        raise ValueError(f"The label {wrong} is outside the valid range [0, {classes}). Number the classes from 0.")
    rows, labelled = logits.reshape(count, classes), xp.arange(count) * classes + flat
    maxima = _row_maxima(rows)
    gradient, sums = _probabilities(rows, maxima)
    gradient.reshape(-1)[labelled] -= 1
    losses = np.log(sums[:, 0]) - (rows.take(labelled) - maxima[:, 0])
    return losses.reshape(labels.shape), gradient.reshape(logits.shape)


@kernel("InTopKV2")
def in_top_k(predictions: Array, targets: Array, k: Array, *, xp: Any) -> Array:
    _check_one_class_per_row(predictions, targets)
    valid = (targets >= 0) & (targets < predictions.shape[1])
    scores = predictions[xp.arange(len(targets)), targets * valid]
    return valid & np.isfinite(predictions).all(1) & ((predictions > scores[:, None]).sum(1) < k)
