import io
import pickle
import struct
import zlib

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

import rayflow as tf


def run(fetches):
    with tf.Session() as sess:
        return sess.run(fetches)


def failure(fetches):
    with pytest.raises(tf.errors.InvalidArgumentError) as caught:
        run(fetches)
    return caught.value.message


@pytest.mark.parametrize("in_block", [False, True])
@pytest.mark.parametrize(
    ("record", "words"),
    [
        ("1,x,a", ["Column 1 is 'x'", "float32"]),
        ("1_0,2,a", ["Column 0", "int32"]),
        ("3000000000,2,a", ["Column 0", "int32"]),
        (",2,a", ["Column 0 is required"]),
        ("1,2", ["Expected 3 fields", "has 2"]),
        ('1,2,"open', ["Column 2", "closing quote"]),
        ('1,2,in"side', ["Column 2", "use_quote_delim=False"]),
        ("1;2.5;a", ["separator", "field_delim=';'"]),
        ("1\t2.5\ta", ["separator", r"field_delim='\t'"]),
        ("id,weight,name", ["header", "skip_header_lines=1", "skip(1)"]),
        ("", ["blank row", "filter"]),
    ],
)
def test_csv_errors_quote_the_record_and_give_the_cause(record, words, in_block):
    records = ["1,2,a", record, "1,2,a"] if in_block else record
    message = failure(tf.decode_csv(records, [tf.constant([], tf.int32), [0.0], [""]]))
    assert all(word in message for word in [repr(record), *words]), message


def test_csv_error_shortens_a_long_record():
    assert len(failure(tf.decode_csv("x" * 100_000, [[0]]))) < 2000


def test_csv_records_whose_widths_cancel_out_are_refused():
    assert "'1'" in failure(tf.decode_csv(["1", "2,3,4"], [[0], [0]]))


def test_csv_reads_every_way_to_write_a_float():
    (values,) = run(tf.decode_csv([[" 1 ", "+2e1"], ["0x10", "-inf"]], [[0.0]]))
    assert values.tolist() == [[1, 20], [16, -np.inf]]


def test_csv_block_and_single_records_agree():
    lines = tf.placeholder(tf.string)
    columns = tf.decode_csv(lines, [[7], [0.5], ["none"]], na_value="-1")
    numbers = st.sampled_from(["1", "", "-1", " 2", '"3"', "1_0", "x", "1.5"])
    texts = st.sampled_from(["a", "", "-1", "a_b", '"a,""b"', '"\n"', 'a"', "a,b"])

    def parsed(records):
        try:
            return [np.asarray(column, object).tolist() for column in sess.run(columns, {lines: records})]
        except tf.errors.InvalidArgumentError:
            return None

    @settings(derandomize=True, deadline=None, max_examples=200)
    @given(st.lists(st.tuples(numbers, numbers, texts).map(",".join), min_size=1, max_size=3))
    def check(records):
        rows = list(map(parsed, records))
        assert parsed(records) == (None if None in rows else list(map(list, zip(*rows, strict=True))))

    with tf.Session() as sess:
        check()


def test_decode_raw_refuses_lengths_that_do_not_fit():
    assert "not a multiple of 2" in failure(tf.decode_raw(b"abc", tf.int16))
    assert "one length" in failure(tf.decode_raw([b"ab", b"abcd"], tf.int16))


def integers(*values):
    return tf.train.Feature(int64_list=tf.train.Int64List(value=values))


def example(**features):
    return tf.train.Example(features=tf.train.Features(feature=features))


def test_examples_have_tensorflows_wire_format_and_can_be_pickled():
    message = example(a=integers(1, 2))
    assert message.SerializeToString() == b"\n\r\n\x0b\n\x01a\x12\x06\x1a\x04\n\x02\x01\x02"
    assert pickle.loads(pickle.dumps(message)) == message


def test_sequence_features_are_padded_in_a_batch():
    records = [example(a=integers(1, 2, 3, 4)).SerializeToString(), b"", example(a=integers(5, 6)).SerializeToString()]
    feature = tf.FixedLenSequenceFeature([2], tf.int64, allow_missing=True, default_value=-1)
    parsed = tf.parse_example(records, {"a": feature})["a"]
    assert parsed.shape.as_list() == [3, None, 2]
    assert run(parsed).tolist() == [[[1, 2], [3, 4]], [[-1, -1], [-1, -1]], [[5, 6], [-1, -1]]]


def test_example_errors_name_the_feature_and_the_record():
    records = [example(a=integers(1)).SerializeToString(), example(a=integers(1, 2)).SerializeToString()]
    message = failure(tf.parse_example(records, {"a": tf.FixedLenFeature([], tf.int64)}, example_names=["x", "y"]))
    assert all(word in message for word in ["Feature 'a'", "named 'y'", "2 values", "VarLenFeature"])


def test_sequence_example():
    message = tf.train.SequenceExample(context=tf.train.Features(feature={"length": integers(2)}))
    message.feature_lists.feature_list["pairs"].feature.extend([integers(1, 2), integers(3, 4)])
    message.feature_lists.feature_list["bags"].feature.extend([integers(), integers(5, 6, 7)])
    record = message.SerializeToString()
    lists = {
        "pairs": tf.FixedLenSequenceFeature([2], tf.int64),
        "bags": tf.VarLenFeature(tf.int64),
        "absent": tf.FixedLenSequenceFeature([], tf.string, allow_missing=True),
    }
    context, lists = run(tf.parse_single_sequence_example(record, {"length": tf.FixedLenFeature([], tf.int64)}, lists))
    assert (context["length"], lists["pairs"].tolist(), lists["absent"].shape) == (2, [[1, 2], [3, 4]], (0,))
    assert [part.tolist() for part in lists["bags"]] == [[[1, 0], [1, 1], [1, 2]], [5, 6, 7], [2, 3]]
    required = {"absent": tf.FixedLenSequenceFeature([], tf.int64)}
    assert "allow_missing=True" in failure(tf.parse_single_sequence_example(record, None, required))


@pytest.mark.parametrize(("channels", "dtype"), [(1, "uint8"), (2, "uint8"), (3, "uint8"), (4, "uint8"), (1, "uint16")])
def test_png_keeps_every_pixel(channels, dtype):
    pixels = np.random.default_rng(0).integers(np.iinfo(dtype).max, size=(5, 7, channels), dtype=dtype)
    np.testing.assert_array_equal(run(tf.image.decode_png(tf.image.encode_png(pixels), dtype=dtype)), pixels)


def test_jpeg_ratio_channels_and_truncation():
    pixels = np.broadcast_to(np.arange(0, 201, 2, np.uint8)[None, :, None], (67, 101, 3))
    data = run(tf.image.encode_jpeg(pixels))
    assert np.abs(run(tf.image.decode_jpeg(data)).astype(int) - pixels).max() <= 3
    assert run(tf.image.decode_jpeg(data, channels=1, ratio=4)).shape == (17, 26, 1)
    assert run(tf.image.decode_image(data, dtype=tf.float32)).max() == pytest.approx(200 / 255, abs=0.02)
    assert "damaged" in failure(tf.image.decode_jpeg(data[:-100]))
    assert run(tf.image.decode_jpeg(data[:-100], try_recover_truncated=True)).shape == pixels.shape


def test_gif_has_an_axis_of_frames():
    file = io.BytesIO()
    first, second = (Image.new("RGB", (3, 2), color) for color in ("red", "blue"))
    first.save(file, "GIF", save_all=True, append_images=[second])
    assert run(tf.image.decode_image(file.getvalue()))[:, 0, 0].tolist() == [[255, 0, 0], [0, 0, 255]]
    assert run(tf.image.decode_image(file.getvalue(), expand_animations=False)).shape == (2, 3, 3)


@pytest.mark.parametrize("side", [9000, 100_000])
def test_an_image_past_the_pixel_limit_is_refused_from_its_header(side):
    data = run(tf.image.encode_png(np.zeros((1, 1, 1), np.uint8)))
    header = b"IHDR" + struct.pack(">II", side, side) + data[24:29]
    data = data[:12] + header + struct.pack(">I", zlib.crc32(header)) + data[33:]
    assert f"the limit is {2**26}" in failure(tf.image.decode_png(data))


def test_a_file_name_is_not_an_image():
    assert "tf.read_file" in failure(tf.image.decode_image("cat.png"))
