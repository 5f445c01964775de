import numpy as np
from simulation import Simulation

import rayflow as tf
from rayflow.compiler.lower import lower
from rayflow.compiler.pipeline import Options, arrange


def order_on_the_second_device(fetches, feeds):
    step = lower(fetches, [], feeds)
    arrange(step, Simulation(2).placer, Options())
    return [node.op for node in step.nodes if node.device == 1]


def test_gradients_for_weights_wait_until_that_for_the_input_is_sent():
    with tf.device("/cpu:0"):
        x = tf.placeholder(tf.float32, [2, 3])
        crossing = tf.tanh(x)
    with tf.device("/cpu:1"):
        weights = [tf.Variable(np.eye(3, dtype=np.float32) * scale) for scale in (2, 3)]
        loss = tf.reduce_sum(crossing @ weights[0] @ weights[1])
    for_x, sent, *for_weights = tf.gradients(loss, [x, crossing, *weights], colocate_gradients_with_ops=True)
    order = order_on_the_second_device([for_x, *for_weights], [x])
    assert all(order.index(sent.op) < order.index(gradient.op) for gradient in for_weights)

    devices = Simulation(2)
    devices.run([tf.global_variables_initializer()])
    values = devices.run([for_x, *for_weights], {x: np.zeros((2, 3), np.float32)})
    np.testing.assert_array_equal(values[0], np.full((2, 3), 6))


def test_nothing_is_put_off_past_a_wait_or_a_write():
    with tf.device("/cpu:0"):
        x = tf.placeholder(tf.float32, [3])
        crossing = tf.tanh(x)
    with tf.device("/cpu:1"):
        v = tf.Variable(np.ones(3, np.float32))
        unhurried, sums = tf.exp(v), [tf.negative(crossing), tf.negative(tf.assign_add(v, x))]
    for last in sums:
        with tf.device("/cpu:0"):
            fetched = tf.square(last)
        order = order_on_the_second_device([unhurried, fetched], [x])
        assert order.index(unhurried.op) < order.index(last.op)
