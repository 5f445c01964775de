"""The array ops, where the conformance cases and the registry's samples do not reach."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import basic_indices

import rayflow as tf

CUBE = np.arange(24.0, dtype=np.float32).reshape(2, 3, 4)


def run(fetches, feeds=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feeds)


@settings(max_examples=60, deadline=None)
@given(basic_indices(CUBE.shape, allow_newaxis=True), st.booleans())
def test_brackets_mean_what_they_do_in_numpy(key, shape_is_known):
    with tf.Graph().as_default():
        x = tf.placeholder(tf.float32, CUBE.shape if shape_is_known else None)
        part = x[key]
        value, (gradient,) = run([part, tf.gradients(part, x)], {x: CUBE})
    taken = np.zeros_like(CUBE)
    taken[key] = 1
    np.testing.assert_array_equal(value, CUBE[key], strict=True)
    np.testing.assert_array_equal(gradient, taken)
    assert part.shape == (value.shape if shape_is_known else None)


@pytest.mark.parametrize(
    "build, expected",
    [
        (lambda shape: [shape[0], 6, shape[2]], [None, 6, 4]),
        (lambda shape: shape[1:], [3, 4]),
        (lambda shape: tf.concat([shape[:-1], [5]], 0), [None, 3, 5]),
        (lambda shape: tf.gather(shape, [2, 0]), [4, None]),
        (lambda shape: tf.unstack(shape)[::-1], [4, 3, None]),
        (lambda shape: tf.slice(shape, [1], [1]), [3]),
        (lambda shape: tf.fill([2], shape[1]), [3, 3]),
    ],
)
def test_known_sizes_survive_beside_an_unknown_one(build, expected):
    x = tf.placeholder(tf.float32, [None, 3, 4])
    assert tf.zeros(build(tf.shape(x))).shape.as_list() == expected


def test_a_static_shape_is_reported_without_computing_the_tensor():
    x = tf.placeholder(tf.float32, [2, 3])
    shape, size, rank, zeros = run([tf.shape(x), tf.size(x), tf.rank(x), tf.zeros_like(x)])
    assert (shape.tolist(), size, rank, zeros.shape) == ([2, 3], 6, 2, (2, 3))


def test_an_empty_batch_can_be_flattened():
    x = tf.placeholder(tf.float32, [None, 3, 4])
    assert run(tf.reshape(x, [tf.shape(x)[0], -1]), {x: CUBE[:0]}).shape == (0, 12)


def test_spellings_from_before_version_1():
    x = tf.constant(CUBE)
    old = [tf.concat(1, [x, x]), tf.split(2, 2, x), tf.pack(tf.unpack(x, axis=1)), tf.reverse(x, [False, True, False])]
    expected = [np.concatenate([CUBE, CUBE], 1), np.split(CUBE, 2, 2), CUBE.swapaxes(0, 1), CUBE[:, ::-1]]
    np.testing.assert_equal(run(old), expected)


def test_strings_move_like_numbers():
    words = tf.placeholder(tf.string, [2])
    first, second = tf.unstack(words)
    moved = [tf.stack([second, first]), tf.pad(words, [[1, 0]]), tf.fill([1], words[1]), tf.zeros_like(words)]
    values = [value.tolist() for value in run(moved, {words: ["a", "b\0"]})]
    assert values == [[b"b\0", b"a"], [b"", b"a", b"b\0"], [b"b\0"], [b"", b""]]


@pytest.mark.parametrize("axis", [0, 1])
def test_a_sparse_gradient_stays_sparse_through_concat(axis):
    parts = [tf.constant(CUBE[0]), tf.constant(CUBE[1])]
    joined = tf.concat(parts, axis)
    rows = [2, 0, 2, joined.shape[0].value - 1]
    sparse = tf.gradients(tf.gather(joined, rows) ** 2, parts)
    dense = tf.gradients(tf.stack([joined[row] for row in rows]) ** 2, parts)
    assert all(isinstance(gradient, tf.IndexedSlices) for gradient in sparse)
    np.testing.assert_equal(run([tf.convert_to_tensor(gradient) for gradient in sparse]), run(dense))


def test_a_gathered_row_is_not_a_view_of_the_variable():
    table = tf.Variable(CUBE)
    row = tf.gather(table, 1)
    with tf.control_dependencies([row]):
        update = tf.assign_add(table, tf.ones_like(table))
    with tf.control_dependencies([update]):
        later = row * 2
    np.testing.assert_array_equal(run(later), CUBE[1] * 2)


def test_batch_axes_go_together():
    picked = run([tf.gather_nd(CUBE, [[0, 1], [2, 3]], batch_dims=1), tf.batch_gather(CUBE, [[2], [0]])])
    np.testing.assert_equal(picked, [CUBE[[0, 1], [0, 2], [1, 3]], CUBE[[0, 1], [2, 0], None]])


def test_strided_slice_assigns_to_its_var():
    v = tf.Variable([1, 2, 3])
    assert run(tf.strided_slice(v.value(), [1], [3], var=v).assign([8, 9])).tolist() == [1, 8, 9]


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda x: tf.gather(x, [[0, -1]]), r"indices\[0, 1\] = -1 is not in \[0, 2\)"),
        (lambda x: tf.gather_nd(x, [[1, 3]]), r"Coordinate 1 of indices\[0\] = 3"),
        (lambda x: tf.scatter_nd([[2], [0]], x, [2, 3, 4]), r"= 2 is not in \[0, 2\)"),
        (lambda x: tf.dynamic_partition(x, [0, 2], 2), r"partitions\[1\] = 2"),
        (lambda x: tf.reshape(x, [-1, 5]), "with 24 elements"),
        (lambda x: tf.slice(x, [0, 2, 0], [1, 2, 1]), "does not fit"),
        (lambda x: tf.split(x, 2, 1), "does not split evenly"),
        (lambda x: tf.unstack(x, 3), "into 3 tensors"),
        (lambda x: tf.stack([x, x[0]]), "must have one shape"),
        (lambda x: tf.tile(x, [2]), "a multiple for each axis"),
        (lambda x: tf.pad(x, [[2, 0], [0, 0], [0, 0]], "REFLECT"), "at most 1"),
        (lambda x: tf.where(x[0] > 0, x, x), "where_v2 broadcasts"),
        (lambda x: tf.ensure_shape(x, [None, 4, 3]), "not compatible"),
    ],
)
def test_a_run_refuses_what_numpy_would_let_through_or_explain_badly(build, message):
    x = tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(build(x), {x: CUBE})


@pytest.mark.parametrize(
    "build, error, message",
    [
        (lambda x: tf.reshape(x, [None, 12]), TypeError, r"tf.shape\(x\)\[i\]"),
        (lambda x: tf.zeros(x.shape), ValueError, r"tf.shape\(x\)"),
        (lambda x: x[1.5], TypeError, "tf.gather"),
        (lambda x: x[::0], ValueError, "stride"),
        (lambda x: tf.transpose(x, [0, 0, 1]), ValueError, "each axis once"),
        (lambda x: tf.fill(tf.zeros([10**9], tf.int32), 1), ValueError, "the limit is 32"),
    ],
)
def test_mistakes_are_named_while_the_graph_is_built(build, error, message):
    with pytest.raises(error, match=message):
        build(tf.placeholder(tf.float32, [None, 3, 4]))
