"""The Kullback-Leibler divergences between distributions of one kind."""

from __future__ import annotations

from typing import Any

import rayflow as tf
from rayflow.compat.distributions.base import RegisterKL, kl_divergence
from rayflow.compat.distributions.compound import Independent, MultivariateNormal, MultivariateNormalDiag
from rayflow.compat.distributions.continuous import Beta, Dirichlet, Gamma, Normal, log_beta
from rayflow.compat.distributions.discrete import Bernoulli, Categorical, OneHotCategorical


def _between_normals(offset: tf.Tensor, first_scale: tf.Tensor, second_scale: tf.Tensor) -> tf.Tensor:
    ratio = tf.square(first_scale / second_scale)
    return 0.5 * (tf.square(offset / second_scale) + ratio - 1 - tf.log(ratio))


@RegisterKL(Normal, Normal)
def _normal(a: Normal, b: Normal, name: str | None = None) -> tf.Tensor:
    return _between_normals(a.loc - b.loc, a.scale, b.scale)


@RegisterKL(MultivariateNormalDiag, MultivariateNormalDiag)
def _diagonal(a: MultivariateNormalDiag, b: MultivariateNormalDiag, name: str | None = None) -> tf.Tensor:
    return tf.reduce_sum(_between_normals(a.mean() - b.mean(), a.scale_diag, b.scale_diag), -1)


@RegisterKL(MultivariateNormal, MultivariateNormal)
def _multivariate(a: MultivariateNormal, b: MultivariateNormal, name: str | None = None) -> tf.Tensor:
    spread = tf.reduce_sum(tf.square(b._unstretched(a._factor())), [-2, -1])
    return 0.5 * spread - b.log_prob(a.mean()) - a.entropy()


@RegisterKL(Bernoulli, Bernoulli)
def _bernoulli(a: Bernoulli, b: Bernoulli, name: str | None = None) -> tf.Tensor:
    return a._log_mass(a.probs) - b._log_mass(a.probs)


@RegisterKL(Categorical, Categorical)
@RegisterKL(OneHotCategorical, OneHotCategorical)
def _categorical(a: Any, b: Any, name: str | None = None) -> tf.Tensor:
    probs = tf.nn.softmax(a.logits)
    return a._log_mass(probs) - b._log_mass(probs)


@RegisterKL(Gamma, Gamma)
def _gamma(a: Gamma, b: Gamma, name: str | None = None) -> tf.Tensor:
    first, second = a.concentration, b.concentration
    shapes = (first - second) * tf.digamma(first) + tf.lgamma(second) - tf.lgamma(first)
    return shapes + second * tf.log(a.rate / b.rate) + first * (b.rate / a.rate - 1)


@RegisterKL(Dirichlet, Dirichlet)
def _dirichlet(a: Dirichlet, b: Dirichlet, name: str | None = None) -> tf.Tensor:
    excess = tf.reduce_sum((a.concentration - b.concentration) * a._expected_log(), -1)
    return excess + log_beta(b.concentration) - log_beta(a.concentration)


@RegisterKL(Beta, Beta)
def _beta(a: Beta, b: Beta, name: str | None = None) -> tf.Tensor:
    return _dirichlet(a._pair, b._pair)


@RegisterKL(Independent, Independent)
def _independent(a: Independent, b: Independent, name: str | None = None) -> tf.Tensor:
    same_rank = a.reinterpreted_batch_ndims == b.reinterpreted_batch_ndims
    if not (same_rank and a.event_shape.is_compatible_with(b.event_shape)):
        raise ValueError(f"The events' shapes differ: {a.event_shape} and {b.event_shape}.")
    return a._summed(kl_divergence(a.distribution, b.distribution))
