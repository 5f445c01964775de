import gzip
import os

import pytest

import rayflow as tf
from rayflow.kernels.records.tfrecords import framed

RECORDS = [b"aa", b"bb", b"cc"]
TFRECORDS = b"".join(map(framed, RECORDS))
KINDS = {
    "text": (lambda: tf.TextLineReader(1), b"header\naa\nbb\ncc", [2, 3, 4]),
    "fixed": (lambda: tf.FixedLengthRecordReader(2, 1, 1), b"HaabbccF", [0, 1, 2]),
    "tfrecord": (tf.TFRecordReader, TFRECORDS, [0, 18, 36]),
    "gzip": (lambda: tf.TFRecordReader(options="GZIP"), gzip.compress(TFRECORDS), [0, 18, 36]),
}


def queue_of(sess, *paths):
    queue = tf.FIFOQueue(9, tf.string, [[]])
    sess.run(queue.enqueue_many([[os.fspath(path) for path in paths]]))
    sess.run(queue.close())
    return queue


@pytest.fixture
def path(tmp_path):
    return tmp_path / "file"


@pytest.mark.parametrize("kind", KINDS)
def test_a_restored_reader_goes_on_from_the_same_record(path, kind):
    new_reader, content, numbers = KINDS[kind]
    path.write_bytes(content)
    reader = new_reader()
    with tf.Session() as sess, tf.Session() as other:
        queue = queue_of(sess, path, path)
        ops = [reader.reader_ref.op, queue.queue_ref.op]
        sess.run(reader.read(queue))
        other._restore(dict(zip(ops, sess._snapshot(ops), strict=True)))
        rest = reader.read_up_to(queue, 10)
        for session in sess, other:
            keys, values = session.run(rest)
            assert keys.tolist() == [f"{path}:{number}".encode() for number in numbers[1:]]
            assert values.tolist() == RECORDS[1:]
            assert session.run(rest).values.tolist() == RECORDS
            assert session.run([reader.num_records_produced(), reader.num_work_units_completed()]) == [6, 2]


def test_state_can_be_serialized_restored_and_reset():
    reader = tf.IdentityReader()
    with tf.Session() as sess:
        read, produced = reader.read(queue_of(sess, "a", "b")), reader.num_records_produced()
        assert sess.run(read) == (b"a", b"a")
        state = sess.run(reader.serialize_state())
        sess.run(reader.reset())
        assert sess.run(produced) == 0
        sess.run(reader.restore_state(state))
        assert sess.run(produced) == 1
        with pytest.raises(tf.errors.InvalidArgumentError, match="serialize_state"):
            sess.run(reader.restore_state(state[:-1]))


def test_a_damaged_file_gives_its_good_records_then_an_error_then_the_next_file(tmp_path):
    (tmp_path / "bad").write_bytes(TFRECORDS[:-1])
    (tmp_path / "good").write_bytes(TFRECORDS)
    with tf.Session() as sess:
        _, values = tf.TFRecordReader().read_up_to(queue_of(sess, tmp_path / "bad", tmp_path / "good"), 10)
        assert sess.run(values).tolist() == RECORDS[:2]
        with pytest.raises(tf.errors.DataLossError, match="bad at offset 36"):
            sess.run(values)
        assert sess.run(values).tolist() == RECORDS


def test_a_reader_needs_a_queue_of_strings():
    with pytest.raises(TypeError, match="string_input_producer"):
        tf.TextLineReader().read(["file.csv"])
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match="queue of strings"):
        sess.run(tf.TextLineReader().read(tf.FIFOQueue(1, tf.int32)))


@pytest.mark.parametrize("prefix", ["", "memory://"])
def test_files_are_written_matched_and_read(tmp_path, prefix):
    folder = f"{prefix}{tmp_path.as_posix()}/new"
    with tf.Session() as sess:
        sess.run([tf.write_file(f"{folder}/{name}", name) for name in ("b.txt", "a.txt", "c.csv")])
        names = tf.train.match_filenames_once(f"{folder}/*.txt")
        sess.run(tf.local_variables_initializer())
        assert [sess.run(tf.read_file(name)) for name in sess.run(names)] == [b"a.txt", b"b.txt"]
