import numpy as np
import pytest

import rayflow as tf
from rayflow.ops.math import unbroadcast


def run(fetches, feed=None):
    with tf.Session() as sess:
        return sess.run(fetches, feed)


@pytest.mark.parametrize(
    "x_shape, other_shape, needless",
    [
        ([None, 3], [3], True),
        (None, [], True),
        ([2, 3], [None, 3], True),
        ([None, 3], [None, 3], False),
        ([3], [None, 3], False),
        ([1, 3], [None, 3], False),
    ],
)
def test_unbroadcast_adds_an_op_only_where_shapes_leave_doubt(x_shape, other_shape, needless):
    x, other = tf.placeholder(tf.float32, x_shape), tf.placeholder(tf.float32, other_shape)
    gradient = x + other
    result = unbroadcast(gradient, x, other)
    assert (result is gradient) == needless
    assert result.shape == x.shape


def test_arithmetic_on_sizes_gives_static_shapes():
    x = tf.placeholder(tf.float32, [None, 3, 4])
    sizes = tf.shape(x)
    assert tf.reshape(x, [-1, sizes[1] * sizes[2]]).shape.as_list() == [None, 12]
    assert tf.reshape(x, [-1, tf.reduce_prod(sizes[1:])]).shape.as_list() == [None, 12]
    assert tf.zeros(tf.cast(sizes, tf.int64)).shape.as_list() == [None, 3, 4]


@pytest.mark.parametrize("width", [1, 40])
def test_segment_sums_add_rows_in_the_order_given(width):
    rng = np.random.default_rng(0)
    rows, ids = rng.normal(size=(200, width)).astype(np.float32), rng.integers(-1, 7, 200)
    expected = np.zeros((8, width), np.float32)
    for row, at in zip(rows[ids >= 0], ids[ids >= 0], strict=True):
        expected[at] += row
    np.testing.assert_array_equal(run(tf.unsorted_segment_sum(rows, ids, 8)), expected)
    with pytest.raises(tf.errors.InvalidArgumentError, match="out of range"):
        run(tf.unsorted_segment_sum(rows, ids, 3))


def test_half_precision_sums_keep_their_digits():
    assert run(tf.reduce_sum(tf.ones([4096, 2], tf.float16), 0)).tolist() == [4096, 4096]


def test_sigmoid_is_accurate_far_below_zero():
    x = np.array([-80, -30, -1e4, 1e4], np.float32)
    np.testing.assert_allclose(run(tf.sigmoid(x)), [np.exp(-80), np.exp(-30), 0, 1], rtol=1e-6)


def test_second_derivative_of_a_product_with_a_zero():
    x = tf.constant([2.0, 0.0, 3.0])
    (gradient,) = tf.gradients(tf.reduce_prod(x), x)
    assert run(tf.gradients(gradient[0], x))[0].tolist() == [0, 3, 0]


def test_sums_and_clipping_take_indexed_slices():
    slices = tf.IndexedSlices([[3.0], [4.0]], [2, 0], [3, 1])
    (clipped, nothing), length = tf.clip_by_global_norm([slices, None], 1.0)
    assert isinstance(clipped, tf.IndexedSlices) and nothing is None
    total, length = run([tf.add_n([clipped, tf.ones([3, 1])]), length])
    np.testing.assert_allclose(total, [[1.8], [1], [1.6]], rtol=1e-6)
    assert length == 5


def test_clipping_zeros_by_norm_has_a_finite_gradient():
    x = tf.zeros([2])
    assert run(tf.gradients(tf.clip_by_norm(x, 1.0), x))[0].tolist() == [1, 1]


@pytest.mark.parametrize("ord, axis", [(1, (0, 2)), (np.inf, (2, 1)), ("fro", (0, 1)), (3, 1), (np.inf, -1)])
def test_norms_match_numpy(ord, axis):
    x = np.random.default_rng(0).normal(size=(2, 3, 4))
    np.testing.assert_allclose(run(tf.norm(x, ord, axis)), np.linalg.norm(x, ord, axis))


def test_saturate_cast_stays_within_a_limit_that_floats_cannot_hold():
    assert run(tf.saturate_cast([-1e20, 1e20], tf.int32)).tolist() == [-(2**31), 2**31 - 128]


@pytest.mark.parametrize("bounds", [(0, 5, 0), (5, 0, 1), (0.0, np.inf, 1.0)])
def test_a_range_that_never_ends_is_refused(bounds):
    with pytest.raises(ValueError):
        tf.range(*bounds)
    inputs = [tf.placeholder_with_default(bound, []) for bound in bounds]
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(tf.range(*inputs))


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_running_products_have_their_gradient_at_zeros(exclusive, reverse):
    values = np.array([[2.0, 0, 3, 5], [2, 0, 3, 0], [0, 0, 0, 4]])
    x = tf.placeholder(tf.float64, values.shape)
    total = tf.reduce_sum(tf.cumprod(x, 1, exclusive, reverse) * [1, 2, 3, 4])
    with tf.Session() as sess:
        # The sum is linear in each element, so a step of 1 gives its derivative exactly.
        steps = np.eye(values.size).reshape(-1, *values.shape)
        expected = [sess.run(total, {x: values + step}) - sess.run(total, {x: values}) for step in steps]
        assert sess.run(tf.gradients(total, x)[0], {x: values}).ravel().tolist() == expected


def test_an_infinite_norm_clips_nothing():
    (together,), norm = tf.clip_by_global_norm([tf.constant([3.0, 4.0])], np.inf)
    alone, together, norm = run([tf.clip_by_norm([3.0, 4.0], np.inf), together, norm])
    assert (alone.tolist(), together.tolist(), norm) == ([3, 4], [3, 4], 5)
