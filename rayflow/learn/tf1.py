"""The interface of `tf.estimator.Estimator`."""

from __future__ import annotations

import logging
import math
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple, Self

from rayflow.ckpt.warm_starting import VocabInfo, warm_start
from rayflow.learn.building import Input
from rayflow.learn.config import RunConfig
from rayflow.learn.core import Core, Hooks, InputFn
from rayflow.learn.predictions import examples
from rayflow.learn.specs import EstimatorSpec, call_with
from rayflow.session import Session
from rayflow.train.monitoring.saving import CheckpointSaverListener

__all__ = ["Estimator", "EvalSpec", "TrainSpec", "WarmStartSettings", "train_and_evaluate"]

_log = logging.getLogger("rayflow")


class WarmStartSettings(NamedTuple):
    """Which Variables of a new model start from another's checkpoint: the arguments of `tf.train.warm_start`."""

    ckpt_to_initialize_from: Any
    vars_to_warm_start: Any = ".*"
    var_name_to_vocab_info: Mapping[str, VocabInfo] | None = None
    var_name_to_prev_var_name: Mapping[str, str] | None = None


class Estimator(Core):
    """Trains, evaluates and predicts with the graph that `model_fn` makes, as in TF1.

    Without a `model_dir` it makes a temporary one. `warm_start_from` is a checkpoint, its folder or
    `WarmStartSettings`, for a model that has no checkpoint yet.
    """

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        warm_start_from: Any = None,
    ) -> None:
        super().__init__(model_fn, model_dir, config, params)
        if self.model_dir is None:
            self._config = self._config.replace(model_dir=tempfile.mkdtemp())
            _log.warning("Using temporary folder as model directory: %s", self.model_dir)
        is_settings = isinstance(warm_start_from, WarmStartSettings | None)
        self._warm_start = warm_start_from if is_settings else WarmStartSettings(warm_start_from)

    @property
    def model_fn(self) -> Callable[..., EstimatorSpec]:
        """The model function with its `params`, as a function of (features, labels, mode, config)."""
        return lambda features, labels, mode, config: call_with(
            self._model_fn, features, labels=labels, mode=mode, params=self.params, config=config
        )

    def _build(self, input_fn: InputFn, mode: str) -> tuple[Input, EstimatorSpec]:
        built = super()._build(input_fn, mode)
        if self._warm_start is not None and self.latest_checkpoint() is None:
            warm_start(*self._warm_start)
        return built

    def train(
        self,
        input_fn: InputFn,
        hooks: Hooks = None,
        steps: int | None = None,
        max_steps: int | None = None,
        saving_listeners: Iterable[CheckpointSaverListener] | None = None,
    ) -> Self:
        """Go on training, for `steps` more or up to `max_steps` in all, and at most until the input ends."""
        self._train(input_fn, steps, max_steps, hooks, saving_listeners)
        return self

    def evaluate(
        self,
        input_fn: InputFn,
        steps: int | None = None,
        hooks: Hooks = None,
        checkpoint_path: Any = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The model function's metrics, `loss` and `global_step`, over `steps` batches or all the input."""
        self._warn_if_untrained(checkpoint_path)
        return self._evaluate(input_fn, steps, hooks, checkpoint_path, name)

    def predict(
        self,
        input_fn: InputFn,
        predict_keys: Iterable[str] | None = None,
        hooks: Hooks = None,
        checkpoint_path: Any = None,
        yield_single_examples: bool = True,
    ) -> Iterator[Any]:
        """A generator of the predictions for each example, or else for each batch."""
        self._warn_if_untrained(checkpoint_path)
        batches = self._predict(input_fn, predict_keys, hooks, checkpoint_path)
        return examples(batches) if yield_single_examples else batches

    def _warn_if_untrained(self, checkpoint_path: Any) -> None:
        if not (checkpoint_path or self._warm_start or self.latest_checkpoint()):
            _log.warning("Could not find a trained model in %s, so the Variables are initialized.", self.model_dir)


class TrainSpec(NamedTuple):
    """The arguments of `train`, for `train_and_evaluate`."""

    input_fn: InputFn
    max_steps: int | None = None
    hooks: Hooks = None
    saving_listeners: Iterable[CheckpointSaverListener] | None = None


class EvalSpec(NamedTuple):
    """The arguments of `evaluate`, for `train_and_evaluate`, and the least time between two evaluations.

    `start_delay_secs` cannot change a result: in TF1 too it is for an evaluator that is a task of its own.
    """

    input_fn: InputFn
    steps: int | None = 100
    name: str | None = None
    hooks: Hooks = None
    exporters: None = None
    start_delay_secs: float = 120
    throttle_secs: float = 600


class _Evaluator(CheckpointSaverListener):
    def __init__(self, estimator: Estimator, spec: EvalSpec) -> None:
        self._estimator, self._spec = estimator, spec
        self._first_step: int | None = None
        self._due_at = -math.inf
        self.results: dict[str, Any] | None = None

    def after_save(self, session: Session, global_step_value: int) -> None:
        if self._first_step is None:
            self._first_step = global_step_value
        elif time.monotonic() >= self._due_at:
            self._evaluate()

    def end(self, session: Session, global_step_value: int) -> None:
        if self.results is None or self.results["global_step"] != global_step_value:
            self._evaluate()

    def _evaluate(self) -> None:
        spec, self._due_at = self._spec, time.monotonic() + self._spec.throttle_secs
        self.results = self._estimator.evaluate(spec.input_fn, spec.steps, spec.hooks, name=spec.name)


def train_and_evaluate(estimator: Estimator, train_spec: TrainSpec, eval_spec: EvalSpec) -> tuple[Any, list[Any]]:
    """Train, and evaluate new checkpoints and the last one. Returns the last evaluation, and no exports."""
    if eval_spec.exporters:
        raise ValueError("rayflow lacks exporters, since it writes no SavedModel. Freeze the graph instead.")
    evaluator = _Evaluator(estimator, eval_spec)
    listeners = [*(train_spec.saving_listeners or ()), evaluator]
    estimator.train(train_spec.input_fn, train_spec.hooks, max_steps=train_spec.max_steps, saving_listeners=listeners)
    return evaluator.results, []


class PredictOutput(NamedTuple):
    """For an `EstimatorSpec`'s `export_outputs`."""

    outputs: Any


class RegressionOutput(NamedTuple):
    """For an `EstimatorSpec`'s `export_outputs`."""

    value: Any


class ClassificationOutput(NamedTuple):
    """For an `EstimatorSpec`'s `export_outputs`."""

    scores: Any = None
    classes: Any = None
