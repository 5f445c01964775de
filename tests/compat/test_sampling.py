"""Each distribution's samples must fit its own statistics, which the conformance cases compare with TensorFlow's."""

import numpy as np
import pytest

import rayflow as tf

d = tf.contrib.distributions
COUNT = 20_000
REAL, POSITIVE = [-1.0, 0.5, 1.0], [0.5, 1.0, 2.0]

DISTRIBUTIONS = {
    "normal": lambda: d.Normal(REAL, POSITIVE),
    "laplace": lambda: d.Laplace(REAL, POSITIVE),
    "logistic": lambda: d.Logistic(REAL, POSITIVE),
    "student_t": lambda: d.StudentT(9.0, REAL, POSITIVE),
    "uniform": lambda: d.Uniform(REAL, POSITIVE),
    "gamma": lambda: d.Gamma(POSITIVE, 2.0),
    "exponential": lambda: d.Exponential(POSITIVE),
    "beta": lambda: d.Beta(POSITIVE, 2.0),
    "dirichlet": lambda: d.Dirichlet(POSITIVE),
    "bernoulli": lambda: d.Bernoulli(REAL),
    "multinomial": lambda: d.Multinomial(5.0, REAL),
    "poisson": lambda: d.Poisson(POSITIVE),
    "diagonal_normal": lambda: d.MultivariateNormalDiag(REAL, POSITIVE),
    "triangular_normal": lambda: d.MultivariateNormalTriL(REAL, np.tril(np.ones([3, 3], np.float32))),
    "mixture": lambda: d.MixtureSameFamily(d.Categorical(REAL), d.Normal(REAL, POSITIVE)),
    "mixture_of_kinds": lambda: d.Mixture(d.Categorical([0.0, 1.0]), [d.Normal(-1.0, 1.0), d.Uniform(2.0, 3.0)]),
}


@pytest.mark.parametrize("name", DISTRIBUTIONS)
def test_samples_have_the_mean_and_the_deviation(name):
    distribution = DISTRIBUTIONS[name]()

    with tf.Session() as sess:
        samples, mean, stddev = sess.run([distribution.sample(COUNT, 1), distribution.mean(), distribution.stddev()])

    assert samples.shape == (COUNT, *mean.shape)
    assert np.all(abs(samples.mean(0, np.float64) - mean) < 5 * stddev / COUNT**0.5)
    np.testing.assert_allclose(samples.std(0, np.float64), stddev, rtol=0.06)


@pytest.mark.parametrize("name", ["OneHotCategorical", "RelaxedOneHotCategorical"])
def test_classes_are_drawn_by_their_probabilities(name):
    options = {"temperature": 0.5} if name.startswith("Relaxed") else {}

    with tf.Session() as sess:
        samples = sess.run(getattr(d, name)(probs=[0.1, 0.2, 0.7], **options).sample(COUNT, 1))

    np.testing.assert_allclose(np.bincount(samples.argmax(1)) / COUNT, [0.1, 0.2, 0.7], atol=0.015)
