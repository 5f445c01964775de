"""Names and orders of arguments from before TF 1.0, which no TensorFlow that can be recorded still has."""

import numpy as np
import pytest

import rayflow as tf

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)
ONE_HOT = np.eye(3, dtype=np.float32)[:2]


def evaluated(fetches):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches)


def test_old_calls_give_what_the_new_ones_do():
    x, images = tf.constant(MATRIX), tf.reshape(MATRIX, [1, 2, 3, 1])
    pairs = [
        (tf.concat(1, [x, x]), tf.concat([x, x], 1)),
        (tf.concat(concat_dim=1, values=[x, x]), tf.concat([x, x], 1)),
        (tf.split(1, 3, x), tf.split(x, 3, 1)),
        (tf.split(1, num_split=3, value=x), tf.split(x, 3, 1)),
        (tf.reverse(x, [False, True]), tf.reverse(x, [1])),
        (tf.pack(tf.unpack(x)), x),
        (tf.select(x > 2, tf.mul(x, x), tf.neg(tf.sub(x, 1))), tf.where(x > 2, x * x, 1 - x)),
        (tf.batch_matmul(x[None], x[None], adj_y=True), tf.matmul(x[None], x[None], transpose_b=True)),
        (tf.get_variable("old", initializer=tf.ones_initializer([2, 3])), tf.ones_like(x)),
        (tf.sparse_tensor_to_dense(tf.SparseTensor([[1]], [2], shape=[2])), tf.constant([0, 2])),
        (tf.image.resize_images(images, 4, 5), tf.image.resize_images(images, [4, 5])),
    ]

    for old, new in evaluated(pairs):
        np.testing.assert_array_equal(old, new)


def test_logits_may_come_first_where_only_they_are_trained():
    logits, loss = tf.Variable(MATRIX) * 2, tf.nn.softmax_cross_entropy_with_logits

    old, new = evaluated([loss(logits, ONE_HOT), loss(labels=ONE_HOT, logits=logits)])

    np.testing.assert_array_equal(old, new)
    for unclear in (ONE_HOT, logits), (logits, logits), (MATRIX, ONE_HOT):
        with pytest.raises((TypeError, ValueError), match="labels"):
            loss(*unclear)


def test_a_sampled_loss_takes_its_inputs_before_its_labels():
    weights, biases, inputs, labels = tf.constant(MATRIX), tf.zeros([2]), tf.ones([1, 3]), tf.ones([1, 1], tf.int64)
    options = {"sampled_values": ([0], [[0.5]], [0.5])}

    old = tf.nn.nce_loss(weights, biases, inputs, labels, 1, 2, **options)
    new = tf.nn.nce_loss(weights, biases, labels, inputs, 1, 2, **options)

    np.testing.assert_array_equal(*evaluated([old, new]))


def test_the_old_sequence_loss_gives_its_function_the_logits_first():
    def loss(logits, labels):
        return tf.reduce_sum(logits, 1) - tf.to_float(labels)

    total = tf.nn.seq2seq.sequence_loss([tf.constant(MATRIX)], [[1, 2]], [tf.ones(2)], softmax_loss_function=loss)

    assert evaluated(total) == pytest.approx(6)


def test_old_summaries_and_writers_keep_their_tags(tmp_path):
    with tf.name_scope("scope"):
        tf.scalar_summary(["a b", "c"], [1.0, 2.0])
    writer = tf.python.pywrap_tensorflow.EventsWriter(bytes(tmp_path / "events"))
    writer.WriteEvent(tf.Event(step=3, summary=tf.Summary.FromString(evaluated(tf.merge_all_summaries()))))
    writer.Close()

    *_, event = tf.train.summary_iterator(str(next(tmp_path.iterdir())))

    assert (event.step, [(v.tag, v.simple_value) for v in event.summary.value]) == (3, [("a b", 1), ("c", 2)])
