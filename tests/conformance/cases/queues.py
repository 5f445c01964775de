"""Queues, the threads that fill them, and the file readers that feed them."""

import tempfile
import threading
import time
from concurrent.futures import Future, wait
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from kit import case, raises, static_shape

PATIENCE = 30  # seconds to wait for something that must happen


def in_background(action):
    """Start `action()` on a thread and return a Future of its result."""
    future = Future()

    def work():
        try:
            future.set_result(action())
        except Exception as error:
            future.set_exception(error)

    threading.Thread(target=work, daemon=True).start()
    return future


def is_blocked(future):
    return not wait([future], timeout=0.2).done


def fails_with(error, future):
    return raises(error, lambda: future.result(PATIENCE))


def integers(tf, capacity):
    return tf.FIFOQueue(capacity, tf.int32, shapes=[[]])


def drain(tf, sess, fetches):
    """Every value of `fetches` until the input ends."""
    seen = []
    while not raises(tf.errors.OutOfRangeError, lambda: seen.append(sess.run(fetches))):
        pass
    return seen


@contextmanager
def running(tf, session):
    """A session whose queue runners have been started."""
    with session() as sess:
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        try:
            yield sess
        finally:
            coordinator.request_stop()
            coordinator.join(threads, stop_grace_period_secs=PATIENCE)


def run_pipeline(tf, session, fetches):
    with running(tf, session) as sess:
        return drain(tf, sess, fetches)


def counting_to(tf, limit):
    """A scalar that is 0, 1, ... on successive runs, and ends at `limit`."""
    return tf.train.range_input_producer(limit, num_epochs=1, shuffle=False).dequeue()


@contextmanager
def files_holding(*contents):
    with tempfile.TemporaryDirectory() as folder:
        paths = [Path(folder, f"part{index}") for index in range(len(contents))]
        for path, content in zip(paths, contents):
            path.write_bytes(content)
        yield [str(path) for path in paths]


def once_each(tf, paths):
    return tf.train.string_input_producer(paths, num_epochs=1, shuffle=False)


def example(tf, label, weights, word):
    feature = {
        "label": tf.train.Feature(int64_list=tf.train.Int64List(value=[label])),
        "weights": tf.train.Feature(float_list=tf.train.FloatList(value=weights)),
        "word": tf.train.Feature(bytes_list=tf.train.BytesList(value=[word])),
    }
    return tf.train.Example(features=tf.train.Features(feature=feature)).SerializeToString()


# FIFOQueue


@case
def fifo_keeps_order_and_counts(tf, session):
    queue, x = tf.FIFOQueue(5, tf.float32), tf.placeholder(tf.float32)
    enqueue, dequeue = queue.enqueue(x), queue.dequeue()
    with session() as sess:
        for value in (1, [2, 3], [[4]]):
            sess.run(enqueue, {x: value})
        return static_shape(dequeue), [(sess.run(queue.size()), sess.run(dequeue)) for _ in range(3)]


@case
def fifo_enqueue_many_and_dequeue_many_regroup_rows(tf, session):
    queue = tf.FIFOQueue(9, [tf.int32, tf.string], shapes=[[2], []])
    batch = queue.dequeue_many(3)
    with session() as sess:
        sess.run(queue.enqueue_many([[[1, 2], [3, 4]], ["a", "b"]]))
        sess.run(queue.enqueue_many([[[5, 6], [7, 8]], ["c", "d"]]))
        return (
            [static_shape(t) for t in batch],
            sess.run(batch),
            sess.run(queue.dequeue_many(0)),
            sess.run(queue.dequeue()),
        )


@case
def fifo_with_names_takes_and_gives_dicts(tf, session):
    queue = tf.FIFOQueue(3, [tf.int32, tf.float32], shapes=[[], [2]], names=["id", "point"])
    with session() as sess:
        sess.run(queue.enqueue({"point": [0.5, 1.5], "id": 7}))
        refused = [raises(ValueError, lambda: queue.enqueue(bad)) for bad in ({"id": 1}, [1, [0.5, 1.5]])]
        return sess.run(queue.dequeue()), refused, queue.names, [dtype.name for dtype in queue.dtypes]


@case
def fifo_checks_shapes(tf, session):
    queue = tf.FIFOQueue(3, [tf.int32, tf.int32], shapes=[[2], []])
    a, b, invalid = tf.placeholder(tf.int32), tf.placeholder(tf.int32), tf.errors.InvalidArgumentError
    with session() as sess:
        return {
            "known": raises(ValueError, lambda: queue.enqueue([[1, 2, 3], 0])),
            "fed": raises(invalid, lambda: sess.run(queue.enqueue([a, b]), {a: [1, 2, 3], b: 0})),
            "row counts": raises(invalid, lambda: sess.run(queue.enqueue_many([a, b]), {a: [[1, 2]], b: [0, 0]})),
            "batch without shapes": raises(invalid, lambda: sess.run(tf.FIFOQueue(3, tf.int32).dequeue_many(1))),
            "size": sess.run(queue.size()),
        }


@case
def fifo_dequeue_runs_once_for_all_its_users(tf, session):
    queue = integers(tf, 3)
    x = queue.dequeue()
    rotate = queue.enqueue(x + 10)
    with session() as sess:
        sess.run(queue.enqueue_many([[1, 2, 3]]))
        return [sess.run([x, x * 2, rotate]) for _ in range(4)], sess.run(queue.dequeue_many(3))


@case
def fifo_is_untouched_when_its_output_is_fed(tf, session):
    queue = integers(tf, 3)
    x = queue.dequeue()
    with session() as sess:
        sess.run(queue.enqueue(1))
        return sess.run(x + 1, {x: 50}), sess.run(queue.size())


@case
def fifo_is_shared_by_name_but_not_between_sessions(tf, session):
    with tf.device("/cpu:0"):
        writer, reader = (tf.FIFOQueue(3, tf.int32, shared_name="work") for _ in range(2))
    with session() as sess, session() as other:
        sess.run(writer.enqueue(4))
        return other.run(reader.size()), sess.run(reader.dequeue())


# Blocking


@case
def dequeue_blocks_until_there_is_enough(tf, session):
    queue = integers(tf, 5)
    enqueue, pair = queue.enqueue(7), queue.dequeue_many(2)
    with session() as sess:
        waiting = in_background(lambda: sess.run(pair))
        sess.run(enqueue)
        blocked = is_blocked(waiting)
        sess.run(enqueue)
        return blocked, waiting.result(PATIENCE)


@case
def enqueue_blocks_until_there_is_room(tf, session):
    queue = integers(tf, 2)
    third, dequeue = queue.enqueue(3), queue.dequeue()
    with session() as sess:
        sess.run(queue.enqueue_many([[1, 2]]))
        waiting = in_background(lambda: sess.run(third))
        return is_blocked(waiting), sess.run(dequeue), waiting.result(PATIENCE), sess.run(queue.dequeue_many(2))


@case
def batches_may_be_larger_than_the_capacity(tf, session):
    queue = integers(tf, 2)
    fill, batch = queue.enqueue_many([tf.range(7)]), queue.dequeue_many(7)
    with session() as sess:
        waiting = in_background(lambda: sess.run(fill))
        return sess.run(batch), waiting.result(PATIENCE)


@case
def one_run_may_both_wait_and_supply(tf, session):
    there, back = integers(tf, 1), integers(tf, 1)
    answer = back.dequeue()
    relay = back.enqueue(there.dequeue() + 1)
    with session() as sess:
        return sess.run([answer, relay, there.enqueue(41)])


@case
def many_producers_and_consumers_lose_nothing(tf, session):
    queue, x = integers(tf, 3), tf.placeholder(tf.int32, [])
    enqueue, dequeue, close = queue.enqueue(x), queue.dequeue(), queue.close()
    with session() as sess:
        consumers = [in_background(lambda: drain(tf, sess, dequeue)) for _ in range(4)]
        producers = [in_background(lambda k=k: [sess.run(enqueue, {x: n}) for n in range(k, 60, 3)]) for k in range(3)]
        wait(producers, PATIENCE)
        sess.run(close)
        return np.sort([n for consumer in consumers for n in consumer.result(PATIENCE)])


@case
def timed_out_operations_leave_the_queue_as_it_was(tf, session):
    queue, brief = integers(tf, 1), tf.RunOptions(timeout_in_ms=100)
    with session() as sess:
        empty = raises(tf.errors.DeadlineExceededError, lambda: sess.run(queue.dequeue(), options=brief))
        sess.run(queue.enqueue(1))
        full = raises(tf.errors.DeadlineExceededError, lambda: sess.run(queue.enqueue(2), options=brief))
        return empty, full, sess.run(queue.dequeue()), sess.run(queue.size())


@case(scatter=False)
def session_config_sets_a_deadline_for_every_run(tf, session):
    dequeue = integers(tf, 1).dequeue()
    with tf.Session(config=tf.ConfigProto(operation_timeout_in_ms=100)) as sess:
        return raises(tf.errors.DeadlineExceededError, lambda: sess.run(dequeue))


@case
def error_elsewhere_in_a_run_cancels_its_dequeue(tf, session):
    queue, x = integers(tf, 1), tf.placeholder(tf.float32)
    dequeue = queue.dequeue()
    with session() as sess:
        failed = raises(
            tf.errors.InvalidArgumentError, lambda: sess.run([dequeue, tf.check_numerics(x, "x")], {x: np.nan})
        )
        sess.run(queue.enqueue(5))
        return failed, sess.run(dequeue)


# Closing


@case
def closed_queue_drains_and_refuses_more(tf, session):
    queue = integers(tf, 5)
    with session() as sess:
        sess.run(queue.enqueue_many([[1, 2]]))
        was_closed = sess.run(queue.is_closed())
        sess.run(queue.close())
        refused = raises(tf.errors.CancelledError, queue.enqueue(3).run)
        return was_closed, sess.run(queue.is_closed()), refused, drain(tf, sess, queue.dequeue())


@case
def closed_queue_gives_a_short_batch_only_to_dequeue_up_to(tf, session):
    queue = integers(tf, 9)
    up_to = queue.dequeue_up_to(2)
    with session() as sess:
        sess.run(queue.enqueue_many([tf.range(7)]))
        sess.run(queue.close())
        return (
            drain(tf, sess, queue.dequeue_many(4)),
            sess.run(queue.size()),
            static_shape(up_to),
            drain(tf, sess, up_to),
        )


@case
def close_wakes_blocked_dequeues(tf, session):
    queue = integers(tf, 5)
    dequeue, close = queue.dequeue(), queue.close()
    with session() as sess:
        waiting = [in_background(lambda: sess.run(dequeue)) for _ in range(3)]
        blocked = is_blocked(waiting[0])
        sess.run(close)
        return blocked, [fails_with(tf.errors.OutOfRangeError, future) for future in waiting]


@case
def close_hands_what_is_left_to_a_blocked_dequeue_up_to(tf, session):
    queue = integers(tf, 5)
    batch, close = queue.dequeue_up_to(4), queue.close()
    with session() as sess:
        sess.run(queue.enqueue_many([[1, 2]]))
        waiting = in_background(lambda: sess.run(batch))
        return is_blocked(waiting), sess.run(close), waiting.result(PATIENCE)


def stuck_enqueue(tf, sess, queue):
    """Start enqueuing one element more than a queue of two holds; return once it is waiting."""
    fill, size = queue.enqueue_many([[1, 2, 3]]), queue.size()
    waiting = in_background(lambda: sess.run(fill))
    while sess.run(size) < 2:
        time.sleep(0.01)
    return waiting


@case
def close_lets_pending_enqueues_finish(tf, session):
    queue = integers(tf, 2)
    close, dequeue = queue.close(), queue.dequeue()
    with session() as sess:
        waiting = stuck_enqueue(tf, sess, queue)
        closing = in_background(lambda: sess.run(close))
        return is_blocked(waiting), drain(tf, sess, dequeue), waiting.result(PATIENCE), closing.result(PATIENCE)


@case
def close_can_cancel_pending_enqueues(tf, session):
    queue = integers(tf, 2)
    with session() as sess:
        waiting = stuck_enqueue(tf, sess, queue)
        sess.run(queue.close(cancel_pending_enqueues=True))
        return fails_with(tf.errors.CancelledError, waiting), drain(tf, sess, queue.dequeue())


@case
def closing_the_session_cancels_a_blocked_run(tf, session):
    sess = session()
    waiting = stuck_enqueue(tf, sess, integers(tf, 2))
    sess.close()
    return fails_with(tf.errors.CancelledError, waiting)


# The other queues


@case
def shuffle_queue_gives_every_element_once_in_another_order(tf, session):
    queue = tf.RandomShuffleQueue(100, 10, [tf.int32, tf.int32], shapes=[[], []])
    with session() as sess:
        sess.run(queue.enqueue_many([tf.range(50), -tf.range(50)]))
        sess.run(queue.close())
        values, negated = np.concatenate(drain(tf, sess, queue.dequeue_up_to(8)), axis=1)
        return np.sort(values), bool((values == -negated).all()), values.tolist() != sorted(values)


@case
def shuffle_queue_holds_back_min_after_dequeue_until_closed(tf, session):
    queue = tf.RandomShuffleQueue(10, min_after_dequeue=3, dtypes=tf.int32, shapes=[[]])
    dequeue, close = queue.dequeue(), queue.close()
    with session() as sess:
        sess.run(queue.enqueue_many([tf.range(5)]))
        free = [sess.run(dequeue), sess.run(dequeue)]
        waiting = in_background(lambda: drain(tf, sess, dequeue))
        held = is_blocked(waiting), sess.run(queue.size())
        sess.run(close)
        return held, np.sort(free + waiting.result(PATIENCE))


@case
def shuffle_queue_with_a_seed_repeats_its_order(tf, session):
    queue = tf.RandomShuffleQueue(30, 0, tf.int32, shapes=[[]], seed=5)
    fill, batch = queue.enqueue_many([tf.range(30)]), queue.dequeue_many(30)

    def order():
        with session() as sess:
            sess.run(fill)
            return sess.run(batch).tolist()

    return order() == order()


@case
def padding_queue_pads_each_batch_to_its_longest(tf, session):
    queue = tf.PaddingFIFOQueue(5, [tf.int32, tf.string], shapes=[[None, None], [None]])
    batch = queue.dequeue_many(2)
    with session() as sess:
        for element in (([[1, 2, 3]], ["a"]), ([[4], [5]], ["b", "c"]), ([[6]], ["d"])):
            sess.run(queue.enqueue(element))
        return [static_shape(t) for t in batch], sess.run(batch), sess.run(queue.dequeue())


@case
def priority_queue_gives_the_lowest_number_first(tf, session):
    queue = tf.PriorityQueue(9, [tf.string], shapes=[[]])
    with session() as sess:
        sess.run(queue.enqueue_many([np.array([5, -1, 3], np.int64), ["five", "minus one", "three"]]))
        first = sess.run(queue.dequeue())
        sess.run(queue.enqueue([np.int64(4), "four"]))
        return first, sess.run(queue.dequeue_many(3))


# Coordinator and QueueRunner


@case
def coordinator_stops_its_threads(tf, session):
    coordinator = tf.train.Coordinator()
    threads = [threading.Thread(target=coordinator.wait_for_stop, daemon=True) for _ in range(3)]
    for thread in threads:
        thread.start()
    before = coordinator.should_stop(), coordinator.wait_for_stop(0.05)
    coordinator.request_stop()
    coordinator.join(threads)
    after = coordinator.should_stop(), coordinator.joined, [thread.is_alive() for thread in threads]
    coordinator.clear_stop()
    return before, after, coordinator.should_stop()


@case
def coordinator_join_raises_the_first_error_but_not_end_of_input(tf, session):
    failed, finished = tf.train.Coordinator(), tf.train.Coordinator()
    for error in (KeyError("first"), ValueError("second")):
        with failed.stop_on_exception():
            raise error
    finished.request_stop(tf.errors.OutOfRangeError(None, None, "end of input"))
    return failed.should_stop(), raises(KeyError, failed.join), finished.should_stop(), finished.join()


@case
def queue_runner_closes_its_queue_when_all_threads_run_dry(tf, session):
    source, sink = integers(tf, 20), integers(tf, 2)
    runner = tf.train.QueueRunner(sink, [sink.enqueue(source.dequeue() * 2)] * 3)
    dequeue, coordinator = sink.dequeue(), tf.train.Coordinator()
    with session() as sess:
        sess.run(source.enqueue_many([tf.range(12)]))
        sess.run(source.close())
        threads = runner.create_threads(sess, coord=coordinator, daemon=True, start=True)
        seen, stopped_by_itself = drain(tf, sess, dequeue), coordinator.should_stop()
        coordinator.request_stop()
        coordinator.join(threads)
        return np.sort(seen), stopped_by_itself


@case
def request_stop_frees_runners_blocked_on_a_full_queue(tf, session):
    queue = integers(tf, 2)
    tf.train.add_queue_runner(tf.train.QueueRunner(queue, [queue.enqueue(1)] * 2))
    batch, closed, coordinator = queue.dequeue_many(5), queue.is_closed(), tf.train.Coordinator()
    with session() as sess:
        threads = tf.train.start_queue_runners(coord=coordinator)
        seen = sess.run(batch)
        coordinator.request_stop()
        coordinator.join(threads, stop_grace_period_secs=PATIENCE)
        return seen, sess.run(closed), len(tf.get_collection(tf.GraphKeys.QUEUE_RUNNERS))


@case
def error_in_a_runner_ends_the_input_and_reaches_join(tf, session):
    batch = tf.train.batch([tf.gather([10, 20], counting_to(tf, 5))], 1)
    return raises(tf.errors.InvalidArgumentError, lambda: run_pipeline(tf, session, batch))


# Producers and batching


@case
def range_input_producer_repeats_for_num_epochs(tf, session):
    return np.array(run_pipeline(tf, session, tf.train.range_input_producer(3, num_epochs=2, shuffle=False).dequeue()))


@case
def string_input_producer_shuffles_within_each_epoch(tf, session):
    words = [f"w{n:02}" for n in range(20)]
    seen = [
        w.decode() for w in run_pipeline(tf, session, tf.train.string_input_producer(words, num_epochs=2).dequeue())
    ]
    return sorted(seen[:20]) == words, sorted(seen[20:]) == words, seen[:20] != seen[20:]


@case
def slice_input_producer_keeps_rows_together(tf, session):
    row = tf.train.slice_input_producer([[0, 1, 2], [[0.0, 0.5], [1.0, 1.5], [2.0, 2.5]]], num_epochs=1)
    return [static_shape(t) for t in row], sorted(run_pipeline(tf, session, row), key=lambda seen: seen[0])


@case
def num_epochs_needs_local_variables_initialized(tf, session):
    dequeue, coordinator = counting_to(tf, 3), tf.train.Coordinator()
    with session() as sess:
        threads = tf.train.start_queue_runners(sess, coordinator)
        return drain(tf, sess, dequeue), raises(tf.errors.FailedPreconditionError, lambda: coordinator.join(threads))


@case
def batch_drops_the_remainder_unless_allowed(tf, session):
    strict = tf.train.batch([counting_to(tf, 7)], 3)
    lenient = tf.train.batch([counting_to(tf, 7)], 3, allow_smaller_final_batch=True)
    with running(tf, session) as sess:
        return [(static_shape(batch), drain(tf, sess, batch)) for batch in (strict, lenient)]


@case
def batch_of_a_dict_with_enqueue_many(tf, session):
    n = counting_to(tf, 3)
    return run_pipeline(tf, session, tf.train.batch({"n": [n, n], "half": [0.0, 0.5]}, 3, enqueue_many=True))


@case
def batch_needs_known_shapes_or_dynamic_pad(tf, session):
    n = counting_to(tf, 4)
    sequence = tf.range(n) + 1
    refused = raises(ValueError, lambda: tf.train.batch([sequence], 2))
    return refused, run_pipeline(tf, session, tf.train.batch([n, sequence], 2, dynamic_pad=True))


@case
def shuffle_batch_gives_every_example_once(tf, session):
    batch = tf.train.shuffle_batch([counting_to(tf, 40)], 8, capacity=30, min_after_dequeue=15, num_threads=3)
    seen = np.array(run_pipeline(tf, session, batch))
    return seen.shape, np.sort(seen.ravel()), seen.ravel().tolist() != list(range(40))


@case
def batch_join_merges_its_sources(tf, session):
    sources = [[counting_to(tf, 4), "short"], [counting_to(tf, 7) + 100, "long"]]
    batches = run_pipeline(tf, session, tf.train.batch_join(sources, 4, allow_smaller_final_batch=True))
    return [len(numbers) for numbers, _ in batches], sorted((int(n), s) for batch in batches for n, s in zip(*batch))


# Readers and parsers


@case
def text_line_reader_skips_each_header_and_strips_line_ends(tf, session):
    with files_holding(b"header\r\none\r\n\r\ntwo\r\n", b"header\n", b"header\nno line end") as paths:
        key, line = tf.TextLineReader(skip_header_lines=1).read(once_each(tf, paths))
        seen = run_pipeline(tf, session, [key, line])
    return [line for _, line in seen], len({key for key, _ in seen})


@case
def csv_files_to_batches(tf, session):
    with files_holding(b"id,x,name\r\n1,0.5,ann\r\n2,,bob\r\n", b'id,x,name\n3,-1e2,"c, d"\n4,7,\n') as paths:
        _, line = tf.TextLineReader(skip_header_lines=1).read(once_each(tf, paths))
        return run_pipeline(tf, session, tf.train.batch(tf.decode_csv(line, [[0], [9.5], ["nobody"]]), 2))


@case
def decode_csv_quotes_delimiters_and_missing_values(tf, session):
    fetches = [
        tf.decode_csv(['"a ""b"", c", 3', ' spaced ,"4"', '"",'], [["blank"], [-1]]),
        tf.decode_csv('"a|NA|5', [[""], [1.5], [0]], field_delim="|", use_quote_delim=False, na_value="NA"),
        tf.decode_csv("1,skipped,3", [[0], tf.constant([0], tf.int64)], select_cols=[0, 2]),
    ]
    with session() as sess:
        return sess.run(fetches)


@case
def decode_csv_refuses_bad_records(tf, session):
    line = tf.placeholder(tf.string, [])
    fields = tf.decode_csv(line, [tf.constant([], tf.int32), [""]])
    lines = "1,fine", ",required", "1", "1,a,b", "1.5,a", '1,"open', '1,in"side'
    with session() as sess:
        return {text: raises(tf.errors.InvalidArgumentError, lambda: sess.run(fields, {line: text})) for text in lines}


@case
def fixed_length_records_and_decode_raw(tf, session):
    with files_holding(b"HD" + bytes(range(1, 9)) + b"F", b"HD\xff\xff\x00\x00F") as paths:
        _, record = tf.FixedLengthRecordReader(4, header_bytes=2, footer_bytes=1).read(once_each(tf, paths))
        views = tf.decode_raw(record, tf.uint8), tf.decode_raw(record, tf.int16), tf.decode_raw(record, tf.int16, False)
        return run_pipeline(tf, session, views)


@case
def whole_file_reader_gives_name_and_content(tf, session):
    with files_holding(b"two\nlines\x00", b"") as paths:
        seen = run_pipeline(tf, session, tf.WholeFileReader().read(once_each(tf, paths)))
        return [key.decode() for key, _ in seen] == paths, [content for _, content in seen]


@case
def reader_reports_a_missing_file(tf, session):
    with files_holding(b"") as (path,):
        _, line = tf.TextLineReader().read(once_each(tf, [path + ".missing"]))
        return raises(tf.errors.NotFoundError, lambda: run_pipeline(tf, session, line))


@case
def tfrecords_written_read_and_parsed(tf, session):
    features = {
        "label": tf.FixedLenFeature([], tf.int64),
        "weights": tf.FixedLenFeature([2], tf.float32),
        "word": tf.FixedLenFeature([], tf.string),
    }
    with files_holding(b"") as (path,):
        with tf.python_io.TFRecordWriter(path) as writer:
            writer.write(example(tf, -3, [0.5, 1.5], b"\x00\xff"))
            writer.write(example(tf, 2**40, [2.5, 3.5], b""))
        _, record = tf.TFRecordReader().read(once_each(tf, [path]))
        stored = [tf.train.Example.FromString(r).features.feature for r in tf.python_io.tf_record_iterator(path)]
        labels = [list(feature["label"].int64_list.value) for feature in stored]
        return labels, run_pipeline(tf, session, tf.parse_single_example(record, features))


@case
def parse_example_with_defaults_and_variable_lengths(tf, session):
    records = [example(tf, 1, [0.5], b"a"), example(tf, 2, [], b"b"), example(tf, 3, [1.5, 2.5], b"c")]
    features = {
        "label": tf.FixedLenFeature([1], tf.int64),
        "absent": tf.FixedLenFeature([2], tf.float32, default_value=[8.0, 9.0]),
        "weights": tf.VarLenFeature(tf.float32),
    }
    parsed = tf.parse_example(records, features)
    with session() as sess:
        got = sess.run(parsed)
        sparse = got.pop("weights")
        dense = sess.run(tf.sparse_tensor_to_dense(parsed["weights"]))
        return got, sparse.indices, sparse.values, sparse.dense_shape, dense


@case
def parse_single_example_refuses_what_does_not_fit(tf, session):
    def fails(name, shape, dtype, record=example(tf, 1, [0.5, 1.5], b"a")):
        parsed = tf.parse_single_example(record, {name: tf.FixedLenFeature(shape, dtype)})
        with session() as sess:
            return raises(tf.errors.InvalidArgumentError, lambda: sess.run(parsed))

    return {
        "missing": fails("absent", [], tf.int64),
        "length": fails("weights", [3], tf.float32),
        "dtype": fails("label", [], tf.float32),
        "not an Example": fails("label", [], tf.int64, b"plain text"),
    }
