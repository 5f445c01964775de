import pytest

import rayflow as tf

lookup = tf.contrib.lookup


def test_a_vocabulary_file_works_both_ways(tmp_path, either_host):
    (tmp_path / "words").write_text("the\ncat\n")
    ids = lookup.index_table_from_file(tmp_path / "words", num_oov_buckets=1).lookup(["cat", "dog"])
    words = lookup.index_to_string_table_from_file(tmp_path / "words").lookup(ids)
    with tf.train.MonitoredTrainingSession(config=either_host) as sess:
        assert [value.tolist() for value in sess.run([ids, words])] == [[1, 2], [b"cat", b"UNK"]]


def test_a_table_is_restored_from_its_snapshot():
    table = lookup.index_table_from_tensor([7, 9], dtype=tf.int64)
    found, op = table.lookup(tf.constant([9, 8], tf.int64)), table.resource_handle.op
    with tf.Session() as first, tf.Session() as second:
        first.run(table.initializer)
        second._restore({op: first._snapshot([op])[0]})
        assert second.run(found).tolist() == [1, -1]


@pytest.mark.parametrize(
    ("text", "cause"), [("a\n\nb\n", "line 2 of .*words: it is empty"), ("a\nb\na\n", "two values for the key b'a'")]
)
def test_a_bad_vocabulary_is_refused_with_its_cause(tmp_path, text, cause):
    (tmp_path / "words").write_text(text)
    with pytest.raises(tf.OpError, match=cause):
        tf.Session().run(lookup.index_table_from_file(tmp_path / "words").initializer)
