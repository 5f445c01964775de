"""Distributions over real numbers and over the simplex."""

from __future__ import annotations

import math
from typing import Any

import rayflow as tf
from rayflow.compat.distributions.base import Parametric
from rayflow.ops.build import renamed_argument

HALF_LOG_TWO_PI = 0.5 * math.log(2 * math.pi)


def other_seed(seed: int | None) -> int | None:
    """A seed for a second random op, which must not repeat the first's draws."""
    return None if seed is None else seed ^ 0x5DEECE66


def log_beta(concentration: tf.Tensor) -> tf.Tensor:
    """The log of the beta function along the last axis."""
    return tf.reduce_sum(tf.lgamma(concentration), -1) - tf.lgamma(tf.reduce_sum(concentration, -1))


class _Shifted(Parametric):
    """A symmetric standard distribution, stretched by `scale` and moved to `loc`."""

    _positive = ("scale",)
    loc: tf.Tensor
    scale: tf.Tensor

    def __init__(
        self, loc: Any, scale: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str | None = None
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name or type(self).__name__, loc=loc, scale=scale)

    def _standard(self, x: tf.Tensor) -> tf.Tensor:
        return (x - self.loc) / self.scale

    def _mean(self) -> tf.Tensor:
        return self.loc + self._zeros

    _mode = _mean

    def _survival_function(self, x: tf.Tensor) -> tf.Tensor:
        return self.cdf(2 * self.loc - x)

    def _log_survival_function(self, x: tf.Tensor) -> tf.Tensor:
        return self.log_cdf(2 * self.loc - x)


class Normal(_Shifted):
    """The normal distribution. Until TF 1.0, `loc` and `scale` were called `mu` and `sigma`."""

    def __init__(
        self,
        loc: Any = None,
        scale: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Normal",
        *,
        mu: Any = None,
        sigma: Any = None,
    ) -> None:
        loc, scale = renamed_argument("loc", loc, "mu", mu), renamed_argument("scale", scale, "sigma", sigma)
        if loc is None or scale is None:
            raise TypeError("Normal needs both loc and scale.")
        super().__init__(loc, scale, validate_args, allow_nan_stats, name)
        self.mu, self.sigma = self.loc, self.scale

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.random_normal(self._shape_for(n), dtype=self.dtype, seed=seed) * self.scale + self.loc

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return -0.5 * tf.square(self._standard(x)) - (HALF_LOG_TWO_PI + tf.log(self.scale))

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        return 0.5 * tf.erfc(self._standard(x) * -math.sqrt(0.5))

    def _log_cdf(self, x: tf.Tensor) -> tf.Tensor:
        # Far to the left erfc underflows, and a series takes over. Each part is given only values that it can take.
        z, edge = self._standard(x), -20.0 if self.dtype is tf.float64 else -10.0
        far, near = tf.minimum(z, edge), tf.maximum(z, edge)
        t = 1 / tf.square(far)
        series = -0.5 * tf.square(far) - tf.log(-far) - HALF_LOG_TWO_PI + tf.log1p(t * (-1 + t * (3 - 15 * t)))
        tail = 0.5 * tf.erfc(tf.where_v2(near > 0, near, -near) * math.sqrt(0.5))
        exact = tf.where_v2(near > 0, tf.log1p(-tail), tf.log(tf.where_v2(near > 0, tf.ones_like(tail), tail)))
        return tf.where_v2(z < edge, series, exact)

    def _quantile(self, p: tf.Tensor) -> tf.Tensor:
        return tf.math.ndtri(p) * self.scale + self.loc

    def _entropy(self) -> tf.Tensor:
        return 0.5 + HALF_LOG_TWO_PI + tf.log(self.scale + self._zeros)

    def _stddev(self) -> tf.Tensor:
        return self.scale + self._zeros


class Laplace(_Shifted):
    """The distribution whose density falls exponentially on both sides of `loc`."""

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._quantile(self._uniform(n, seed))

    def _quantile(self, p: tf.Tensor) -> tf.Tensor:
        return self.loc - self.scale * tf.sign(p - 0.5) * tf.log(2 * tf.minimum(p, 1 - p))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return -tf.abs(self._standard(x)) - tf.log(2 * self.scale)

    def _log_cdf(self, x: tf.Tensor) -> tf.Tensor:
        z = self._standard(x)
        return tf.where_v2(z < 0, z - math.log(2), tf.log1p(-0.5 * tf.exp(-tf.maximum(z, 0))))

    def _entropy(self) -> tf.Tensor:
        return 1 + tf.log(2 * self.scale + self._zeros)

    def _stddev(self) -> tf.Tensor:
        return math.sqrt(2) * self.scale + self._zeros


class Logistic(_Shifted):
    """The distribution whose `cdf` is the sigmoid."""

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._quantile(self._uniform(n, seed))

    def _quantile(self, p: tf.Tensor) -> tf.Tensor:
        return self.loc + self.scale * (tf.log(p) - tf.log1p(-p))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        z = self._standard(x)
        return -z - 2 * tf.nn.softplus(-z) - tf.log(self.scale)

    def _log_cdf(self, x: tf.Tensor) -> tf.Tensor:
        return tf.log_sigmoid(self._standard(x))

    def _entropy(self) -> tf.Tensor:
        return 2 + tf.log(self.scale + self._zeros)

    def _stddev(self) -> tf.Tensor:
        return math.pi / math.sqrt(3) * self.scale + self._zeros


class StudentT(_Shifted):
    """Student's t distribution with `df` degrees of freedom."""

    _positive = ("df",)
    df: tf.Tensor

    def __init__(
        self,
        df: Any,
        loc: Any,
        scale: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "StudentT",
    ) -> None:
        Parametric.__init__(self, validate_args, allow_nan_stats, name, df=df, loc=loc, scale=scale)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        chi_squared = tf.random_gamma([n], self.df / 2 + self._zeros, 0.5, self.dtype, other_seed(seed))
        normal = tf.random_normal(self._shape_for(n), dtype=self.dtype, seed=seed)
        return normal * tf.rsqrt(chi_squared / self.df) * self.scale + self.loc

    def _log_normalization(self) -> tf.Tensor:
        gammas = tf.lgamma(self.df / 2) - tf.lgamma((self.df + 1) / 2)
        return tf.log(tf.abs(self.scale)) + 0.5 * tf.log(math.pi * self.df) + gammas + self._zeros

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return -(self.df + 1) / 2 * tf.log1p(tf.square(self._standard(x)) / self.df) - self._log_normalization()

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        z = (x - self.loc) / tf.abs(self.scale) + self._zeros
        zeros = tf.zeros_like(z)
        tail = 0.5 * tf.betainc(self.df / 2 + zeros, 0.5 + zeros, self.df / (tf.square(z) + self.df))
        return tf.where_v2(z < 0, tail, 1 - tail)

    def _entropy(self) -> tf.Tensor:
        half = (self.df + 1) / 2
        return self._log_normalization() + half * (tf.digamma(half) - tf.digamma(self.df / 2))

    def _mean(self) -> tf.Tensor:
        return self._where_defined(self.df > 1, self._mode())

    def _variance(self) -> tf.Tensor:
        finite = self.df > 2
        ratio = tf.where_v2(finite, self.df / tf.where_v2(finite, self.df - 2, 1), math.inf)
        return self._where_defined(self.df > 1, tf.square(self.scale) * ratio + self._zeros)


class Uniform(Parametric):
    """The uniform distribution over [low, high)."""

    low: tf.Tensor
    high: tf.Tensor

    def __init__(
        self,
        low: Any = 0.0,
        high: Any = 1.0,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Uniform",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name, low=low, high=high)
        self.low = self._checked(self.low, lambda: self.low < self.high, "low must be less than high.")

    def range(self, name: str = "range") -> tf.Tensor:
        """`high - low`."""
        return tf.subtract(self.high, self.low, name)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._quantile(tf.random_uniform(self._shape_for(n), dtype=self.dtype, seed=seed))

    def _quantile(self, p: tf.Tensor) -> tf.Tensor:
        return self.low + self.range() * p

    def _prob(self, x: tf.Tensor) -> tf.Tensor:
        inside = tf.cast((x >= self.low) & (x < self.high), self.dtype)
        return tf.where_v2(tf.is_nan(x), x, inside / self.range())

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        return tf.clip_by_value((x - self.low) / self.range(), 0, 1)

    def _entropy(self) -> tf.Tensor:
        return tf.log(self.range())

    def _mean(self) -> tf.Tensor:
        return (self.low + self.high) / 2

    def _stddev(self) -> tf.Tensor:
        return self.range() / math.sqrt(12)


class Gamma(Parametric):
    """The gamma distribution, whose mean is `concentration / rate`."""

    _positive = ("concentration", "rate")
    concentration: tf.Tensor
    rate: tf.Tensor

    def __init__(
        self,
        concentration: Any,
        rate: Any,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Gamma",
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name, concentration=concentration, rate=rate)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return tf.random_gamma([n], self.concentration, self.rate, self.dtype, seed)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        alpha, x = self.concentration, self._checked(x, lambda: x >= 0, "a value is negative.")
        return tf.math.xlogy(alpha - 1, x) - self.rate * x + alpha * tf.log(self.rate) - tf.lgamma(alpha)

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        return tf.igamma(self.concentration, self.rate * self._checked(x, lambda: x >= 0, "a value is negative."))

    def _entropy(self) -> tf.Tensor:
        alpha = self.concentration
        return alpha - tf.log(self.rate) + tf.lgamma(alpha) + (1 - alpha) * tf.digamma(alpha)

    def _mean(self) -> tf.Tensor:
        return self.concentration / self.rate

    def _variance(self) -> tf.Tensor:
        return self.concentration / tf.square(self.rate)

    def _mode(self) -> tf.Tensor:
        return self._where_defined(self.concentration > 1, (self.concentration - 1) / self.rate)


class Exponential(Gamma):
    """The exponential distribution, whose mean is `1 / rate`."""

    def __init__(
        self, rate: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Exponential"
    ) -> None:
        super().__init__(1.0, rate, validate_args, allow_nan_stats, name)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return -tf.log(self._uniform(n, seed)) / self.rate

    def _log_survival_function(self, x: tf.Tensor) -> tf.Tensor:
        return -self.rate * x


class Dirichlet(Parametric):
    """The Dirichlet distribution over vectors that sum to 1."""

    _event_rank = 1
    _positive = ("concentration",)
    concentration: tf.Tensor

    def __init__(
        self, concentration: Any, validate_args: bool = False, allow_nan_stats: bool = True, name: str = "Dirichlet"
    ) -> None:
        super().__init__(validate_args, allow_nan_stats, name, concentration=concentration)
        self.total_concentration = tf.reduce_sum(self.concentration, -1)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        gammas = tf.random_gamma([n], self.concentration, dtype=self.dtype, seed=seed)
        return gammas / tf.reduce_sum(gammas, -1, keepdims=True)

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        def valid() -> tf.Tensor:
            return (x > 0) & (tf.abs(tf.reduce_sum(x, -1, keepdims=True) - 1) < 1e-5)

        shares = self._checked(x, valid, "values must be positive, and sum to 1.")
        return tf.reduce_sum(tf.math.xlogy(self.concentration - 1, shares), -1) - log_beta(self.concentration)

    def _expected_log(self) -> tf.Tensor:
        """The mean of the log of each component."""
        return tf.digamma(self.concentration) - tf.digamma(self.total_concentration)[..., None]

    def _entropy(self) -> tf.Tensor:
        return log_beta(self.concentration) - tf.reduce_sum((self.concentration - 1) * self._expected_log(), -1)

    def _mean(self) -> tf.Tensor:
        return self.concentration / self.total_concentration[..., None]

    def _variance(self) -> tf.Tensor:
        mean = self._mean()
        return mean * (1 - mean) / (self.total_concentration[..., None] + 1)

    def _covariance(self) -> tf.Tensor:
        return one_hot_covariance(self._mean()) / (self.total_concentration[..., None, None] + 1)

    def _mode(self) -> tf.Tensor:
        excess = self.concentration - 1
        defined = tf.reduce_all(excess > 0, -1, keepdims=True)
        return self._where_defined(defined, excess / tf.reduce_sum(excess, -1, keepdims=True))


def one_hot_covariance(probs: tf.Tensor) -> tf.Tensor:
    """The covariance of a one-hot vector that is drawn with these probabilities."""
    return probs[..., None] * (tf.eye(tf.shape(probs)[-1], dtype=probs.dtype) - probs[..., None, :])


class Beta(Parametric):
    """The beta distribution over (0, 1): the first component of a Dirichlet with two."""

    _positive = ("concentration1", "concentration0")
    concentration1: tf.Tensor
    concentration0: tf.Tensor

    def __init__(
        self,
        concentration1: Any = None,
        concentration0: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "Beta",
    ) -> None:
        super().__init__(
            validate_args, allow_nan_stats, name, concentration1=concentration1, concentration0=concentration0
        )
        both = tf.stack([self.concentration1 + self._zeros, self.concentration0 + self._zeros], -1)
        self._pair = Dirichlet(both, validate_args, allow_nan_stats, name)
        self.total_concentration = self._pair.total_concentration

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._pair._sample_n(n, seed)[..., 0]

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return self._pair._log_prob(tf.stack([x, 1 - x], -1))

    def _cdf(self, x: tf.Tensor) -> tf.Tensor:
        zeros = tf.zeros_like(x + self._zeros)
        return tf.betainc(self.concentration1 + zeros, self.concentration0 + zeros, x + zeros)

    def _entropy(self) -> tf.Tensor:
        return self._pair._entropy()

    def _mean(self) -> tf.Tensor:
        return self._pair._mean()[..., 0]

    def _variance(self) -> tf.Tensor:
        return self._pair._variance()[..., 0]

    def _mode(self) -> tf.Tensor:
        return self._pair._mode()[..., 0]
