"""`Session.explain`."""

from xml.etree import ElementTree

import numpy as np
import pytest

import rayflow as tf


def test_it_tells_of_devices_transfers_and_rewrites_and_runs_nothing(two_devices, capsys):
    x = tf.placeholder(tf.float32, [None, 64], name="x")
    with tf.device("/cpu:0"):
        w = tf.Variable(tf.zeros([64, 32]), name="w")
        hidden = tf.matmul(x, w, name="hidden")
    with tf.device("/cpu:1"):
        y = tf.add(tf.tanh(hidden, name="one") * tf.sqrt(2.0, name="root"), tf.tanh(hidden, name="twin"), name="y")
    with tf.Session(config=two_devices) as sess:
        first, second = (device.name for device in sess.list_devices())
        found = sess.explain([y, w.initializer], {x: np.ones([128, 64])}, source=True)
        assert not sess.run(tf.is_variable_initialized(w))
    assert found.devices[first].variable_bytes == 64 * 32 * 4
    assert found.devices[second].peak_bytes >= 128 * 32 * 4
    assert [tuple(transfer) for transfer in found.transfers] == [("hidden", first, second, 128 * 32 * 4, False)]
    assert ("root" in found.folded, found.shared, found.fused) == (True, ["twin"], [["one", "mul", "y"]])
    printed = capsys.readouterr().out
    assert printed == f"{found}\n" and printed.count("def run(") == 2
    assert "CPU:0 -> CPU:1: 16.0 KiB in 1 transfer" in printed and "leaves open counts as 128" in printed
    assert {"hidden", "16.0 KiB", "CPU:1"} <= set(ElementTree.fromstring(found._repr_svg_()).itertext())


def test_the_prediction_comes_to_rest_on_a_trace():
    x = tf.placeholder(tf.float32, [8, 8])
    y, sess, metadata = tf.matmul(x, x), tf.Session(), tf.RunMetadata()
    assert not sess.explain(y, [x]).is_measured
    sess.run(y, {x: np.eye(8)}, tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE), metadata)
    (span,) = metadata.step_stats.dev_stats[0].node_stats
    assert sess.explain(y, [x]).predicted_seconds == pytest.approx(span.all_end_rel_micros / 1e6, abs=2e-6)


def test_a_large_graph_is_summarized_by_scope():
    y = x = tf.placeholder(tf.float32, [])
    for index in range(1000):
        with tf.name_scope("encoder" if index < 600 else "decoder"):
            y = tf.sin(tf.cos(y))
    found = tf.Session().explain(y, [x])
    (use,) = found.devices.values()
    assert use.scopes == {"encoder/Cos*": 600, "encoder/Sin*": 600, "decoder/Cos*": 400, "decoder/Sin*": 400}
    for name in map("".join, zip("abcdefghijklmnopqrstuvwxyz" * 2, "a" * 26 + "b" * 26, strict=True)):
        y = tf.sin(y, name=name)
    assert len(str(tf.Session().explain(y, [x])).splitlines()) < 35


def test_numbered_scopes_keep_their_names_if_they_are_few():
    y = x = tf.placeholder(tf.float32, [])
    for index in range(5):
        with tf.name_scope(f"block{index}"):
            for _ in range(10):
                y = tf.sin(y)
    (use,) = tf.Session().explain(y, [x]).devices.values()
    assert use.scopes == {f"block{index}": 10 for index in range(5)}


def test_markup_stays_text_and_an_empty_step_is_explained():
    found = tf.Session().explain(tf.random_normal([], name="a-->b"))
    assert any(text.startswith("a-->b") for text in ElementTree.fromstring(found._repr_svg_()).itertext())
    assert "-->" not in found._repr_svg_()
    assert ElementTree.fromstring(tf.Session().explain([])._repr_svg_()).tag.endswith("svg")
