"""The debug option that names the first op whose output is not finite."""

import dataclasses
import inspect

import numpy as np
import pytest

import rayflow as tf

CHECKED = tf.ConfigProto(check_numerics=True)


def test_a_nan_gradient_from_nowhere_is_traced_to_its_line_before_it_spoils_the_weights(either_host):
    with tf.device("/cpu:1"):
        w = tf.Variable([1.0, 0.0])
    loss, line = tf.reduce_sum(tf.where(w > 0, tf.sqrt(w, name="root"), w)), inspect.currentframe().f_lineno
    train = tf.train.AdamOptimizer().minimize(loss)
    with tf.Session(config=dataclasses.replace(either_host, check_numerics=True)) as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(loss) == 1
        with pytest.raises(tf.errors.InvalidArgumentError, match=r"NaN in 1 of 2 elements, first at \[1\]") as caught:
            sess.run(train)
        assert caught.value.op.name.startswith("gradients/root_grad/")
        assert f'test_check_numerics.py", line {line}' in caught.value.message
        assert sess.run(w).tolist() == [1, 0]


def test_feeds_variables_loops_and_updates_are_checked():
    x, spoilt, w = tf.placeholder(tf.float32, name="x"), tf.Variable(1.0, name="spoilt"), tf.Variable(3e38)
    looped = tf.while_loop(lambda y: y < np.inf, lambda y: tf.square(y, name="grow"), [x])
    with tf.Session(config=CHECKED) as sess:
        sess.run(tf.global_variables_initializer())
        sess._restore({spoilt.op: {"value": np.array(np.nan, np.float32)}})
        for fetch, value, message in [
            (x + 1, np.nan, "The value fed for x:0 is not finite"),
            (x * spoilt, 1, "The Variable spoilt is not finite"),
            (looped, 2, "while/grow:0 is not finite: it has an infinity. Its float inputs run from 1.8"),
            (tf.assign_add(w, x, name="update"), 3e38, "update:0 is not finite"),
        ]:
            with pytest.raises(tf.errors.InvalidArgumentError, match=message):
                sess.run(fetch, {x: value})


def test_a_mask_of_infinities_passes_and_a_folded_op_does_not():
    tf.debugging.enable_check_numerics()
    try:
        sess = tf.Session()
    finally:
        tf.debugging.disable_check_numerics()
    assert sess.run(tf.nn.softmax(tf.add(tf.ones([2]), [0, -np.inf]))).tolist() == [1, 0]
    with pytest.raises(tf.errors.InvalidArgumentError, match="Log:0 is not finite"):
        sess.run(tf.log(0.0))
    assert tf.Session().run(tf.log(0.0)) == -np.inf


@pytest.mark.parametrize("strategy", [tf.parallel.DataParallel(2), tf.parallel.ParameterServer(1, 2)])
def test_it_works_under_a_strategy(strategy):
    ids, x = tf.placeholder(tf.int32, [None]), tf.placeholder(tf.float32, [None, 1])
    loss = tf.reduce_mean(tf.nn.embedding_lookup(tf.Variable(tf.ones([4096, 32])), ids) * tf.log(x))
    step = tf.parallel.minimize(tf.train.AdagradOptimizer(0.1), loss, [ids, x], strategy)
    with tf.Session(config=CHECKED) as sess:
        sess.run(tf.global_variables_initializer())
        assert sess.run(step, {ids: [0, 4000], x: [[1], [1]]}).loss == 0
        with pytest.raises(tf.errors.InvalidArgumentError, match="Log:0 is not finite"):
            sess.run(step, {ids: [0, 4000], x: [[1], [0]]})
