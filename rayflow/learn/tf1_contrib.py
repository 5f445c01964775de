"""The interface of `tf.contrib.learn.Estimator`, which came before `tf.estimator`."""

from __future__ import annotations

import inspect
import tempfile
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self

from rayflow.learn import fitting
from rayflow.learn.config import RunConfig
from rayflow.learn.core import Hooks, InputFn
from rayflow.learn.predictions import examples, joined
from rayflow.learn.specs import EstimatorSpec, ModeKeys, call_with
from rayflow.train.monitoring.standard_hooks import FeedFnHook

__all__ = ["Estimator", "MetricSpec", "ModelFnOps", "SKCompat"]


def ModelFnOps(  # noqa: N802
    mode: str,
    predictions: Any = None,
    loss: Any = None,
    train_op: Any = None,
    eval_metric_ops: Mapping[str, Any] | None = None,
    output_alternatives: Any = None,
    training_chief_hooks: Hooks = None,
    training_hooks: Hooks = None,
    scaffold: Any = None,
) -> EstimatorSpec:
    """An `EstimatorSpec`, in which a metric may also be a plain tensor."""
    pairs = {name: op if isinstance(op, tuple) else (op, op) for name, op in (eval_metric_ops or {}).items()}
    hooks = training_chief_hooks, training_hooks
    return EstimatorSpec(mode, predictions, loss, train_op, pairs, output_alternatives, *hooks, scaffold)


class MetricSpec:
    """A metric function, and the keys under which its predictions, labels and weights are found."""

    def __init__(
        self,
        metric_fn: Callable[..., Any],
        prediction_key: str | None = None,
        label_key: str | None = None,
        weight_key: str | None = None,
    ) -> None:
        self.metric_fn, self.prediction_key = metric_fn, prediction_key
        self.label_key, self.weight_key = label_key, weight_key

    def create_metric_ops(self, inputs: Any, labels: Any, predictions: Any) -> Any:
        """The metric's (value, update) pair."""
        given = {"predictions": _part(predictions, self.prediction_key), "labels": _part(labels, self.label_key)}
        weights = {} if self.weight_key is None else {"weights": inputs[self.weight_key]}
        if given.keys() <= inspect.signature(self.metric_fn).parameters.keys():
            return self.metric_fn(**given, **weights)
        return self.metric_fn(*given.values(), **weights)


def _part(tensors: Any, key: str | None) -> Any:
    if not isinstance(tensors, Mapping):
        return tensors
    if key is None and len(tensors) == 1:
        return next(iter(tensors.values()))
    if key not in tensors:
        raise ValueError(f"A MetricSpec needs one of the keys {list(tensors)}, not {key!r}.")
    return tensors[key]


class Estimator(fitting.Estimator):
    """`rayflow.learn.Estimator` with the old arguments and defaults.

    The model function takes features and labels by position, and may return (predictions, loss, train_op).
    """

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        feature_engineering_fn: Callable[[Any, Any], tuple[Any, Any]] | None = None,
    ) -> None:
        super().__init__(model_fn, model_dir, config, params, verbose=False)
        self._config = self._config.replace(model_dir=self.model_dir or tempfile.mkdtemp())
        self._engineer = feature_engineering_fn or (lambda features, labels: (features, labels))
        self._metrics: Mapping[Any, Any] = {}

    def _call_model_fn(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        features, labels = self._engineer(features, labels)
        offered = {"mode": mode, "params": self.params, "config": self.config, "model_dir": self.model_dir}
        spec = call_with(self._model_fn, features, labels, **offered)
        if not isinstance(spec, EstimatorSpec):
            if not isinstance(spec, tuple | list) or len(spec) != 3:
                raise ValueError(f"model_fn should return ModelFnOps or (predictions, loss, train_op): {spec!r:.200}.")
            spec = EstimatorSpec(mode, *spec)
        for key, metric in self._metrics.items() if mode == ModeKeys.EVAL else ():
            name, prediction_key = key if isinstance(key, tuple) else (key, None)
            metric = metric if isinstance(metric, MetricSpec) else MetricSpec(metric, prediction_key)
            spec.eval_metric_ops[name] = metric.create_metric_ops(features, labels, spec.predictions)
        return spec

    def fit(  # type: ignore[override]
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        steps: int | None = None,
        batch_size: int | None = None,
        monitors: Hooks = None,
        max_steps: int | None = None,
    ) -> Self:
        """Go on training. Without a `batch_size`, each step takes all of `x`. `monitors` are hooks."""
        return super().fit(x, y, input_fn, steps, batch_size, monitors, max_steps)

    def partial_fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        steps: int = 1,
        batch_size: int | None = None,
        monitors: Hooks = None,
    ) -> Self:
        """`fit`, by default for one step."""
        return self.fit(x, y, input_fn, steps, batch_size, monitors)

    def evaluate(  # type: ignore[override]
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        feed_fn: Callable[[], Mapping[Any, Any]] | None = None,
        batch_size: int | None = None,
        steps: int | None = None,
        metrics: Mapping[Any, Any] | None = None,
        name: str | None = None,
        checkpoint_path: Any = None,
        hooks: Hooks = None,
        log_progress: bool = True,
    ) -> dict[str, Any]:
        """The model function's metrics and these `metrics`, with `loss` and `global_step`."""
        if checkpoint_path is None:
            self._trained_checkpoint()
        self._metrics = metrics or {}
        hooks = [*(hooks or ()), *([FeedFnHook(feed_fn)] if feed_fn else ())]
        return self._evaluate(self._input(x, y, input_fn, batch_size), steps, hooks, checkpoint_path, name)

    def predict(
        self,
        x: Any = None,
        input_fn: InputFn | None = None,
        batch_size: int | None = None,
        outputs: Iterable[str] | None = None,
        as_iterable: bool = True,
        iterate_batches: bool = False,
    ) -> Any:
        """A generator of the predictions for each example or batch. Without `as_iterable`, arrays of them."""
        self._trained_checkpoint()
        batches = self._predict(self._input(x, None, input_fn, batch_size), outputs)
        if as_iterable:
            return batches if iterate_batches else examples(batches)
        # An input_fn may give constants, which never end.
        return joined(batches) if input_fn is None else next(batches)


class SKCompat:
    """An `Estimator` for arrays alone."""

    def __init__(self, estimator: Estimator) -> None:
        self._estimator = estimator

    def fit(
        self,
        x: Any,
        y: Any,
        batch_size: int = 128,
        steps: int | None = None,
        max_steps: int | None = None,
        monitors: Hooks = None,
    ) -> Self:
        """Go on training."""
        self._estimator.fit(x, y, None, steps, batch_size, monitors, max_steps)
        return self

    def score(
        self, x: Any, y: Any, batch_size: int = 128, steps: int | None = None, metrics: Any = None, name: Any = None
    ) -> dict[str, Any]:
        """As `evaluate`."""
        return self._estimator.evaluate(x, y, batch_size=batch_size, steps=steps, metrics=metrics, name=name)

    def predict(self, x: Any, batch_size: int = 128, outputs: Iterable[str] | None = None) -> Any:
        """The predictions, as arrays."""
        return self._estimator.predict(x, batch_size=batch_size, outputs=outputs, as_iterable=False)
