"""What crosses between devices."""

import numpy as np
import pytest
from models import assert_close, embedding

import rayflow as tf
from rayflow.compiler import traffic
from rayflow.compiler.lower import lower
from rayflow.compiler.pipeline import Options, compile_step
from rayflow.parallel import DataParallel, ParameterServer, minimize
from rayflow.placement.placer import Placer
from rayflow.session.hosts import device_names

WIDTH = 256
GRADIENT_BYTES = 4 * 2 * (WIDTH + 1) * WIDTH


def wide_step(replicas):
    tf.set_random_seed(0)
    x = tf.placeholder(tf.float32, [None, WIDTH])
    loss = tf.reduce_mean(tf.layers.dense(tf.layers.dense(x, WIDTH, tf.tanh), WIDTH) ** 2)
    step = minimize(tf.train.GradientDescentOptimizer(0.1), loss, [x], DataParallel(replicas))
    return step, {x: np.random.default_rng(0).normal(size=(32, WIDTH)).astype(np.float32)}


def bytes_sent_in(sess, fetches, feeds):
    def so_far():
        return np.array([sum(ways.values()) for ways in sess._host.bytes_sent().values()])

    sess.run(tf.global_variables_initializer())
    before = so_far()
    sess.run(fetches, feeds)
    return so_far() - before


@pytest.mark.parametrize("replicas", [2, 4])
def test_a_replica_sends_under_twice_the_gradients(replicas):
    step, feeds = wide_step(replicas)
    with tf.Session() as sess:
        sent = bytes_sent_in(sess, step, feeds)
    np.testing.assert_allclose(sent, 2 * GRADIENT_BYTES * (replicas - 1) / replicas, rtol=0.01)


@pytest.mark.parametrize("replicas", [2, 5, 16])
def test_the_driver_sends_each_device_its_rows_and_gets_only_the_loss(replicas):
    step, feeds = wide_step(replicas)
    graph = tf.get_default_graph()
    placer = Placer(graph, device_names(graph, tf.ConfigProto()), soft=False)
    programs = compile_step(lower([step.loss], [step.train_op], list(feeds)), placer, Options()).values()
    assert len(programs) == replicas
    assert [at for program in programs for at in program.fetches] == [0]
    rows = [feed for program in programs for feed in program.take(list(feeds.values())) if feed.ndim]
    np.testing.assert_array_equal(np.concatenate(rows), *feeds.values())


@pytest.mark.parametrize("dtype", [tf.bfloat16, tf.float16])
def test_compression_halves_the_bytes_and_keeps_the_replicas_equal(dtype):
    step, feeds = wide_step(2)
    ((x, batch),) = feeds.items()
    with tf.Session() as plain, tf.Session(config=tf.ConfigProto(transfer_dtype=dtype)) as sess:
        np.testing.assert_allclose(bytes_sent_in(sess, step, feeds), bytes_sent_in(plain, step, feeds) / 2, rtol=0.01)
        weights = {variable.name: variable for variable in tf.global_variables()}
        assert_close(sess.run(weights), plain.run(weights))
        assert sess.run(step.loss, {x: batch[:2]}) == sess.run(step.loss, {x: batch[1::-1]})
    with pytest.raises(ValueError, match="transfer_dtype must be"):
        tf.Session(config=tf.ConfigProto(transfer_dtype=tf.int8))


def test_only_the_rows_in_use_leave_a_table():
    loss, batch, feeds = embedding()
    step = minimize(tf.train.AdamOptimizer(), loss, batch, ParameterServer(2, 2))
    with tf.Session() as sess:
        assert bytes_sent_in(sess, step, feeds(np.random.default_rng(0), 8)).sum() < 8193 * 8 * 4 / 20


def test_weights_wait_on_their_server_until_they_are_needed(two_devices, monkeypatch):
    monkeypatch.setattr(traffic, "MAX_BYTES_AHEAD", 2 * 4 * 64 * 64)
    with tf.device("/cpu:1"):
        weights = [tf.Variable(np.eye(64, dtype=np.float32) * 2) for _ in range(8)]
    with tf.device("/cpu:0"):
        gate = tf.placeholder(tf.int32, ())
        x = tf.fill([gate, 64], 1.0)
        for matrix in weights:
            x = tf.matmul(x, matrix)
    with tf.Session(config=two_devices) as sess:
        sess.run(tf.global_variables_initializer())
        assert (sess.run(x, {gate: 1}) == 2**8).all()
        before = sum(sess._host.bytes_sent()[1].values())
        with pytest.raises(tf.errors.InvalidArgumentError):
            sess.run(x, {gate: -1})
        assert sum(sess._host.bytes_sent()[1].values()) - before <= traffic.MAX_BYTES_AHEAD


def branches(count):
    x = tf.placeholder(tf.float32, [None, 512])
    ends = []
    for _ in range(count):
        hidden = x
        for _ in range(3):
            hidden = tf.layers.dense(hidden, 512, tf.nn.relu)
        ends.append(hidden)
    return x, ends


@pytest.mark.parametrize("count, devices", [(1, 1), (2, 2)])
def test_the_placer_parts_two_branches_and_leaves_a_chain_alone(two_devices, count, devices):
    x, ends = branches(count)
    total, feeds = tf.reduce_sum(ends), {x: np.ones((1024, 512), np.float32)}
    with tf.Session(config=two_devices) as sess, tf.Session() as one:
        sess.run(tf.global_variables_initializer())
        for variable in tf.global_variables():
            variable.load(sess.run(variable), one)
        assert sess.run(total, feeds) == pytest.approx(one.run(total, feeds), rel=1e-5)
        placed = sess._planner.placed_devices()
    assert len({device for op, device in placed.items() if op.type == "MatMul"}) == devices
