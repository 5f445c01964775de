import numpy as np
import pytest

import rayflow as tf


def run(fetches, feed_dict=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feed_dict)


def growing(x):
    invariants = (tf.TensorShape([]), tf.TensorShape([None]))
    return tf.while_loop(lambda i, y: i < 2, lambda i, y: (i + 1, tf.concat([y, tf.sin(y)], 0)), (0, x), invariants)[1]


def reshaping(x):
    def body(i, y):
        return i + 1, tf.sin(tf.reduce_sum(y) * tf.constant([1, 2], tf.float64))

    return tf.while_loop(lambda i, y: i < 2, body, (0, x), (tf.TensorShape([]), tf.TensorShape([None])))[1]


def choosing_in_a_loop(x):
    def choose(row):
        return tf.where(row > 0, row**2, tf.gather(x, tf.argmax(x * row)) ** 3)

    return tf.map_fn(choose, x)


@pytest.mark.parametrize(
    "function",
    [
        lambda x: tf.scan(lambda total, row: tf.tanh(total * row) + row, x),
        lambda x: tf.foldr(lambda total, row: tf.sin(total + x[0]) * row, x),
        lambda x: tf.cond(x[0] > 0, lambda: x[:2] ** 3, lambda: x),
        lambda x: tf.cond(x[0] < 0, lambda: x[:2], lambda: tf.sin(x)),
        lambda x: tf.map_fn(lambda at: tf.gather(x, at) ** 3, tf.constant([0, 2, 0]), tf.float64),
        growing,
        reshaping,
        choosing_in_a_loop,
    ],
)
def test_three_orders_match_finite_differences(function):
    x, point, step = tf.placeholder(tf.float64, [3]), np.array([0.3, -0.7, 0.5]), 1e-6
    y = function(x)
    for _ in range(3):
        total = tf.reduce_sum(tf.sin(y))
        y = tf.convert_to_tensor(tf.gradients(total, x)[0])
        with tf.Session() as sess:
            ends = [[sess.run(total, {x: point + sign * step * axis}) for axis in np.eye(3)] for sign in (1, -1)]
            np.testing.assert_allclose(sess.run(y, {x: point}), np.subtract(*ends) / (2 * step), rtol=1e-5, atol=1e-7)


@pytest.mark.parametrize("trips", [0, 3])
def test_a_loops_weight_gradient_is_one_product_after_it(trips):
    weights, start = tf.Variable(np.arange(4.0).reshape(2, 2) / 4), np.ones((5, 2))
    looped = tf.while_loop(lambda i, x: i < trips, lambda i, x: (i + 1, tf.tanh(x @ weights)), (0, start))[1]
    unrolled = tf.constant(start) + 0 * weights[0]
    for _ in range(trips):
        unrolled = tf.tanh(unrolled @ weights)
    firsts = [tf.gradients(y, weights, gate_gradients=True)[0] for y in (looped, unrolled)]
    seconds = [tf.gradients(g * g, weights, unconnected_gradients="zero")[0] for g in firsts]
    with tf.Session() as sess:
        sess.run(weights.initializer)
        np.testing.assert_allclose(*sess.run(firsts))
        np.testing.assert_allclose(*sess.run(seconds))
        source = sess._planner.plan([firsts[0]], ()).programs[0].source
    depths = [len(line) - len(line.lstrip()) for line in source.splitlines() if "MatMul" in line]
    assert depths == [8, 8, 4]  # Forward, backward for the state, and then once for the weights.


@pytest.mark.parametrize("trips", [0, 3])
@pytest.mark.parametrize("add", [tf.add, tf.nn.bias_add])
def test_a_loops_bias_gradient_is_one_sum_after_it(trips, add):
    weights, bias, start = tf.constant([[0.5, -1], [1, 0.25]]), tf.constant([0.1, 0.2]), tf.eye(5, 2)

    def layer(x):
        return tf.tanh(add(x @ weights, bias))

    unrolled = start + 0 * bias
    for _ in range(trips):
        unrolled = layer(unrolled)
    looped = tf.while_loop(lambda i, x: i < trips, lambda i, x: (i + 1, layer(x)), (0, start))[1]
    firsts = [tf.gradients(y, [bias, weights])[0] for y in (looped, unrolled)]
    seconds = [tf.gradients(g * g, bias, unconnected_gradients="zero")[0] for g in firsts]
    with tf.Session() as sess:
        np.testing.assert_allclose(*sess.run(firsts), rtol=1e-5)
        np.testing.assert_allclose(*sess.run(seconds), rtol=1e-5)
    assert any(op.type == "BiasAddGrad" and op._region is None for op in bias.graph.get_operations())


def test_the_given_gradient_keeps_its_static_shape():
    x, given = tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32)
    y = tf.placeholder_with_default(x, None)
    assert tf.gradients(y, x, given)[0].shape == [2]
    assert given.shape.ndims is None


def test_bad_arguments():
    x = tf.constant(1.0)
    with pytest.raises(TypeError, match="flat list"):
        tf.gradients(x * x, [[x]])
    with pytest.raises(ValueError, match="aggregation_method"):
        tf.gradients(x * x, x, aggregation_method=7)


def test_a_custom_gradient_on_a_method_that_uses_a_variable_in_a_loop():
    class Layer:
        weight = tf.Variable(2.0)

        @tf.custom_gradient
        def scale(self, x):
            return x * self.weight, lambda gradient, **options: (gradient * 5, [gradient * x])

    x = tf.constant([1.0, 3.0])
    by_x, by_weight = run(tf.gradients(tf.map_fn(Layer().scale, x), [x, Layer.weight]))
    assert by_x.tolist() == [5, 5]
    assert by_weight == 4


def test_a_custom_gradient_must_account_for_its_variables():
    weight = tf.Variable(2.0)
    scale = tf.custom_gradient(lambda x: (x * weight, lambda gradient: gradient))
    with pytest.raises(TypeError, match="variables=None"):
        scale(1.0)
