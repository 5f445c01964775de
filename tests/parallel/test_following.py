"""Following the batch through ops. A pipeline of one stage cuts the batch like any strategy, and needs no actors."""

import warnings

import numpy as np
import pytest
from models import assert_close, labelled, mean_loss, train

import rayflow as tf
from rayflow.parallel import DataParallel, Pipeline


def dense(x, units=4):
    return tf.layers.dense(x, units, tf.tanh)


def length(x):
    return tf.shape(x)[0]


def with_shape_of(model, tensor):
    tensor.set_shape(model.shape)
    return tensor


def in_a_loop(x):
    weights = tf.get_variable("loop", [4, 4])

    def body(trip, total):
        return trip + 1, tf.nn.dropout(tf.tanh(tf.tensordot(total + x, weights, 1)), 0.8)

    start = with_shape_of(x, tf.zeros([length(x), 3, 4]))
    return tf.while_loop(lambda trip, _: trip < 3, body, [0, start])[1]


def scanned(x):
    return tf.transpose(tf.scan(lambda total, row: tf.tanh(total + row), tf.transpose(x, [1, 0, 2])), [1, 0, 2])


def static_rnn(x):
    return tf.stack(tf.nn.static_rnn(tf.nn.rnn_cell.GRUCell(4), tf.unstack(x, axis=1), dtype=tf.float32)[0], 1)


def bidirectional(x):
    cells = [tf.nn.rnn_cell.BasicRNNCell(2) for _ in range(2)]
    lengths = 1 + tf.cast(x[:, 0, 0] > 0, tf.int32)
    return tf.concat(tf.nn.bidirectional_dynamic_rnn(*cells, x, lengths, dtype=tf.float32)[0], 2)


def attention(x):
    heads = tf.transpose(tf.reshape(x, [length(x), 3, 2, 2]), [0, 2, 1, 3])
    mixed = tf.matmul(tf.nn.softmax(tf.matmul(heads, heads, transpose_b=True)), heads)
    return tf.reshape(tf.transpose(mixed, [0, 2, 1, 3]), [-1, 3, 4])


def deconvolved(x):
    return tf.layers.conv2d_transpose(x[:, :, None], 4, 2, strides=(1, 2), padding="same")[:, :, 1]


def normalized(x):
    return tf.squeeze(tf.layers.batch_normalization(x[:, None], training=True, fused=True), 1)


def reversed_gradient(x):
    return tf.custom_gradient(lambda x: (x * 1, lambda gradient: -gradient * tf.reduce_mean(x)))(x)


def penalized(x):
    return x + tf.gradients(tf.reduce_sum(dense(x) ** 2), x)[0]


def centred_in_a_loop(x):
    return tf.while_loop(lambda trip, _: trip < 2, lambda trip, x: (trip + 1, x - 0.5 * tf.reduce_mean(x, 0)), [0, x])[
        1
    ]


# Each is given a tensor of shape [batch, 3, 4], and gives one. The rest of the model stays parallel after these.
FOLLOWED = [
    in_a_loop,
    scanned,
    static_rnn,
    bidirectional,
    attention,
    deconvolved,
    normalized,
    reversed_gradient,
    centred_in_a_loop,
    penalized,
    lambda x: tf.reshape(dense(tf.reshape(x, [-1, 4])), [-1, 3, 4]),
    lambda x: tf.layers.batch_normalization(x, training=True),
    lambda x: tf.layers.batch_normalization(x[:, None], training=tf.placeholder_with_default(True, ()))[:, 0],
    lambda x: tf.layers.dropout(x, training=tf.placeholder_with_default(True, ())),
    lambda x: tf.nn.dropout(x, 0.5, noise_shape=[1, 3, 4]) + tf.nn.dropout(x, 0.5, noise_shape=[None, 1, 4]),
    lambda x: x + tf.transpose(tf.truncated_normal([3, length(x), 4]), [1, 0, 2]),
    lambda x: x + tf.cast(tf.random_normal(tf.shape(x), dtype=tf.float64), tf.float32),
    lambda x: x * tf.cast(tf.random_uniform(tf.shape(x), 0, 3, tf.int32), tf.float32),
    lambda x: x / tf.cast(tf.size(x) + length(x), tf.float32) * 50,
    lambda x: x + tf.reshape(tf.cast(tf.range(length(x)), tf.float32), [-1, 1, 1]) / 10,
    lambda x: x - tf.reduce_max(x, 0) + tf.reduce_sum(x, [0, 1], keepdims=True) / 10,
    lambda x: tf.cumsum(x, 0) / 5 + tf.cumsum(x, 1) + tf.reverse(x, [0]) + tf.nn.softmax(x, 0),
    lambda x: x + tf.gather(x, [2, 0, 1], axis=1) + tf.pad(x[:, 1:], [[0, 0], [1, 0], [0, 0]]),
    lambda x: tf.concat(tf.split(x, [1, 3], 2)[::-1], 2) + tf.tile(tf.slice(x, [0, 0, 0], [-1, 1, 4]), [1, 3, 1]),
    lambda x: tf.where(x[:, 0, 0] > 0, x, -x) * tf.one_hot(tf.argmax(x, 2), 4),
    lambda x: tf.einsum("bij,bkj,bkl->bil", x, x, x) + tf.einsum("bij,bik->jk", x, x)[:3] / 20,
    lambda x: x + tf.cast(tf.multinomial(x[:, 0], 4), tf.float32)[:, None],
    lambda x: x + tf.matmul(x[:, 0], x[:, 1], transpose_a=True)[:3] / 10,
    lambda x: x * tf.reduce_mean(tf.matmul(x[:, 0], x[:, 1], transpose_b=True), 1)[:, None, None],
    lambda x: x + with_shape_of(x, tf.map_fn(lambda row: row - tf.reduce_mean(row), x)),
]
# With these, costly work stays on one device.
LOST = [
    lambda x: tf.concat([x[1:], x[:1]], 0),
    lambda x: tf.reshape(tf.transpose(x, [1, 0, 2]), [-1, 3, 4]),
    lambda x: x + with_shape_of(x, tf.py_func(lambda x: x - x.mean(0), [x], tf.float32)),
]


def around(layer, size=None):
    def model():
        x, y = tf.placeholder(tf.float32, [size, 3, 4]), tf.placeholder(tf.int32, [size])
        return mean_loss(dense(tf.layers.flatten(layer(dense(x))), 3), y), *labelled(x, y)

    return model


def check(model, strategy, sizes):
    def optimizer():
        return tf.train.GradientDescentOptimizer(0.1)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        assert_close(train(model, strategy, optimizer, sizes), train(model, None, optimizer, sizes))
    return [str(warning.message) for warning in caught if "batch" in str(warning.message)]


@pytest.mark.parametrize("size", [None, 5])
@pytest.mark.parametrize("layer", FOLLOWED)
def test_the_result_is_that_of_one_device(layer, size):
    assert not check(around(layer, size), Pipeline(1, 3), [size] * 3 if size else [7, 2, 1, 4])


@pytest.mark.parametrize("layer", LOST)
def test_where_the_batch_is_lost_the_result_is_the_same(layer):
    warned = check(around(layer), Pipeline(1, 3), [7, 2, 1, 4])
    assert warned
    assert all("test_following.py" in message for message in warned)


@pytest.mark.parametrize("strategy", [DataParallel(2), Pipeline(2, 2)], ids=repr)
def test_on_several_devices(strategy):
    check(around(lambda x: centred_in_a_loop(normalized(in_a_loop(LOST[0](scanned(x)))))), strategy, [7, 2, 1, 4])
    check(around(lambda x: centred_in_a_loop(normalized(in_a_loop(scanned(x))))), strategy, [7, 2, 1, 4])


def test_a_sampled_loss():
    def model():
        ids, y = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.int64, [None, 1])
        table, weights, biases = (tf.get_variable(n, s) for n, s in [("t", [20, 4]), ("w", [20, 4]), ("b", [20])])
        loss = tf.reduce_mean(tf.nn.nce_loss(weights, biases, y, tf.nn.embedding_lookup(table, ids), 5, 20))
        return loss, [ids, y], lambda rng, size: {ids: rng.integers(20, size=size), y: rng.integers(20, size=(size, 1))}

    assert not check(model, DataParallel(2), [7, 1, 4])


def test_fetching_the_models_own_loss_draws_the_same_dropout_once():
    x = tf.placeholder(tf.float32, [None, 50])
    loss = tf.reduce_mean(tf.nn.dropout(x * tf.Variable(1.0), 0.5, seed=3))
    step = tf.parallel.minimize(tf.train.GradientDescentOptimizer(0.0), loss, [x], DataParallel(2))
    feeds, drawn = {x: np.random.default_rng(0).normal(size=(5, 50))}, []
    for runs in ([[loss]] * 3, [[step.loss], [loss, step.loss], [loss]]):
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            drawn.append([value for fetches in runs for value in sess.run(fetches, feeds)])
    np.testing.assert_allclose(drawn[1], np.array(drawn[0])[[0, 1, 1, 2]], atol=1e-6)
