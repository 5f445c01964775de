"""Products, convolutions, pooling and sums give the same bits before and after they are compiled."""

import itertools

import numpy as np
import pytest
from threadpoolctl import threadpool_limits

import rayflow as tf
from rayflow.kernels import hot
from rayflow.kernels.math import products, reductions
from rayflow.kernels.native import launching, machine, matching
from rayflow.kernels.native.products import Product
from rayflow.kernels.nn import convolution, window_products, winograd

HAS_PRODUCTS = launching.pool_size() and (machine.FEATURES.get("fma") or machine.FEATURES.get("neon"))


@pytest.fixture
def check(heat, monkeypatch):
    monkeypatch.setattr(hot.HotProduct, "trial_calls", 0)
    monkeypatch.setattr(matching, "_TOLERATED_SLOWNESS", np.inf)
    monkeypatch.setattr("rayflow.kernels.native.products._MULTIPLICATIONS_FOR_A_THREAD", 1)
    monkeypatch.setattr(products, "_SMALL", 0)
    monkeypatch.setattr(reductions, "_MANY_ELEMENTS", 0)

    def compare(build, *arrays):
        inputs = [tf.placeholder(array.dtype, array.shape) for array in arrays]
        fetches = build(*inputs)
        with tf.Session() as sess:
            return heat.check_same_bits(lambda: sess.run(fetches, dict(zip(inputs, arrays, strict=True))))

    return compare


def normal(generator, *shape, dtype=np.float32):
    return generator.normal(size=shape).astype(dtype)


def spoiled(generator, array):
    """With a few values that are not finite, and a row of zeros that are negative."""
    array = array.copy()
    if array.size:
        array[0] = -0.0
        array.flat[generator.integers(array.size, size=3)] = np.inf, np.nan, 1e-42
    return array


def with_gradients(function):
    def build(*inputs):
        y = function(*inputs)
        return [y, *tf.gradients(y, inputs, tf.sin(tf.cumsum(tf.ones_like(y), -1) + y))]

    return build


@pytest.mark.parametrize("seed", range(40))
def test_products(check, seed):
    generator = np.random.default_rng(seed)
    rows, columns = generator.choice([0, 1, 2, 7, 32, 65, 144, 301], 2, p=[0.02, 0.03, *[0.95 / 6] * 6])
    depth, batch = generator.choice([2, 25, 192, 449, 1000]), [(), (), (3,), (2, 1)][generator.integers(4)]
    dtype, flips = [np.float32, np.float64][seed % 3 == 0], generator.random(2) < 0.5
    a = spoiled(generator, normal(generator, *batch, *(rows, depth)[:: -1 if flips[0] else 1], dtype=dtype))
    b = normal(generator, *batch, *(depth, columns)[:: -1 if flips[1] else 1], dtype=dtype)
    # Slices give rows with gaps between them.
    pad = [(0, 0)] * (a.ndim - 1) + [(0, seed % 2 * 3)]
    (got,) = check(lambda x, y: [tf.matmul(x[..., : a.shape[-1]], y, *map(bool, flips))], np.pad(a, pad), b)
    with np.errstate(all="ignore"):
        expected = (a.mT if flips[0] else a) @ (b.mT if flips[1] else b)
    np.testing.assert_allclose(got, expected, atol=1e-3)


@pytest.mark.skipif(not HAS_PRODUCTS, reason="needs OpenBLAS and fused multiply-adds")
def test_a_product_that_blas_sums_in_another_order_stays_with_blas():
    def backwards(arguments):
        left, right, result, *_ = arguments
        result[...] = np.ascontiguousarray(left[:, ::-1]) @ np.ascontiguousarray(right[::-1])

    def one_corner_off(arguments):
        left, right, result, *_ = arguments
        np.matmul(left, right, result)
        result[-1, -1] = left[-1].astype(np.float64) @ right[:, -1]

    arguments = np.ones((192, 64), "f"), np.ones((64, 256), "f"), np.empty((192, 256), "f"), 1, False
    for by_blas in (backwards, one_corner_off):
        with pytest.raises(matching.UnsupportedError, match="another order"):
            matching.matched(by_blas, arguments)


@pytest.mark.skipif(not HAS_PRODUCTS, reason="needs OpenBLAS and fused multiply-adds")
@pytest.mark.parametrize(("wide", "columns"), list(itertools.product([False, True], [5, 16, 64, 75])))
def test_the_order_of_a_blas_that_sums_in_blocks_is_found_with_tiles_of_any_width(monkeypatch, wide, columns):
    # LLVM cuts vectors that are too wide for the processor, so either kind of tile runs anywhere.
    monkeypatch.setitem(machine.FEATURES, "avx512f", wide)
    monkeypatch.setattr(matching, "_TOLERATED_SLOWNESS", np.inf)
    left, right = normal(np.random.default_rng(0), 31, 896), normal(np.random.default_rng(1), 896, columns)
    got, expected = np.empty((2, 31, columns), "f")
    product = Product(left, right, got, 1, False)
    in_blocks = product.launch(product.tasks, 0, (0, 448, 896))
    in_blocks((left, right, expected))
    matching.matched(in_blocks, (left, right, got, 1, False))((left, right, got, 1, False))
    np.testing.assert_array_equal(got, expected)
    np.testing.assert_allclose(got, left @ right, atol=1e-3)


@pytest.mark.parametrize("transposed", [False, True])
def test_a_product_in_halves_of_the_inner_axis(check, transposed):
    a, b = normal(np.random.default_rng(0), 40, 602), normal(np.random.default_rng(1), 602, 130)
    assert products._suits_halves(a, b)
    (got,) = check(lambda x, y: [tf.matmul(x, y, transposed)], a.T.copy() if transposed else a, b)
    np.testing.assert_allclose(got, a @ b, atol=1e-3)


def test_a_matrix_times_its_own_transpose(check):
    a, b = (normal(np.random.default_rng(seed), 128, 700) for seed in range(2))
    check(lambda x, y: [tf.matmul(x, y, transpose_b=True), tf.matmul(x, x, transpose_b=True)], a, b)


@pytest.fixture(params=["matched to BLAS", "in their own order"])
def both_products(request, monkeypatch):
    """Each way to multiply windows, on any processor and for any size."""
    monkeypatch.setattr(window_products, "_BLAS_MIXES_ORDERS", request.param == "in their own order")
    monkeypatch.setattr(window_products, "_MIN_MULTIPLICATIONS", 0)
    monkeypatch.setattr(window_products, "_loops", {})


def plain_convolution(images, weights, strides, dilations, pads):
    images = np.pad(images, [(0, 0), *pads, (0, 0)])
    spans = [(size - 1) * dilation + 1 for size, dilation in zip(weights.shape, dilations, strict=False)]
    patches = np.lib.stride_tricks.sliding_window_view(images, spans, (1, 2))
    patches = patches[:, :: strides[0], :: strides[1], :, :: dilations[0], :: dilations[1]]
    return np.einsum("nyxcij,ijcf->nyxf", patches, weights)


@pytest.mark.parametrize("seed", range(24))
def test_convolutions(check, both_products, monkeypatch, seed):
    generator = np.random.default_rng(seed)
    monkeypatch.setattr(convolution, "_GROUP_ELEMENTS", 20_000)
    window, strides, dilations = (generator.integers(1, end, 2).tolist() for end in (5, 4, 3))
    pads, (channels, features) = generator.integers(0, 5, (2, 2)).tolist(), generator.choice([1, 3, 8, 16, 32], 2)
    images = normal(generator, generator.choice([1, 4, 6]), *generator.integers(7, 12, 2), channels)
    weights, padding = normal(generator, *window, channels, features), [[0, 0], *pads, [0, 0]]
    expected = plain_convolution(images, weights, strides, dilations, pads)
    gradient = normal(generator, *expected.shape)

    def build(x, w):
        y = tf.nn.conv2d(x, w, [1, *strides, 1], padding, dilations=[1, *dilations, 1])
        return [y, *tf.gradients(y, [x, w], gradient)]

    y, *gradients = check(build, images, weights)
    np.testing.assert_allclose(y, expected, atol=1e-4)
    # A convolution is linear in each input, so a gradient must give its value for any other such input.
    others = normal(generator, *images.shape), normal(generator, *weights.shape)
    for pair, other, got in zip([(others[0], weights), (images, others[1])], others, gradients, strict=True):
        value = np.sum(plain_convolution(*pair, strides, dilations, pads) * gradient, dtype=np.float64)
        assert np.sum(got * other, dtype=np.float64) == pytest.approx(value, abs=1e-2)


@pytest.mark.skipif(not HAS_PRODUCTS, reason="needs OpenBLAS and fused multiply-adds")
def test_a_convolution_in_its_own_order_has_the_same_bits_for_any_threads_and_layout(monkeypatch):
    monkeypatch.setattr(window_products, "_BLAS_MIXES_ORDERS", True)
    monkeypatch.setattr(window_products, "_loops", {})
    generator, form = np.random.default_rng(0), {"explicit_paddings": [], "data_format": "NHWC", "xp": np}
    # Two blocks of the inner axis, a panel that is not full, and rows left over from the tiles.
    images, weights = normal(generator, 5, 17, 17, 70), normal(generator, 3, 3, 70, 37)
    backwards = images[:, ::-1, :, ::-1].copy()[:, ::-1, :, ::-1]
    results = []
    for threads, layout in itertools.product([1, 2], [images, np.asfortranarray(images), backwards]):
        with threadpool_limits(threads):
            results.append(
                convolution.conv2d(layout, weights, strides=[1, 2, 2, 1], padding="VALID", dilations=[1] * 4, **form)
            )
        np.testing.assert_array_equal(results[-1], results[0])
    assert window_products._loops and all(window_products._loops.values())
    np.testing.assert_allclose(results[0], plain_convolution(images, weights, [2, 2], [1, 1], [(0, 0)] * 2), atol=1e-3)


@pytest.mark.parametrize("seed", range(12))
def test_winograd_agrees_with_the_direct_way(check, both_products, monkeypatch, seed):
    generator = np.random.default_rng(seed)
    images = normal(generator, generator.choice([1, 4, 6]), *generator.integers(7, 16, 2), 16)
    weights = normal(generator, generator.integers(1, 4), seed % 6 + 2, 16, 32)
    padding = [[0, 0], *generator.integers(0, 4, (2, 2)).tolist(), [0, 0]]
    strides, dilations = ([1, down, 1, 1] for down in generator.integers(1, 3, 2).tolist())

    def build(x, w):
        y = tf.nn.conv2d(x, w, strides, padding, dilations=dilations)
        return [y, *tf.gradients(y, [x, w], normal(np.random.default_rng(0), *y.shape))]

    direct = check(build, images, weights)
    monkeypatch.setattr(winograd, "pays", lambda *convolution: True)
    for got, expected in zip(check(build, images, weights), direct, strict=True):
        assert (got != expected).any()
        np.testing.assert_allclose(got, expected, atol=1e-5 * np.abs(expected).max())


@pytest.mark.parametrize(
    ("pool", "window", "stride"), list(itertools.product([tf.nn.max_pool, tf.nn.avg_pool], [2, 3], [2, 3]))
)
def test_pooling(check, heat, pool, window, stride):
    generator = np.random.default_rng(0)
    images = spoiled(generator, normal(generator, 3, 6, 12 if window == 2 else 9, 19).round())
    check(with_gradients(lambda x: pool(x, [1, window, window, 1], [1, stride, stride, 1], "SAME")), images)
    assert heat.compiled_calls >= 2


@pytest.mark.parametrize("data_format", ["NHWC", "NCHW"])
@pytest.mark.parametrize("shape", [(32, 16, 16, 16), (3, 5, 7, 1), (1, 1, 1, 20), (0, 4, 4, 4)])
def test_batch_normalization(check, shape, data_format):
    generator, depth = np.random.default_rng(0), shape[data_format.index("C")]
    build = with_gradients(lambda *inputs: tf.nn.fused_batch_norm(*inputs, data_format=data_format)[0])
    check(build, normal(generator, *shape), normal(generator, depth), normal(generator, depth))


@pytest.mark.parametrize("shape", [(33, 10), (5, 1), (1, 17), (4, 3, 700), (0, 5)])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_softmax_and_its_cross_entropies(check, shape, dtype):
    generator = np.random.default_rng(0)
    labels = generator.integers(shape[-1], size=shape[:-1])

    def build(x):
        sparse = tf.nn.sparse_softmax_cross_entropy_with_logits(logits=x, labels=labels)
        dense = tf.nn.softmax_cross_entropy_with_logits_v2(logits=x, labels=np.eye(shape[-1], dtype=dtype)[labels])
        return [tf.nn.softmax(x), tf.nn.softmax(tf.transpose(x)), sparse, dense, *tf.gradients(sparse + dense, x)]

    check(build, spoiled(generator, normal(generator, *shape, dtype=dtype) * 30))


@pytest.mark.parametrize("shape", [(4096, 1, 10), (8, 640, 3), (7, 131, 300), (1, 1, 5), (256, 9, 1)])
def test_sums(check, shape):
    x = normal(np.random.default_rng(0), *shape)
    x[..., 0] = -0.0
    all_axes = [(0,), (1,), (0, 1), (-2, 0), (0, 2)]
    sums = check(lambda x: [tf.reduce_sum(x, axes, keepdims=len(axes) == 1) for axes in all_axes], x)
    for got, axes in zip(sums, all_axes, strict=True):
        np.testing.assert_allclose(got, x.sum(axes, np.float64, keepdims=len(axes) == 1), atol=1e-3)
