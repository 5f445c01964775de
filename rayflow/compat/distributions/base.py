"""What all distributions share, and the table of their divergences."""

from __future__ import annotations

import enum
import functools
import inspect
from collections.abc import Callable
from typing import Any, ClassVar, Self

import rayflow as tf
from rayflow.ops.array import shape_from_tensor


class ReparameterizationType(enum.Enum):
    """Whether gradients flow from a distribution's samples to its parameters."""

    FULLY_REPARAMETERIZED = enum.auto()
    NOT_REPARAMETERIZED = enum.auto()


FULLY_REPARAMETERIZED, NOT_REPARAMETERIZED = ReparameterizationType


def _statistic(what: str, doc: str, derived: Callable[[Any], Any] | None = None) -> Callable[..., tf.Tensor]:
    def method(self: Distribution, name: str = what) -> tf.Tensor:
        return self._computed(f"_{what}", name, derived)

    method.__doc__ = doc
    return method


def _function(what: str, doc: str, derived: Callable[[Any, Any], Any] | None = None) -> Callable[..., tf.Tensor]:
    def method(self: Distribution, value: Any, name: str = what) -> tf.Tensor:
        return self._computed(f"_{what}", name, derived, tf.convert_to_tensor(value, preferred_dtype=self.dtype))

    method.__doc__ = doc
    return method


class Distribution:
    """A batch of distributions. A sample's shape is the sample shape, the batch shape and then the event shape.

    For each public method that it has, a subclass defines one with a leading underscore, and `_sample_n(n, seed)`.
    """

    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        self = super().__new__(cls)
        self._arguments = args, kwargs
        return self

    def __init__(
        self,
        dtype: Any,
        reparameterization_type: ReparameterizationType,
        validate_args: bool,
        allow_nan_stats: bool,
        parameters: Any = None,
        graph_parents: Any = None,
        name: str | None = None,
    ) -> None:
        self.dtype, self.reparameterization_type = dtype, reparameterization_type
        self.validate_args, self.allow_nan_stats = validate_args, allow_nan_stats
        self.name = name or type(self).__name__

    @property
    def parameters(self) -> dict[str, Any]:
        """The arguments that it was made with."""
        args, kwargs = self._arguments
        call = inspect.signature(type(self).__init__).bind(self, *args, **kwargs)
        call.apply_defaults()
        return dict(zip(list(call.arguments)[1:], call.args[1:], strict=False)) | call.kwargs

    def copy(self, **override_parameters_kwargs: Any) -> Self:
        """One like it, but for these arguments."""
        return type(self)(**self.parameters | override_parameters_kwargs)

    def _computed(self, own: str, name: str, derived: Any, *values: Any) -> tf.Tensor:
        """The result of the subclass's method `own`, or else of `derived`."""
        method = getattr(self, own, None) or (derived and functools.partial(derived, self))
        if not method:
            raise NotImplementedError(f"{type(self).__name__} has no {own[1:]}.")
        with tf.name_scope(self.name.rstrip("/")), tf.name_scope(name):
            return method(*values)

    def _batch_shape(self) -> tf.TensorShape:
        return tf.TensorShape(None)

    def _event_shape(self) -> tf.TensorShape:
        return tf.TensorShape(None)

    @property
    def batch_shape(self) -> tf.TensorShape:
        """What is known of the shape of the batch."""
        return tf.TensorShape(self._batch_shape())

    @property
    def event_shape(self) -> tf.TensorShape:
        """What is known of the shape of one draw."""
        return tf.TensorShape(self._event_shape())

    def sample(self, sample_shape: Any = (), seed: int | None = None, name: str = "sample") -> tf.Tensor:
        """Draws from each distribution of the batch."""
        with tf.name_scope(self.name.rstrip("/")), tf.name_scope(name):
            sizes = tf.reshape(tf.cast(tf.convert_to_tensor(sample_shape, preferred_dtype=tf.int32), tf.int32), [-1])
            draws = self._sample_n(tf.reduce_prod(sizes), seed)  # type: ignore[attr-defined]
            draws = tf.reshape(draws, tf.concat([sizes, tf.shape(draws)[1:]], 0))
            draws.set_shape(
                tf.TensorShape(shape_from_tensor(sizes)).concatenate(self.batch_shape).concatenate(self.event_shape)
            )
            return draws

    batch_shape_tensor = _statistic("batch_shape_tensor", "The shape of the batch.", lambda d: _known(d.batch_shape))
    event_shape_tensor = _statistic("event_shape_tensor", "The shape of one draw.", lambda d: _known(d.event_shape))
    entropy = _statistic("entropy", "The entropy, in nats.")
    mean = _statistic("mean", "The mean.")
    mode = _statistic("mode", "The likeliest value.")
    covariance = _statistic("covariance", "The covariance matrix of a draw's components.")
    variance = _statistic("variance", "The variance.", lambda d: tf.square(d._computed("_stddev", "stddev", None)))
    stddev = _statistic("stddev", "The standard deviation.", lambda d: tf.sqrt(d.variance()))

    log_prob = _function("log_prob", "The log of `prob`.", lambda d, x: tf.log(d._computed("_prob", "prob", None, x)))
    prob = _function("prob", "The density or the mass at `value`.", lambda d, x: tf.exp(d.log_prob(x)))
    log_cdf = _function("log_cdf", "The log of `cdf`.", lambda d, x: tf.log(d._computed("_cdf", "cdf", None, x)))
    cdf = _function("cdf", "The probability of at most `value`.", lambda d, x: tf.exp(d.log_cdf(x)))
    survival_function = _function("survival_function", "1 less `cdf`.", lambda d, x: 1 - d.cdf(x))
    log_survival_function = _function("log_survival_function", "Its log.", lambda d, x: tf.log1p(-d.cdf(x)))
    quantile = _function("quantile", "The inverse of `cdf`.")
    pdf, log_pdf, pmf, log_pmf = prob, log_prob, prob, log_prob  # Until TF 1.0.

    def kl_divergence(self, other: Distribution, name: str = "kl_divergence") -> tf.Tensor:
        """KL(self || other)."""
        return kl_divergence(self, other, self.allow_nan_stats, name)

    def cross_entropy(self, other: Distribution, name: str = "cross_entropy") -> tf.Tensor:
        """The mean of `-other.log_prob` over its own draws."""
        return tf.add(self.entropy(), self.kl_divergence(other), name)

    def is_scalar_event(self, name: str = "is_scalar_event") -> tf.Tensor:
        """Whether a draw is one number."""
        return tf.equal(tf.size(self.event_shape_tensor()), 0, name)

    def is_scalar_batch(self, name: str = "is_scalar_batch") -> tf.Tensor:
        """Whether it is one distribution."""
        return tf.equal(tf.size(self.batch_shape_tensor()), 0, name)

    def __repr__(self) -> str:
        return f"<{type(self).__name__} {self.name!r} batch_shape={self.batch_shape} event_shape={self.event_shape}>"


def _known(shape: tf.TensorShape) -> tf.Tensor:
    return tf.constant(shape.as_list(), tf.int32)


class Parametric(Distribution):
    """A distribution that is given by tensors, which become its attributes and broadcast against each other."""

    _event_rank: ClassVar[int] = 0
    _gradients: ClassVar[ReparameterizationType] = FULLY_REPARAMETERIZED
    _positive: ClassVar[tuple[str, ...]] = ()

    def __init__(self, validate_args: bool, allow_nan_stats: bool, name: str, dtype: Any = None, **given: Any) -> None:
        typed = [value.dtype for value in given.values() if hasattr(value, "dtype")]
        self._float = tf.as_dtype(typed[0] if typed else tf.float32)
        if not self._float.is_floating:
            raise TypeError(f"{name}'s parameters must be floats, not {self._float.name}. Use tf.cast.")
        super().__init__(tf.as_dtype(dtype or self._float), self._gradients, validate_args, allow_nan_stats, name=name)
        with tf.name_scope(name, values=list(given.values())):
            for key, value in given.items():
                tensor = tf.convert_to_tensor(value, self._float, key)
                checks = [tf.assert_positive(tensor, message=key)] if validate_args and key in self._positive else []
                with tf.control_dependencies(checks):
                    setattr(self, key, tf.identity(tensor, key))
            self._zeros = self._zeros_for([getattr(self, key) for key in given])

    def _zeros_for(self, parameters: list[tf.Tensor]) -> tf.Tensor:
        """Zeros with the shape of one draw from each of the batch."""
        return functools.reduce(tf.add, map(tf.zeros_like, parameters))

    def _batch_shape(self) -> tf.TensorShape:
        return self._zeros.shape[: -self._event_rank] if self._event_rank else self._zeros.shape

    def _event_shape(self) -> tf.TensorShape:
        return self._zeros.shape[-1:].with_rank(1) if self._event_rank else tf.TensorShape([])

    def _batch_shape_tensor(self) -> tf.Tensor:
        return tf.shape(self._zeros)[: -self._event_rank or None]

    def _event_shape_tensor(self) -> tf.Tensor:
        return tf.shape(self._zeros)[-1:] if self._event_rank else _known(self.event_shape)

    def _shape_for(self, n: tf.Tensor) -> tf.Tensor:
        return tf.concat([[n], tf.shape(self._zeros)], 0)

    def _uniform(self, n: tf.Tensor, seed: int | None) -> tf.Tensor:
        """Noise in (0, 1), which has a finite logarithm."""
        tiny = 2.0**-14 if self._float.size == 2 else 2.0**-126
        return tf.random_uniform(self._shape_for(n), tiny, 1, self._float, seed)

    def _checked(self, value: tf.Tensor, valid: Callable[[], tf.Tensor], problem: str) -> tf.Tensor:
        """`value`. With `validate_args`, a run fails unless it is valid."""
        if not self.validate_args:
            return value
        with tf.control_dependencies([tf.Assert(tf.reduce_all(valid()), [f"{self.name}: {problem}"])]):
            return tf.identity(value)

    def _where_defined(self, defined: tf.Tensor, value: tf.Tensor) -> tf.Tensor:
        """A statistic. Where it does not exist it is NaN, or an error unless `allow_nan_stats`."""
        if self.allow_nan_stats:
            return tf.where_v2(defined, value, float("nan"))
        problem = f"{self.name} has no such statistic for these parameters."
        with tf.control_dependencies([tf.Assert(tf.reduce_all(defined), [problem])]):
            return tf.identity(value)


_DIVERGENCES: dict[tuple[type, type], Callable[..., tf.Tensor]] = {}


class RegisterKL:
    """A decorator for `function(a, b, name=None)`, which gives the divergence between two kinds of distribution."""

    def __init__(self, dist_cls_a: type, dist_cls_b: type) -> None:
        self._kinds = dist_cls_a, dist_cls_b

    def __call__(self, kl_fn: Callable[..., tf.Tensor]) -> Callable[..., tf.Tensor]:
        if self._kinds in _DIVERGENCES:
            raise ValueError(f"KL({self._kinds[0].__name__} || {self._kinds[1].__name__}) is registered already.")
        _DIVERGENCES[self._kinds] = kl_fn
        return kl_fn


def kl_divergence(
    distribution_a: Distribution, distribution_b: Distribution, allow_nan_stats: bool = True, name: str | None = None
) -> tf.Tensor:
    """KL(a || b), by the registered function whose classes are nearest to theirs."""
    firsts, seconds = type(distribution_a).__mro__, type(distribution_b).__mro__
    fitting = [(a, b) for a, b in _DIVERGENCES if a in firsts and b in seconds]
    if not fitting:
        raise NotImplementedError(
            f"No KL({firsts[0].__name__} || {seconds[0].__name__}) is registered. See RegisterKL."
        )
    nearest = min(fitting, key=lambda kinds: (firsts.index(kinds[0]) + seconds.index(kinds[1]), firsts.index(kinds[0])))
    with tf.name_scope(name, "KullbackLeibler"):
        divergence = _DIVERGENCES[nearest](distribution_a, distribution_b, name=name)
        if allow_nan_stats:
            return divergence
        with tf.control_dependencies([tf.Assert(~tf.reduce_any(tf.is_nan(divergence)), ["A KL divergence is NaN."])]):
            return tf.identity(divergence)
