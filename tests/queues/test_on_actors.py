from concurrent.futures import ThreadPoolExecutor

import numpy as np

import rayflow as tf


def session(devices):
    return tf.Session(config=tf.ConfigProto(device_count={"CPU": devices}))


def test_200_threads_blocked_on_one_actor_leave_it_answering():
    with tf.device("/cpu:1"):
        arrived, queue = (tf.FIFOQueue(200, tf.int32, [[]]) for _ in range(2))
        with tf.control_dependencies([arrived.enqueue(0)]):
            dequeue = queue.dequeue()
        x = tf.placeholder(tf.int32, [])
        doubled = x * 2
    with ThreadPoolExecutor(200) as pool, session(2) as sess:
        waiting = [pool.submit(sess.run, dequeue) for _ in range(200)]
        sess.run(arrived.dequeue_many(200))
        assert sess.run(doubled, {x: 21}) == 42
        assert not any(future.done() for future in waiting)
        sess.run(queue.enqueue_many([tf.range(200)]))
        assert sorted(future.result() for future in waiting) == list(range(200))


def test_each_element_arrives_once_over_three_actors():
    with tf.device("/cpu:0"):
        numbers = tf.train.range_input_producer(600, num_epochs=1)
    with tf.device("/cpu:1"):
        middle = tf.RandomShuffleQueue(16, 4, tf.int32, [[]])
    with tf.device("/cpu:2"):
        last = tf.FIFOQueue(4, tf.int32, [[]])
    relays, batches = [], []
    for device in range(3):
        with tf.device(f"/cpu:{device}"):
            relays.append(middle.enqueue(tf.identity(numbers.dequeue())))
            batches.append(tf.identity(last.dequeue_up_to(device + 1)))
    tf.train.add_queue_runner(tf.train.QueueRunner(middle, relays * 2))
    tf.train.add_queue_runner(tf.train.QueueRunner(last, [last.enqueue_many([middle.dequeue_up_to(5)])] * 3))

    def consume(batch):
        seen = []
        try:
            while True:
                seen.extend(sess.run(batch))
        except tf.errors.OutOfRangeError:
            return seen

    coordinator = tf.train.Coordinator()
    with ThreadPoolExecutor(6) as pool, session(3) as sess:
        sess.run(tf.local_variables_initializer())
        tf.train.start_queue_runners(sess, coordinator)
        seen = np.concatenate(list(pool.map(consume, batches * 2)))
        coordinator.request_stop()
        coordinator.join()
    assert sorted(seen) == list(range(600))
