"""Distributions over vectors, and those that are made of others."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rayflow as tf
from rayflow.compat.distributions.base import NOT_REPARAMETERIZED, Distribution, Parametric
from rayflow.compat.distributions.continuous import HALF_LOG_TWO_PI, other_seed
from rayflow.compat.distributions.discrete import Categorical


class MultivariateNormal(Parametric):
    """Standard normal vectors, multiplied by a lower triangular matrix and moved to `loc`."""

    _event_rank = 1
    loc: tf.Tensor
    _diagonal: tf.Tensor

    def _factor(self) -> tf.Tensor:
        """The matrix, for each of the batch."""
        raise NotImplementedError

    def _stretched(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(self._factor() * x[..., None, :], -1)

    def _unstretched(self, columns: tf.Tensor) -> tf.Tensor:
        factor = self._factor()
        zeros = tf.zeros_like(factor[..., :1, :1] * columns[..., :1, :1])  # The solver does not broadcast.
        return tf.matrix_triangular_solve(factor + zeros, columns + zeros)

    def _squared_distance(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self._unstretched((x - self._mean())[..., None])), [-2, -1])

    def _log_volume(self) -> tf.Tensor:
        return tf.reduce_sum(tf.log(tf.abs(self._diagonal)) + HALF_LOG_TWO_PI + self._zeros, -1)

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        return self._stretched(tf.random_normal(self._shape_for(n), dtype=self.dtype, seed=seed)) + self.loc

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return -0.5 * self._squared_distance(x) - self._log_volume()

    def _entropy(self) -> tf.Tensor:
        return self._log_volume() + tf.reduce_sum(0.5 + self._zeros, -1)

    def _mean(self) -> tf.Tensor:
        return self.loc + self._zeros

    _mode = _mean

    def _covariance(self) -> tf.Tensor:
        return tf.matmul(self._factor(), self._factor(), transpose_b=True)

    def _variance(self) -> tf.Tensor:
        return tf.reduce_sum(tf.square(self._factor()), -1)


class MultivariateNormalDiag(MultivariateNormal):
    """Independent normal components, whose deviations are `scale_diag + scale_identity_multiplier`, or else 1."""

    scale_diag: tf.Tensor

    def __init__(
        self,
        loc: Any = None,
        scale_diag: Any = None,
        scale_identity_multiplier: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalDiag",
    ) -> None:
        if loc is None and scale_diag is None:
            raise ValueError("Must pass loc or scale_diag, to give the vectors' length.")
        if scale_identity_multiplier is not None:
            dtype = next((x.dtype for x in (scale_diag, loc) if hasattr(x, "dtype")), None)
            multiplier = tf.convert_to_tensor(scale_identity_multiplier, dtype)[..., None]
            scale_diag = multiplier if scale_diag is None else multiplier + scale_diag
        given = {"loc": 0.0 if loc is None else loc, "scale_diag": 1.0 if scale_diag is None else scale_diag}
        super().__init__(validate_args, allow_nan_stats, name, **given)
        self._diagonal = self._checked(self.scale_diag, lambda: tf.not_equal(self.scale_diag, 0), "a deviation is 0.")

    def _factor(self) -> tf.Tensor:
        return tf.matrix_diag(self._diagonal + self._zeros)

    def _stretched(self, x: tf.Tensor) -> tf.Tensor:
        return x * self._diagonal

    def _unstretched(self, columns: tf.Tensor) -> tf.Tensor:
        return columns / (self._diagonal + self._zeros)[..., None]

    def _variance(self) -> tf.Tensor:
        return tf.square(self._diagonal) + self._zeros

    def _stddev(self) -> tf.Tensor:
        return tf.abs(self._diagonal) + self._zeros


class MultivariateNormalTriL(MultivariateNormal):
    """A normal distribution whose covariance has the Cholesky factor `scale_tril`."""

    scale_tril: tf.Tensor

    def __init__(
        self,
        loc: Any = None,
        scale_tril: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalTriL",
    ) -> None:
        if scale_tril is None:
            if loc is None:
                raise ValueError("Must pass loc or scale_tril, to give the vectors' length.")
            scale_tril = tf.matrix_diag(tf.ones_like(loc))
        super().__init__(validate_args, allow_nan_stats, name, scale_tril=scale_tril, loc=0.0 if loc is None else loc)
        diagonal = tf.matrix_diag_part(self.scale_tril)
        self._diagonal = self._checked(diagonal, lambda: tf.not_equal(diagonal, 0), "the matrix is singular.")

    def _zeros_for(self, parameters: list[tf.Tensor]) -> tf.Tensor:
        return super()._zeros_for([self.scale_tril[..., 0], self.loc])

    def _factor(self) -> tf.Tensor:
        return tf.matrix_band_part(self.scale_tril, -1, 0) + self._zeros[..., None]


class MultivariateNormalFullCovariance(MultivariateNormalTriL):
    """A normal distribution with this covariance."""

    def __init__(
        self,
        loc: Any = None,
        covariance_matrix: Any = None,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MultivariateNormalFullCovariance",
    ) -> None:
        factor = None
        if covariance_matrix is not None:
            matrix = tf.convert_to_tensor(covariance_matrix, preferred_dtype=getattr(loc, "dtype", tf.float32))
            checks = [tf.assert_near(matrix, tf.matrix_transpose(matrix))] if validate_args else []
            with tf.control_dependencies(checks):
                factor = tf.cholesky(matrix)
        super().__init__(loc, factor, validate_args, allow_nan_stats, name)


class Independent(Distribution):
    """A distribution whose last `reinterpreted_batch_ndims` axes of the batch, by default all but one, are one draw."""

    def __init__(
        self,
        distribution: Distribution,
        reinterpreted_batch_ndims: Any = None,
        validate_args: bool = False,
        name: str | None = None,
    ) -> None:
        inner, rank = distribution, distribution.batch_shape.ndims
        name = name or f"Independent{inner.name}"
        super().__init__(inner.dtype, inner.reparameterization_type, validate_args, inner.allow_nan_stats, name=name)
        count = tf.get_static_value(reinterpreted_batch_ndims)
        if reinterpreted_batch_ndims is None and rank is not None:
            count = max(0, rank - 1)
        if count is None or (rank is not None and count > rank):
            raise ValueError(f"reinterpreted_batch_ndims must be a number of axes of the batch {inner.batch_shape}.")
        self.distribution, self.reinterpreted_batch_ndims = inner, int(count)
        self._sample_n, self._mean, self._mode = inner._sample_n, inner.mean, inner.mode  # type: ignore[attr-defined]
        self._variance, self._stddev = inner.variance, inner.stddev

    def _parts(self, shape: Any) -> tuple[Any, Any]:
        count = self.reinterpreted_batch_ndims
        return (shape[:-count], shape[-count:]) if count else (shape, shape[:0])

    def _batch_shape(self) -> tf.TensorShape:
        return self._parts(self.distribution.batch_shape)[0]

    def _event_shape(self) -> tf.TensorShape:
        return self._parts(self.distribution.batch_shape)[1].concatenate(self.distribution.event_shape)

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self._parts(self.distribution.batch_shape_tensor())[0]

    def _event_shape_tensor(self) -> tf.Tensor:
        inner = self.distribution
        return tf.concat([self._parts(inner.batch_shape_tensor())[1], inner.event_shape_tensor()], 0)

    def _summed(self, values: tf.Tensor) -> tf.Tensor:
        return tf.reduce_sum(values, list(range(-self.reinterpreted_batch_ndims, 0)))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return self._summed(self.distribution.log_prob(x))

    def _entropy(self) -> tf.Tensor:
        return self._summed(self.distribution.entropy())


class _Mixture(Distribution):
    """A draw from the component that a Categorical chooses."""

    def __init__(
        self, chooser: Categorical, like: Distribution, validate_args: bool, allow_nan_stats: bool, name: str
    ) -> None:
        if not isinstance(chooser, Categorical):
            raise TypeError(f"The components are chosen by a Categorical, not by {chooser!r}.")
        super().__init__(like.dtype, NOT_REPARAMETERIZED, validate_args, allow_nan_stats, name=name)
        self._chooser, self._like, self._event_rank = chooser, like, len(like.event_shape)

    def _event_shape(self) -> tf.TensorShape:
        return self._like.event_shape

    def _event_shape_tensor(self) -> tf.Tensor:
        return self._like.event_shape_tensor()

    def _of_each(self, method: str, *args: Any) -> tf.Tensor:
        """The components' results, along the axis before the event's."""
        raise NotImplementedError

    def _averaged(self, values: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
        weights = tf.cast(weights, values.dtype)[(..., *[None] * self._event_rank)]
        return tf.reduce_sum(values * weights, -1 - self._event_rank)

    def _batch_shape_tensor(self) -> tf.Tensor:
        return tf.shape(self._chooser.logits)[:-1]

    def _sample_n(self, n: tf.Tensor, seed: int | None = None) -> tf.Tensor:
        draws = self._of_each("sample", n, seed)
        shape = tf.shape(draws)[1 : -self._event_rank or None]
        logits = self._chooser.logits + tf.zeros(shape, self._chooser.logits.dtype)
        chosen = Categorical(logits).sample(n, other_seed(seed))
        return self._averaged(draws, tf.one_hot(chosen, shape[-1]))

    def _log_prob(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_logsumexp(self._of_each("log_prob", x) + tf.nn.log_softmax(self._chooser.logits), -1)

    def _log_cdf(self, x: tf.Tensor) -> tf.Tensor:
        return tf.reduce_logsumexp(self._of_each("log_cdf", x) + tf.nn.log_softmax(self._chooser.logits), -1)

    def _mean(self) -> tf.Tensor:
        return self._averaged(self._of_each("mean"), self._chooser.probs)

    def _variance(self) -> tf.Tensor:
        offsets = self._of_each("mean") - tf.expand_dims(self._mean(), -1 - self._event_rank)
        return self._averaged(self._of_each("variance") + tf.square(offsets), self._chooser.probs)


class Mixture(_Mixture):
    """A mixture of a list of distributions, all of `cat`'s batch shape."""

    def __init__(
        self,
        cat: Categorical,
        components: Sequence[Distribution],
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        use_static_graph: bool = False,
        name: str = "Mixture",
    ) -> None:
        super().__init__(cat, components[0], validate_args, allow_nan_stats, name)
        if not cat.logits.shape[-1].is_compatible_with(len(components)):
            raise ValueError(f"cat has {cat.logits.shape[-1]} classes, but there are {len(components)} components.")
        self.cat, self.components, self.num_components = cat, list(components), len(components)

    def _batch_shape(self) -> tf.TensorShape:
        return self.cat.batch_shape.merge_with(self.components[0].batch_shape)

    def _of_each(self, method: str, *args: Any) -> tf.Tensor:
        results = [getattr(component, method)(*args) for component in self.components]
        return tf.stack(results, -1 if method.startswith("log_") else -1 - self._event_rank)


class MixtureSameFamily(_Mixture):
    """A mixture of the distributions along the last axis of one's batch."""

    def __init__(
        self,
        mixture_distribution: Categorical,
        components_distribution: Distribution,
        validate_args: bool = False,
        allow_nan_stats: bool = True,
        name: str = "MixtureSameFamily",
    ) -> None:
        super().__init__(mixture_distribution, components_distribution, validate_args, allow_nan_stats, name)
        self.mixture_distribution, self.components_distribution = mixture_distribution, components_distribution

    def _batch_shape(self) -> tf.TensorShape:
        return self.components_distribution.batch_shape[:-1]

    def _batch_shape_tensor(self) -> tf.Tensor:
        return self.components_distribution.batch_shape_tensor()[:-1]

    def _of_each(self, method: str, *args: Any) -> tf.Tensor:
        if method.startswith("log_"):
            args = (tf.expand_dims(args[0], -1 - self._event_rank),)
        return getattr(self.components_distribution, method)(*args)
