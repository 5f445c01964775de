"""What a random op's values depend on, and what they do not."""

import numpy as np
import pytest
from scipy import stats

import rayflow as tf

DRAWS = {
    "uniform": lambda n: tf.random_uniform([n], seed=1),
    "uniform_float16": lambda n: tf.random_uniform([n], dtype=tf.float16, seed=1),
    "integers": lambda n: tf.random_uniform([n], -3, 1000, tf.int32, seed=1),
    "normal": lambda n: tf.random_normal([n], seed=1),
    "normal_float64": lambda n: tf.random_normal([n], dtype=tf.float64, seed=1),
    "truncated": lambda n: tf.truncated_normal([n], seed=1),
    "categorical": lambda n: tf.random.categorical(tf.zeros([n, 9]), 2, seed=1),
}


def run(fetches, **config):
    with tf.Session(config=tf.ConfigProto(**config)) as sess:
        return sess.run(fetches)


@pytest.mark.parametrize("draw", DRAWS.values(), ids=DRAWS)
def test_a_smaller_draw_is_a_prefix_of_a_larger_one(draw):
    whole, *parts = run([draw(n) for n in (1001, 0, 1, 2, 7, 64, 333)])
    for part in parts:
        np.testing.assert_array_equal(part, whole[: len(part)], strict=True)


def test_a_run_does_not_depend_on_how_much_earlier_runs_drew():
    n = tf.placeholder(tf.int32, [])
    noise = tf.random_normal([n], seed=1)

    def second_run(first_size):
        with tf.Session() as sess:
            sess.run(noise, {n: first_size})
            return sess.run(noise, {n: 5})

    np.testing.assert_array_equal(second_run(1), second_run(999))


def seeded_weights(extras=lambda: None, device=None, **config):
    with tf.Graph().as_default():
        tf.set_random_seed(3)
        extras()
        with tf.device(device):
            weights = [tf.truncated_normal([4]), tf.random_uniform([4], name="bias")]
        return run(weights, **config)


def test_other_ops_leave_seeded_values_alone():
    def extras():
        tf.reduce_mean(tf.random_normal([9]))
        tf.truncated_normal([4], name="other")

    np.testing.assert_equal(seeded_weights(extras), seeded_weights())


def test_placement_leaves_seeded_values_alone():
    np.testing.assert_equal(seeded_weights(device="/cpu:1", device_count={"CPU": 2}), seeded_weights())


def test_a_numpy_seed_is_the_same_seed():
    np.testing.assert_array_equal(*run([tf.random_uniform([4], seed=seed) for seed in (5, np.int64(5))]))


@pytest.mark.parametrize(
    "name, distribution", [("uniform", stats.uniform), ("normal", stats.norm), ("truncated", stats.truncnorm(-2, 2))]
)
def test_values_follow_their_distribution(name, distribution):
    sample = run(DRAWS[name](100_000))
    assert stats.kstest(sample, distribution.cdf).pvalue > 1e-3
    assert abs(np.corrcoef(sample[::2], sample[1::2])[0, 1]) < 0.02


@pytest.mark.parametrize("dtype", [tf.float16, tf.bfloat16])
def test_short_floats_never_round_up_to_one(dtype):
    assert 0.99 < float(run(tf.random_uniform([50_000], dtype=dtype, seed=1)).max()) < 1


@pytest.mark.parametrize("dtype", [tf.int32, tf.int64])
def test_integers_may_span_their_whole_dtype(dtype):
    sample = run(tf.random_uniform([1000], dtype.min, dtype.max, dtype, seed=1))
    assert sample.min() < dtype.min * 0.9 and sample.max() > dtype.max * 0.9


def test_random_crop_reaches_every_place():
    crop = tf.random_crop(np.arange(6).reshape(2, 3), [1, 2], seed=1)
    with tf.Session() as sess:
        assert {tuple(sess.run(crop)[0]) for _ in range(60)} == {(0, 1), (1, 2), (3, 4), (4, 5)}


def test_an_empty_range_of_integers_is_refused():
    with pytest.raises(tf.errors.InvalidArgumentError, match="minval < maxval"):
        run(tf.random_uniform([1], 3, 3, tf.int32))
