import numpy as np
import pytest

import rayflow as tf
from rayflow.compiler import pipeline

X, W, BIAS = (np.random.default_rng(0).normal(size=shape) for shape in ([5, 6], [6, 6], [6]))


@pytest.fixture
def products(monkeypatch):
    """The static shape of each product that is emitted."""
    shapes, emit = [], pipeline.emit

    def noting(share, *args, **options):
        shapes.extend(node.outputs[0].sizes for node in share.nodes if node.type == "MatMul")
        return emit(share, *args, **options)

    monkeypatch.setattr(pipeline, "emit", noting)
    return shapes


@pytest.mark.parametrize("transposed", [False, True])
@pytest.mark.parametrize(("sizes", "columns"), [(3, slice(2, 4)), ([1, -1], slice(1, 6))])
def test_only_the_wanted_piece_of_a_product_is_computed(products, transposed, sizes, columns):
    x = tf.placeholder(tf.float64, [None, 6])
    pieces = tf.split(tf.matmul(x, W, transpose_b=transposed), sizes, 1)
    expected = X @ (W.T if transposed else W)
    with tf.Session() as sess:
        np.testing.assert_allclose(sess.run(pieces[1], {x: X}), expected[:, columns])
        np.testing.assert_allclose(np.hstack(sess.run(pieces, {x: X})), expected)
    assert products == [(None, columns.stop - columns.start), (None, 6)]


@pytest.mark.parametrize("add", [tf.add, tf.nn.bias_add])
@pytest.mark.parametrize("axis", [1, -1, 0])
def test_pieces_of_a_sum(add, axis):
    x = tf.placeholder(tf.float64, [None, 6])
    total = add(x, BIAS)
    pieces = tf.split(total, [2, -1], axis)
    with tf.Session() as sess:
        np.testing.assert_array_equal(np.concatenate(sess.run(pieces, {x: X}), axis), X + BIAS)
        np.testing.assert_array_equal(sess.run([total, pieces[0]], {x: X})[0], X + BIAS)


@pytest.mark.parametrize("window", [2, 3])
def test_the_gradient_of_a_pooled_relu(monkeypatch, window):
    x = tf.placeholder(tf.float64, [None, 7, 6, 3])
    pooled = tf.nn.max_pool(tf.nn.relu(x), [1, window, window, 1], [1, 2, 2, 1], "SAME")
    gradient = tf.gradients(tf.sin(pooled), x)[0]
    feed = {x: np.random.default_rng(0).normal(-1, size=[4, 7, 6, 3]).round()}
    got = tf.Session().run(gradient, feed)
    monkeypatch.setattr(pipeline, "swap", lambda share: None)
    assert got.any()
    np.testing.assert_array_equal(got, tf.Session().run(gradient, feed))
