"""An estimator for any model function."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, Self

from rayflow.learn import tables
from rayflow.learn.batches import Batches
from rayflow.learn.config import RunConfig
from rayflow.learn.core import Core, Hooks, InputFn
from rayflow.learn.predictions import joined


class Estimator(Core):
    """Trains, evaluates and predicts with the graph that `model_fn` makes.

    `x` and `y` are arrays, data frames or dicts of arrays. The model gets a data frame as a matrix, and float64 as
    float32. An `input_fn` takes the place of both: it returns a dataset of (features, labels), or such tensors.

    Args:
        model_fn: Takes `features`, and any of `labels`, `mode`, `params` and `config`. Returns an `EstimatorSpec`.
        model_dir: Where to save, to resume from and to write for TensorBoard. Without it the weights stay in memory.
        strategy: A strategy of `rayflow.parallel`, which the model function's `optimizer.minimize` then follows.
        verbose: Whether a training that takes over a second shows a progress bar.
    """

    def __init__(
        self,
        model_fn: Callable[..., Any],
        model_dir: Any = None,
        config: RunConfig | None = None,
        params: Any = None,
        *,
        strategy: Any = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(model_fn, model_dir, config, params)
        if strategy is not None:
            self._config = self._config.replace(train_distribute=strategy)
        self._verbose = verbose
        self._layout: Any = None

    def _input(self, x: Any, y: Any, input_fn: InputFn | None, batch_size: int | None, **order: Any) -> InputFn:
        if (x is None) == (input_fn is None) or (y is not None and (x is None or callable(x))):
            raise ValueError("Give either x, with its labels y, or else an input_fn.")
        if input_fn is not None or callable(x):
            return input_fn or x
        features = tables.as_arrays(x, "x")
        if self._layout is not None:
            tables.check_layout(tables.layout(x), self._layout)
        return Batches(features, None if y is None else tables.as_arrays(y, "y", allow_text=True), batch_size, **order)

    def fit(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        steps: int | None = None,
        batch_size: int | None = 128,
        hooks: Hooks = None,
        max_steps: int | None = None,
        *,
        epochs: int | None = None,
        shuffle: bool = True,
    ) -> Self:
        """Go on training, for `steps` more or up to `max_steps` in all, and at most until the input ends.

        `batch_size`, `epochs` and `shuffle` are for arrays. With no limit at all, it makes one pass over them.
        """
        is_arrays = x is not None and not callable(x)
        if epochs is not None and not is_arrays:
            raise ValueError("epochs is for arrays. Have the input_fn repeat its dataset.")
        if (epochs, steps, max_steps) == (None, None, None):
            epochs = 1
        batches = self._input(x, y, input_fn, batch_size, epochs=epochs, shuffle=shuffle)
        self._train(batches, steps, max_steps, hooks, verbose=self._verbose)
        if is_arrays:
            self._layout = tables.layout(x)
        return self

    def evaluate(
        self,
        x: Any = None,
        y: Any = None,
        input_fn: InputFn | None = None,
        steps: int | None = None,
        batch_size: int | None = 1024,
        hooks: Hooks = None,
        name: str | None = None,
    ) -> dict[str, Any]:
        """The model function's metrics, `loss` and `global_step`, over `steps` batches or all the input."""
        self._trained_checkpoint()
        return self._evaluate(self._input(x, y, input_fn, batch_size), steps, hooks, name=name)

    def predict(self, x: Any = None, input_fn: InputFn | None = None, batch_size: int | None = 1024) -> Any:
        """The predictions for all the input, in its order: an array, or a dict of arrays."""
        self._trained_checkpoint()
        return joined(self._predict(self._input(x, None, input_fn, batch_size)))
