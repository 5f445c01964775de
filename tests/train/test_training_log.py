"""What monitored sessions write for TensorBoard unasked, as TensorBoard's own loader sees it."""

import numpy as np
import psutil
import pytest
from tensorboard.backend.event_processing.plugin_event_accumulator import EventAccumulator

import rayflow as tf


def loaded(folder):
    return EventAccumulator(str(folder)).Reload()


def curves(folder):
    log = loaded(folder)
    return {
        tag: [(point.step, tf.make_ndarray(point.tensor_proto).item()) for point in log.Tensors(tag)]
        for tag in log.PluginTagToContent("scalars")
    }


def steps(curve):
    return [step for step, _ in curve]


def halving():
    """A model whose loss at step n is 4 ** -(n - 1)."""
    w = tf.Variable(1.0, name="w")
    loss = tf.square(w, name="error")
    return w, tf.train.GradientDescentOptimizer(0.25).minimize(loss, tf.train.get_or_create_global_step())


def monitored(folder, **options):
    options = {"save_summaries_steps": 2, "log_step_count_steps": 2, **options}
    return tf.train.MonitoredTrainingSession(checkpoint_dir=folder, **options)


def test_the_loss_the_speed_and_the_summaries_are_written(tmp_path):
    w, train = halving()
    tf.summary.scalar("weight", w)
    with monitored(tmp_path) as sess:
        for _ in range(5):
            sess.run(w)
            sess.run(train)
    found = curves(tmp_path)
    assert found["loss"] == [(1, 1), (3, 4**-2), (5, 4**-4)]
    assert found["weight"] == [(1, 1), (3, 2**-2), (5, 2**-4)]
    assert found["recoveries"] == [(1, 0), (3, 0), (5, 0)]
    assert steps(found["global_step/sec"]) == [2, 4]


@pytest.mark.parametrize("is_a_new_process", [True, False])
def test_no_step_shows_twice_after_going_back_to_a_checkpoint(tmp_path, is_a_new_process):
    _, train = halving()
    options = {"save_summaries_steps": 1, "log_step_count_steps": 1, "save_checkpoint_steps": 4}
    with pytest.raises(ZeroDivisionError), monitored(tmp_path, **options) as sess:
        for _ in range(7):
            sess.run(train)
        raise ZeroDivisionError
    if is_a_new_process:
        tf.summary.FileWriterCache.clear()
    with monitored(tmp_path, **options) as sess:
        for _ in range(5):
            sess.run(train)
    found = curves(tmp_path)
    assert found["loss"] == [(step, 4.0 ** (1 - step)) for step in range(1, 10)]
    assert steps(found["global_step/sec"]) == [2, 3, 4, 6, 7, 8, 9]


def test_a_session_that_does_not_train_drops_no_point(tmp_path):
    w, train = halving()
    with pytest.raises(ZeroDivisionError), monitored(tmp_path) as sess:
        for _ in range(5):
            sess.run(train)
        raise ZeroDivisionError
    before = curves(tmp_path)
    with monitored(tmp_path) as sess:
        for _ in range(5):
            sess.run(w)
    assert curves(tmp_path) == before


def test_a_recovery_is_counted_and_the_graph_has_its_devices(tmp_path, two_devices):
    data = tf.constant(np.ones([1000, 2], np.float32), name="data")
    with tf.device("/cpu:1"):
        w = tf.Variable([1.0, 2.0], name="w")
    with tf.name_scope("model"):
        _, power = tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, tf.tanh(x, name="squash")), (0, data * w))
    train = tf.train.AdamOptimizer().minimize(tf.reduce_mean(power), tf.train.get_or_create_global_step())
    with monitored(tmp_path, config=two_devices, save_summaries_steps=1) as sess:
        first, second = sess._tf_sess().list_devices()
        for step in range(4):
            if step == 2:
                psutil.Process(second.pid).kill()
            sess.run(train)
    found = curves(tmp_path)
    assert (found["recoveries"], steps(found["loss"])) == ([(1, 0), (2, 0), (3, 1), (4, 1)], [1, 2, 3, 4])
    nodes = {node.name: node for node in loaded(tmp_path).Graph().node}
    inner = nodes["model/while/squash"]
    assert (nodes["w"].device, inner.device) == (second.name, first.name)
    assert [dim.size for dim in inner.attr["_output_shapes"].list.shape[0].dim] == [1000, 2]
    assert nodes["data"].ByteSize() < 1000


def test_each_of_two_losses_is_written_with_the_run_that_minimizes_it(tmp_path):
    real, a, b = tf.placeholder(tf.float32, name="real"), tf.Variable(1.0), tf.Variable(2.0)
    (slope,) = tf.gradients(a * a, a)
    critic, artist = tf.add(a * real, slope, name="critic"), tf.multiply(b, tf.random_uniform([], 1, 1), name="artist")
    still = tf.train.GradientDescentOptimizer(0.0)
    criticize, paint = still.minimize(critic), still.minimize(artist, tf.train.get_or_create_global_step())
    tf.summary.scalar("fed", real)
    with monitored(tmp_path) as sess:
        for _ in range(3):
            sess.run(paint)
            sess.run(criticize, {real: 3})
    found = curves(tmp_path)
    assert set(found) == {"loss/critic", "loss/artist", "fed", "recoveries", "global_step/sec"}
    assert (found["loss/artist"], found["loss/critic"][0]) == ([(1, 2), (3, 2)], (1, 5))


def test_a_program_s_own_loss_curve_is_left_alone(tmp_path):
    _, train = halving()
    tf.summary.scalar("loss", 7)
    with monitored(tmp_path) as sess:
        sess.run(train)
    assert curves(tmp_path)["loss"] == [(1, 7)]


def test_training_goes_on_when_summaries_cannot_be_written(tmp_path, caplog):
    w, train = halving()
    (tmp_path / "file").touch()
    with monitored(None, summary_dir=tmp_path / "file" / "run") as sess:
        sess.run(train)
        assert sess.run(w) == 0.5
    assert "Summaries are being lost" in caplog.text


def test_a_supervisor_writes_each_step_once(tmp_path, eventually):
    w, train = halving()
    tf.summary.scalar("weight", w)
    with tf.train.Supervisor(logdir=tmp_path, save_summaries_secs=0.005).managed_session() as sess:
        eventually(lambda: "scalars" in loaded(tmp_path).ActivePlugins())
        sess.run(train)
        eventually(lambda: "global_step/sec" in curves(tmp_path) and len(curves(tmp_path)["weight"]) > 1)
    assert steps(curves(tmp_path)["weight"]) == [0, 1]
    assert "w" in [node.name for node in loaded(tmp_path).Graph().node]
