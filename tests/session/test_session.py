import _thread
import gc
import os
import threading
import traceback
import warnings
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rayflow as tf
from rayflow.session import plans


def endless_loop():
    """It spans both devices where there are two."""

    def body(x):
        with tf.device("/cpu:1"):
            return x + 1.0

    return tf.while_loop(lambda x: x > -1.0, body, [0.0])


def test_ops_are_added_and_fetched_beside_running_threads(either_host):
    graph, count = tf.get_default_graph(), tf.Variable(0)
    bump, stop = tf.assign_add(count, 1), threading.Event()

    def keep_running():
        runs = 0
        while not stop.wait(0.001):
            sess.run(bump)
            runs += 1
        return runs

    def add_and_fetch(n):
        with graph.as_default():
            return sess.run(tf.constant(n) * 2)

    with tf.Session(config=either_host) as sess, ThreadPoolExecutor(6) as pool, warnings.catch_warnings():
        warnings.simplefilter("ignore", RuntimeWarning)
        sess.run(count.initializer)
        runners = [pool.submit(keep_running) for _ in range(2)]
        try:
            assert list(pool.map(add_and_fetch, range(1000))) == list(range(0, 2000, 2))
        finally:
            stop.set()
        assert sum(runner.result() for runner in runners) == sess.run(count)


def test_a_graph_that_grows_in_a_loop_gets_one_warning_and_a_bounded_cache():
    x = tf.constant([1, 2, 3])
    with tf.Session() as sess, warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        for _ in range(plans.MAX_PLANS + 50):
            sess.run(x[0])
        assert len(sess._planner.plans) == plans.MAX_PLANS
    (warning,) = caught
    assert warning.filename == __file__
    assert f"line {warning.lineno} has made new ops" in str(warning.message)


def test_many_different_fetches_of_a_finished_graph_get_no_warning():
    tensors = [tf.constant(n) for n in range(150)]
    with tf.Session() as sess, warnings.catch_warnings():
        warnings.simplefilter("error")
        assert [sess.run(tensor) for tensor in tensors] == list(range(150))


def test_a_variable_assigned_from_a_feed_is_updated_and_fetched_arrays_are_writable(either_host):
    fed = np.ones(100_000, np.float32)  # Large enough for Ray's object store, whose arrays are read-only.
    x = tf.placeholder(tf.float32, fed.shape)
    with tf.device("/cpu:1"):
        v = tf.Variable(x)
    with tf.Session(config=either_host) as sess:
        sess.run(v.initializer, {x: fed})
        for array in sess.run([tf.assign_add(v, x), x], {x: fed}):
            array[:] = -1
        assert (sess.run(v) == 2).all()
    assert (fed == 1).all()


def test_an_error_names_the_op_its_device_and_the_line_and_the_session_goes_on(either_host):
    a = tf.placeholder(tf.float32, [None, None])
    with tf.device("/cpu:1"):
        product, line = tf.matmul(a, a, name="product"), traceback.extract_stack()[-1].lineno
    total = tf.reduce_sum(product)
    with tf.Session(config=either_host) as sess:
        with pytest.raises(tf.errors.InvalidArgumentError) as raised:
            sess.run(total, {a: np.ones((2, 3))})
        assert raised.value.op is product.op
        assert f"'product' (MatMul), made at File \"{__file__}\", line {line}" in str(raised.value)
        assert sess.list_devices()[-1].name in str(raised.value)
        assert sess.run(total, {a: np.ones((2, 2))}) == 8


def test_generated_source_shows_in_the_traceback():
    x = tf.placeholder(tf.float32)
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError) as raised:
        sess.run(tf.matmul(x, x), {x: np.ones((2, 3))})
    frames = traceback.extract_tb(raised.value.__cause__.__traceback__)
    assert any(frame.filename.startswith("<rayflow program") and "MatMul" in frame.line for frame in frames)


@pytest.mark.parametrize(
    ("value", "error", "words"),
    [
        ([1, 2, 3], ValueError, "Reshape the value"),
        (["a", "b"], ValueError, "not an array of int32"),
        ([1, 2**40], TypeError, "not an array of int32"),
        (None, TypeError, "the value is None"),
    ],
)
def test_a_wrong_feed_names_the_placeholder_and_its_line(value, error, words):
    x = tf.placeholder(tf.int32, [2], name="pair")
    with tf.Session() as sess, pytest.raises(error, match=words) as raised:
        sess.run(x, {x: value})
    assert "'pair' (Placeholder)" in str(raised.value)
    assert __file__ in str(raised.value)


def test_fetches_nested_past_the_limit_are_refused():
    circular = [tf.constant(1)]
    circular.append(circular)
    with tf.Session() as sess, pytest.raises(ValueError, match="nest 100 deep"):
        sess.run(circular)


def test_a_timeout_ends_an_endless_loop(either_host):
    loop = endless_loop()
    with tf.Session(config=either_host) as sess:
        with pytest.raises(tf.errors.DeadlineExceededError, match=r"within 0\.3 s"):
            sess.run(loop, options=tf.RunOptions(timeout_in_ms=300))
        assert sess.run(tf.constant(1) + 1) == 2
        assert_devices_are_idle(sess)


def test_a_timeout_fails_a_run_whose_py_func_is_slow(either_host):
    slow = tf.py_func(lambda: threading.Event().wait(0.5), [], tf.bool)
    with tf.Session(config=either_host) as sess, pytest.raises(tf.errors.DeadlineExceededError):
        sess.run(slow, options=tf.RunOptions(timeout_in_ms=100))


@pytest.mark.parametrize("build", [endless_loop, lambda: tf.FIFOQueue(1, tf.int32).dequeue()])
def test_ctrl_c_ends_a_run(either_host, build):
    started = threading.Event()
    with tf.control_dependencies([tf.py_func(started.set, [], [])]):
        endless = build()
    threading.Thread(target=lambda: (started.wait(), threading.Event().wait(0.2), _thread.interrupt_main())).start()
    with tf.Session(config=either_host) as sess:
        with pytest.raises(KeyboardInterrupt):
            sess.run(endless)
        assert sess.run(tf.constant(1) + 1) == 2
        assert_devices_are_idle(sess)


def assert_devices_are_idle(sess):
    """No thread of any device is still in generated code."""

    def running_programs():
        import sys

        stacks = [traceback.extract_stack(frame) for frame in sys._current_frames().values()]
        return np.int64(sum(any(f.filename.startswith("<rayflow program") for f in stack) for stack in stacks))

    for device in sess.list_devices():
        with tf.device(device.name):
            assert sess.run(tf.py_func(running_programs, [], tf.int64, stateful=False)) == 1  # This one.


def test_closing_cancels_a_loop_in_another_thread(either_host):
    started = threading.Event()
    with tf.control_dependencies([tf.py_func(started.set, [], [])]):
        loop = endless_loop()
    sess = tf.Session(config=either_host)
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(sess.run, loop)
        started.wait()
        sess.close()
        with pytest.raises(tf.errors.CancelledError):
            running.result()


def test_a_stateful_py_func_runs_in_the_driver_and_a_stateless_one_on_its_device(two_devices):
    with tf.device("/cpu:1"):
        pids = [tf.py_func(lambda: np.int64(os.getpid()), [], tf.int64, stateful=flag) for flag in (True, False)]
    with tf.Session(config=two_devices) as sess:
        assert sess.run(pids) == [os.getpid(), sess.list_devices()[1].pid]
        assert len({os.getpid(), *(device.pid for device in sess.list_devices())}) == 3


def test_a_function_that_cannot_travel_is_named(two_devices):
    lock = threading.Lock()
    op = tf.py_func(lambda: lock.locked(), [], tf.bool, stateful=False)
    with tf.Session(config=two_devices) as sess, pytest.raises(tf.errors.InvalidArgumentError, match="stateful=True"):
        sess.run(op)


def test_a_dropped_session_gives_its_actors_to_the_next_wiped(two_devices):
    v = tf.Variable(1.0)
    sess = tf.Session(config=two_devices)
    sess.run(v.initializer)
    pids = {device.pid for device in sess.list_devices()}
    gc.disable()  # Nothing may keep it alive in a cycle.
    try:
        del sess
        sess = tf.Session(config=two_devices)
    finally:
        gc.enable()
    with sess:
        assert {device.pid for device in sess.list_devices()} == pids
        assert not sess.run(tf.is_variable_initialized(v))


def test_an_interactive_session_that_another_has_displaced_can_be_dropped():
    dropped = weakref.ref(tf.InteractiveSession())
    assert tf.get_default_session() is dropped()
    kept = tf.InteractiveSession()
    assert dropped() is None
    tf.InteractiveSession().close()
    assert tf.get_default_session() is kept
    kept.close()
    assert tf.get_default_session() is None


def test_a_partial_run_refuses_what_it_cannot_do_and_goes_on(either_host):
    a, b = tf.placeholder(tf.int32), tf.placeholder(tf.int32)
    with tf.device("/cpu:1"):
        first = a + 1
    second = first * b
    with tf.Session(config=either_host) as sess:
        handle = sess.partial_run_setup([first, second], [a, b])
        with pytest.raises(tf.errors.InvalidArgumentError, match="has not been fed yet"):
            sess.partial_run(handle, second, {a: 1})
        assert sess.partial_run(handle, first, {a: 1}) == 2
        with pytest.raises(tf.errors.InvalidArgumentError, match="fetched before"):
            sess.partial_run(handle, first)
        assert sess.partial_run(handle, {"second": second}, {b: 5}) == {"second": 10}
        with pytest.raises(tf.errors.InvalidArgumentError, match="is over"):
            sess.partial_run(handle, second)


def test_one_device_imports_no_heavy_library(run_python):
    output, _ = run_python("""
        import sys
        import rayflow as tf
        w = tf.Variable(tf.random_normal([2, 2]))
        step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(w @ w))
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            sess.run(step)
        print(sorted({"ray", "llvmlite", "ml_dtypes", "scipy", "fsspec", "PIL", "google.protobuf"} & set(sys.modules)))
    """)
    assert output.strip() == "[]"
