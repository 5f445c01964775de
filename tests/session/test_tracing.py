"""Traced runs, and their timelines."""

import json
from collections import Counter
from xml.etree import ElementTree

import numpy as np
import pytest
from rayflow.python.client import timeline
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import rayflow as tf
from rayflow.kernels import probes

TRACE = tf.RunOptions(trace_level=tf.RunOptions.FULL_TRACE)


def traced(sess, fetches, feeds=None):
    metadata = tf.RunMetadata()
    return sess.run(fetches, feeds, TRACE, metadata), metadata


def events(metadata, phase, **options):
    trace = timeline.Timeline(metadata.step_stats).generate_chrome_trace_format(**options)
    return [event for event in json.loads(trace)["traceEvents"] if event["ph"] == phase]


def test_each_device_has_a_row_with_its_kernels_transfers_and_waits(two_devices):
    x = tf.placeholder(tf.float32, [16, 16])
    with tf.device("/cpu:0"):
        there = tf.matmul(x, x, name="there")

    def body(i, y):
        with tf.device("/cpu:1"):
            y = tf.tanh(y * 2, name="inner")
        with tf.device("/cpu:0"):
            return i + 1, tf.matmul(y, x, name="back")

    result, feeds = tf.while_loop(lambda i, y: i < 3, body, (0, there))[1], {x: np.eye(16)}
    with tf.Session(config=two_devices, recover=True) as sess:
        found, metadata = traced(sess, {"y": result}, feeds)
        assert (found["y"] == sess.run(result, feeds)).all()
    assert [row["args"]["name"][-5:] for row in events(metadata, "M")] == ["CPU:0", "CPU:1"]
    counts = Counter((event["pid"], event["cat"], event["name"]) for event in events(metadata, "X"))
    assert counts[0, "kernel", "MatMul"] == 4
    assert counts[1, "kernel", "Mul+Tanh"] == counts[1, "transfer", "send 1.0 KiB"] == 3
    assert counts[0, "wait", "receive 1.0 KiB"] == 3
    arrows = list(zip(events(metadata, "s"), events(metadata, "f"), strict=True))
    assert len(arrows) >= 6 and all(start["ts"] <= end["ts"] and start["pid"] != end["pid"] for start, end in arrows)
    assert not events(metadata, "s", show_dataflow=False)


def test_each_stage_of_a_pipeline_works_on_one_microbatch_while_the_other_has_the_next():
    """By the order within each row, which a busy machine cannot change."""
    x = tf.placeholder(tf.float32, [None, 16])
    loss = tf.reduce_mean(tf.layers.dense(tf.layers.dense(x, 16, tf.tanh), 16, tf.tanh))
    step = tf.parallel.minimize(tf.train.GradientDescentOptimizer(0.1), loss, [x], tf.parallel.Pipeline(2, 4))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        spans = sorted(events(traced(sess, step, {x: np.ones([64, 16])})[1], "X"), key=lambda span: span["ts"])
    letters = {"MatMul": "M", "send 1.0 KiB": "s", "receive 1.0 KiB": "r"}
    first, second = ("".join(letters.get(span["name"], "") for span in spans if span["pid"] == row) for row in (0, 1))
    # Backward, a weight's gradient waits until the next microbatch's gradient has been sent.
    assert (first, second) == ("Ms" * 4 + "rM" * 4, "rM" * 4 + "Ms" + "MsM" * 3 + "M")


def test_a_traced_run_is_a_run_like_any_other_and_the_rest_have_no_probes():
    count, noise = tf.Variable(0), tf.random_normal([3], seed=1)
    fetches = [tf.assign_add(count, 1), noise]
    with tf.Session() as plain, tf.Session() as sess:
        for each in (plain, sess):
            each.run(count.initializer)
        for step in range(4):
            metadata = tf.RunMetadata()
            found = sess.make_callable(fetches, accept_options=True)(
                options=TRACE, run_metadata=metadata if step % 2 else None
            )
            np.testing.assert_equal(found, plain.run(fetches))
            assert len(metadata.step_stats.dev_stats) == step % 2
        assert "_Record" not in sess._planner.plan(fetches, ()).programs[0].source
        assert traced(sess, tf.constant(3))[0] == 3


def test_a_wait_that_overlaps_other_work_gets_a_lane_of_its_own():
    first, second = tf.FIFOQueue(1, tf.int32), tf.FIFOQueue(1, tf.int32)
    fetches = [second.dequeue(), second.enqueue(first.dequeue()), first.enqueue(1)]
    found, metadata = traced(tf.Session(), fetches)
    spans = events(metadata, "X")
    assert found[0] == 1 and [span["cat"] for span in spans] == ["wait"] * 4
    for a in spans:
        assert not any(
            a["tid"] == b["tid"] and a["ts"] < b["ts"] < a["ts"] + a["dur"] < b["ts"] + b["dur"] for b in spans
        )


def test_memory_rises_and_falls_and_a_long_loop_is_cut_short(monkeypatch):
    monkeypatch.setattr(probes, "MAX_RECORDS", 50)
    x = tf.placeholder(tf.float32, [64, 64])
    y = tf.while_loop(lambda i, y: i < 100, lambda i, y: (i + 1, y + 1), (0, x @ x @ x))[1]
    _, metadata = traced(tf.Session(), tf.reduce_sum(y), {x: np.eye(64)})
    assert Counter(event["name"] for event in events(metadata, "X")).keys() >= {"While", "Sum"}
    assert len(events(metadata, "X")) == 52
    sizes = [event["args"]["bytes"] for event in events(metadata, "C", show_memory=True)]
    assert max(sizes) >= 2 * 64 * 64 * 4 and sizes[-1] == 0


def test_tensorboard_reads_the_trace_and_markup_stays_text(tmp_path):
    _, metadata = traced(tf.Session(), tf.random_normal([300, 300], name="a-->b"))
    with tf.summary.FileWriter(tmp_path) as writer:
        writer.add_run_metadata(metadata, "step 1")
    (device,) = EventAccumulator(str(tmp_path)).Reload().RunMetadata("step 1").step_stats.dev_stats
    assert device.node_stats[0].node_name.startswith("a-->b")
    device.device = device.node_stats[0].node_name = "<script>alert(1)</script>"
    metadata.step_stats.dev_stats[0].CopyFrom(device)
    picture = ElementTree.fromstring(tf.timeline.Timeline(metadata.step_stats)._repr_svg_())
    assert device.device in picture.itertext()
    assert not picture.findall(".//{*}script")
    with pytest.raises(TypeError, match="step_stats"):
        timeline.Timeline(metadata)
