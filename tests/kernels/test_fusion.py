"""Fused and compiled programs give the very bits of the same programs run op by op in NumPy."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rayflow as tf
from rayflow.compiler import fuse, pipeline
from rayflow.graph.registry import OP_DEFS
from rayflow.ops.build import make

SPECIAL = [0.0, -0.0, np.inf, -np.inf, np.nan, 1e-40, -1e-310, 1e38, 1.0, -1.0]
ATTRS = {"LeakyRelu": {"alpha": 0.3}, "LeakyReluGrad": {"alpha": 0.3}, "BiasAdd": {"data_format": "NHWC"}}
NUMBERS = [tf.float32, tf.float32, tf.float64, tf.int32, tf.int64, tf.float16]


def values(generator, shape, dtype):
    if dtype.is_integer:
        return generator.integers(-50, 50, shape).astype(dtype.as_numpy_dtype)
    plain = generator.normal(size=shape) * 10.0 ** generator.integers(-2, 3, shape)
    with np.errstate(all="ignore"):
        return np.where(generator.random(shape) < 0.1, generator.choice(SPECIAL, shape), plain).astype(dtype.name)


def operand(generator, shape, dtype, feed):
    """A tensor that broadcasts to `shape`, laid out in one of several ways."""

    def fed(sizes):
        tensor = tf.placeholder(dtype, [None if generator.random() < 0.2 else size for size in sizes])
        feed[tensor] = values(generator, sizes, dtype)
        return tensor

    match generator.integers(12):
        case 0:
            return fed([])
        case 1:
            return tf.constant(values(generator, shape[generator.integers(len(shape) + 1) :], dtype))
        case 2:
            return fed([1 if generator.random() < 0.5 else size for size in shape])
        case 3:
            return tf.transpose(fed(shape[::-1]))
        case 4:
            return fed([*shape[:-1], shape[-1] + 3])[..., 3:]
        case 5:
            return fed([2 * shape[0], *shape[1:]])[:: generator.choice([2, -2])]
    return fed(shape)


def applied(op_type, pick, dtype):
    """An op of this type, on operands from `pick()`."""
    x, y = pick(), pick()
    match op_type:
        case "Cast":
            return tf.cast(tf.cast(x, tf.float64) * 3 + tf.cast(x > y, tf.float64), dtype)
        case "LogicalAnd" | "LogicalOr":
            return make(op_type, x > y, x > 0)
        case "LogicalNot":
            return make(op_type, x > y)
        case "Select" | "SelectV2":
            return make(op_type, x + y > 0, x + y, x * y)
        case "AddN":
            return tf.add_n([x + y, x * y, x - y])
        case "BiasAdd":
            return tf.nn.bias_add(x, tf.reshape(y, [-1, tf.shape(y)[-1]])[0])
        case "FloorDiv" | "FloorMod" | "Pow":
            y = tf.constant(3, dtype)
    return make(op_type, *[x, y][: len(OP_DEFS[op_type].slots)], **ATTRS.get(op_type, {}))


def random_program(seed):
    generator, feed = np.random.default_rng(seed), {}
    shape = [int(size) for size in generator.choice([0, 1, 2, 3, 5, 16, 17, 33], generator.integers(1, 4))]
    shape[-1] *= int(generator.choice([1, 1, 20]))
    dtype = NUMBERS[generator.integers(len(NUMBERS))]
    op_types = sorted(name for name in fuse.FUSIBLE - {"BiasAdd"} if dtype in OP_DEFS[name].types)
    tensors = [operand(generator, shape, dtype, feed) for _ in range(4)]
    for op_type in generator.choice(op_types, 10):
        try:
            result = applied(str(op_type), lambda: tensors[-1 - generator.integers(4)], dtype)
        except ValueError:  # It does not broadcast.
            continue
        tensors.append(tf.cast(result, dtype))
    # A sum's bits depend on how its input lies in memory.
    return [*tensors[-2:], tensors[len(tensors) // 2], tf.reduce_sum(tf.cumsum(tensors[-1][None]))], feed


def outcome(sess, fetches, feed):
    try:
        return sess.run(fetches, feed)
    except tf.errors.InvalidArgumentError:
        return []


@pytest.fixture
def check(heat, same_bits, monkeypatch):
    def compare(fetches, feed):
        heat.never()
        with monkeypatch.context() as patch, tf.Session() as sess:
            patch.setattr(pipeline, "fuse", lambda share: None)
            expected = outcome(sess, fetches, feed)
        heat.at_once()
        with tf.Session() as sess:
            for _ in range(2):
                same_bits(outcome(sess, fetches, feed), expected)
        return expected

    return compare


def test_random_programs(check, heat, monkeypatch):
    monkeypatch.setattr(fuse, "_MIN_ELEMENTS", 0)
    for seed in range(150):
        with tf.Graph().as_default():
            check(*random_program(seed))
    assert heat.compiled_calls > 60


@pytest.mark.parametrize("op_type", sorted(fuse.FUSIBLE))
def test_each_fusible_op_is_compiled(check, heat, op_type):
    generator = np.random.default_rng(0)
    for dtype in (tf.float32, tf.float64):
        feed = {tf.placeholder(dtype, [30, 301]): values(generator, [30, 301], dtype) for _ in range(2)}
        before = heat.compiled_calls
        assert check([applied(op_type, iter(feed).__next__, dtype)], feed)
        assert heat.compiled_calls > before


def test_results_are_laid_out_as_numpy_lays_them_out(check, heat):
    x = tf.placeholder(tf.float32, [300, 200])
    y = tf.transpose(x) * 2 + 1
    check([tf.reduce_sum(y, 0), tf.reduce_sum(y, 1)], {x: np.random.default_rng(0).normal(size=[300, 200])})
    assert heat.compiled_calls == 1


def test_an_error_names_the_op_within_a_compiled_group(heat):
    heat.at_once()
    x, y = tf.placeholder(tf.float32, [None]), tf.placeholder(tf.float32, [None])
    z = tf.tanh(tf.add(x * 2, y, name="culprit"))
    with tf.Session() as sess:
        for _ in range(2):
            sess.run(z, {x: np.ones(40), y: np.ones(40)})
        with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape("(40,) (41,)")) as failure:
            sess.run(z, {x: np.ones(40), y: np.ones(41)})
    assert heat.compiled_calls == 1
    assert failure.value.op.name == "culprit"


def test_a_read_is_used_before_a_write_changes_it(check):
    v = tf.Variable(np.ones(100, np.float32))
    before = tf.exp(v * 2)
    with tf.control_dependencies([before]):
        after = tf.assign_add(v, before) * 3 + before
    with tf.Session() as sess:
        sess.run(v.initializer)
        np.testing.assert_allclose(sess.run(after), 3 + 4 * np.exp(2), rtol=1e-6)


def test_steps_from_several_threads(heat, same_bits):
    heat.at_once()
    x = tf.placeholder(tf.float32, [None, 300])
    y = tf.sigmoid(tf.matmul(x, np.random.default_rng(0).normal(size=[300, 300]).astype("f4")) * x + 1)
    feeds = [{x: np.random.default_rng(rows).normal(size=[rows, 300])} for rows in (100, 101, 102, 100)]
    start = threading.Barrier(len(feeds))
    with tf.Session() as sess, ThreadPoolExecutor(len(feeds)) as threads:
        for results in threads.map(lambda feed: (start.wait(), [sess.run(y, feed) for _ in range(5)])[1], feeds):
            same_bits(results, results[:1] * 5)
    assert heat.compiled_calls >= 12


@pytest.mark.parametrize("trips", [0, 64, 65, 1000, 1_000_200])
def test_a_loop_over_scalars(heat, same_bits, trips):
    limit, rate = tf.placeholder(tf.int32, []), tf.placeholder(tf.float32, [])

    def body(i, x, n, odd):
        n = tf.where(odd, n * 7 - 1_000_003, n // 3 - n % 5)
        return i + 1, x * rate + tf.sqrt(tf.cast(i, tf.float32)), n, tf.logical_not(odd)

    results = tf.while_loop(lambda i, *_: i < limit, body, [0, 0.0, np.int64(-5), False])
    with tf.Session() as sess:
        if trips <= 1000:
            heat.never()
            expected = sess.run(results, {limit: trips, rate: 0.99})
        heat.at_once()
        got = sess.run(results, {limit: trips, rate: 0.99})
    assert got[0] == trips
    assert heat.compiled_calls == (trips >= 128) + (trips > 1_000_128 + 64)
    if trips <= 1000:
        same_bits(got, expected)


def test_a_compiled_loop_that_never_ends_is_cancelled(heat):
    heat.at_once()
    endless = tf.while_loop(lambda x: x > 0, lambda x: x + 1, [1.0])
    with tf.Session() as sess, pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(endless, options=tf.RunOptions(timeout_in_ms=300))
