"""Savers that are killed, or that race each other, in real processes."""

import random
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf
from rayflow.ckpt import storage, writing


def start_saving(folder, naming, first, count):
    script = Path(__file__).with_name("saving_process.py")
    command = [sys.executable, script, f"{folder}/model", naming, str(first), str(count)]
    return subprocess.Popen(command, stdout=subprocess.PIPE, text=True)


def restored_step(path):
    """The step of a checkpoint, after checking that all its shards are of that one save."""
    with tf.Graph().as_default(), tf.Session() as sess:
        step = tf.get_variable("step", [], tf.int32)
        parts = [tf.get_variable(f"part{index}", [200_000], tf.int32) for index in range(3)]
        tf.train.Saver().restore(sess, path)
        step, parts = sess.run([step, parts])
    assert np.all(np.array(parts) == step)
    return step


def assert_sweeping_leaves_whole_checkpoints_alone(folder, monkeypatch):
    monkeypatch.setattr(writing, "LEFTOVER_SECONDS", -1000)
    writing.sweep(str(folder))
    names = storage.open_folder(folder).files()
    steps = [restored_step(f"{folder}/{name.removesuffix('.rayflow')}") for name in names if name.endswith(".rayflow")]
    graphs = [name for name in names if name.endswith(".meta")]  # Each is written once its checkpoint is whole.
    assert all(name.removesuffix(".meta") + ".rayflow" in names for name in graphs)
    assert len(names) - len(graphs) == 5 * len(steps) + 1  # An index and four shards each, and the list.


def test_a_killed_save_leaves_the_latest_checkpoint_whole(folder, monkeypatch, kills=3):
    rng = random.Random(0)
    for kill in range(kills):
        with start_saving(folder, ["numbered", "overwriting"][kill % 2], 10_000 * kill, 10_000) as process:
            try:
                process.stdout.readline()
                started = time.monotonic()
                reported = [process.stdout.readline()]
                time.sleep(rng.uniform(0, 2) * (time.monotonic() - started))
            finally:
                process.kill()
            reported += process.stdout.readlines()
        assert restored_step(tf.train.latest_checkpoint(folder)) - int(reported[-1]) in (0, 1)
    assert_sweeping_leaves_whole_checkpoints_alone(folder, monkeypatch)


@pytest.mark.parametrize("naming", ["numbered", "overwriting"])
def test_two_savers_and_a_reader_at_once(tmp_path, naming, monkeypatch):
    # In step with each other where the names are numbered, so that each deletes what the other lists.
    firsts = [0, 0 if naming == "numbered" else 1000]
    with start_saving(tmp_path, naming, firsts[0], 40) as one, start_saving(tmp_path, naming, firsts[1], 40) as other:
        one.stdout.readline()
        while naming == "overwriting" and None in (one.poll(), other.poll()):
            restored_step(tmp_path / "model")
        assert (one.wait(), other.wait()) == (0, 0)
    assert_sweeping_leaves_whole_checkpoints_alone(tmp_path, monkeypatch)
    assert restored_step(tf.train.latest_checkpoint(tmp_path)) in (39, 1039)
