"""Scores over classes: softmax, the cross-entropies and `in_top_k`."""

from __future__ import annotations

from collections.abc import Callable
from math import tau
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operand, Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor, convert_together, make, renamed_argument
from rayflow.ops.callables import documented
from rayflow.ops.nn.activations import softplus

__all__ = [
    "in_top_k", "log_poisson_loss", "log_softmax", "sigmoid_cross_entropy_with_logits", "softmax",
    "softmax_cross_entropy_with_logits", "softmax_cross_entropy_with_logits_v2",
    "sparse_softmax_cross_entropy_with_logits", "weighted_cross_entropy_with_logits",
]  # fmt: skip


def _is_last(axis: Any, x: Tensor) -> bool:
    if axis is None or isinstance(axis, Operand):
        return axis is None
    rank = x.shape.ndims
    return axis == -1 if rank is None else shapes.normalize_axis(axis, rank) == rank - 1


def _moving_to_end(axis: Any, x: Tensor) -> tuple[Tensor, Tensor]:
    """The permutation that makes an axis of `x` the last, and its inverse."""
    rank = array.rank(x)
    at = math.cast(axis, dtypes.int32) % rank
    before = math.range(at)
    return (
        array.concat([before, math.range(at + 1, rank), [at]], 0),
        array.concat([before, [rank - 1], math.range(at, rank - 1)], 0),
    )


def _through_softmax(g: Tensor, probabilities: Tensor) -> Tensor:
    """The gradient of the logits, given that of their softmax."""
    return (g - math.reduce_sum(g * probabilities, -1, keepdims=True)) * probabilities


def _normalizer(
    function_name: str, op_type: str, doc: str, gradient: Callable[[Tensor, Tensor], Tensor]
) -> Callable[..., Tensor]:
    define_op(
        op_type,
        "T",
        types=dtypes.FLOATS,
        shape=lambda logits: shapes.as_sizes(logits.shape.with_rank_at_least(1)),
        gradient=lambda op, g: [gradient(g, op.outputs[0])],
        samples=[Sample((2, 3)), Sample((3,))],
    )

    def function(logits: Any, axis: Any = None, name: str | None = None, dim: Any = None) -> Tensor:
        axis = renamed_argument("axis", axis, "dim", dim)
        with name_scope(name, op_type, [logits]) as scope:
            logits = convert_to_tensor(logits, name="logits")
            if _is_last(axis, logits):
                return make(op_type, logits, name=scope)
            there, back = _moving_to_end(axis, logits)
            result = array.transpose(make(op_type, array.transpose(logits, there)), back, name=scope)
            result.set_shape(logits.shape)
            return result

    return documented(function, function_name, f"{doc} along `axis`, which is by default the last.")


softmax = _normalizer("softmax", "Softmax", "exp(logits), scaled to sum to 1", _through_softmax)
log_softmax = _normalizer(
    "log_softmax",
    "LogSoftmax",
    "The logarithm of softmax",
    lambda g, y: g - math.reduce_sum(g, -1, keepdims=True) * math.exp(y),
)

# The softmax cross-entropies have two outputs: each row's loss, and that loss's gradient.


def _dense_outputs(logits: Tensor, labels: Tensor) -> list[OutputSpec]:
    sizes = shapes.with_rank(shapes.broadcast(*[shapes.with_rank(sizes_of(x), 2) for x in (logits, labels)]), 2)
    return [(logits.dtype, sizes[:1]), (logits.dtype, sizes)]


def _sparse_outputs(logits: Tensor, labels: Tensor) -> list[OutputSpec]:
    if logits.shape.ndims == 0 or not labels.shape.is_compatible_with(logits.shape[:-1]):
        raise ValueError(
            "The labels must have the logits' shape without its last axis "
            "(for one-hot labels use softmax_cross_entropy_with_logits)"
        )
    rows = labels.shape.merge_with(logits.shape[:-1])
    return [(logits.dtype, shapes.as_sizes(rows)), (logits.dtype, shapes.as_sizes(rows.concatenate(logits.shape[-1])))]


def _logits_gradient(op: Operation, of_loss: Tensor | None, of_gradient: Tensor | None) -> Tensor:
    terms = [] if of_loss is None else [array.expand_dims(of_loss, -1) * op.outputs[1]]
    if of_gradient is not None:
        terms.append(_through_softmax(of_gradient, softmax(op.inputs[0])))
    return math.add_n(terms)


def _dense_gradient(op: Operation, of_loss: Tensor | None, of_gradient: Tensor | None) -> list[Tensor]:
    logits, labels = op.inputs
    terms = [] if of_loss is None else [array.expand_dims(of_loss, -1) * log_softmax(logits)]
    if of_gradient is not None:
        terms.append(of_gradient)
    for_logits = _logits_gradient(op, of_loss, of_gradient)
    if 1 in (sizes_of(logits) or ()):  # As in TF1, logits of unknown size are taken not to have been stretched.
        for_logits = math.unbroadcast(for_logits, logits, labels)
    return [for_logits, math.unbroadcast(-math.add_n(terms), labels, logits)]


define_op(
    "SoftmaxCrossEntropyWithLogits",
    "T T",
    types=dtypes.FLOATS,
    outputs=_dense_outputs,
    gradient=_dense_gradient,
    samples=[Sample((2, 3), [[0.25, 0.25, 0.5], [1.0, 0.0, 0.0]]), Sample((2, 3), [[0.5, 0.0, 0.5]])],
)
define_op(
    "SparseSoftmaxCrossEntropyWithLogits",
    "T index",
    types=dtypes.FLOATS,
    outputs=_sparse_outputs,
    gradient=lambda op, *gradients: [_logits_gradient(op, *gradients), None],
    samples=[Sample((2, 3), [2, 0]), Sample((2, 1, 3), [[2], [0]]), Sample((3,), 1)],
)


def _check_named(function_name: str, positional: tuple[Any, ...], labels: Any, logits: Any) -> None:
    """Before TF 1.0 the logits came first. Both orders would run, and one of them would train nonsense."""
    if positional:
        raise ValueError(f"Only call `{function_name}` with named arguments (labels=..., logits=..., ...).")
    if labels is None or logits is None:
        raise ValueError(f"`{function_name}` needs both labels and logits.")


def softmax_cross_entropy_with_logits_v2(
    labels: Any, logits: Any, axis: Any = None, name: str | None = None, dim: Any = None
) -> Tensor:
    """The cross-entropy between `labels`, which sum to 1 along `axis`, and softmax(logits). Both get a gradient."""
    axis = renamed_argument("axis", axis, "dim", dim)
    with name_scope(name, "softmax_cross_entropy_with_logits", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = math.cast(convert_to_tensor(labels, name="labels", preferred_dtype=logits.dtype), logits.dtype)
        if not _is_last(axis, logits):
            there, _ = _moving_to_end(axis, logits)
            logits, labels = array.transpose(logits, there), array.transpose(labels, there)
        if logits.shape.ndims == labels.shape.ndims == 2:
            return make("SoftmaxCrossEntropyWithLogits", logits, labels, name=scope)
        matrices = [array.reshape(x, [-1, array.shape(x)[-1]]) for x in (logits, labels)]
        losses = array.reshape(make("SoftmaxCrossEntropyWithLogits", *matrices), array.shape(logits)[:-1], name=scope)
        losses.set_shape(logits.shape[:-1])
        return losses


def softmax_cross_entropy_with_logits(
    *positional: Any, labels: Any = None, logits: Any = None, dim: Any = -1, name: str | None = None, axis: Any = None
) -> Tensor:
    """`softmax_cross_entropy_with_logits_v2`, but the labels get no gradient. Arguments must be named."""
    _check_named("softmax_cross_entropy_with_logits", positional, labels, logits)
    with name_scope(name, "softmax_cross_entropy_with_logits_sg", [logits, labels]) as scope:
        logits = convert_to_tensor(logits, name="logits")
        labels = stop_gradient(convert_to_tensor(labels, preferred_dtype=logits.dtype), name="labels_stop_gradient")
        return softmax_cross_entropy_with_logits_v2(labels, logits, dim if axis is None else axis, scope)


def sparse_softmax_cross_entropy_with_logits(
    *positional: Any, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """-log(softmax(logits)) at the class number that `labels` gives for each row. Arguments must be named."""
    _check_named("sparse_softmax_cross_entropy_with_logits", positional, labels, logits)
    op_type = "SparseSoftmaxCrossEntropyWithLogits"
    with name_scope(name, op_type, [logits, labels]):
        return make(op_type, logits, labels)


def _of_one_shape(logits: Any, labels: Any) -> tuple[Tensor, Tensor]:
    logits, labels = convert_together(logits, labels)
    if not labels.shape.is_compatible_with(logits.shape):
        raise ValueError(f"logits and labels must have the same shape, but have {logits.shape} and {labels.shape}.")
    return logits, labels


def sigmoid_cross_entropy_with_logits(
    *positional: Any, labels: Any = None, logits: Any = None, name: str | None = None
) -> Tensor:
    """The cross-entropy between each probability in `labels` and sigmoid(logits). Arguments must be named."""
    _check_named("sigmoid_cross_entropy_with_logits", positional, labels, logits)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _of_one_shape(logits, labels)
        return math.add(labels * softplus(-logits), (1 - labels) * softplus(logits), name=scope)


def weighted_cross_entropy_with_logits(
    labels: Any = None, logits: Any = None, pos_weight: Any = None, name: str | None = None, targets: Any = None
) -> Tensor:
    """`sigmoid_cross_entropy_with_logits`, with the loss of positive labels multiplied by `pos_weight`."""
    labels = renamed_argument("labels", labels, "targets", targets)
    with name_scope(name, "logistic_loss", [logits, labels]) as scope:
        logits, labels = _of_one_shape(logits, labels)
        return math.add(labels * pos_weight * softplus(-logits), (1 - labels) * softplus(logits), name=scope)


def log_poisson_loss(targets: Any, log_input: Any, compute_full_loss: bool = False, name: str | None = None) -> Tensor:
    """-log of the chance of `targets` events at the rate exp(log_input). Only the full loss has log(targets!)."""
    with name_scope(name, "log_poisson_loss", [log_input, targets]):
        log_input, targets = _of_one_shape(log_input, targets)
        loss = math.exp(log_input) - log_input * targets
        if not compute_full_loss:
            return loss
        # Stirling's formula, which is left out from 0 to 1, where the factorial is about 1.
        small = (targets >= 0) & (targets <= 1)
        counts = array.where_v2(small, 1, targets)
        return loss + array.where_v2(small, 0, counts * (math.log(counts) - 1) + 0.5 * math.log(tau * counts))


def _in_top_k_shape(predictions: Tensor, targets: Tensor, k: Tensor) -> Sizes:
    k.shape.assert_has_rank(0)
    return shapes.merge(shapes.with_rank(sizes_of(predictions), 2)[:1], sizes_of(targets))


define_op(
    "InTopKV2",
    "T index index",
    types=dtypes.FLOATS,
    shape=_in_top_k_shape,
    dtype=dtypes.bool,
    samples=[Sample((3, 4), [2, 0, 7], 2)],
)


def in_top_k(predictions: Any, targets: Any, k: Any, name: str | None = None) -> Tensor:
    """Whether fewer than `k` classes score above each row's target. False for a row that is not finite."""
    with name_scope(name, "in_top_k", [predictions, targets]):
        return make("InTopKV2", predictions, targets, k, name=name)
