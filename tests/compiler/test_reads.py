"""Which value of a Variable an op sees."""

import numpy as np
import pytest
from simulation import Simulation

import rayflow as tf

pytestmark = pytest.mark.parametrize("seed", range(4))


def initialized(seed):
    simulation = Simulation(3, seed)
    simulation.run([tf.global_variables_initializer()])
    return simulation


def test_a_loss_its_summary_and_its_update_give_the_loss_before_the_update(seed):
    with tf.device("/cpu:1"):
        weights = tf.Variable([1.0, 2.0])
    loss = tf.reduce_sum(weights**2)
    train = tf.train.AdamOptimizer(0.5).minimize(loss)
    with tf.device("/cpu:2"):
        summary = tf.as_string(tf.reduce_sum(weights * weights), precision=1)
        in_a_loop = tf.while_loop(lambda i, _: i < 2, lambda i, _: (i + 1, tf.reduce_sum(weights**2)), (0, 0.0))[1]
    simulation = initialized(seed)
    assert simulation.run([train, loss, summary, in_a_loop]) == [5, b"5.0", 5]
    assert simulation.run([loss])[0] < 5


def test_a_cond_that_reads_and_writes_goes_before_unrelated_writes(seed):
    weights, calls = tf.Variable(1.0), tf.Variable(0.0)
    update = tf.assign(weights, 100.0)
    seen = tf.cond(calls < 1, lambda: [weights * 1.0, tf.assign_add(calls, 1.0)], lambda: [0.0, 0.0])
    assert initialized(seed).run([update, *seen]) == [100, 1, 1]


@pytest.mark.parametrize(
    "read",
    [
        tf.identity,
        lambda v: v + 0.0,
        lambda v: tf.gather(v, [0, 1]),
        lambda v: tf.cond(tf.constant(True), lambda: v, lambda: v * 0),
        lambda v: tf.map_fn(lambda at: v[at], tf.range(2), tf.float32),
    ],
)
def test_a_read_sees_the_write_that_it_depends_on(seed, read):
    with tf.device("/cpu:1"):
        v = tf.Variable([1.0, 2.0])
    with tf.device("/cpu:2"):
        before = read(v)
        with tf.control_dependencies([tf.assign(v, before * 10)]):
            far = tf.no_op()
    with tf.device("/cpu:0"), tf.control_dependencies([far]):
        after = read(v)
    np.testing.assert_array_equal(initialized(seed).run([before, after]), [[1, 2], [10, 20]])
