"""Saves from devices that are actors."""

import os
import signal
import sys

import pytest

import rayflow as tf
from rayflow.ckpt import snapshots, storage


@pytest.fixture
def sess():
    for index in range(2):
        with tf.device(f"/cpu:{index}"):
            tf.Variable([index, 5], name=f"v{index}")
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2}), recover=True) as sess:
        sess.run(tf.global_variables_initializer())
        yield sess


def saved_values(path):
    return [tf.train.load_variable(path, f"v{index}").tolist() for index in range(2)]


@pytest.mark.parametrize("visible", [True, False])
def test_devices_write_their_own_shards_if_they_see_the_folder(sess, tmp_path, monkeypatch, visible):
    # Each process has its own folder in memory, as each node has its own disk.
    folder = str(tmp_path) if visible else f"memory://{tmp_path.name}"
    write, by_driver = storage.Folder.write, []
    monkeypatch.setattr(storage.Folder, "write", lambda *args: by_driver.append(args[1]) or write(*args))
    saver = tf.train.Saver()
    path = saver.save(sess, f"{folder}/model")
    assert sum(name.endswith(".safetensors") for name in by_driver) == (0 if visible else 2)
    assert len(storage.open_folder(folder).files()) == 5  # Two shards, the index, the graph and the list.
    sess.run([variable.assign([9, 9]) for variable in tf.global_variables()])
    saver.restore(sess, path)
    assert [value.tolist() for value in sess.run(tf.global_variables())] == saved_values(path) == [[0, 5], [1, 5]]


def test_a_save_that_one_device_refuses_leaves_nothing(sess, tmp_path):
    with tf.device("/cpu:1"):
        tf.Variable(1, name="late")
    with pytest.raises(tf.errors.FailedPreconditionError, match="late"):
        tf.train.Saver().save(sess, tmp_path / "model")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.skipif(sys.platform == "win32", reason="SIGKILL")
def test_a_save_that_loses_a_device_is_made_again(sess, tmp_path, monkeypatch):
    write, victims = snapshots.Snapshot.write, [sess.list_devices()[1].pid]

    def kill_and_write(snapshot, prefix):
        while victims:
            os.kill(victims.pop(), signal.SIGKILL)
        write(snapshot, prefix)

    monkeypatch.setattr(snapshots.Snapshot, "write", kill_and_write)
    assert saved_values(tf.train.Saver().save(sess, tmp_path / "model")) == [[0, 5], [1, 5]]
