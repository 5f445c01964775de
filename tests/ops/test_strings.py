"""String ops, and the sparse tensors that splitting gives. The expected values are TensorFlow's."""

import numpy as np
import pytest

import rayflow as tf


def run(fetches, feeds=None):
    with tf.Session() as sess:
        return sess.run(fetches, feeds)


@pytest.mark.parametrize(
    "build, expected",
    [
        (lambda: tf.as_string([1.5], scientific=True), [b"1.500000e+00"]),
        (lambda: tf.as_string([-3], width=5, fill="0"), [b"-0003"]),
        (lambda: tf.as_string([True]), [b"true"]),
        (lambda: tf.string_to_number([" 1 ", "0x10", "inf"]), [1, 16, np.inf]),
        (lambda: tf.reduce_join([["a", "b"], ["c", "d"]], [0, 1], keep_dims=True), [[b"acbd"]]),
        (lambda: tf.reduce_join([["a", "b"], ["c", "d"]])[None], [b"abcd"]),
        (lambda: tf.substr(["abc"] * 3, [-1, 3, 1], [5, 1, -1]), [b"c", b"", b"bc"]),
        (lambda: tf.substr(["aéb"], 1, 1, unit="UTF8_CHAR"), ["é".encode()]),
        (lambda: tf.string_split(["a,b;;c", ""], ",;", skip_empty=False).values, [b"a", b"b", b"", b"c"]),
        (lambda: tf.string_split(["ab"], "").values, [b"a", b"b"]),
        (lambda: tf.sparse.to_dense(tf.strings.split(["a<>b<>c", "d"], "<>", 1)), [[b"a", b"b<>c"], [b"d", b""]]),
    ],
)
def test_values(build, expected):
    assert run(build()).tolist() == expected


@pytest.mark.parametrize(
    "build, message",
    [
        (lambda: tf.string_to_number("1_0"), "1_0"),
        (lambda: tf.string_to_number("3000000000", tf.int32), "int32"),
        (lambda: tf.substr("abc", 4, 1), "out of range"),
        (lambda: tf.sparse_to_dense([[0, 1], [0, 1]], [2, 2], 1), "repeated or out of order"),
        (lambda: tf.sparse_to_dense([[0, 2]], [2, 2], 1), r"not in \[0, 2\)"),
    ],
)
def test_bad_values_are_named(build, message):
    with pytest.raises(tf.errors.InvalidArgumentError, match=message):
        run(build())


def test_a_sparse_placeholder_keeps_its_static_shape_and_takes_a_fetched_value():
    x = tf.sparse_placeholder(tf.string, [None, 2])
    dense = tf.sparse_tensor_to_dense(x, "?")
    assert dense.shape.as_list() == [None, 2]
    assert run(dense, {x: run(tf.string_split(["a b", "c"]))}).tolist() == [[b"a", b"b"], [b"c", b"?"]]


def test_print_shows_tensors_among_other_values(capsys):
    tf.Session().run(tf.print("sum:", {"x": tf.range(9)}, 1.5, tf.constant("text"), summarize=2))
    assert capsys.readouterr().err == "sum: {'x': [0 1 ... 7 8]} 1.5 text\n"
