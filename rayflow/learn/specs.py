"""What a model function is given, and what it returns."""

from __future__ import annotations

import inspect
from collections import namedtuple
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from rayflow.ops.array import reshape
from rayflow.ops.build import convert_to_tensor
from rayflow.train.monitoring.hooks import SessionRunHook
from rayflow.train.monitoring.preparing import Scaffold


class ModeKeys:
    """What a model function's graph is for."""

    TRAIN = "train"
    EVAL = "eval"
    PREDICT = INFER = "infer"


_REQUIRED = {ModeKeys.TRAIN: ["loss", "train_op"], ModeKeys.EVAL: ["loss"], ModeKeys.PREDICT: ["predictions"]}
_Fields = namedtuple(
    "_Fields",
    "mode predictions loss train_op eval_metric_ops export_outputs training_chief_hooks training_hooks scaffold "
    "evaluation_hooks prediction_hooks",
)


class EstimatorSpec(_Fields):
    """What a model function returns. Training needs `loss` and `train_op`, evaluation `loss`, and the rest predictions.

    Args:
        predictions: A tensor with a row for each example, or a dict of them.
        eval_metric_ops: By name, the (value, update) pairs that `tf.metrics` gives.
        export_outputs: It cannot change a result, since no SavedModel is written.
    """

    def __new__(
        cls,
        mode: str,
        predictions: Any = None,
        loss: Any = None,
        train_op: Any = None,
        eval_metric_ops: Mapping[str, Any] | None = None,
        export_outputs: Any = None,
        training_chief_hooks: Iterable[SessionRunHook] | None = None,
        training_hooks: Iterable[SessionRunHook] | None = None,
        scaffold: Scaffold | None = None,
        evaluation_hooks: Iterable[SessionRunHook] | None = None,
        prediction_hooks: Iterable[SessionRunHook] | None = None,
    ) -> Self:
        if mode not in _REQUIRED:
            raise ValueError(f"mode must be one of ModeKeys, not {mode!r}. Pass on the model function's own.")
        given = {"predictions": predictions, "loss": loss, "train_op": train_op}
        for name in _REQUIRED[mode]:
            if given[name] is None:
                raise ValueError(f"Missing {name}. The mode {mode!r} needs {' and '.join(_REQUIRED[mode])}.")
        for name, pair in (eval_metric_ops or {}).items():
            if not isinstance(pair, tuple) or len(pair) != 2:
                raise TypeError(f"The metric {name!r} must be a (value, update) pair from tf.metrics, not {pair!r}.")
        return super().__new__(
            cls,
            mode,
            {} if predictions is None else predictions,
            None if loss is None else _scalar(loss),
            train_op,
            dict(eval_metric_ops or {}),
            export_outputs,
            checked_hooks(training_chief_hooks),
            checked_hooks(training_hooks),
            scaffold or Scaffold(),
            checked_hooks(evaluation_hooks),
            checked_hooks(prediction_hooks),
        )


def _scalar(loss: Any) -> Any:
    loss = convert_to_tensor(loss)
    if loss.shape.num_elements() not in (None, 1):
        raise ValueError(f"Loss must be scalar, but it has the shape {loss.shape}. Take its tf.reduce_mean.")
    return loss if loss.shape.ndims == 0 else reshape(loss, [])


def checked_hooks(hooks: Iterable[Any] | None) -> tuple[SessionRunHook, ...]:
    """The hooks, of which there may be none."""
    hooks = tuple(hooks or ())
    for hook in hooks:
        if not isinstance(hook, SessionRunHook):
            raise TypeError(f"All hooks must be tf.train.SessionRunHooks, but one is {hook!r}.")
    return hooks


def call_with(function: Callable[..., Any], *args: Any, **offered: Any) -> Any:
    """Call a function with `args`, and with those of `offered` that it names."""
    parameters = inspect.signature(function).parameters
    # What a `functools.partial` has bound stays as it is.
    bound = getattr(function, "keywords", ())
    return function(*args, **{name: offered[name] for name in offered if name in parameters and name not in bound})
