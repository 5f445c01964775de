"""Distributions over classes and counts, and their relaxations, through whose samples gradients flow."""

from __future__ import annotations

from typing import Any

import rayflow as tf
from rayflow.compat.distributions.base import FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED, Parametric
from rayflow.compat.distributions.continuous import Logistic, one_hot_covariance


def _one_of(logits: Any, probs: Any) -> dict[str, Any]:
    if (logits is None) == (probs is None):
        raise ValueError("Must pass probs or logits, but not both.")
    return {"probs": probs} if logits is None else {"logits": logits}


def _weighted(weights: tf.Tensor, logs: tf.Tensor) -> tf.Tensor:
    """The product, which is 0 where the weight is, even if the log is infinite."""
    return weights * tf.where_v2(tf.equal(weights, 0) & tf.is_inf(logs), tf.zeros_like(logs), logs)


class _Binary(Parametric):
    """Has both `logits` and `probs`, given one."""

    _gradients = NOT_REPARAMETERIZED
    logits: tf.Tensor
    probs: tf.Tensor

    def _derive(self) -> None:
        if hasattr(self, "logits"):
            self.probs = tf.sigmoid(self.logits)
        else:
            self.probs = self._checked(self.probs, lambda: tf.abs(self.probs - 0.5) <= 0.5, "probs must be in [0, 1].")
            self.logits = tf.log(self.probs) - tf.log1p(-self.probs)


class Bernoulli(_Binary):
    """1 with probability `probs`, or else 0."""

    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = tf.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Bernoulli",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name, dtype, **_one_of(logits, probs))
        self._derive()

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.cast(self._uniform(n, seed) < self.probs, self.dtype)

    def _log_mass(self, ones: tf.Tensor) -> tf.Tensor:
        return _weighted(ones, tf.log_sigmoid(self.logits)) + _weighted(1 - ones, tf.log_sigmoid(-self.logits))

    def _log_prob(self, event: tf.Tensor) -> tf.Tensor:
        ones = tf.cast(event, self._float)
        return self._log_mass(self._checked(ones, lambda: tf.equal(ones * (1 - ones), 0), "values must be 0 or 1."))

    def _entropy(self) -> tf.Tensor:
        return -self._log_mass(self.probs)

    def _mean(self) -> tf.Tensor:
        return tf.identity(self.probs)

    def _variance(self) -> tf.Tensor:
        return self.probs * (1 - self.probs)

    def _mode(self) -> tf.Tensor:
        return tf.cast(self.probs > 0.5, self.dtype)


class RelaxedBernoulli(_Binary):
    """Values in (0, 1) that approach Bernoulli's as `temperature` approaches 0."""

    _gradients = FULLY_REPARAMETERIZED
    _positive = ("temperature",)
    temperature: tf.Tensor

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "RelaxedBernoulli",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name, temperature=temperature, **_one_of(logits, probs))
        self._derive()
        self._before_sigmoid = Logistic(self.logits / self.temperature, 1 / self.temperature)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.sigmoid(self._before_sigmoid._sample_n(n, seed))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return self._before_sigmoid._log_prob(tf.log(x) - tf.log1p(-x)) - tf.log(x) - tf.log1p(-x)


class _OverClasses(Parametric):
    """Has both `logits` and `probs`, given one. Their last axis is the classes."""

    _event_rank = 1
    _gradients = NOT_REPARAMETERIZED
    logits: tf.Tensor
    probs: tf.Tensor

    def __init__(
        self,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = tf.int32,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
        **others: Any,
    ) -> None:
        name = name or type(self).__name__
        super().__init__(validate_args, allow_nan_stats, name, dtype, **_one_of(logits, probs), **others)
        if logits is None:
            self.probs = self._checked(self.probs, self._are_probabilities, "probs must not be negative, and sum to 1.")
            self.logits = tf.log(self.probs)
        else:
            self.probs = tf.nn.softmax(self.logits)
        self.logits.shape.with_rank_at_least(1)
        self.event_size = tf.shape(self.logits)[-1]

    def _are_probabilities(self) -> tf.Tensor:
        return (self.probs >= 0) & (tf.abs(tf.reduce_sum(self.probs, -1, keepdims=True) - 1) < 1e-5)

    def _zeros_for(self, parameters: list[tf.Tensor]) -> tf.Tensor:
        return super()._zeros_for([parameters[0], *(other[..., None] for other in parameters[1:])])

    def _classes(self, n: Any, seed: int | None) -> tf.Tensor:
        """`n` classes for each of the batch, as int32."""
        drawn = tf.random.categorical(tf.reshape(self.logits + self._zeros, [-1, self.event_size]), n, tf.int32, seed)
        return tf.reshape(tf.transpose(drawn), self._shape_for(n)[:-1])

    def _log_mass(self, counts: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(_weighted(counts, tf.nn.log_softmax(self.logits)), -1)


class _OneClass(_OverClasses):
    def _entropy(self) -> tf.Tensor:
        return -self._log_mass(tf.nn.softmax(self.logits))


class OneHotCategorical(_OneClass):
    """One class, as a one-hot vector."""

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.one_hot(self._classes(n, seed), self.event_size, dtype=self.dtype)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        ones = tf.cast(x, self._float)
        return self._log_mass(self._checked(ones, lambda: tf.equal(tf.reduce_sum(ones, -1), 1), "not one-hot."))

    def _mode(self) -> tf.Tensor:
        return tf.one_hot(tf.argmax(self.logits, -1), self.event_size, dtype=self.dtype)


class Categorical(_OneClass):
    """One class, as its number."""

    def _event_shape(self) -> tf.TensorShape:
        return tf.TensorShape([])

    def _event_shape_tensor(self) -> tf.Tensor:
        return tf.constant([], tf.int32)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.cast(self._classes(n, seed), self.dtype)

    def _log_prob(self, k: tf.Tensor) -> tf.Tensor:
        classes = self._checked(tf.to_int32(k), lambda: tf.equal(k, k // 1), "values must be whole numbers.")
        classes += tf.zeros(self._batch_shape_tensor(), tf.int32)
        logits = self.logits + tf.zeros_like(classes, self._float)[..., None]
        result = -tf.nn.sparse_softmax_cross_entropy_with_logits(labels=classes, logits=logits)
        result.set_shape(tf.broadcast_static_shape(k.shape, self.batch_shape))
        return result

    def _cdf(self, k: tf.Tensor) -> tf.Tensor:
        # As in TF1, class k itself does not count.
        below = tf.range(self.event_size) < tf.to_int32(k)[..., None]
        return tf.reduce_sum(self.probs * tf.cast(below, self._float), -1)

    def _mode(self) -> tf.Tensor:
        return tf.cast(tf.argmax(self.logits, -1), self.dtype)


class Multinomial(_OverClasses):
    """How often each class comes in `total_count` draws."""

    total_count: tf.Tensor

    def __init__(
        self,
        total_count: Any,
        logits: Any = None,
        probs: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Multinomial",
    ) -> None:
        super().__init__(logits, probs, None, validate_args, allow_nan_stats, name, total_count=total_count)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        most = tf.to_int32(tf.reduce_max(self.total_count))
        draws = tf.reshape(self._classes(most * n, seed), tf.concat([[most], self._shape_for(n)[:-1]], 0))
        turns = tf.reshape(tf.range(most), tf.concat([[most], tf.ones_like(self._shape_for(n)[:-1])], 0))
        counted = tf.where_v2(turns < tf.to_int32(self.total_count), draws, -1)
        return tf.reduce_sum(tf.one_hot(counted, self.event_size, dtype=self.dtype), 0)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        counts = self._checked(x, lambda: tf.equal(tf.reduce_sum(x, -1), self.total_count), "wrong total of counts.")
        return self._log_mass(counts) + tf.lgamma(self.total_count + 1) - tf.reduce_sum(tf.lgamma(counts + 1), -1)

    def _mean(self) -> tf.Tensor:
        return self.total_count[..., None] * self.probs

    def _variance(self) -> tf.Tensor:
        return self._mean() * (1 - self.probs)

    def _covariance(self) -> tf.Tensor:
        return self.total_count[..., None, None] * one_hot_covariance(self.probs)


class ExpRelaxedOneHotCategorical(_OverClasses):
    """The logarithm of `RelaxedOneHotCategorical`, whose densities are safer to compute."""

    _gradients = FULLY_REPARAMETERIZED
    _positive = ("temperature",)
    temperature: tf.Tensor

    def __init__(
        self,
        temperature: Any,
        logits: Any = None,
        probs: Any = None,
        dtype: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str | None = None,
    ) -> None:
        super().__init__(logits, probs, dtype, validate_args, allow_nan_stats, name, temperature=temperature)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        gumbel = -tf.log(-tf.log(self._uniform(n, seed)))
        return tf.cast(tf.nn.log_softmax((self.logits + gumbel) / self.temperature[..., None]), self.dtype)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        classes = tf.cast(self.event_size, self._float)
        scores = tf.nn.log_softmax(self.logits - self.temperature[..., None] * tf.cast(x, self._float))
        return tf.lgamma(classes) + (classes - 1) * tf.log(self.temperature) + tf.reduce_sum(scores, -1)


class RelaxedOneHotCategorical(ExpRelaxedOneHotCategorical):
    """Vectors that sum to 1 and approach one-hot ones as `temperature` approaches 0: the Gumbel softmax."""

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.exp(super()._sample_n(n, seed))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return super()._log_prob(tf.log(x)) - tf.reduce_sum(tf.log(x), -1)


class Poisson(Parametric):
    """The number of events that come at `rate`."""

    _gradients = NOT_REPARAMETERIZED
    _positive = ("rate",)
    rate: tf.Tensor
    log_rate: tf.Tensor

    def __init__(
        self,
        rate: Any = None,
        log_rate: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Poisson",
    ) -> None:
        if (rate is None) == (log_rate is None):
            raise ValueError("Must pass rate or log_rate, but not both.")
        if rate is None:
            super().__init__(validate_args, allow_nan_stats, name, log_rate=log_rate)
            self.rate = tf.exp(self.log_rate)
        else:
            super().__init__(validate_args, allow_nan_stats, name, rate=rate)
            self.log_rate = tf.log(self.rate)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.random_poisson(self.rate, [n], self.dtype, seed)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        counts = self._checked(x, lambda: tf.equal(x, tf.abs(tf.floor(x))), "values must be counts.")
        return counts * self.log_rate - tf.lgamma(counts + 1) - self.rate

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        return tf.igammac(1 + x, self.rate)

    def _mean(self) -> tf.Tensor:
        return tf.identity(self.rate)

    _variance = _mean

    def _mode(self) -> tf.Tensor:
        return tf.floor(self.rate)
