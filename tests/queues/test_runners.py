import _thread
import threading

import numpy as np
import pytest

import rayflow as tf
from rayflow.session import reporting


def counting_to(limit):
    return tf.train.range_input_producer(limit, num_epochs=1, shuffle=False).dequeue()


def run_pipeline(fetches):
    seen, coordinator = [], tf.train.Coordinator()
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        tf.train.start_queue_runners(sess, coordinator)
        with coordinator.stop_on_exception():
            while True:
                seen.append(sess.run(fetches))
        coordinator.join()
    return seen


def test_a_dequeue_before_the_runners_start_names_the_queue_and_the_remedy(monkeypatch):
    monkeypatch.setattr(reporting, "_STALL_SECONDS", 0.1)
    batch = tf.train.batch([tf.constant(1)], 2, name="pairs")
    with tf.Session() as sess:
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"'pairs/fifo_queue'.*start_queue_runners"):
            sess.run(batch)
        tf.train.start_queue_runners(sess)
        assert sess.run(batch).tolist() == [1, 1]


def test_a_slow_runner_is_not_taken_for_one_that_never_started(monkeypatch):
    monkeypatch.setattr(reporting, "_STALL_SECONDS", 0.1)
    batch = tf.train.batch([tf.FIFOQueue(1, tf.int32, [[]]).dequeue()], 1)
    with tf.Session() as sess:
        tf.train.start_queue_runners(sess)
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(batch, options=tf.RunOptions(timeout_in_ms=1700))


def test_ctrl_c_ends_a_blocked_dequeue_and_the_session_stays_usable():
    queue = tf.FIFOQueue(1, tf.int32)
    dequeue = queue.dequeue()
    with tf.Session() as sess:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.2, _thread.interrupt_main).start()
            sess.run(dequeue)
        sess.run(queue.enqueue(3))
        assert sess.run(dequeue) == 3


@pytest.mark.parametrize("coordinator", [tf.train.Coordinator, lambda: None])
def test_a_dead_producer_does_not_look_like_the_end_of_the_data(tmp_path, coordinator):
    coord = coordinator()
    _, line = tf.TextLineReader().read(tf.train.string_input_producer([str(tmp_path / "absent.csv")]))
    two_queues_later = tf.train.batch([tf.train.batch([line], 2)], 2)
    with tf.Session() as sess:
        tf.train.start_queue_runners(sess, coord)
        with pytest.raises(tf.errors.OutOfRangeError, match=r"ended early.*NotFoundError.*absent\.csv") as caught:
            sess.run(two_queues_later)
        assert isinstance(caught.value.__cause__, tf.errors.NotFoundError)
        if coord:
            with pytest.raises(tf.errors.NotFoundError) as joined:
                coord.join()
            assert joined.value is caught.value.__cause__


def test_the_true_end_of_the_data_blames_nothing():
    number = counting_to(1)
    with tf.Session() as sess:
        sess.run(tf.local_variables_initializer())
        tf.train.start_queue_runners(sess)
        sess.run(number)
        with pytest.raises(tf.errors.OutOfRangeError) as caught:
            sess.run(number)
    assert caught.value.__cause__ is None
    assert "early" not in caught.value.message


def test_runners_start_once_and_end_quietly_with_their_session():
    tf.train.batch([tf.constant(1)], 2, num_threads=2)
    coordinator = tf.train.Coordinator()
    with tf.Session() as sess:
        threads = tf.train.start_queue_runners(sess, coordinator)
        assert len(threads) == 3
        assert tf.train.start_queue_runners(sess, coordinator) == []
    coordinator.join()
    assert not any(thread.is_alive() for thread in threads)


def test_join_names_a_thread_that_will_not_stop():
    coordinator, release = tf.train.Coordinator(), threading.Event()
    thread = threading.Thread(target=release.wait, name="deaf")
    thread.start()
    coordinator.request_stop()
    with pytest.raises(RuntimeError, match="deaf"):
        coordinator.join([thread], stop_grace_period_secs=0.01)
    release.set()


@pytest.mark.parametrize("interval", [None, 0.001])
def test_a_looper_runs_until_its_target_fails(interval):
    coordinator, items = tf.train.Coordinator(), [1, 2, 3]
    tf.train.LooperThread.loop(coordinator, interval, list.pop, args=[items])
    with pytest.raises(IndexError):
        coordinator.join()
    assert items == []


def test_no_file_names_is_an_error(tmp_path):
    with pytest.raises(ValueError, match="no strings"):
        tf.train.string_input_producer([])
    name = tf.train.string_input_producer(tf.train.match_filenames_once(str(tmp_path / "*"))).dequeue()
    with pytest.raises(tf.errors.InvalidArgumentError, match="no strings"):
        run_pipeline(name)


def test_maybe_batch_keeps_the_chosen_examples():
    number, rows = counting_to(10), counting_to(2) * 3 + tf.range(3)
    evens = tf.train.maybe_batch([number], tf.equal(number % 2, 0), 5)
    large = tf.train.maybe_shuffle_batch_join([[rows]], 4, 9, 1, rows > 1, enqueue_many=True)
    [(evens, large)] = run_pipeline([evens, large])
    assert evens.tolist() == [0, 2, 4, 6, 8]
    assert sorted(large) == [2, 3, 4, 5]


@pytest.mark.parametrize("values", [[1.5, 2.5], [b"", b"two"]])
def test_sparse_tensors_are_batched(values):
    number = tf.cast(counting_to(2), tf.int64)
    example = tf.SparseTensor([[0], [number + 1]], values, [number + 2])
    batch = tf.train.batch({"number": number, "sparse": example}, 2)
    rebatched = tf.train.batch([batch["sparse"]], 1, enqueue_many=True)
    first, second = run_pipeline(rebatched)
    np.testing.assert_equal(first.indices, [[0, 0], [0, 1]])
    np.testing.assert_equal(second.indices, [[0, 0], [0, 2]])
    assert second.values.tolist() == values
    assert second.dense_shape.tolist() == [1, 3]
