import logging
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import psutil
import pytest

import rayflow as tf
from rayflow.session.recovery import gate, ledger


@pytest.fixture(params=["from_the_start", "from_a_snapshot"])
def log_limit(request, monkeypatch):
    """Recovery is tried with a log that is never cut, and with one that is cut all the time."""
    monkeypatch.setattr(ledger, "REPLAY_SECONDS", 1e9)
    if request.param == "from_a_snapshot":
        monkeypatch.setattr(ledger, "MAX_LOG_BYTES", -1)


def kill(sess, *devices):
    for device in devices:
        psutil.Process(sess.list_devices()[device].pid).kill()


def counter(device):
    with tf.device(device):
        count = tf.Variable(0)
        return count, tf.assign_add(count, 1)


def test_kills_change_no_loss_and_no_weight_of_an_unseeded_model(two_devices, log_limit, caplog):
    x, calls = tf.placeholder(tf.float32, [4, 8]), []
    with tf.device("/cpu:0"):
        hidden = tf.nn.dropout(tf.tanh(x @ tf.get_variable("first", [8, 16])), rate=0.2)
    with tf.device("/cpu:1"):
        loss = tf.reduce_mean((hidden @ tf.get_variable("second", [16, 1]) - 1) ** 2)
        scale = tf.py_func(lambda: (calls.append(1), np.float32(len(calls)))[1], [], tf.float32)
    step = tf.train.AdamOptimizer(0.01).minimize(loss * scale, colocate_gradients_with_ops=True)

    def train(kills, seed=None):
        calls.clear()
        with tf.Session(config=two_devices, recover=True) as sess:
            sess._restore({}, seed)
            sess.run(tf.global_variables_initializer())
            buffer, losses = np.empty((4, 8), np.float32), []
            for at in range(30):
                buffer[:] = np.random.default_rng(at).standard_normal((4, 8))
                kill(sess, *kills.get(at, ()))
                losses.append(sess.run([loss, step], {x: buffer})[0])
            assert len(calls) == 30
            assert all(psutil.Process(device.pid).is_running() for device in sess.list_devices())
            return sess._seed, losses, [np.asarray(v).tobytes() for v in sess.run(tf.global_variables())]

    quiet = train({})
    with caplog.at_level(logging.WARNING, "rayflow"):
        assert train({7: [1], 20: [0, 1]}, seed=quiet[0]) == quiet
    first, second = (record.getMessage() for record in caplog.records)
    assert "CPU:1" in first and "died" in first and "Recovered in" in first
    assert "CPU:0" in second and "CPU:1" in second


def test_a_generator_is_not_asked_twice(log_limit):
    made = []

    def generate():
        while True:
            made.append(np.random.rand())
            yield made[-1]

    dataset = tf.data.Dataset.from_generator(generate, tf.float64).prefetch(3)
    iterator = dataset.make_initializable_iterator()
    element, seen = iterator.get_next(), []
    with tf.Session("ray", recover=True) as sess:
        sess.run(iterator.initializer)
        for at in range(20):
            kill(sess, *[0] * (at == 11))
            seen.append(sess.run(element))
    assert seen == made[:20]


@pytest.mark.parametrize("kill_at", [3, 24])
def test_with_queue_runners_each_example_is_counted_once(two_devices, log_limit, kill_at):
    with tf.device("/cpu:0"):
        example = tf.train.range_input_producer(100, num_epochs=1, capacity=8).dequeue()
    with tf.device("/cpu:1"):
        batch = tf.train.shuffle_batch([example], 4, capacity=20, min_after_dequeue=6, num_threads=2)
    counts = tf.Variable(tf.zeros([100], tf.int32))
    step = tf.scatter_add(counts, batch, tf.ones([4], tf.int32))
    with tf.Session(config=two_devices, recover=True) as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        with pytest.raises(tf.errors.OutOfRangeError):
            for at in range(26):
                kill(sess, *[kill_at % 2] * (at == kill_at))
                sess.run(step)
        coordinator.request_stop()
        coordinator.join(threads)
        assert sess.run(counts).tolist() == [1] * 100


def test_a_feeding_thread_and_its_consumer_are_replayed_side_by_side(log_limit):
    queue, x = tf.FIFOQueue(2, tf.int32, shapes=[[]]), tf.placeholder(tf.int32, [5])
    enqueue, dequeue = queue.enqueue_many(x), queue.dequeue()
    with tf.Session("ray", recover=True) as sess, ThreadPoolExecutor(1) as pool:
        feeding = pool.submit(lambda: [sess.run(enqueue, {x: np.arange(n, n + 5)}) for n in range(0, 20, 5)])
        seen = []
        for at in range(20):
            kill(sess, *[0] * (at == 11))
            seen.append(sess.run(dequeue))
        feeding.result()
        assert seen == list(range(20))
        assert sess.run(queue.size()) == 0


def test_what_a_failed_run_did_survives_a_kill():
    count, bump = counter("/cpu:0")
    with tf.control_dependencies([bump]):
        stuck = tf.FIFOQueue(1, tf.int32).dequeue()
    with tf.Session("ray", recover=True) as sess:
        sess.run(count.initializer)
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(stuck, options=tf.RunOptions(timeout_in_ms=1000))
        assert sess.run(count) == 1
        kill(sess, 0)
        assert sess.run(count) == 1


def test_a_restore_is_replayed(tmp_path):
    count, bump = counter("/cpu:0")
    saver = tf.train.Saver()
    with tf.Session("ray", recover=True) as sess:
        sess.run(count.initializer)
        sess.run(bump)
        kill(sess, 0)
        path = saver.save(sess, tmp_path / "model")
        sess.run(bump)
        saver.restore(sess, path)
        kill(sess, 0)
        assert sess.run(bump) == 2


def test_a_step_that_always_kills_its_actor_stops_with_the_cause():
    count, bump = counter("/cpu:0")
    with tf.control_dependencies([bump]):
        fatal = tf.py_func(lambda: os._exit(1), [], [], stateful=False)
    with tf.Session("ray", recover=True) as sess:
        sess.run(count.initializer)
        with pytest.raises(tf.errors.UnavailableError, match=f"each of the {gate.MAX_TRIES} times.*CPU:0.*died"):
            sess.run(fatal)
        assert sess.run(bump) == 1


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_frozen_actor_is_replaced_and_ended(two_devices, caplog, eventually):
    count, bump = counter("/cpu:1")
    with tf.Session(config=two_devices, recover=True) as sess:
        sess.run(count.initializer)
        frozen = psutil.Process(sess.list_devices()[1].pid)
        frozen.send_signal(signal.SIGSTOP)
        assert sess.run(bump) == 1
        assert "froze" in caplog.text
        eventually(lambda: not frozen.is_running() or frozen.status() == psutil.STATUS_ZOMBIE)


def test_an_actor_that_is_too_busy_to_answer_is_left_alone(caplog):
    def hold_the_interpreter():
        import sys

        interval, end = sys.getswitchinterval(), time.monotonic() + 9
        sys.setswitchinterval(60)  # As in a kernel that never lets go of Python's lock.
        time.sleep(0.1)
        while time.monotonic() < end:
            pass
        sys.setswitchinterval(interval)

    with tf.Session("ray", recover=True) as sess:
        devices = sess.list_devices()
        sess.run(tf.py_func(hold_the_interpreter, [], [], stateful=False))
        assert sess.list_devices() == devices
    assert not caplog.records


@pytest.mark.skipif(os.name != "posix", reason="needs SIGSTOP")
def test_a_sleep_of_the_whole_machine_is_no_fault(start_python):
    driver = start_python("""
        import sys, threading
        import rayflow as tf
        bump = tf.assign_add(tf.Variable(0), 1)
        with tf.Session("ray", recover=True) as sess:
            sess.run(tf.global_variables_initializer())
            devices, waiting = sess.list_devices(), threading.Thread(target=input)
            waiting.start()
            print(flush=True)
            while waiting.is_alive():
                sess.run(bump)
            print(sess.list_devices() == devices)
    """)
    driver.stdout.readline()
    family = [psutil.Process(driver.pid), *psutil.Process(driver.pid).children(recursive=True)]
    for process in family:
        process.suspend()
    time.sleep(10)  # Longer than it takes to call an actor frozen.
    for process in family:
        process.resume()
    time.sleep(3)
    output, errors = driver.communicate("\n", timeout=60)
    assert output.strip() == "True", errors


def test_without_recovery_the_error_names_device_node_and_step_and_a_restore_mends_it(two_devices, tmp_path):
    (_, first), (_, second) = counter("/cpu:0"), counter("/cpu:1")
    saver, both = tf.train.Saver(), first + second
    with tf.Session(config=two_devices) as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(both)
        path, lost = saver.save(sess, tmp_path / "model"), sess.list_devices()[1]
        kill(sess, 1)
        for _ in range(2):
            with pytest.raises(tf.errors.UnavailableError, match=f"{lost.name}.*{lost.pid}.*{lost.node}.* at step 3 "):
                sess.run(both)
        saver.restore(sess, path)
        assert sess.run(both) == 4
        assert sess.list_devices()[1].pid != lost.pid
