"""GPUs as devices: finding them, placing ops on them, and their state."""

import os
import signal
import sys
import threading

import models
import numpy as np
import pytest

import rayflow as tf
from rayflow.kernels.gpu.device import GPU
from rayflow.kernels.registry import KERNELS


@pytest.fixture
def two_gpus(hidden_gpus):
    if GPU.count() < 2:
        pytest.skip("This machine has one GPU.")


def kinds(sess):
    return [device.name.rpartition("/device:")[2] for device in sess.list_devices()]


def on_gpu(index=0):
    with tf.device(f"/gpu:{index}"):
        return tf.placeholder_with_default(1.0, []) + 1


def test_gpus_are_found_and_the_config_can_limit_them(two_gpus):
    assert kinds(tf.Session())[:3] == ["CPU:0", "GPU:0", "GPU:1"]
    assert kinds(tf.Session(config=tf.ConfigProto(device_count={"GPU": 1}))) == ["CPU:0", "GPU:0"]
    assert kinds(tf.Session(config=tf.ConfigProto(device_count={"GPU": 0}))) == ["CPU:0"]
    assert (tf.test.is_gpu_available(), tf.test.gpu_device_name()) == (True, "/device:GPU:0")
    with pytest.raises(ValueError, match="visible_device_list"):
        tf.Session(config=tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list="0,99")))


def test_visible_device_list_chooses_the_card(two_gpus):
    variable = tf.Variable([1.0])
    with tf.Session(config=tf.ConfigProto(gpu_options=tf.GPUOptions(visible_device_list="1"))) as sess:
        sess.run(variable.initializer)
        assert kinds(sess) == ["CPU:0", "GPU:0"]
        assert sess._host._devices[1].find_resource("", variable.op.name).buffer.device.id == 1


def test_a_missing_cupy_or_card_is_explained_unless_placement_is_soft(monkeypatch):
    import cupy

    def no_driver():
        raise cupy.cuda.runtime.CUDARuntimeError(35)

    result = on_gpu()
    monkeypatch.setattr(cupy.cuda.runtime, "getDeviceCount", no_driver)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"CuPy finds no card.*driver"):
        tf.Session().run(result)
    with monkeypatch.context() as patch, pytest.raises(tf.errors.InvalidArgumentError, match=r"not installed.*pip"):
        patch.setitem(sys.modules, "cupy", None)
        tf.Session().run(result)
    assert tf.Session(config=tf.ConfigProto(allow_soft_placement=True)).run(result) == 2


def test_ops_prefer_the_gpu_where_it_has_a_kernel():
    text = tf.placeholder(tf.string, [2])
    number = tf.string_to_number(text)
    doubled = number * 2
    with tf.device("/cpu:0"):
        pinned = doubled + 1
    with tf.device("/gpu:0"):
        written = tf.as_string(pinned, precision=0)
    with tf.Session() as sess:
        assert sess.run(written, {text: ["1", "2"]}).tolist() == [b"3", b"5"]
        placed = sess._planner.placed_devices()
    assert [placed[x.op][-5:] for x in (number, doubled, pinned, written)] == ["CPU:0", "GPU:0", "CPU:0", "GPU:0"]


def test_towers_share_a_variable_and_a_loop_spans_the_cards(two_gpus):
    with tf.device("/cpu:0"):
        weight = tf.Variable([[1.0, 2.0]])

    def body(i, x):
        with tf.device("/gpu:0"):
            x = x * weight
        with tf.device("/gpu:1"):
            return i + 1, x + 1

    _, result = tf.while_loop(lambda i, x: i < 3, body, [0, tf.ones([1, 2])])
    (gradient,) = tf.gradients(result, weight, colocate_gradients_with_ops=True)
    with tf.Session() as sess:
        sess.run(weight.initializer)
        assert [value.tolist() for value in sess.run([result, gradient])] == [[[4, 15]], [[6, 17]]]


def test_a_step_of_several_devices_times_out_and_ends_with_its_session():
    waiting = tf.FIFOQueue(1, tf.float32, [()]).dequeue() * on_gpu()
    with tf.Session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError, match="Dequeue"):
            sess.run(waiting, options=tf.RunOptions(timeout_in_ms=50))
        threading.Timer(0.05, sess.close).start()
        with pytest.raises((tf.errors.CancelledError, RuntimeError)):
            sess.run(waiting)


def test_a_datasets_function_reads_a_variable_on_the_card():
    with tf.device("/gpu:0"):
        scale = tf.Variable(2.0)
    iterator = tf.data.Dataset.range(3).map(lambda x: tf.to_float(x) * scale).batch(3).make_initializable_iterator()
    with tf.Session() as sess:
        sess.run(scale.initializer)
        sess.run(iterator.initializer)
        assert sess.run(iterator.get_next()).tolist() == [0, 2, 4]


def test_checkpoints_move_between_the_cpu_and_the_gpu(tmp_path):
    variable = tf.Variable([[1.0, 2.0]])
    double, saver, path = variable.assign(variable * 2), tf.train.Saver(), None
    for gpus in (1, 0, 1):
        with tf.Session(config=tf.ConfigProto(device_count={"GPU": gpus})) as sess:
            saver.restore(sess, path) if path else sess.run(variable.initializer)
            result = sess.run(double)
            path = saver.save(sess, tmp_path / "model")
    assert result.tolist() == [[8, 16]]


def test_a_users_kernel_takes_the_place_of_a_built_in_one(monkeypatch):
    GPU.load_kernels()
    monkeypatch.setitem(KERNELS, ("Tanh", "GPU"), KERNELS["Tanh", "GPU"])
    tf.extend.register_kernel("Tanh", "GPU")(lambda x, *, xp: xp.clip(x, -1, 1))
    x = tf.placeholder(tf.float32, [100])
    assert tf.Session().run(tf.tanh(x + 1) * 2, {x: np.zeros(100)}).tolist() == [2] * 100


def test_a_gpus_actor_is_replaced_and_the_bits_stay():
    variable = tf.Variable(tf.random_normal([4, 4], seed=1))
    step = variable.assign_add(tf.tanh(tf.matmul(variable, tf.random_uniform([4, 4], seed=2))))
    results = []
    for target in ("", "ray"):
        with tf.Session(target, config=tf.ConfigProto(device_count={"GPU": 1}), recover=True) as sess:
            sess.run(variable.initializer)
            for number in range(5):
                result = sess.run(step)
                if target and number == 2:
                    os.kill(sess.list_devices()[1].pid, signal.SIGKILL)
        results.append(result)
    np.testing.assert_array_equal(*results)


def test_on_a_cluster_a_gpus_actor_holds_one_of_rays(run_python, cluster_environment):
    output, _ = run_python(
        """
        import time
        import ray
        import rayflow as tf

        ray.init(address="local", num_cpus=2, num_gpus=1, include_dashboard=False)
        with tf.device("/gpu:0"):
            result = tf.placeholder_with_default([1.0], [1]) + tf.random_uniform([1], 1, 1)
        with tf.Session() as sess:
            print(sess.run(result), [device.device_type for device in sess.list_devices()])
            while ray.available_resources().get("GPU"):
                time.sleep(0.05)
        """,
        cluster_environment | {"PYTHONPATH": os.pathsep.join(sys.path)},
    )
    assert "[2.] ['CPU', 'GPU']" in output


def test_each_replica_of_a_strategy_gets_a_gpu(two_gpus):
    def check_placement(sess, number):
        homes = {sess._planner.placed_devices()[variable.op] for variable in tf.trainable_variables()}
        assert homes == {"/job:worker/replica:0/task:0/device:GPU:0"}

    options = {"sizes": [7, 1, 7, 7, 7], "config": tf.ConfigProto(device_count={"GPU": 1})}
    found = models.train(models.mlp, tf.parallel.DataParallel(2), before_step=check_placement, **options)
    models.assert_close(found, models.train(models.mlp, None, sizes=options["sizes"]))


def test_a_server_shares_a_variable_on_its_gpu():
    server = tf.train.Server.create_local_server(tf.ConfigProto(device_count={"GPU": 1}))
    with tf.device("/gpu:0"):
        variable = tf.Variable([3.0])
    with tf.Session(server.target) as first, tf.Session(server.target) as second:
        first.run(variable.initializer)
        assert second.run(variable * 2) == [6]
