"""Running a model function: to train, to evaluate and to predict. Each call has a graph and a session of its own."""

from __future__ import annotations

import contextlib
import copy
import logging
import numbers
from collections.abc import Callable, Iterable, Iterator
from typing import Any

from rayflow.ckpt import Saver, graph_files, latest_checkpoint, list_variables, load_variable, storage
from rayflow.graph.defaults import GraphKeys, get_collection_ref
from rayflow.graph.graph import Graph
from rayflow.learn.batches import EXAMPLES, Batches, check_count
from rayflow.learn.building import Input, spreading
from rayflow.learn.config import RunConfig
from rayflow.learn.predictions import chosen
from rayflow.learn.progress import ProgressHook
from rayflow.learn.specs import EstimatorSpec, ModeKeys, call_with, checked_hooks
from rayflow.ops import array, metrics, variables
from rayflow.ops.basic import group
from rayflow.ops.random import set_random_seed
from rayflow.session import ConfigProto, Session
from rayflow.summary.writer import FileWriterCache
from rayflow.train import monitoring
from rayflow.train.monitoring.logs import scalars
from rayflow.train.monitoring.training_log import TrainingLogHook
from rayflow.train.optimization.steps import get_global_step, get_or_create_global_step, updates_of

_log = logging.getLogger("rayflow")

InputFn = Callable[..., Any]
Hooks = Iterable[monitoring.SessionRunHook] | None


class Core:
    """A model function and its weights, which are in `model_dir`, or without one in this object."""

    def __init__(self, model_fn: Callable[..., Any], model_dir: Any, config: RunConfig | None, params: Any) -> None:
        if not callable(model_fn):
            raise ValueError(f"model_fn must be a function, not {model_fn!r}.")
        if not isinstance(config, RunConfig | None):
            raise ValueError(f"config must be a RunConfig, not {config!r}.")
        config = config or RunConfig()
        self._config = config.replace(model_dir=config.model_dir if model_dir is None else model_dir)
        if config.model_dir not in (None, self.model_dir):
            raise ValueError(f"model_dir is {self.model_dir!r} here, but {config.model_dir!r} in the config. Give one.")
        self._model_fn = model_fn
        self._params: Any = copy.deepcopy({} if params is None else params)
        self._weights: dict[str, Any] = {}

    @property
    def model_dir(self) -> str | None:
        """Where the checkpoints and summaries go."""
        return self._config.model_dir

    @property
    def config(self) -> RunConfig:
        """A copy of its `RunConfig`."""
        return self._config.replace()

    @property
    def params(self) -> Any:
        """A copy of what the model function gets as `params`."""
        return copy.deepcopy(self._params)

    def latest_checkpoint(self) -> str | None:
        """The path of the newest checkpoint, or None."""
        return latest_checkpoint(self.model_dir) if self.model_dir else None

    def get_variable_names(self) -> list[str]:
        """The names of the trained model's Variables."""
        path = self._trained_checkpoint()
        return sorted(self._weights) if path is None else [name for name, _ in list_variables(path)]

    def get_variable_value(self, name: str) -> Any:
        """The value of one of them."""
        if (path := self._trained_checkpoint()) is not None:
            return load_variable(path, name)
        if (name := name.removesuffix(":0")) not in self._weights:
            raise ValueError(f"The model has no Variable {name!r}. It has {sorted(self._weights)}.")
        return self._weights[name].copy()

    def _trained_checkpoint(self) -> str | None:
        """The newest checkpoint, or None if the weights are in memory. There must be one or the other."""
        path = self.latest_checkpoint()
        if path is None and not self._weights:
            where = f"{self.model_dir} has no checkpoint" if self.model_dir else "it has no model_dir"
            raise NotFittedError(f"This estimator has not been trained, and {where}. Train it first.")
        return path

    def _step(self) -> int:
        is_trained = self._weights or self.latest_checkpoint()
        return int(self.get_variable_value(GraphKeys.GLOBAL_STEP)) if is_trained else 0

    # Graphs

    @contextlib.contextmanager
    def _new_graph(self) -> Iterator[Graph]:
        with Graph().as_default() as graph:
            seed = self._config.tf_random_seed
            # A checkpoint has the random ops' counts. Without one, the seed must move on, or each call draws the same.
            set_random_seed(seed if seed is None or self.model_dir else seed + self._step())
            get_or_create_global_step()
            yield graph

    def _call_model_fn(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        offered = {"labels": labels, "mode": mode, "params": self.params, "config": self.config}
        spec = call_with(self._model_fn, features, **offered)
        if not isinstance(spec, EstimatorSpec):
            raise ValueError(f"model_fn should return an EstimatorSpec, not {spec!r:.200}.")
        return spec

    def _build(self, input_fn: InputFn, mode: str) -> tuple[Input, EstimatorSpec]:
        if not callable(input_fn):
            raise TypeError(f"input_fn must be a function, not {input_fn!r:.200}. Pass it without calling it.")
        batch = Input(call_with(input_fn, mode=mode, params=self.params, config=self.config))
        get_collection_ref(graph_files.WITHHELD).extend(get_collection_ref(EXAMPLES))
        with spreading(self._config.train_distribute if mode == ModeKeys.TRAIN else None, batch) as losses:
            spec = self._call_model_fn(batch.features, None if mode == ModeKeys.PREDICT else batch.labels, mode)
        return batch, spec._replace(loss=losses.get(spec.loss, spec.loss))

    def _scaffold(self, spec: EstimatorSpec) -> monitoring.Scaffold:
        """The model function's scaffold, which also loads the weights that are in memory."""
        own, config = spec.scaffold, self._config

        def load(scaffold: monitoring.Scaffold, sess: Session) -> None:
            if own.init_fn:
                own.init_fn(sess)
            for variable in variables.global_variables() if self._weights else ():
                if spec.mode != ModeKeys.TRAIN or variable.op.name in self._weights:
                    variable.load(self.get_variable_value(variable.op.name), sess)

        saver = own.saver or own.get_or_default(
            "saver",
            GraphKeys.SAVERS,
            lambda: Saver(
                max_to_keep=config.keep_checkpoint_max,
                keep_checkpoint_every_n_hours=config.keep_checkpoint_every_n_hours,
            ),
        )
        return monitoring.Scaffold(init_fn=load, saver=saver, copy_from_scaffold=own)

    def _session_config(self) -> ConfigProto:
        return self._config.session_config or ConfigProto(allow_soft_placement=True)

    def _restored_session(
        self, batch: Input, spec: EstimatorSpec, hooks: Hooks, checkpoint_path: Any
    ) -> monitoring.MonitoredSession:
        folder = None if checkpoint_path else self.model_dir
        scaffold = self._scaffold(spec)
        creator = monitoring.ChiefSessionCreator(scaffold, "", self._session_config(), folder, checkpoint_path)
        return monitoring.MonitoredSession(creator, [batch, *checked_hooks(hooks)])

    # The three modes

    def _train(
        self,
        input_fn: InputFn,
        steps: int | None,
        max_steps: int | None,
        hooks: Hooks = None,
        listeners: Iterable[monitoring.CheckpointSaverListener] | None = None,
        verbose: bool = False,
    ) -> None:
        """Train for `steps` more, or up to `max_steps`, or until the input ends."""
        if steps is not None and max_steps is not None:
            raise ValueError("Can not provide both steps and max_steps.")
        check_count("steps", steps)
        check_count("max_steps", max_steps)
        remaining = steps if max_steps is None else max_steps - self._step()
        if remaining is not None and remaining <= 0:
            _log.info("Skipping training, since the model has reached max_steps.")
            return
        with self._new_graph() as graph, graph.device(self._config.device_fn):
            batch, spec = self._build(input_fn, ModeKeys.TRAIN)
            scaffold = self._scaffold(spec)
            hooks = [*checked_hooks(hooks), *spec.training_hooks, *spec.training_chief_hooks]
            if remaining is not None:
                _warn_if_the_step_stands_still()
                hooks.append(monitoring.StopAtStepHook(steps, max_steps))
            batches = input_fn.steps if isinstance(input_fn, Batches) else None
            progress = ProgressHook(spec.loss, remaining, batches, self._config.log_step_count_steps, verbose)
            weights = monitoring.FinalOpsHook(None if self.model_dir else _by_name(variables.global_variables()))
            hooks = [batch, monitoring.NanTensorHook(spec.loss), progress, *hooks, weights]
            hooks += self._writing_hooks(spec, scaffold, hooks, list(listeners or ()))
            creator = monitoring.ChiefSessionCreator(scaffold, "", self._session_config(), self.model_dir)
            with contextlib.closing(progress), monitoring.MonitoredSession(creator, hooks) as sess:
                while not sess.should_stop():
                    sess.run([spec.train_op])
        self._weights = weights.final_ops_values or {}

    def _writing_hooks(self, spec: EstimatorSpec, scaffold: Any, others: list[Any], listeners: list[Any]) -> list[Any]:
        """The hooks that write summaries and checkpoints. A saving hook among the `others` takes the place of one."""
        config, folder = self._config, self.model_dir
        hooks: list[Any] = []
        if folder and config.log_step_count_steps:
            hooks.append(monitoring.StepCounterHook(config.log_step_count_steps, output_dir=folder))
        if folder and config.save_summary_steps:
            hooks.append(TrainingLogHook(folder, None, config.save_summary_steps, scaffold, spec.loss))
        saving = next((hook for hook in others if isinstance(hook, monitoring.CheckpointSaverHook)), None)
        secs, steps = config.save_checkpoints_secs or None, config.save_checkpoints_steps or None
        if saving is None and folder and (secs or steps):
            hooks.append(saving := monitoring.CheckpointSaverHook(folder, secs, steps, scaffold=scaffold))
        if saving is not None:
            saving._listeners += [listener for listener in listeners if listener not in saving._listeners]
        elif listeners:
            raise ValueError("Listeners need checkpoints. Set save_checkpoints_steps or save_checkpoints_secs.")
        return hooks

    def _evaluate(
        self, input_fn: InputFn, steps: int | None, hooks: Hooks = None, checkpoint_path: Any = None, name: Any = None
    ) -> dict[str, Any]:
        """The metrics, the mean loss and the global step, which are also written for TensorBoard."""
        check_count("steps", steps)
        with self._new_graph():
            batch, spec = self._build(input_fn, ModeKeys.EVAL)
            if taken := spec.eval_metric_ops.keys() & {"loss", "global_step"}:
                raise ValueError(f"A metric cannot be named {taken.pop()!r}, since the estimator gives that itself.")
            # Over arrays, the result must not depend on how they are cut. For an input_fn, TF1 counts batches.
            rows = array.shape(batch.tensors()[0])[0] if isinstance(input_fn, Batches) else None
            pairs = {**spec.eval_metric_ops, "loss": metrics.mean(spec.loss, rows)}
            update = group(*[update for _, update in pairs.values()])
            values = {name: value for name, (value, _) in pairs.items()}
            final = monitoring.FinalOpsHook({**values, "global_step": get_global_step()})
            hooks = [*checked_hooks(hooks), *spec.evaluation_hooks, final]
            with self._restored_session(batch, spec, hooks, checkpoint_path) as sess:
                done = 0
                while done != steps and not sess.should_stop():
                    sess.run([update])
                    done += 1
        results = dict(sorted(final.final_ops_values.items()))
        _log.info("Evaluation: %s", ", ".join(f"{name} = {value}" for name, value in results.items()))
        if self.model_dir:
            curves = {tag: results[tag] for tag in values if isinstance(results[tag], numbers.Real)}
            writer = FileWriterCache._get(self.eval_dir(name))
            writer.add_summary(scalars(curves), results["global_step"])
            writer.flush()
        return results

    def eval_dir(self, name: str | None = None) -> str:
        """Where the evaluations of this name are written for TensorBoard."""
        return storage.join(self.model_dir or "", f"eval_{name}" if name else "eval")

    def _predict(
        self, input_fn: InputFn, keys: Iterable[str] | None = None, hooks: Hooks = None, checkpoint_path: Any = None
    ) -> Iterator[Any]:
        """The predictions for each batch."""
        with self._new_graph():
            batch, spec = self._build(input_fn, ModeKeys.PREDICT)
            predictions = chosen(spec.predictions, keys)
            sess = self._restored_session(batch, spec, [*checked_hooks(hooks), *spec.prediction_hooks], checkpoint_path)
        # Outside the graph's block, or it would be the caller's default graph between two batches.
        with sess:
            while not sess.should_stop():
                yield sess.run(predictions)


class NotFittedError(ValueError, AttributeError):
    """An estimator was asked for what only training can give it."""


def _by_name(found: list[variables.Variable]) -> dict[str, variables.Variable]:
    return {variable.op.name: variable for variable in found}


def _warn_if_the_step_stands_still() -> None:
    if not updates_of(get_global_step()):
        _log.warning(
            "Nothing adds to the global step, so the training will not stop before its input ends. "
            "Pass tf.train.get_global_step() to the optimizer's minimize."
        )
