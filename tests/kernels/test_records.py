import gzip
import struct
import tracemalloc
import zlib

import pytest

import rayflow as tf
from rayflow.kernels.records import FixedLengthRecords, RecordFile, TextLines, TFRecords, WholeFile, files, formats
from rayflow.kernels.records.tfrecords import MAX_RECORD_BYTES, checksum, framed

LINES = [b"first", b"", "caf\u00e9, 2".encode(), b"x" * 50, b"last"]
CLEAN = b"\n".join(LINES) + b"\n"
TFRECORDS = b"".join(map(framed, LINES))
COMPRESS = {"": bytes, "GZIP": gzip.compress, "ZLIB": zlib.compress}


@pytest.fixture(params=[7, 1 << 16])
def holding(request, tmp_path, monkeypatch):
    """Makes a file, which is then read in chunks that are smaller than its records, or larger than it."""
    monkeypatch.setattr(files, "CHUNK_BYTES", request.param)

    def write(content):
        path = tmp_path / "part[1]"
        path.write_bytes(content)
        return path

    return write


def read_until_error(path, format):
    seen = []
    with pytest.raises(tf.errors.DataLossError) as caught:
        for record in RecordFile(path, format):
            seen.append(record)
    return seen, str(caught.value)


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        CLEAN[:-1],
        CLEAN.replace(b"\n", b"\r\n"),
        CLEAN.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf" + CLEAN,
        CLEAN.decode().replace("\n", "\r\n").encode("utf-16"),
    ],
)
def test_text_gives_the_clean_records_from_any_position(holding, content):
    check_resumes_everywhere(holding(content), TextLines(), LINES)
    check_resumes_everywhere(holding(content), TextLines(skip_header_lines=3), LINES[3:])


def test_a_lone_cr_is_data_in_a_file_that_has_an_lf(holding):
    check_resumes_everywhere(holding(b"a\rb\nc\rd"), TextLines(), [b"a\rb", b"c\rd"])


def check_resumes_everywhere(path, format, expected):
    file = RecordFile(path, format)
    for at, record in enumerate(expected):
        assert list(RecordFile(path, format, file.position)) == expected[at:]
        assert file.read(1) == [record]
    assert list(RecordFile(path, format, file.position)) == []
    assert file.read() == []
    assert list(RecordFile(path, format, file.position)) == []


@pytest.mark.parametrize("compression", COMPRESS)
def test_every_format_resumes_under_every_compression(holding, compression):
    compress = COMPRESS[compression]
    check_resumes_everywhere(holding(compress(CLEAN)), TextLines(0, compression), LINES)
    check_resumes_everywhere(holding(compress(TFRECORDS) * 2), TFRecords(compression), LINES * 2)
    data = bytes(range(60))
    for hop in (0, 1, 2, 20):
        expected = [data[at : at + 3] for at in range(2, 60 - 4 - 3 + 1, hop or 3)]
        check_resumes_everywhere(holding(compress(data)), FixedLengthRecords(3, 2, 4, hop, compression), expected)


def test_an_empty_file_is_one_whole_record_and_no_other_kind(holding):
    check_resumes_everywhere(holding(b""), WholeFile(), [b""])
    for format in TextLines(1), TFRecords(), TFRecords("GZIP"), FixedLengthRecords(2, 1, 1):
        assert list(RecordFile(holding(b""), format)) == []


def test_any_altered_byte_or_cut_is_found_after_the_good_records(holding):
    start = len(b"".join(map(framed, LINES[:2])))
    for at in range(start, start + len(framed(LINES[2]))):
        altered = TFRECORDS[:at] + bytes([TFRECORDS[at] ^ 1]) + TFRECORDS[at + 1 :]
        for content in [altered] + [TFRECORDS[:at]] * (at > start):
            path = holding(content)
            seen, message = read_until_error(path, TFRecords())
            assert seen == LINES[:2]
            assert f"{path} at offset {start}" in message


def test_a_truncated_compressed_file_gives_its_good_records_first(holding):
    seen, message = read_until_error(holding(gzip.compress(TFRECORDS)[:-4]), TFRecords("GZIP"))
    assert seen == LINES
    assert "truncated" in message


def test_the_wrong_compression_is_named(holding):
    assert "'GZIP'" in read_until_error(holding(gzip.compress(TFRECORDS)), TFRecords())[1]
    assert "compression type" in read_until_error(holding(TFRECORDS), TFRecords("GZIP"))[1]
    assert "Is this a TFRecord file?" in read_until_error(holding(CLEAN), TFRecords())[1]


def test_lengths_past_the_limits_are_refused(holding, monkeypatch):
    length = struct.pack("<Q", MAX_RECORD_BYTES + 1)
    assert "past the limit" in read_until_error(holding(length + struct.pack("<I", checksum(length))), TFRecords())[1]
    monkeypatch.setattr(formats, "MAX_LINE_BYTES", 20)
    monkeypatch.setattr(files, "CHUNK_BYTES", 7)
    seen, message = read_until_error(holding(CLEAN), TextLines())
    assert seen == LINES[:3]
    assert "longer than the limit" in message


def test_bytes_left_over_are_an_error_only_if_exact(holding):
    assert list(RecordFile(holding(b"abcde"), FixedLengthRecords(2))) == [b"ab", b"cd"]
    with pytest.raises(ValueError, match="1 bytes are left"):
        list(RecordFile(holding(b"abcde"), FixedLengthRecords(2, exact=True)))


def test_memory_does_not_grow_with_the_file(tmp_path):
    path = tmp_path / "long.gz"
    path.write_bytes(gzip.compress((b"x" * 99 + b"\n") * 200_000))
    file, count = RecordFile(path, TextLines(compression="GZIP")), 0
    tracemalloc.start()
    try:
        while block := file.read():
            count += len(block)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert count == 200_000
    assert peak < 2_000_000


@pytest.mark.parametrize("options", [None, "GZIP", tf.python_io.TFRecordOptions(1, compression_level=9)])
def test_what_the_writer_writes_is_read_back_through_a_url(options):
    with tf.python_io.TFRecordWriter("memory://records/file", options) as writer:
        writer.write("text")
        writer.flush()
        writer.write(bytes(200_000))
    assert list(tf.python_io.tf_record_iterator("memory://records/file", options)) == [b"text", bytes(200_000)]
    with pytest.raises(tf.errors.FailedPreconditionError, match="closed"):
        writer.write(b"late")


def test_a_writer_that_is_dropped_finishes_its_file(tmp_path):
    tf.python_io.TFRecordWriter(tmp_path / "file", "GZIP").write(b"one")
    assert gzip.decompress((tmp_path / "file").read_bytes()) == framed(b"one")


def test_a_missing_file_is_not_found(tmp_path):
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        list(tf.python_io.tf_record_iterator(tmp_path / "absent"))
    with pytest.raises(tf.errors.NotFoundError, match="absent"):
        tf.python_io.TFRecordWriter(tmp_path / "absent" / "file")
