"""Corners of `tf.contrib` in which it differs from the core. The expected values are TensorFlow 1.15's."""

import importlib

import numpy as np
import pytest

import rayflow as tf

MATRIX = np.arange(6, dtype=np.float32).reshape(2, 3)


def test_weights_are_for_the_first_axes_of_a_loss():
    losses, x = tf.contrib.losses, tf.constant(MATRIX)
    expected = {
        losses.mean_squared_error(x, x * 2, tf.constant([1.0, 2.0])): 17.5,
        losses.mean_squared_error(MATRIX[:, :2], MATRIX[:, :2] * 2, weights=[1.0, 2.0]): 12.75,
        losses.log_loss(x / 7, x / 5, [1.0, 0.0]): 0.4052,
        losses.sigmoid_cross_entropy(x, x / 5, [1.0, 3.0], 0.1): 1.7506,
        losses.softmax_cross_entropy(x, x / 5, [[1.0], [3.0]]): 4.6897,
        losses.compute_weighted_loss(x, [1.0, 3.0]): 6.5,
    }

    with tf.Session() as sess:
        assert sess.run(list(expected)) == pytest.approx(list(expected.values()), abs=1e-4)


def test_layers_utils_can_be_imported_from_where_it_was_defined():
    utils = importlib.import_module("rayflow.contrib.layers.python.layers.utils")

    outputs = utils.collect_named_outputs("ends", "block/", tf.ones([1]))

    assert utils.convert_collection_to_dict("ends") == {"block": outputs}


def test_batch_norm_takes_its_own_initializers_from_a_shared_dict():
    initializers = {"beta": tf.ones_initializer(), "weights": tf.zeros_initializer()}
    outputs = tf.contrib.layers.batch_norm(tf.ones([2, 1]), param_initializers=initializers)

    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        np.testing.assert_allclose(sess.run(outputs), [[1], [1]], atol=1e-5)


def test_hparams_are_shown_in_their_own_order():
    assert str(tf.contrib.training.HParams(b=1, a="x")) == "b=1,a=x"
