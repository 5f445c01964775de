"""The summary ops. Tags, buckets and sound bytes are TensorFlow 2.22's."""

import io

import numpy as np
import pytest
from PIL import Image

import rayflow as tf


def values_of(summary, feeds=None, config=None):
    with tf.Session(config=config) as sess:
        return tf.Summary.FromString(sess.run(summary, feeds)).value


def test_tags_follow_scopes_and_families_and_hold_no_markup():
    with tf.name_scope("outer"):
        made = [tf.summary.scalar("a b:c", 1.0, family="fam"), tf.summary.scalar("/lead", 1)]
    made.append(tf.summary.scalar("loss<b>é", 2.5))
    assert [summary.op.name for summary in made] == ["outer/fam/a_b_c", "outer/lead", "loss_b__"]
    assert [value.tag for value in values_of(tf.summary.merge_all())] == [
        "fam/outer/fam/a_b_c",
        "outer/lead",
        "loss_b__",
    ]
    assert [value.tag for value in values_of(tf.summary.merge_all(scope="outer/l"))] == ["outer/lead"]


def test_a_histogram_has_tensorflows_buckets():
    (value,) = values_of(tf.summary.histogram("h", [-2.0, 0, 0.5, 0.5, 1e30]))
    limits = [-2.1628190051144287, -1.9661990955585713, 0, 1e-12, 0.47069243095356195, 0.51776167404891815]
    assert list(value.histo.bucket_limit) == [*limits, 9.9207756218597835e19, 1.7976931348623157e308]
    assert list(value.histo.bucket) == [0, 1, 0, 1, 0, 2, 0, 1]
    (empty,) = values_of(tf.summary.histogram("empty", tf.zeros([0])))
    assert (empty.histo.num, list(empty.histo.bucket)) == (0, [0])


@pytest.mark.parametrize(
    "pixels, expected",
    [
        ([0, 0.3, 1, 2], [0, 38, 127, 255]),
        ([-1, 0.3, 1, -2], [64, 147, 191, 1]),
        ([np.nan, 1, 0.5, 0], [255, 255, 127, 0]),
        ([1e-7, 0, 0, 0], [0, 0, 0, 0]),
    ],
)
def test_float_images_are_stretched(pixels, expected):
    (value,) = values_of(tf.summary.image("im", np.float32(pixels).reshape(1, 2, 2, 1)))
    assert np.ravel(Image.open(io.BytesIO(value.image.encoded_image_string))).tolist() == expected


def test_audio_is_a_wav_file():
    (value,) = values_of(tf.summary.audio("au", np.float32([[0, 0.5, 2, -2]]), 8000, max_outputs=1))
    assert (value.tag, value.audio.length_frames, value.audio.num_channels) == ("au/audio", 4, 1)
    assert value.audio.encoded_audio_string.endswith(b"data\x08\0\0\0\0\0\0@\xff\x7f\0\x80")


def test_every_kind_runs_on_either_host(either_host):
    x = tf.placeholder(tf.float32, [1, 2, 2, 1])
    with tf.device("/cpu:1"):
        tf.summary.scalar("average", tf.reduce_mean(x))
        tf.summary.histogram("spread", x)
        tf.summary.image("picture", x)
        tf.summary.audio("sound", x[..., 0], 100)
        tf.summary.text("note", tf.as_string(tf.size(x)))
        tf.summary.tensor_summary("whole", x, "described", display_name="shown")
    values = values_of(tf.summary.merge_all(), {x: np.ones([1, 2, 2, 1])}, either_host)
    assert [value.tag for value in values] == ["average", "spread", "picture/image/0", "sound/audio/0", "note", "whole"]
    note, whole = values[-2:]
    assert (note.tensor.string_val, note.metadata.plugin_data.plugin_name) == ([b"4"], "text")
    assert (whole.tensor.dtype, whole.tensor.tensor_content) == (1, np.ones(4, np.float32).tobytes())
    assert (whole.metadata.summary_description, whole.metadata.display_name) == ("described", "shown")


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: tf.summary.histogram("layer/w", [1, np.nan]), "Nan in summary histogram for: layer/w"),
        (lambda: tf.summary.histogram("layer/w", [-np.inf, 1]), "Infinity in summary histogram for: layer/w"),
        (lambda: tf.summary.scalar("loss", [1.0]), r"\[\] != \[1\] \(tag 'loss'\)"),
        (lambda: tf.summary.image("input", tf.zeros([1, 2, 2, 2])), "'input' must have the shape"),
        (lambda: tf.summary.audio("sound", tf.zeros([1, 2]), 0), "'sound' needs"),
        (lambda: tf.summary.merge([tf.summary.scalar("twice", 1)] * 2), "Duplicate tag twice"),
        (lambda: tf.summary.merge(["zz"]), "Could not parse"),
    ],
)
def test_bad_values_are_refused_by_their_tag(build, message):
    summary = build()
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        values_of(summary)


def test_bad_arguments():
    with pytest.raises(TypeError, match="name comes first"):
        tf.summary.scalar(tf.constant(1), "loss")
    with pytest.raises(ValueError, match="as_string"):
        tf.summary.text("note", 1)
    with pytest.raises(ValueError, match="at least one"):
        tf.summary.merge([])
    with pytest.raises(TypeError, match="is None"):
        tf.summary.merge([tf.summary.merge_all()])
