"""Writing event files and reading them back."""

import shutil

import fsspec
import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rayflow as tf
from rayflow.summary import files, projections, projector


def point(value):
    return tf.Summary(value=[tf.Summary.Value(tag="x", simple_value=value)])


def steps_in(*paths):
    return [event.step for path in paths for event in tf.train.summary_iterator(path) if event.HasField("summary")]


def test_a_file_cut_anywhere_loads_up_to_the_cut_and_a_changed_one_is_refused(tmp_path):
    writer, sizes = tf.summary.FileWriter(tmp_path), []
    (path,) = tmp_path.iterdir()
    for step in range(3):
        writer.add_summary(point(step), np.int64(step))
        sizes.append(path.stat().st_size)  # Unflushed, as at a kill.
    whole = path.read_bytes()
    for cut in range(len(whole) + 1):
        path.write_bytes(whole[:cut])
        assert steps_in(path) == [step for step, size in enumerate(sizes) if size <= cut]
    path.write_bytes(whole[:-1])
    assert [event.step for event in EventAccumulator(str(tmp_path)).Reload().Scalars("x")] == [0, 1]
    path.write_bytes(whole[:-6] + b"?" + whole[-5:])
    with pytest.raises(tf.errors.DataLossError, match=path.name):
        steps_in(path)
    with pytest.raises(tf.errors.NotFoundError, match="nothing"):
        steps_in(tmp_path / "nothing")


def test_an_iterator_goes_on_with_what_is_added(tmp_path):
    writer = tf.summary.FileWriter(tmp_path)
    events = tf.train.summary_iterator(next(tmp_path.iterdir()))
    assert [event.file_version for event in events] == ["brain.Event:2"]
    writer.add_summary(point(1).SerializeToString(), 7)
    assert [event.step for event in events] == [7]


def test_a_closed_writer_warns_and_a_reopened_one_begins_a_later_file(tmp_path):
    with tf.summary.FileWriter(tmp_path / "deep" / "run", filename_suffix=".train") as writer:
        writer.add_summary(point(0), 1)
    with pytest.warns(UserWarning, match="closed FileWriter"):
        writer.add_summary(point(0), 2)
    writer.reopen()
    writer.add_summary(point(0), 3)
    assert [steps_in(path) for path in sorted(tmp_path.glob("deep/run/*.train"))] == [[1], [3]]


def test_the_cache_has_one_writer_for_a_folder_even_if_that_is_deleted(tmp_path):
    writer = tf.summary.FileWriterCache._get(tmp_path / "run")
    writer.flush()
    shutil.rmtree(tmp_path / "run")
    assert tf.summary.FileWriterCache.get(f"{tmp_path}/run/") is writer
    writer.add_summary(point(0), 1)
    tf.summary.FileWriterCache.clear()
    (path,) = (tmp_path / "run").iterdir()
    assert (next(tf.train.summary_iterator(path)).file_version, steps_in(path)) == ("brain.Event:2", [1])


def test_an_object_store_gets_the_events_in_parts_and_in_time(tmp_path, monkeypatch, eventually):
    monkeypatch.setattr(files, "PART_BYTES", 200)
    url = f"memory://{tmp_path.name}"
    writer = tf.summary.FileWriter(url, flush_secs=0.01)
    for step in range(20):
        writer.add_summary(point(step), step)

    def parts():
        return [f"memory://{path}" for path in sorted(fsspec.filesystem("memory").ls(url, detail=False))]

    eventually(lambda: steps_in(*parts()) == list(range(20)))
    assert len(parts()) > 1


def test_bad_arguments(tmp_path):
    writer = tf.summary.FileWriter(tmp_path)
    summary = tf.summary.scalar("x", 1)
    for call, message in [
        (lambda: writer.add_summary(summary), "what sess.run gives"),
        (lambda: writer.add_summary(None), "not None"),
        (lambda: writer.add_summary(point(1), tf.Variable(1)), "must be a number"),
        (lambda: writer.add_graph(tf.Session()), "not a Session"),
    ]:
        with pytest.raises(TypeError, match=message):
            call()
    with pytest.raises(ValueError, match="not a path"):
        tf.summary.FileWriter(tmp_path, filename_suffix="/../elsewhere")
    with pytest.raises(tf.errors.OpError, match="Cannot write events"):
        tf.summary.FileWriter(next(tmp_path.iterdir()))


def test_the_projector_gets_the_embeddings_of_the_last_checkpoint(tmp_path):
    table = tf.Variable(tf.eye(2, 3), name="table")
    config = projector.ProjectorConfig()
    config.embeddings.add(tensor_name=table.name, metadata_path="words.tsv")
    projector.visualize_embeddings(tf.summary.FileWriter(tmp_path), config)
    assert "tensor_path" not in (tmp_path / "projector_config.pbtxt").read_text()
    with tf.Session() as sess:
        sess.run(table.initializer)
        projector.visualize_embeddings(tmp_path, config)
        assert (tmp_path / "projector_tensor_0.tsv").read_text() == "1\t0\t0\n0\t1\t0\n"
        sess.run(table.assign(table * 0.5))
        tf.train.Saver().save(sess, tmp_path / "model")
    projections._refresh()
    assert (tmp_path / "projector_tensor_0.tsv").read_text() == "0.5\t0\t0\n0\t0.5\t0\n"
    assert 'tensor_path: "projector_tensor_0.tsv"' in (tmp_path / "projector_config.pbtxt").read_text()
