"""What a job's checkpoints hold, and who gets it back. An exception stands for the process's death."""

import contextlib
import errno
import random
import threading

import numpy as np
import pytest

import rayflow as tf
from rayflow.ckpt import storage
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint
from rayflow.train.monitoring import saving


def from_dataset(first):
    return tf.data.make_one_shot_iterator(tf.data.Dataset.range(first, first + 20)).get_next()


def from_queue(first):
    names = tf.Variable(np.arange(first, first + 20), False, [tf.GraphKeys.LOCAL_VARIABLES])
    (item,) = tf.train.slice_input_producer([names], num_epochs=1, shuffle=False, capacity=4)
    return tf.train.batch([item], 1, capacity=3)[0]


def read(folder, count=None, source=from_dataset, first=0, trains=True, open_session=None):
    """The items that one process gets. It dies after `count`, and without that runs to the input's end."""
    with tf.Graph().as_default():
        item, step = source(first), tf.train.get_or_create_global_step()
        loss = tf.get_variable("w", []) * tf.cast(item, tf.float32)
        update = tf.train.GradientDescentOptimizer(0.1).minimize(loss, step) if trains else []
        if open_session is None:
            sess = tf.train.MonitoredTrainingSession(checkpoint_dir=folder, save_checkpoint_steps=4)
        else:
            sess = open_session()
        seen = []
        with contextlib.suppress(KeyboardInterrupt), sess:
            while len(seen) != count:
                seen.append(sess.run([item, update])[0])
            raise KeyboardInterrupt
        return seen


def third_sections(folder):
    return {path.stem: Checkpoint(str(path)[:-8]).names(Section.RESOURCES) for path in folder.glob("*.rayflow")}


@pytest.mark.parametrize("source", [from_dataset, from_queue])
def test_a_job_goes_on_until_it_ends_and_the_next_starts_afresh(tmp_path, source):
    assert read(tmp_path, 6, source) == [0, 1, 2, 3, 4, 5]
    assert read(tmp_path, 1, source) == [4]
    assert read(tmp_path, 13, source) == list(range(4, 17))
    assert third_sections(tmp_path)["model.ckpt-16"]
    assert read(tmp_path, None, source) == [16, 17, 18, 19]
    assert not any(third_sections(tmp_path).values())
    assert len(list(tmp_path.glob("*.safetensors"))) == len(third_sections(tmp_path)) == 5
    assert read(tmp_path, 2, source) == [0, 1]
    (tmp_path / "model.ckpt-20.rayflow").write_text("?")
    assert read(tmp_path, 2, source) == [0, 1]


@pytest.mark.parametrize("source", [from_dataset, from_queue])
def test_another_pipeline_starts_afresh_and_says_so(tmp_path, source, caplog):
    read(tmp_path, 6, source)
    assert read(tmp_path, 2, source, first=100) == [100, 101]
    assert "input starts afresh" in caplog.text


EVALUATIONS = {
    "singular": lambda folder: tf.train.SingularMonitoredSession(checkpoint_dir=folder),
    "creator": lambda folder: tf.train.MonitoredSession(tf.train.ChiefSessionCreator(checkpoint_dir=folder)),
    "no saves": lambda folder: tf.train.MonitoredTrainingSession(checkpoint_dir=folder, save_checkpoint_secs=None),
    "defaults": lambda folder: tf.train.MonitoredTrainingSession(checkpoint_dir=folder),
}


@pytest.mark.parametrize("kind", EVALUATIONS)
def test_evaluation_reads_its_own_input_and_leaves_the_job_alone(tmp_path, kind):
    read(tmp_path, 6)
    assert read(tmp_path, trains=False, open_session=lambda: EVALUATIONS[kind](tmp_path)) == list(range(20))
    assert read(tmp_path, 1) == [4]


def test_the_trainings_own_graph_gets_no_input_from_a_folder_that_it_does_not_save_to(tmp_path):
    def saving_elsewhere():
        hook = tf.train.CheckpointSaverHook(tmp_path / "other", save_steps=4)
        return tf.train.SingularMonitoredSession([hook], checkpoint_dir=tmp_path)

    read(tmp_path, 6)
    assert read(tmp_path, 1, open_session=saving_elsewhere) == [0]
    assert read(tmp_path, 1, open_session=lambda: EVALUATIONS["singular"](tmp_path)) == [0]


def test_an_initializer_keeps_its_meaning(tmp_path):
    def items(count, first=0, restart=False):
        with tf.Graph().as_default():
            start = tf.placeholder(tf.int64, [])
            iterator = tf.data.make_initializable_iterator(tf.data.Dataset.range(start, 99))
            fetches = [iterator.get_next(), tf.assign_add(tf.train.get_or_create_global_step(), 1)]
            scaffold = tf.train.Scaffold(local_init_op=iterator.initializer, local_init_feed_dict={start: first})
            options = {"checkpoint_dir": tmp_path, "scaffold": scaffold, "save_checkpoint_steps": 4}
            with contextlib.suppress(KeyboardInterrupt), tf.train.MonitoredTrainingSession(**options) as sess:
                if restart:
                    sess.run(iterator.initializer, {start: 70})
                seen = [sess.run(fetches)[0] for _ in range(count)]
                raise KeyboardInterrupt
        return seen

    assert [items(5)[-1], items(1), items(1, restart=True), items(1, first=50)] == [4, [4], [70], [50]]


@pytest.mark.parametrize("damaged", ["model.ckpt-8.rayflow", "*-8.*-00000.safetensors", "*-8.*-00001.safetensors"])
def test_a_damaged_checkpoint_is_named_and_the_one_before_is_taken(tmp_path, damaged, caplog):
    read(tmp_path, 9)
    next(tmp_path.glob(damaged)).write_text("?")
    assert read(tmp_path) == list(range(4, 20))
    assert "Cannot resume from" in caplog.text
    assert tf.train.load_variable(tmp_path, "global_step") == 20


def test_a_job_that_died_after_its_last_step_takes_no_other(tmp_path):
    advance = tf.assign_add(tf.train.get_or_create_global_step(), 1)

    def session():
        hooks = [tf.train.StopAtStepHook(last_step=2)]
        return tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, save_checkpoint_steps=2, hooks=hooks)

    with contextlib.suppress(KeyboardInterrupt), session() as sess:
        assert [sess.run(advance), sess.run(advance)] == [1, 2]
        raise KeyboardInterrupt
    with session() as sess:
        assert sess.should_stop()
    assert Checkpoint(tf.train.latest_checkpoint(tmp_path)).metadata == {}


def test_registered_state_comes_back_as_it_was_after_the_hooks(tmp_path):
    advance = tf.assign_add(tf.train.get_or_create_global_step(), 1)
    own = {"runs": 0, 3: (b"\xff", [None, float("inf"), 1 << 100, "é"]), "array": np.zeros(2), "scalar": np.int8(1)}
    generators = [np.random.default_rng(), np.random.RandomState(), random.Random(), np.random, random]
    for number, generator in enumerate(generators):
        tf.train.register_checkpoint_state(f"generator{number}", generator)
    restored = []
    tf.train.register_checkpoint_state("own", lambda: own, restored.append)

    class Counting(tf.train.SessionRunHook):
        def after_run(self, run_context, run_values):
            own["runs"] += 1

    def session():
        return tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path, save_checkpoint_steps=1, hooks=[Counting()])

    with contextlib.suppress(KeyboardInterrupt), session() as sess:
        sess.run(advance)
        saved, drawn = repr(own), [generator.random() for generator in generators]
        own["array"] += 1
        raise KeyboardInterrupt
    with session():
        assert (repr(restored[0]), [generator.random() for generator in generators]) == (saved, drawn)


def test_bad_registrations(tmp_path):
    tf.train.get_or_create_global_step()
    with pytest.raises(TypeError, match="two functions"):
        tf.train.register_checkpoint_state("a", lambda: 1)
    tf.train.register_checkpoint_state("a", lambda: {"f": print}, print)
    with pytest.raises(ValueError, match="already registered"):
        tf.train.register_checkpoint_state("a", np.random)
    with pytest.raises(TypeError, match="which a checkpoint cannot"):
        tf.train.MonitoredTrainingSession(checkpoint_dir=tmp_path)
    with tf.train.MonitoredTrainingSession(), pytest.raises(RuntimeError, match="before making"):
        tf.train.register_checkpoint_state("b", np.random)


class Listener(tf.train.CheckpointSaverListener):
    def __init__(self, folder):
        self.folder, self.calls = folder, []

    def before_save(self, session, step):
        self.calls.append(f"before {step}")

    def after_save(self, session, step):
        assert tf.train.load_variable(f"{self.folder}/model.ckpt-{step}", "global_step") == step
        self.calls.append(f"after {step}")
        return step == 2

    def end(self, session, step):
        self.calls.append(f"end {step}")


def listened_session(folder, steps):
    listener = Listener(folder)
    hook = tf.train.CheckpointSaverHook(folder, save_steps=steps, listeners=[listener])
    return tf.train.MonitoredSession(hooks=[hook]), listener.calls


def wait_for_writers():
    for thread in threading.enumerate():
        if thread.name == "rayflow-checkpoint":
            thread.join()


def test_training_goes_on_while_a_periodic_save_is_written(tmp_path, monkeypatch):
    advance = tf.assign_add(tf.train.get_or_create_global_step(), 1)
    sess, calls = listened_session(tmp_path, 2)
    write, disk_is_free = storage._write_synced, threading.Event()
    monkeypatch.setattr(storage, "_write_synced", lambda *args: disk_is_free.wait() and write(*args))
    with sess:
        assert [sess.run(advance) for _ in range(3)] == [1, 2, 3]
        assert calls == ["before 0", "after 0", "before 2"]
        disk_is_free.set()
        wait_for_writers()
        sess.run([])
        assert sess.should_stop()
    assert calls[3:] == ["after 2", "before 3", "after 3", "end 3"]


def test_a_periodic_save_that_fails_is_tried_again_and_the_last_is_an_error(tmp_path, monkeypatch, caplog):
    def fail(*args):
        raise OSError(errno.ENOSPC, "No space left on device")

    advance = tf.assign_add(tf.train.get_or_create_global_step(), 1)
    sess, calls = listened_session(tmp_path, 3)
    monkeypatch.setattr(saving, "RETRY_SECONDS", 0)
    with monkeypatch.context() as full_disk:
        full_disk.setattr(storage, "_write_synced", fail)
        assert [sess.run(advance) for _ in range(3)] == [1, 2, 3]
        wait_for_writers()
    assert "will be tried again" in caplog.text
    sess.run(advance)
    wait_for_writers()
    sess.run(advance)
    monkeypatch.setattr(storage, "_write_synced", fail)
    with pytest.raises(tf.errors.ResourceExhaustedError):
        sess.close()
    assert calls[2:] == ["before 3", "before 4", "after 4", "before 5"]
    assert tf.train.load_variable(tmp_path, "global_step") == 4
