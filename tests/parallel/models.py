"""Models that are written for one device. Each returns its loss, its batch tensors and a maker of batches."""

import numpy as np

import rayflow as tf


def labelled(x, y, classes=3):
    def feeds(rng, size):
        return {x: rng.normal(size=(size, *x.shape.as_list()[1:])), y: rng.integers(classes, size=size)}

    return [x, y], feeds


def mean_loss(logits, y):
    return tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))


def mlp():
    x, y = tf.placeholder(tf.float32, [None, 6]), tf.placeholder(tf.int32, [None])
    hidden = tf.nn.dropout(tf.layers.dense(x, 13, tf.nn.relu), keep_prob=0.7)
    hidden = tf.layers.dense(hidden + 0.1 * tf.random_normal(tf.shape(hidden)), 9, tf.tanh)
    decay = 0.01 * tf.add_n([tf.nn.l2_loss(weights) for weights in tf.trainable_variables()])
    return mean_loss(tf.layers.dense(hidden, 3), y) + decay + 0.001 * tf.reduce_sum(hidden**2), *labelled(x, y)


def cnn():
    x, y = tf.placeholder(tf.float32, [None, 36]), tf.placeholder(tf.int32, [None])
    maps = tf.layers.conv2d(tf.reshape(x, [-1, 6, 6, 1]), 4, 3, padding="same", activation=tf.nn.relu)
    maps = tf.layers.conv2d(tf.layers.max_pooling2d(maps, 2, 2), 3, 2, activation=tf.tanh)
    return tf.losses.sparse_softmax_cross_entropy(y, tf.layers.dense(tf.layers.flatten(maps), 3)), *labelled(x, y)


def recurrent():
    x, y = tf.placeholder(tf.float32, [None, 4, 3]), tf.placeholder(tf.int32, [None])
    cell = tf.nn.rnn_cell.DropoutWrapper(tf.nn.rnn_cell.LSTMCell(5), output_keep_prob=0.8)
    outputs, state = tf.nn.dynamic_rnn(cell, tf.layers.dense(x, 4), sequence_length=y + 1, dtype=tf.float32)
    return mean_loss(tf.layers.dense(tf.concat([outputs[:, 0], state.c], 1), 3), y), *labelled(x, y)


def embedding():
    ids, y = tf.placeholder(tf.int64, [None, 3]), tf.placeholder(tf.int32, [None])
    table = tf.get_variable("table", [8193, 8])
    hidden = tf.layers.dense(tf.reduce_mean(tf.nn.embedding_lookup(table, ids), 1), 7, tf.tanh)
    hidden = tf.layers.dense(hidden, 5, tf.tanh)

    def feeds(rng, size):
        return {ids: rng.integers(33, size=(size, 3)) * 256, y: rng.integers(3, size=size)}

    return mean_loss(tf.layers.dense(hidden, 3), y), [ids, y], feeds


MODELS = [mlp, cnn, recurrent, embedding]
# Some are smaller than the number of parts.
UNEVEN = [7, 1, 12, 2, 5] * 4


def train(model, strategy, optimizer=None, sizes=UNEVEN, before_step=None, recover=False, config=None, **options):
    """The losses and the last values of all the Variables. Without a strategy, the plain way on one device."""
    with tf.Graph().as_default():
        tf.set_random_seed(1)
        loss, batch, feeds = model()
        step = tf.train.create_global_step()
        optimizer = optimizer() if optimizer else tf.train.AdamOptimizer(0.01)
        with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
            if strategy:
                loss, train_op = tf.parallel.minimize(optimizer, loss, batch, strategy, step, **options)
            else:
                pairs = options.get("transform_gradients", list)(optimizer.compute_gradients(loss))
                train_op = optimizer.apply_gradients(pairs, step)
        rng, losses = np.random.default_rng(0), []
        with tf.Session(config=config, recover=recover) as sess:
            sess.run(tf.global_variables_initializer())
            for number, size in enumerate(sizes):
                if before_step:
                    before_step(sess, number)
                losses.append(sess.run([loss, train_op], feeds(rng, size))[0])
            return {"losses": np.array(losses), **sess.run({v.name: v for v in tf.global_variables()})}


def assert_close(found, expected):
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], rtol=0, atol=1e-4, err_msg=name)
