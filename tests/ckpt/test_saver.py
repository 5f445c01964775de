import os
import shutil
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf
from rayflow.ckpt import listing, storage, writing
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint
from rayflow.ckpt.snapshots import Rest


def initialized_session():
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return sess


def names(paths):
    return [os.path.basename(path) for path in paths]


def checkpoints_in(folder):
    return sorted(name[:-8] for name in storage.open_folder(folder).files() if name.endswith(".rayflow"))


def flip_last_byte(path):
    content = path.read_bytes()
    path.write_bytes(content[:-1] + bytes([content[-1] ^ 1]))


def test_50_steps_and_50_more_equal_100_with_dropout(tmp_path):
    def train(steps, start=None):
        with tf.Graph().as_default():
            tf.set_random_seed(1)
            w = tf.get_variable("w", [64])
            update = tf.train.AdamOptimizer(0.01).minimize(tf.reduce_sum(tf.square(tf.nn.dropout(w, 0.5) - 1)))
            saver = tf.train.Saver()
            with initialized_session() as sess:
                sess.graph.finalize()
                if start:
                    saver.restore(sess, start)
                for _ in range(steps):
                    sess.run(update)
                return saver.save(sess, tmp_path / "model"), sess.run(w).tobytes()

    assert train(50, train(50)[0])[1] == train(100)[1]


def test_counts_are_saved_without_a_var_list_and_restored_with_any(tmp_path):
    v, draw = tf.Variable(1), tf.random_uniform([], seed=1)
    with initialized_session() as sess:
        default, explicit = tf.train.Saver().save(sess, tmp_path / "a"), tf.train.Saver([v]).save(sess, tmp_path / "b")
        first = sess.run(draw)
        tf.train.Saver().restore(sess, explicit)
        assert sess.run(draw) != first
        tf.train.Saver([v]).restore(sess, default)
        assert sess.run(draw) == first


def test_a_refused_restore_changes_nothing(tmp_path):
    a, b, draw = tf.Variable([1.0], name="a"), tf.Variable([2.0], name="b"), tf.random_uniform([], seed=1)
    wider, saver = tf.Variable([0.0, 0.0], collections=[]), tf.train.Saver()
    with initialized_session() as sess:
        path = saver.save(sess, tmp_path / "model")
        a.load([5.0], sess)
        first = sess.run(draw)
        with pytest.raises(tf.errors.NotFoundError, match="Key c not found"):
            tf.train.Saver({"a": a, "c": b}).restore(sess, path)
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            tf.train.Saver({"a": a, "b": wider}, reshape=True).restore(sess, path)
        (shard,) = tmp_path.glob("*.safetensors")
        flip_last_byte(shard)
        with pytest.raises(tf.errors.DataLossError, match=shard.name):
            saver.restore(sess, path)
        assert sess.run(a) == [5]
        assert sess.run(draw) != first


def test_max_to_keep_and_the_list(folder):
    v, saver = tf.Variable(0, name="v"), tf.train.Saver(max_to_keep=2, pad_step_number=True)
    assert tf.train.latest_checkpoint(folder) is None
    with initialized_session() as sess:
        for step in (1, 2, 3, 2):
            v.load(step, sess)
            saver.save(sess, f"{folder}/m", np.int64(step))
        assert tf.train.get_checkpoint_state(folder).all_model_checkpoint_paths == saver.last_checkpoints
        assert names(saver.last_checkpoints) == ["m-00000003", "m-00000002"]
        assert len(storage.open_folder(folder).files()) == 7
        saver.save(sess, f"{folder}/unlisted", write_state=False)
        tf.train.Saver().save(sess, f"{folder}/best", latest_filename="bests")
    assert tf.train.latest_checkpoint(folder) == f"{folder}/m-00000002"
    assert tf.train.latest_checkpoint(folder, "bests") == f"{folder}/best"
    assert tf.train.load_variable(folder, "v") == tf.train.load_variable(f"{folder}/unlisted", "v") == 2
    assert tf.train.checkpoint_exists(f"{folder}/m-*")
    tf.train.remove_checkpoint(f"{folder}/m-00000002")
    assert tf.train.latest_checkpoint(folder) is None


def test_recovered_checkpoints_count_however_their_paths_are_spelled(tmp_path, monkeypatch):
    tf.Variable(0)
    monkeypatch.chdir(tmp_path)
    with initialized_session() as sess:
        path = tf.train.Saver().save(sess, "model", 1)
        saver = tf.train.Saver(max_to_keep=1)
        saver.recover_last_checkpoints([path, "model-0"])
        saver.save(sess, f"{tmp_path}//model", 1)
        assert checkpoints_in(tmp_path) == ["model-1"]
        saver.save(sess, "./model", 2)
        assert checkpoints_in(tmp_path) == ["model-2"]


def test_keep_checkpoint_every_n_hours(tmp_path, monkeypatch):
    tf.Variable(0)
    saver, start = tf.train.Saver(max_to_keep=1, keep_checkpoint_every_n_hours=1), time.time()
    with initialized_session() as sess:
        for minutes in (10, 50, 70, 90, 130, 140, 150):
            monkeypatch.setattr(time, "time", lambda minutes=minutes: start + 60 * minutes)
            saver.save(sess, tmp_path / "m", minutes)
    assert checkpoints_in(tmp_path) == ["m-130", "m-150", "m-70"]


def test_tensorflows_files_are_left_alone(tmp_path):
    theirs = {name: os.urandom(8) for name in ("checkpoint", "m-1.index", "m-1.data-00000-of-00001", "m-1.meta")}
    for name, content in theirs.items():
        (tmp_path / name).write_bytes(content)
    tf.Variable(0)
    saver = tf.train.Saver(max_to_keep=1)
    with initialized_session() as sess:
        saver.save(sess, tmp_path / "m", 1)
        saver.save(sess, tmp_path / "m", 2)
        with pytest.raises(tf.errors.DataLossError, match=r"m-1\.index"):
            saver.restore(sess, tmp_path / "m-1")
    assert {name: (tmp_path / name).read_bytes() for name in theirs} == theirs


def test_a_path_that_ends_in_a_slash_opens_after_a_move(tmp_path):
    v = tf.Variable(3)
    with initialized_session() as sess:
        tf.train.Saver().save(sess, f"{tmp_path}/here/")
    shutil.move(tmp_path / "here", tmp_path / "there")
    with tf.Session() as sess:
        tf.train.Saver().restore(sess, tf.train.latest_checkpoint(tmp_path / "there"))
        assert sess.run(v) == 3


def test_a_variable_of_unknown_shape_takes_the_saved_one(tmp_path):
    v = tf.Variable([1], validate_shape=False)
    with initialized_session() as sess:
        sess.run(tf.assign(v, [1, 2, 3], validate_shape=False))
        path = tf.train.Saver().save(sess, tmp_path / "model")
        sess.run(v.initializer)
        tf.train.Saver([v.graph.get_tensor_by_name(v.name)]).restore(sess, path)
        assert sess.run(v).tolist() == [1, 2, 3]


def test_a_snapshot_is_written_later_and_its_third_section_can_be_dropped(tmp_path):
    v, local = tf.Variable([1], name="v"), tf.Variable(2, collections=[], name="local")
    saver, path = tf.train.Saver(), f"{tmp_path}/model"
    with initialized_session() as sess:
        sess.run(local.initializer)
        with saver._snapshot(sess, Rest([], {"own:": {"n": np.array(7)}}, {"seed": 5})) as snapshot:
            sess.run([tf.assign_add(v, [10]), tf.assign_add(local, 10)])
            writer = threading.Thread(target=saver._write, args=(snapshot, path))
            writer.start()
            writer.join()
        opened = Checkpoint(path)
        assert opened.metadata == {"seed": 5}
        assert opened.read_states(Section.RESOURCES, ["local", "own:"]) == {"local": {"value": 2}, "own:": {"n": 7}}
        assert tf.train.list_variables(tmp_path) == [("v", [1])]
        writing.drop_third_sections([path])
        assert (Checkpoint(path).metadata, len(list(tmp_path.glob("*.safetensors")))) == ({}, 1)
        saver.restore(sess, path)
        assert sess.run([v[0], local]) == [1, 12]


def test_resuming_says_what_is_damaged_and_takes_the_one_before(tmp_path, caplog):
    v = tf.Variable(0)
    with initialized_session() as sess:

        def resume():
            return listing.resume(tmp_path, lambda path: (saver._restore(sess, path), sess.run(v))[1])

        assert resume() is None
        for steps in ([1, 2], [3, 4, 5]):  # Two runs of a job.
            saver = tf.train.Saver()
            for step in steps:
                v.load(step, sess)
                saver.save(sess, tmp_path / "m", step)
        assert resume() == 5
        flip_last_byte(next(tmp_path.glob("m-5.*.safetensors")))
        next(tmp_path.glob("m-4.*.safetensors")).unlink()
        flip_last_byte(tmp_path / "m-3.rayflow")
        assert resume() == 2
        assert [f"m-{step}" in record.message for step, record in zip("543", caplog.records, strict=True)] == [True] * 3
        (tmp_path / "checkpoint.rayflow.json").write_text("{")
        assert resume() == 2
        for step in (1, 2):
            tf.train.remove_checkpoint(tmp_path / f"m-{step}")
        with pytest.raises(tf.errors.DataLossError, match="is damaged"):
            resume()


def test_the_latest_is_found_when_a_slower_saver_lists_one_that_a_faster_deleted(tmp_path):
    tf.Variable(0)
    with initialized_session() as sess:
        path = tf.train.Saver().save(sess, tmp_path / "m", 10)
    tf.train.update_checkpoint_state(tmp_path, "m-9")
    assert list(tf.train.checkpoints_iterator(tmp_path, timeout=0)) == [path]


def test_bad_arguments(tmp_path):
    deferred, empty = tf.train.Saver(defer_build=True), tf.train.Saver(allow_empty=True)
    v, w = tf.Variable(0), tf.Variable(0)
    for var_list in ([v, v], {"a": v, "b": v}, {"a": [v, w]}):
        with pytest.raises(ValueError):
            tf.train.Saver(var_list)
    for var_list in (v, [tf.constant(1)], {1: v}):
        with pytest.raises(TypeError):
            tf.train.Saver(var_list)
    with initialized_session() as sess:
        assert empty.save(sess, tmp_path / "m") is None
        with pytest.raises(RuntimeError, match="build"):
            deferred.save(sess, tmp_path / "m")
        deferred.build()
        with pytest.raises(TypeError, match="Session"):
            deferred.save(None, tmp_path / "m")
        with pytest.raises(ValueError, match="path components"):
            deferred.save(sess, tmp_path / "m", latest_filename="../list")
        with pytest.raises(ValueError, match="Parent directory"):
            deferred.save(sess, tmp_path / "two" / "deep" / "m")
    with pytest.raises(ValueError, match="directory"):
        tf.train.list_variables(tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_init_from_checkpoint_with_partitions_and_dependent_variables():
    released = Path(__file__).with_name("version_1")
    with tf.variable_scope("new"):
        table = tf.get_variable("table", [3, 2], partitioner=tf.fixed_size_partitioner(2, axis=1))
        unrelated = tf.Variable(4)
    step, named = tf.get_variable("step", [], tf.int64), tf.get_variable("named", [3, 2])
    tf.train.init_from_checkpoint(released, {"/": "new/", "global_step": step, "table": "named"})
    later = tf.Variable(step.initialized_value() + 1)
    with pytest.raises(ValueError, match="dtype"):
        tf.train.init_from_checkpoint(released, {"global_step": unrelated})
    with pytest.raises(ValueError, match="nowhere"):
        tf.train.init_from_checkpoint(released, {"table": "nowhere"})
    with initialized_session() as sess:
        assert np.hstack(sess.run(list(table))).tolist() == sess.run(named).tolist() == [[0, 1], [2, 3], [4, 5]]
        assert sess.run([step, later, unrelated]) == [7, 8, 4]
