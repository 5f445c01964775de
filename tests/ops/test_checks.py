"""Assertions and tf.Print."""

import re

import numpy as np
import pytest

import rayflow as tf


def run(fetches, feeds=None):
    with tf.Session() as sess:
        return sess.run(fetches, feeds)


@pytest.mark.parametrize(
    "summarize, shown", [(None, "[was] [[1.5 2][3...]]"), (1, "[was] [[1.5...]]"), (-1, "[was] [[1.5 2][3 4]]")]
)
def test_a_failed_assert_shows_its_data(summarize, shown):
    with pytest.raises(tf.errors.InvalidArgumentError, match=re.escape(shown)):
        run(tf.Assert(False, ["was", [[1.5, 2], [3, 4]]], summarize))


@pytest.mark.parametrize(
    "check, good, bad",
    [
        (lambda x: tf.assert_none_equal(x, 1, message="mine"), [0, 2], [0, 1]),
        (lambda x: tf.assert_less_equal(x, 1, message="mine"), [1], [2]),
        (lambda x: tf.assert_greater(x, [0, 1], message="mine"), 2, 1),
        (lambda x: tf.assert_negative(x, message="mine"), -1, 0),
        (lambda x: tf.assert_non_positive(x, message="mine"), 0, 1),
        (lambda x: tf.assert_near(x, 1, message="mine"), 1 + 1e-7, np.nan),
        (lambda x: tf.assert_rank_at_least(x, 1, message="mine"), [[1]], 1),
        (lambda x: tf.assert_rank_in(x, [0, 2], message="mine"), [[1]], [1]),
    ],
)
def test_helpers_pass_and_fail_with_the_users_message(check, good, bad):
    x = tf.placeholder(tf.float32)
    assertion = check(x)
    run(assertion, {x: good})
    with pytest.raises(tf.errors.InvalidArgumentError, match="mine"):
        run(assertion, {x: bad})


@pytest.mark.parametrize(
    "build, error",
    [
        (lambda: tf.assert_equal([1, 2], 1), tf.errors.InvalidArgumentError),
        (lambda: tf.assert_rank([1], 2), ValueError),
        (lambda: tf.assert_scalar([1]), ValueError),
        (lambda: tf.assert_type(1.0, tf.int32), TypeError),
        (lambda: tf.assert_integer(1.0), TypeError),
        (lambda: tf.assert_proper_iterable("text"), TypeError),
        (lambda: tf.assert_same_float_dtype([tf.ones([])], tf.float64), ValueError),
    ],
)
def test_a_check_that_is_sure_to_fail_raises_at_once(build, error):
    with pytest.raises(error):
        build()


def test_check_numerics_checks_the_gradient_too():
    x = tf.constant(0.0)
    with pytest.raises(tf.errors.InvalidArgumentError, match=r"gradient.*root.*Inf"):
        run(tf.gradients(tf.sqrt(tf.check_numerics(x, "root")), x))


@pytest.mark.parametrize("first_n, lines", [(None, 3), (2, 2), (0, 0)])
def test_print_writes_to_standard_error(capsys, first_n, lines):
    x = tf.constant([1, 2, 3, 4])
    printed = tf.Print(x, [x, "é"], "x is ", first_n)
    with tf.Session() as sess:
        assert [sess.run(printed).tolist() for _ in range(3)] == [[1, 2, 3, 4]] * 3
    assert capsys.readouterr().err == "x is [1 2 3...][é]\n" * lines
