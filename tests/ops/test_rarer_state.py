import itertools

import numpy as np
import pytest

import rayflow as tf


def test_accumulators_go_on_from_a_snapshot_in_another_session():
    dense, rows = tf.ConditionalAccumulator(tf.float32), tf.SparseConditionalAccumulator(tf.float32)
    resources = [dense.accumulator_ref.op, rows.accumulator_ref.op]
    with tf.Session() as sess:
        sess.run(dense.set_global_step(2))
        sess.run([dense.apply_grad(1.0, 2), rows.apply_grad([3], [1.0])])
        states = sess._snapshot(resources)
        sess.run([dense.apply_grad(100.0, 2), rows.apply_grad([3], [100.0])])
    with tf.Session() as sess:
        sess._restore(dict(zip(resources, states, strict=True)))
        sess.run([dense.apply_grad(50.0, 1), dense.apply_grad(3.0, 2), rows.apply_grad([3, 0], [3.0, 7.0])])
        assert sess.run(dense.take_grad(2)) == 2
        assert sess.run(rows.take_grad(2).values).tolist() == [7, 2]


def test_a_take_that_timed_out_loses_no_gradient():
    accumulator = tf.ConditionalAccumulator(tf.float32, [])
    take = accumulator.take_grad(2)
    with tf.Session() as sess:
        sess.run(accumulator.apply_grad(1.0))
        with pytest.raises(tf.errors.DeadlineExceededError, match="1 of 2 gradients"):
            sess.run(take, options=tf.RunOptions(timeout_in_ms=100))
        sess.run(accumulator.apply_grad(3.0))
        assert sess.run(take) == 2


def test_an_endless_reduce_can_time_out_and_a_generator_is_read_anew_in_each_run():
    endless = tf.data.Dataset.range(3).repeat().reduce(np.int64(0), tf.add)
    calls = itertools.count(1)
    total = tf.data.Dataset.from_generator(lambda: [next(calls)] * 3, tf.int32, []).reduce(0, tf.add)
    with tf.Session() as sess:
        with pytest.raises(tf.errors.DeadlineExceededError):
            sess.run(endless, options=tf.RunOptions(timeout_in_ms=100))
        assert [sess.run(total), sess.run(total)] == [3, 6]


def test_windows_must_become_tensors_before_they_are_batched_or_fetched():
    windows = tf.data.Dataset.range(4).window(2)
    for use in windows.make_one_shot_iterator, windows.make_initializable_iterator, lambda: windows.batch(2):
        with pytest.raises(TypeError, match="flat_map"):
            use()


def test_a_dataset_function_knows_that_it_is_one():
    seen = []
    tf.data.Dataset.range(1).map(lambda n: seen.append(tf.get_default_graph().building_function) or n)
    assert seen == [True]


def test_a_status_that_is_not_ok_is_raised():
    with tf.errors.raise_exception_on_not_ok_status():
        pass
    with pytest.raises(tf.errors.NotFoundError, match="gone"), tf.errors.raise_exception_on_not_ok_status() as status:
        status.code, status.message = tf.errors.NOT_FOUND, "gone"


def test_a_recomputed_function_must_find_its_variables_again():
    x = tf.ones([2, 3])
    named, unnamed = (tf.recompute_grad(tf.layers.dense)(x, units=2, name=name) for name in ("named", None))
    assert None not in tf.gradients(named, tf.trainable_variables("named"))
    with pytest.raises(ValueError, match="Give its layers names"):
        tf.gradients(unnamed, x)
