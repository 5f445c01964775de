"""Models that TensorFlow saved must predict and go on training as they did there. files/make.py wrote them."""

import gzip
import json
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf

FILES = Path(__file__).parent / "files"
ANSWERS = json.loads((FILES / "answers.json").read_text())
X = np.random.RandomState(0).uniform(-1, 1, (4, 6, 3)).astype(np.float32)
SAVED = [path.name.removesuffix(".meta.gz") for path in sorted(FILES.glob("*.meta.gz"))]


def message(kind, name):
    return kind.FromString(gzip.decompress((FILES / name).read_bytes()))


def meta_graph(model):
    return message(tf.MetaGraphDef, f"{model}.meta.gz")


def assert_trains_as_recorded(model, saver):
    with tf.Session() as sess:
        saver.restore(sess, FILES / model)
        coordinator = tf.train.Coordinator()
        threads = tf.train.start_queue_runners(sess, coordinator)
        for step, expected in enumerate(ANSWERS[model]):
            if step:
                sess.run("train", {"x:0": X})
            np.testing.assert_allclose(sess.run("y:0", {"x:0": X}), expected, rtol=1e-4, atol=1e-5)
        coordinator.request_stop()
        coordinator.join(threads)


@pytest.mark.parametrize("model", SAVED)
def test_a_saved_model_predicts_and_trains(model):
    assert_trains_as_recorded(model, tf.train.import_meta_graph(meta_graph(model)))


@pytest.mark.parametrize("model", ["dynamic_rnn", "resource_batch_norm", "input_pipeline"])
def test_an_imported_model_can_be_exported_again(model):
    with tf.Graph().as_default():
        again = tf.train.import_meta_graph(meta_graph(model)).export_meta_graph()
    assert_trains_as_recorded(model, tf.train.import_meta_graph(again))


@pytest.mark.parametrize("order", [list, reversed])
def test_frozen_loops_and_conds_can_be_differentiated_whatever_the_order_of_their_nodes(order):
    frozen = message(tf.GraphDef, "frozen_nested_control_flow.pb.gz")
    x, y = tf.import_graph_def(tf.GraphDef(node=order(frozen.node)), return_elements=["x:0", "y:0"])
    with tf.Session() as sess:
        results = sess.run([y, tf.gradients(y, x)[0]], {x: X})
    for got, expected in zip(results, ANSWERS["frozen_nested_control_flow"], strict=True):
        np.testing.assert_allclose(got, expected, rtol=1e-4, atol=1e-5)


def test_a_new_optimizer_trains_through_an_imported_loop():
    saver = tf.train.import_meta_graph(meta_graph("nested_control_flow"))
    y = tf.get_default_graph().get_tensor_by_name("y:0")
    step = tf.train.GradientDescentOptimizer(0.1).minimize(tf.reduce_mean(tf.square(y - 1)))
    with tf.Session() as sess:
        saver.restore(sess, FILES / "nested_control_flow")
        sess.run(step, {"x:0": X})
        np.testing.assert_allclose(sess.run(y, {"x:0": X}), ANSWERS["nested_control_flow"][1], rtol=1e-4, atol=1e-5)


def test_a_model_under_a_scope_restores_from_its_own_names():
    saver = tf.train.import_meta_graph(meta_graph("three_optimizers"), import_scope="teacher")
    assert all(variable.name.startswith("teacher/") for variable in tf.global_variables())
    with tf.Session() as sess:
        saver.restore(sess, FILES / "three_optimizers")
        got = sess.run("teacher/y:0", {"teacher/x:0": X})
    np.testing.assert_allclose(got, ANSWERS["three_optimizers"][0], rtol=1e-4, atol=1e-5)


def test_what_cannot_run_is_announced_and_fails_only_if_it_is_needed(caplog):
    tf.train.import_meta_graph(meta_graph("input_pipeline"))
    assert "PyFunc" in caplog.text
    assert "RangeDataset" in caplog.text
    assert "SaveV2" not in caplog.text
    with tf.Session() as sess:
        with pytest.raises(tf.errors.UnimplementedError, match="rayflow lacks TensorFlow's op PyFunc"):
            sess.run("unavailable:0")
        assert sess.run("unavailable:0", {"PyFunc:0": 4}) == 4


@pytest.mark.parametrize("name", ["single.ckpt", "sharded.ckpt-?????-of-00002"])
def test_checkpoints_from_before_1_0(name):
    reader = tf.train.load_checkpoint(FILES / name)
    np.testing.assert_array_equal(reader.get_tensor("table"), np.arange(400.0).reshape(100, 4))
    np.testing.assert_array_equal(reader.get_tensor("conv/weights"), X)
    assert reader.get_tensor("global_step") == -7
    assert reader.get_tensor("half").tolist() == [0.5, -2]
    assert reader.get_tensor("flags").tolist() == [True, False]
    assert reader.get_tensor("words").tolist() == [b"", b"word"]
