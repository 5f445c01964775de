"""How layers and cells take their sizes. The conformance cases compare their results with TensorFlow's."""

import pytest

import rayflow as tf


def test_a_size_may_be_a_float_only_if_it_is_whole():
    images = tf.ones([1, 4, 4, 2])

    assert tf.layers.conv2d(images, 2, (4 / 2, 4 / 2)).shape == [1, 3, 3, 2]
    with pytest.raises(ValueError, match="kernel_size must be a positive integer"):
        tf.layers.conv2d(images, 2, (2.5, 2))


def test_a_transposed_convolution_takes_only_a_dilation_rate_of_one():
    assert tf.layers.Conv2DTranspose(2, 3, dilation_rate=(1, 1))(tf.ones([1, 4, 4, 2])).shape == [1, 6, 6, 2]
    with pytest.raises(NotImplementedError, match="dilation_rate"):
        tf.layers.Conv2DTranspose(2, 3, dilation_rate=2)


def test_a_batch_size_may_be_a_vector_of_one():
    cell = tf.nn.rnn_cell.GRUCell(3)

    for batch_size in 2, [2], tf.constant([2]), tf.constant(2, tf.int64):
        assert cell.zero_state(batch_size, tf.float32).shape == [2, 3]
