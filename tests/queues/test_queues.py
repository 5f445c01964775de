import numpy as np
import pytest

import rayflow as tf

BRIEF = tf.RunOptions(timeout_in_ms=50)


def drain(sess, fetches):
    seen = []
    with pytest.raises(tf.errors.OutOfRangeError):
        while True:
            seen.append(sess.run(fetches))
    return seen


def test_a_timeout_names_each_blocked_op_its_device_and_the_queues_size():
    empty, full = tf.FIFOQueue(7, tf.int32, [[]], name="empty"), tf.FIFOQueue(2, tf.int32, [[]], name="full")
    waits = [empty.dequeue(name="starved"), full.enqueue_many([[1, 2, 3]], name="stuffed")]
    with tf.Session() as sess, pytest.raises(tf.errors.DeadlineExceededError) as caught:
        sess.run(waits, options=tf.RunOptions(timeout_in_ms=300))
    for part in "starved", "stuffed", "CPU:0", "'empty' (size 0, capacity 7)", "'full' (size 2, capacity 2)":
        assert part in caught.value.message


def test_a_batch_that_times_out_takes_nothing():
    queue = tf.FIFOQueue(5, tf.int32, [[]])
    with tf.Session() as sess:
        sess.run(queue.enqueue_many([[1, 2]]))
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(queue.dequeue_many(3), options=BRIEF)
        assert sess.run(queue.dequeue_many(2)).tolist() == [1, 2]


@pytest.mark.parametrize("shapes", [None, [[2]]])
def test_elements_alias_neither_a_feed_nor_a_fetch(shapes):
    queue, x = tf.FIFOQueue(5, tf.float32, shapes), tf.placeholder(tf.float32)
    buffer = np.ones((2, 2), np.float32)
    with tf.Session() as sess:
        sess.run(queue.enqueue_many([x]), {x: buffer})
        sess.run(queue.enqueue(x), {x: buffer[0]})
        buffer[:] = 0
        sess.run(queue.dequeue())[:] = 5
        assert [sess.run(queue.dequeue()).tolist() for _ in range(2)] == [[1, 1], [1, 1]]


@pytest.mark.parametrize(
    "other",
    [
        lambda: tf.FIFOQueue(4, tf.int32, shared_name="work"),
        lambda: tf.FIFOQueue(3, tf.float32, shared_name="work"),
        lambda: tf.FIFOQueue(3, tf.int32, [[2]], shared_name="work"),
        lambda: tf.RandomShuffleQueue(3, 0, tf.int32, shared_name="work"),
    ],
)
def test_queues_with_one_shared_name_must_agree(other):
    with tf.Session() as sess:
        sess.run(tf.FIFOQueue(3, tf.int32, shared_name="work").size())
        with pytest.raises(tf.errors.InvalidArgumentError, match="must agree"):
            sess.run(other().size())


def test_from_list_chooses_a_queue_in_each_run():
    queues, index = [tf.FIFOQueue(2, tf.int32, [[]]) for _ in range(2)], tf.placeholder(tf.int32, [])
    chosen = tf.QueueBase.from_list(index, queues).dequeue()
    with tf.Session() as sess:
        sess.run([queues[0].enqueue(10), queues[1].enqueue(11)])
        assert [sess.run(chosen, {index: at}) for at in (1, 0)] == [11, 10]
        with pytest.raises(tf.errors.InvalidArgumentError, match="none of the 2 queues"):
            sess.run(chosen, {index: 2})


def test_equal_priorities_leave_in_their_order_of_arrival():
    queue = tf.PriorityQueue(9, [tf.string])
    with tf.Session() as sess:
        sess.run(queue.enqueue_many([[2, 1, 2, 1], ["a", "b", "c", "d"]]))
        sess.run(queue.close())
        assert [word for _, word in drain(sess, queue.dequeue())] == [b"b", b"d", b"a", b"c"]


def test_a_shuffle_queue_that_could_never_give_an_element_is_refused():
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match="less than the capacity"):
        sess.run(tf.RandomShuffleQueue(5, 5, tf.int32).dequeue())


@pytest.mark.parametrize(
    "new_queue",
    [
        lambda: tf.FIFOQueue(9, [tf.int64, tf.string]),
        lambda: tf.PaddingFIFOQueue(9, [tf.int64, tf.string], [[], [None]]),
        lambda: tf.RandomShuffleQueue(9, 2, [tf.int64, tf.string], seed=3),
        lambda: tf.PriorityQueue(9, [tf.string]),
    ],
)
def test_a_restored_queue_goes_on_as_the_original_does(new_queue):
    queue = new_queue()
    dequeue, op = queue.dequeue(), queue.queue_ref.op
    with tf.Session() as sess, tf.Session() as other:
        for number in (5, 2, 0, 3, 1, 4):
            sess.run(queue.enqueue([number, tf.constant(["word"] * number, tf.string)]))
        sess.run([dequeue, queue.close()])
        (state,) = sess._snapshot([op])
        expected = drain(sess, dequeue)
        assert all(isinstance(item, bytes) for array in state.values() if array.dtype == object for item in array.flat)
        other._restore({op: state})
        np.testing.assert_equal(drain(other, dequeue), expected)
        assert len(expected) == 5
