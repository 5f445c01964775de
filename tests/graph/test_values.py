"""Constants, shapes, dtypes and device names. The answers are TensorFlow's, but for the limit on ranks."""

import numpy as np
import pytest

import rayflow as tf
from rayflow.graph.shapes import MAX_RANK


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (lambda: tf.constant(0.0, shape=[0, 2]), np.zeros((0, 2), np.float32)),
        (lambda: tf.constant(2**70, tf.float32), np.float32(2**70)),
        (lambda: tf.constant(np.array([1, 2], object), tf.int32), np.int32([1, 2])),
        (lambda: tf.constant([np.float64(1)]), np.float32([1])),
        (lambda: tf.convert_to_tensor([tf.constant(1), 2], tf.float32), np.float32([1, 2])),
        (lambda: tf.constant([0.5, 2.0]) * [tf.constant(4), tf.constant(3)], np.float32([2, 6])),
        (lambda: tf.py_func(np.negative, np.array([3]), tf.int64), np.int64(-3)),
    ],
)
def test_conversions(build, expected):
    with tf.Session() as sess:
        np.testing.assert_array_equal(sess.run(build()), expected, strict=True)


@pytest.mark.parametrize(
    "build",
    [
        lambda: tf.convert_to_tensor([tf.constant(1), tf.constant(2.0)]),
        lambda: tf.constant({1}),
        lambda: tf.constant([1, None]),
        lambda: tf.constant(1.5, tf.int32),
    ],
)
def test_refused_conversions(build):
    with pytest.raises(TypeError):
        build()


def test_ranks_are_limited():
    highest = tf.zeros([1] * MAX_RANK)
    with tf.Session() as sess:
        assert sess.run(highest + 1).ndim == MAX_RANK
    for build in (lambda: tf.expand_dims(highest, 0), lambda: tf.placeholder(tf.float32, [None] * (MAX_RANK + 1))):
        with pytest.raises(ValueError, match=f"the limit is {MAX_RANK}"):
            build()


def test_is_tensor():
    sparse = tf.SparseTensor([[0]], [1.0], [2])
    assert all(map(tf.is_tensor, [tf.constant(1), tf.Variable(1), sparse, tf.IndexedSlices([1.0], [0])]))
    assert not any(map(tf.is_tensor, [1, np.ones(2), tf.no_op(), tf.TensorArray(tf.float32, 1)]))


def test_dimensions_and_limits():
    shape = tf.TensorShape([2, None])
    assert [tf.dimension_value(tf.dimension_at_index(shape, at)) for at in range(2)] == [2, None]
    assert (tf.uint8.limits, tf.float32.limits) == ((0, 255), (0, 1))


def test_a_device_name_has_one_type():
    with pytest.raises(ValueError, match="two device types"):
        tf.DeviceSpec.from_string("/cpu:0/gpu:0")


def test_py_func_takes_any_collection_of_inputs_but_no_lone_tensor():
    inputs = {"first": tf.constant(5), "second": tf.constant(3)}
    with tf.Session() as sess:
        assert sess.run(tf.py_func(np.subtract, inputs.values(), tf.int32)) == 2
    with pytest.raises(TypeError, match="must be a list of tensors"):
        tf.py_func(np.negative, inputs["first"], tf.int32)
