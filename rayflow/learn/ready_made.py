"""Linear and DNN classifiers and regressors, which are scikit-learn estimators."""

from __future__ import annotations

import json
import math
import numbers
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_array, check_random_state
from sklearn.utils.multiclass import check_classification_targets, unique_labels
from sklearn.utils.validation import check_is_fitted, validate_data

from rayflow.ckpt import latest_checkpoint, storage
from rayflow.ckpt.index import checksum
from rayflow.learn import tables
from rayflow.learn.batches import Batches, check_count
from rayflow.learn.config import RunConfig
from rayflow.learn.core import Core, InputFn
from rayflow.learn.networks import ACTIVATIONS, OPTIMIZERS, Network
from rayflow.learn.predictions import joined

# Without `epochs`, a training makes at least this many passes and this many steps.
_MIN_EPOCHS, _MIN_STEPS = 10, 2000
_PREDICTION_BATCH = 4096
# The file in a model_dir that says what is being fitted there.
_RECORD = "learn.rayflow.json"


class _ReadyMade(BaseEstimator):
    """What the four share. A linear model is a network with no hidden layer."""

    hidden_units: Sequence[int] = ()
    activation = "relu"
    dropout = 0.0
    _model: Core

    def __init__(
        self,
        *,
        l2: float = 1e-4,
        optimizer: str = "adam",
        learning_rate: float = 0.01,
        batch_size: int = 128,
        epochs: int | None = None,
        random_state: Any = None,
        strategy: Any = None,
        model_dir: Any = None,
        verbose: bool = True,
    ) -> None:
        self.l2 = l2
        self.optimizer = optimizer
        self.learning_rate = learning_rate
        self.batch_size = batch_size
        self.epochs = epochs
        self.random_state = random_state
        self.strategy = strategy
        self.model_dir = model_dir
        self.verbose = verbose

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def _check_parameters(self) -> None:
        for name, choices in (("activation", ACTIVATIONS), ("optimizer", OPTIMIZERS)):
            if getattr(self, name) not in choices:
                raise ValueError(f"{name} must be one of {', '.join(choices)}, not {getattr(self, name)!r}.")
        if np.ndim(self.hidden_units) != 1:
            raise ValueError(f"hidden_units must list the layers' sizes, as [100, 50], not {self.hidden_units!r}.")
        for name, count in [*(("hidden_units", units) for units in self.hidden_units), ("epochs", self.epochs)]:
            check_count(name, count)
        check_count("batch_size", self.batch_size)
        for name, limit in (("dropout", 1), ("l2", math.inf), ("learning_rate", math.inf)):
            if not (isinstance(value := getattr(self, name), numbers.Real) and 0 <= float(value) < limit):
                raise ValueError(f"{name} must be at least 0 and below {limit}, not {value!r}.")

    def _checked(self, x: Any, *y: Any, reset: bool = False) -> Any:
        """`x` as a matrix, with `y` if that is passed."""
        is_regressor = isinstance(self, RegressorMixin)
        options = {"multi_output": is_regressor, "y_numeric": is_regressor} if y else {}
        try:
            return validate_data(self, x, *y, reset=reset, dtype=[np.float64, np.float32], **options)
        except (ValueError, TypeError):
            tables.check_numbers(x, "X")
            if y and is_regressor:
                tables.check_numbers(y[0], "y")
            raise

    def _labels(self, y: np.ndarray) -> np.ndarray:
        """`y` as the network takes it."""
        raise NotImplementedError

    def _new_network(self, x: np.ndarray | None, y: Any, classes: Any) -> Network:
        """A network for these arrays, or for an input_fn."""
        moments = {} if x is None else {"features": _moments(x)}
        options = self.activation, float(self.dropout), float(self.l2), self.optimizer, float(self.learning_rate)
        return Network([int(units) for units in self.hidden_units], *options, None, moments=moments)

    def _fit(self, x: Any, y: Any, weights: Any, steps: int | None, classes: Any, partial: bool) -> Self:
        self._check_parameters()
        if callable(x) and (y is not None or weights is not None or self.epochs is not None):
            raise ValueError("y, sample_weight and epochs are for arrays. An input_fn gives the labels, and repeats.")
        is_new = not (partial and self.__sklearn_is_fitted__())
        if is_new:
            for name in ("_model", "feature_names_in_"):
                self.__dict__.pop(name, None)
        if not callable(x):
            x, y = self._checked(x, y, reset=is_new)
        network: Any = self._new_network(None if callable(x) else x, y, classes) if is_new else self._model._model_fn
        if callable(x):
            input_fn, arrays = x, []
        else:
            labels, weights = self._labels(y), _sample_weights(weights, len(x))
            arrays = [x, labels, weights]
            given = labels if weights is None else {"labels": labels, "weights": weights}
            input_fn = Batches(x, given, self.batch_size, epochs=None, shuffle=True)
            steps = steps or self._steps_for(len(x), partial)

        seed = int(check_random_state(self.random_state).randint(2**31)) if self.random_state is not None else None
        config = RunConfig(self.model_dir, seed, train_distribute=self.strategy)
        model = Core(network, None, config, None)
        if not is_new:
            model._weights = self._model._weights
        elif self.model_dir is not None:
            _claim(config.model_dir, f"{network} {self.batch_size} {seed} {self._classes()}", arrays)
        model._train(input_fn, steps if partial else None, None if partial else steps, verbose=self.verbose)

        # The weights are kept here, so that the estimator can be pickled, and outlives its folder.
        self._model = Core(network, None, None, None)
        self._model._weights = {name: model.get_variable_value(name) for name in model.get_variable_names()}
        self.n_steps_ = self._model._step()
        self.n_features_in_ = network.features = len(self._model._weights["features/mean"])
        return self

    def _classes(self) -> list[Any]:
        return np.asarray(getattr(self, "classes_", ())).tolist()

    def _steps_for(self, rows: int, partial: bool) -> int:
        per_epoch = math.ceil(rows / (self.batch_size or rows))
        epochs = 1 if partial else self.epochs or max(_MIN_EPOCHS, math.ceil(_MIN_STEPS / per_epoch))
        return int(epochs) * per_epoch

    def _outputs(self, x: Any) -> np.ndarray:
        check_is_fitted(self)
        return joined(self._model._predict(x if callable(x) else Batches(self._checked(x), None, _PREDICTION_BATCH)))

    def evaluate(self, X: Any, y: Any = None, steps: int | None = None) -> dict[str, Any]:  # noqa: N803
        """The mean `loss`, and the `accuracy` or the `mean_squared_error`, over arrays or an input_fn's batches."""
        check_is_fitted(self)
        input_fn: InputFn = X
        if not callable(X):
            x, y = self._checked(X, y)
            input_fn = Batches(x, self._labels(y), _PREDICTION_BATCH)
        return self._model._evaluate(input_fn, steps)

    def get_variable_names(self) -> list[str]:
        """The names of the fitted model's Variables."""
        check_is_fitted(self)
        return self._model.get_variable_names()

    def get_variable_value(self, name: str) -> Any:
        """The value of one of them."""
        check_is_fitted(self)
        return self._model.get_variable_value(name)


def _moments(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each column's mean and deviation. A column that never varies is left at its scale."""
    varies = np.ptp(values, axis=0) > 0
    return values.mean(0, np.float64), np.where(varies, values.std(0, np.float64), 1.0)


def _sample_weights(weights: Any, rows: int) -> np.ndarray | None:
    """The weights with a mean of one, so that their scale does not act as a learning rate."""
    if weights is None:
        return None
    weights = check_array(weights, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
    if weights.shape != (rows,) or (weights < 0).any() or not weights.any():
        raise ValueError(f"sample_weight must be {rows} weights, one for each row, none negative and not all zero.")
    return (weights / weights.mean()).astype(np.float32)


def _claim(model_dir: str, settings: str, arrays: list[Any]) -> None:
    """Refuse to resume another model's training, as the clones of a cross-validation would."""
    parts = [np.ascontiguousarray(array).reshape(-1).view(np.uint8).data for array in arrays if array is not None]
    record = json.dumps({"version": 1, "fingerprint": checksum(settings.encode(), *parts)}).encode()
    folder = storage.open_folder(model_dir)
    if latest_checkpoint(model_dir) is None:
        folder.create()
        folder.replace(_RECORD, record)
    elif folder.info(_RECORD) is None or folder.read_whole(_RECORD, 4096) != record:
        raise ValueError(
            f"{model_dir} holds a model that was fitted on other data or with other parameters. Give each fit a "
            "model_dir of its own, and none to a search or a cross-validation."
        )


class _Classifier(ClassifierMixin, _ReadyMade):
    def fit(
        self,
        X: Any,  # noqa: N803
        y: Any = None,
        sample_weight: Any = None,
        *,
        steps: int | None = None,
        classes: Any = None,
    ) -> Self:
        """Train afresh, or resume in `model_dir`, up to `steps` if that is given.

        `X` may be an input_fn. It then needs `classes`, and its labels are positions in them, once they are sorted.
        """
        return self._fit(X, y, sample_weight, steps, classes, partial=False)

    def partial_fit(self, X: Any, y: Any = None, classes: Any = None, sample_weight: Any = None) -> Self:  # noqa: N803
        """Go on training, for one pass over these examples. The first call needs all the `classes`."""
        return self._fit(X, y, sample_weight, None, classes, partial=True)

    def _new_network(self, x: np.ndarray | None, y: Any, classes: Any) -> Network:
        if x is None and classes is None:
            raise ValueError("With an input_fn, fit needs the classes, as in classes=range(10).")
        self.classes_ = np.unique(list(classes)) if classes is not None else unique_labels(y)
        network = super()._new_network(x, y, classes)
        network.classes = len(self.classes_)
        return network

    def _labels(self, y: np.ndarray) -> np.ndarray:
        check_classification_targets(y)
        if not (known := np.isin(y, self.classes_)).all():
            raise ValueError(f"y has the label {y[~known].tolist()[0]!r}, which is not among {self._classes()}.")
        return np.searchsorted(self.classes_, y)

    def predict_proba(self, X: Any) -> np.ndarray:  # noqa: N803
        """For each example, the probability of each of `classes_`."""
        return self._outputs(X)

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        """Each example's most probable class."""
        best = self._outputs(X).argmax(1)
        return self.classes_[best]


class _Regressor(RegressorMixin, _ReadyMade):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, *, steps: int | None = None) -> Self:  # noqa: N803
        """Train afresh, or resume in `model_dir`, up to `steps` if that is given. `X` may be an input_fn."""
        return self._fit(X, y, sample_weight, steps, None, partial=False)

    def partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:  # noqa: N803
        """Go on training, for one pass over these examples."""
        return self._fit(X, y, sample_weight, None, None, partial=True)

    def _new_network(self, x: np.ndarray | None, y: Any, classes: Any) -> Network:
        network = super()._new_network(x, y, classes)
        if x is not None:
            network.target_shape = y.shape[1:]
            network.moments["targets"] = _moments(self._labels(y).reshape(len(y), -1))
        return network

    def _labels(self, y: np.ndarray) -> np.ndarray:
        tables.check_numbers(y, "y")
        return y.astype(np.float64)

    def predict(self, X: Any) -> np.ndarray:  # noqa: N803
        """Each example's targets."""
        return self._outputs(X)


class _Linear(_ReadyMade):
    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        """The weights and the biases, for features in their own units."""
        value = self.get_variable_value
        weights = value("output/kernel").T / value("features/deviation")
        return weights, value("output/bias") - weights @ value("features/mean")

    @property
    def coef_(self) -> np.ndarray:
        """A row of weights for each class or target, in the features' own units."""
        return self._affine()[0]

    @property
    def intercept_(self) -> np.ndarray:
        """The bias of each class or target."""
        return self._affine()[1]


class _Deep(_ReadyMade):
    def __init__(
        self,
        hidden_units: Sequence[int] = (100,),
        *,
        activation: str = "relu",
        dropout: float = 0.0,
        l2: float = 1e-4,
        optimizer: str = "adam",
        learning_rate: float = 0.002,
        batch_size: int = 128,
        epochs: int | None = None,
        random_state: Any = None,
        strategy: Any = None,
        model_dir: Any = None,
        verbose: bool = True,
    ) -> None:
        super().__init__(
            l2=l2,
            optimizer=optimizer,
            learning_rate=learning_rate,
            batch_size=batch_size,
            epochs=epochs,
            random_state=random_state,
            strategy=strategy,
            model_dir=model_dir,
            verbose=verbose,
        )
        self.hidden_units = hidden_units
        self.activation = activation
        self.dropout = dropout


class LinearClassifier(_Classifier, _Linear):
    """Softmax regression. `DNNClassifier` explains the arguments."""


class LinearRegressor(_Regressor, _Linear):
    """Least squares, for one target or several. `DNNClassifier` explains the arguments."""

    def _affine(self) -> tuple[np.ndarray, np.ndarray]:
        weights, biases = super()._affine()
        mean, deviation = self.get_variable_value("targets/mean"), self.get_variable_value("targets/deviation")
        shape = self._model._model_fn.target_shape  # type: ignore[attr-defined]
        return (weights * deviation[:, None]).reshape(*shape, -1), (biases * deviation + mean).reshape(shape)[()]


class DNNClassifier(_Classifier, _Deep):
    """A network of dense layers that predicts classes. It standardizes the arrays that it is first fitted on.

    Args:
        hidden_units: The size of each hidden layer.
        activation: `"relu"`, `"elu"`, `"tanh"` or `"sigmoid"`.
        dropout: The share of hidden units that a training step drops.
        l2: Times half the sum of the squared weights, it is added to the mean loss.
        optimizer: `"adam"`, `"adagrad"`, `"rmsprop"`, `"momentum"` or `"sgd"`.
        epochs: Passes over the arrays. By default 10, or as many more as make 2,000 steps.
        strategy: A strategy of `rayflow.parallel`.
        model_dir: Where to save, to resume from and to write for TensorBoard.
        verbose: Whether a training that takes over a second shows a progress bar.
    """


class DNNRegressor(_Regressor, _Deep):
    """A network of dense layers that predicts one target or several. `DNNClassifier` explains the arguments."""
