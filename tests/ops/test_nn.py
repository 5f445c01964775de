import numpy as np
import pytest

import rayflow as tf
from rayflow.kernels.nn import convolution

RNG = np.random.default_rng(0)
IMAGES, FILTER = RNG.normal(size=(3, 5, 6, 2)), RNG.normal(size=(2, 3, 2, 4))


def run(fetches, feed=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feed)


@pytest.mark.parametrize(
    "layer",
    [
        lambda x, data_format: tf.nn.conv2d(x, FILTER, [2, 1], "SAME", data_format=data_format),
        lambda x, data_format: tf.nn.max_pool(x, [3, 2], 2, "SAME", data_format),
        lambda x, data_format: tf.nn.avg_pool(x, [3, 2], 2, "SAME", data_format),
        lambda x, data_format: tf.nn.bias_add(x, [1.0, 2.0], data_format),
    ],
)
def test_channels_first_is_channels_last_transposed(layer):
    last, first = run([layer(tf.constant(IMAGES), "NHWC"), layer(tf.constant(IMAGES.transpose(0, 3, 1, 2)), "NCHW")])
    np.testing.assert_allclose(first.transpose(0, 2, 3, 1), last)


def test_convolution_in_groups_of_images_matches_the_whole_batch(monkeypatch):
    x, weights = tf.placeholder_with_default(IMAGES, None), tf.constant(FILTER)
    y = tf.nn.conv2d(x, weights, 1, "SAME")
    fetches = [y, *tf.gradients(y * y, [x, weights])]
    whole = run(fetches)
    monkeypatch.setattr(convolution, "_GROUP_ELEMENTS", 2 * 5 * 6 * 12)
    for got, expected in zip(run(fetches), whole, strict=True):
        np.testing.assert_allclose(got, expected)


@pytest.mark.parametrize(
    "loss",
    [
        tf.nn.softmax_cross_entropy_with_logits,
        tf.nn.sparse_softmax_cross_entropy_with_logits,
        tf.nn.sigmoid_cross_entropy_with_logits,
    ],
)
def test_cross_entropies_refuse_unnamed_arguments(loss):
    with pytest.raises(ValueError, match="named arguments"):
        loss(tf.ones([2, 2]), tf.ones([2, 2]))


@pytest.mark.parametrize("shape", [IMAGES.shape, None])
def test_classes_may_lie_along_any_axis(shape):
    x = tf.placeholder(tf.float64, shape)
    expected = np.exp(IMAGES) / np.exp(IMAGES).sum(1, keepdims=True)
    loss = tf.nn.softmax_cross_entropy_with_logits(labels=expected, logits=x, dim=-3)
    assert loss.shape == (shape and [3, 6, 2])
    probabilities, entropy = run([tf.nn.softmax(x, 1), loss], {x: IMAGES})
    np.testing.assert_allclose(probabilities, expected)
    np.testing.assert_allclose(entropy, -(expected * np.log(expected)).sum(1))


def test_a_negative_label_is_refused():
    labels = tf.placeholder(tf.int32, [2])
    with pytest.raises(tf.errors.InvalidArgumentError, match="label -1"):
        run(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=tf.ones([2, 3])), {labels: [0, -1]})


def test_dropout_shares_decisions_and_takes_unknown_sizes_from_its_input():
    x = tf.placeholder(tf.float32, [None, 3])
    rows = run(tf.nn.dropout(x, rate=0.5, noise_shape=[None, 1], seed=1), {x: np.ones((64, 3))})
    assert np.unique(rows, axis=0).tolist() == [[0, 0, 0], [2, 2, 2]]


def test_lookup_in_a_partitioned_variable_has_sparse_gradients():
    values = np.arange(14, dtype=np.float32).reshape(7, 2)
    table = tf.get_variable("table", initializer=values, partitioner=tf.fixed_size_partitioner(3))
    rows = tf.nn.embedding_lookup(table, [[6, 0], [3, 4]], partition_strategy="div")
    assert all(isinstance(gradient, tf.IndexedSlices) for gradient in tf.gradients(rows, list(table)))
    np.testing.assert_array_equal(run(rows), values[[[6, 0], [3, 4]]])


@pytest.mark.parametrize("strategy", ["mod", "div"])
@pytest.mark.parametrize("wrong", [-1, 5])
def test_lookup_over_shards_refuses_an_id_out_of_range(strategy, wrong):
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.nn.embedding_lookup([tf.ones([3, 2]), tf.ones([2, 2])], [wrong], strategy))
