"""The model function of the ready-made estimators: dense layers over standardized features."""

from __future__ import annotations

import dataclasses
import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from rayflow import layers, train
from rayflow.graph import dtypes
from rayflow.learn.specs import EstimatorSpec, ModeKeys
from rayflow.ops import array, metrics, nn, variables
from rayflow.ops import math as ops
from rayflow.ops.math import cast

ACTIVATIONS: dict[str, Callable[..., Any]] = {"relu": nn.relu, "elu": nn.elu, "tanh": ops.tanh, "sigmoid": ops.sigmoid}
OPTIMIZERS: dict[str, Callable[[float], Any]] = {
    "adam": train.AdamOptimizer,
    "adagrad": train.AdagradOptimizer,
    "rmsprop": train.RMSPropOptimizer,
    "momentum": functools.partial(train.MomentumOptimizer, momentum=0.9),
    "sgd": train.GradientDescentOptimizer,
}


@dataclasses.dataclass
class Network:
    """A model function. Its labels are a tensor, or a dict of `labels` and `weights`."""

    hidden_units: Sequence[int]
    activation: str
    dropout: float
    l2: float
    optimizer: str
    learning_rate: float
    # None for a regressor.
    classes: int | None
    # Those that are None are learnt from the first batch's shape.
    features: int | None = None
    target_shape: tuple[int, ...] | None = None
    # For "features" and "targets", the means and the deviations that the model starts with.
    moments: dict[str, tuple[np.ndarray, np.ndarray]] = dataclasses.field(default_factory=dict, repr=False)

    def __call__(self, features: Any, labels: Any, mode: str) -> EstimatorSpec:
        if labels is None and mode != ModeKeys.PREDICT:
            raise ValueError("The input_fn must give (features, labels).")
        labels, weights = (labels["labels"], labels["weights"]) if isinstance(labels, Mapping) else (labels, None)
        if self.classes is None and self.target_shape is None:
            self.target_shape = _example_shape(labels, "labels")
        x = self._matrix(features)
        mean, deviation = self._moments("features", x.shape.as_list()[1])
        outputs = self._layers(cast((x - mean) / deviation, dtypes.float32), mode == ModeKeys.TRAIN)
        predictions, losses, found = (self._regress if self.classes is None else self._classify)(outputs, labels, mode)
        if mode == ModeKeys.PREDICT:
            return EstimatorSpec(mode, predictions)
        loss = ops.reduce_mean(losses if weights is None else losses * weights)
        if mode == ModeKeys.EVAL:
            return EstimatorSpec(mode, loss=loss, eval_metric_ops=found)
        if self.l2:
            kernels = [kernel for kernel in variables.trainable_variables() if kernel.shape.ndims == 2]
            loss += self.l2 * ops.add_n([nn.l2_loss(kernel) for kernel in kernels])
        step = OPTIMIZERS[self.optimizer](self.learning_rate).minimize(loss, train.get_global_step())
        return EstimatorSpec(mode, loss=loss, train_op=step)

    def _matrix(self, features: Any) -> Any:
        """The features side by side, those of a dict in the order of their names."""
        columns = []
        for name, part in sorted(features.items()) if isinstance(features, Mapping) else [("features", features)]:
            if part.dtype is dtypes.string:
                raise ValueError(f"The input_fn's {name!r} is text. Encode it as numbers first, or leave it out.")
            # float64 keeps the digits of a feature that lies far from zero, such as a time.
            columns.append(array.reshape(cast(part, dtypes.float64), [-1, math.prod(_example_shape(part, name))]))
        x = array.concat(columns, 1)
        found = x.shape.as_list()[1]
        if self.features not in (None, found):
            raise ValueError(f"The input_fn gives {found} features, but the model was fitted on {self.features}.")
        self.features = found
        return x

    def _moments(self, name: str, size: int) -> list[Any]:
        """They are Variables, so that a checkpoint holds the whole model."""
        values = self.moments.get(name, (np.zeros(size), np.ones(size)))
        pairs = zip(("mean", "deviation"), values, strict=True)
        return [variables.get_variable(f"{name}/{kind}", initializer=value, trainable=False) for kind, value in pairs]

    def _layers(self, x: Any, training: bool) -> Any:
        for index, units in enumerate(self.hidden_units):
            x = layers.dense(x, units, ACTIVATIONS[self.activation], name=f"hidden{index + 1}")
            if training and self.dropout:
                x = nn.dropout(x, rate=self.dropout)
        # A linear model has no symmetry to break.
        start = None if self.hidden_units else variables.zeros_initializer()
        width = self.classes or math.prod(self.target_shape or ())
        return layers.dense(x, width, kernel_initializer=start, name="output")

    def _classify(self, logits: Any, labels: Any, mode: str) -> tuple[Any, Any, dict[str, Any]]:
        """The predictions, each example's loss, and the metrics."""
        if mode == ModeKeys.PREDICT:
            return nn.softmax(cast(logits, dtypes.float64)), None, {}
        if labels.dtype is dtypes.string:
            raise ValueError("The input_fn's labels are text. Give each class's number, counted from 0.")
        labels = cast(labels if labels.shape.ndims == 1 else array.reshape(labels, [-1]), dtypes.int64)
        found = {"accuracy": metrics.accuracy(labels, ops.argmax(logits, 1))} if mode == ModeKeys.EVAL else {}
        return None, nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), found

    def _regress(self, outputs: Any, labels: Any, mode: str) -> tuple[Any, Any, dict[str, Any]]:
        """As `_classify`. The loss is in standardized units, and the metrics in the targets' own."""
        width = outputs.shape.as_list()[1]
        mean, deviation = self._moments("targets", width)
        predictions = cast(outputs, dtypes.float64) * deviation + mean
        if mode == ModeKeys.PREDICT:
            return array.reshape(predictions, [-1, *(self.target_shape or ())]), None, {}
        if (given := math.prod(_example_shape(labels, "labels"))) != width:
            raise ValueError(f"y has {given} targets, but the model was fitted on {width}.")
        targets = array.reshape(cast(labels, dtypes.float64), [-1, width])
        errors = outputs - cast((targets - mean) / deviation, dtypes.float32)
        found = {}
        if mode == ModeKeys.EVAL:
            found["mean_squared_error"] = metrics.mean(ops.square(predictions - targets))
        return None, ops.reduce_mean(ops.square(errors), 1), found


def _example_shape(batch: Any, name: str) -> tuple[int, ...]:
    if not batch.shape.ndims or not batch.shape[1:].is_fully_defined():
        raise ValueError(f"The input_fn's {name!r} has the shape {batch.shape}, not a batch of examples of known size.")
    return tuple(batch.shape.as_list()[1:])
