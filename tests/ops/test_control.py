from collections import namedtuple

import numpy as np
import pytest
from simulation import Simulation

import rayflow as tf
from rayflow.graph.regions import MAX_DEPTH

Pair = namedtuple("Pair", "count value")


def run(fetches, feed_dict=None):
    with tf.Session() as sess:
        return sess.run(fetches, feed_dict)


def one_trip(inner, x):
    return tf.while_loop(lambda i, y: i < 1, lambda i, y: (i + 1, inner(y)), (0, x))[1]


def true_branch(inner, x):
    return tf.cond(x > 0, lambda: inner(x), lambda: x)


def nested(kinds, depth, x):
    with tf.device(f"/cpu:{depth % 2}"):
        return kinds[depth % len(kinds)](lambda y: nested(kinds, depth - 1, y), x) if depth else x * x


@pytest.mark.parametrize("kinds", [[one_trip], [true_branch], [one_trip, true_branch]])
def test_regions_nest_up_to_the_limit(kinds):
    x = tf.placeholder(tf.float32, [])
    y = nested(kinds, MAX_DEPTH, x)
    assert Simulation(2).run([y, *tf.gradients(y, x)], {x: np.float32(3)}) == [9, 6]
    with pytest.raises(ValueError, match=f"{MAX_DEPTH} deep"):
        nested(kinds, MAX_DEPTH + 1, x)


def test_a_loop_returns_the_containers_of_its_body():
    assert run(tf.while_loop(lambda i, x: i < 3, lambda i, x: Pair(i + 1, x * 2), [0, 1])).value == 8
    assert run(tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x * 2), [0, 1])) == (3, 8)


def test_a_lone_loop_variable_that_is_a_structure():
    def step(pair):
        return Pair(pair.count + 1, pair.value * 2)

    assert run(tf.while_loop(lambda p: p.count < 3, lambda p: [step(p)], [Pair(0, 1)])) == [(3, 8)]
    assert run(tf.while_loop(lambda p: True, step, [Pair(0, 1)], maximum_iterations=3)) == (3, 8)


def test_a_branch_that_returns_an_op_tells_which_ran():
    chosen = tf.placeholder(tf.bool, [])
    done = tf.cond(chosen, tf.no_op, tf.no_op)
    assert [run(done, {chosen: value}) for value in (True, False)] == [True, False]


def test_a_python_bool_is_no_predicate():
    x = tf.constant(1)
    with pytest.raises(TypeError, match=r"tf\.equal"):
        tf.cond(x == 1, lambda: x, lambda: -x)


def test_clearing_control_dependencies_leaves_the_regions_around():
    made = []

    def untaken():
        with tf.control_dependencies(None):
            made.append(tf.constant(5))
        return made[0]

    assert run([one_trip(lambda x: tf.cond(x > 0, untaken, lambda: x), 0), *made]) == [0, 5]


def test_an_update_made_inside_conds_can_be_waited_for_outside():
    x, count = tf.placeholder(tf.float32, []), tf.Variable(0)

    def counted(y):
        tf.add_to_collection(tf.GraphKeys.UPDATE_OPS, tf.assign_add(count, 1))
        return y * y

    y = true_branch(lambda y: true_branch(counted, y), x)
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        seen = tf.identity(count)
    (gradient,) = tf.gradients(y, x)
    with tf.Session() as sess:
        sess.run(count.initializer)
        assert sess.run([y, gradient], {x: 3}) == [9, 6]
        assert [sess.run(seen, {x: value}) for value in (1, -1, 1)] == [1, 1, 2]


def test_conds_and_loops_pass_on_versions_of_one_tensor_array():
    first, second = tf.TensorArray(tf.float32, 1), tf.TensorArray(tf.float32, 2)
    with pytest.raises(ValueError, match="two TensorArrays"):
        tf.cond(tf.constant(True), lambda: first, lambda: second)
    with pytest.raises(ValueError, match="two TensorArrays"):
        one_trip(lambda _: second, first)


def test_a_fold_may_accumulate_a_tensor_array():
    filled = tf.foldl(lambda rows, at: rows.write(at, at * 3), tf.range(3), tf.TensorArray(tf.int32, 3))
    assert run(filled.stack()).tolist() == [0, 3, 6]


def test_static_shapes_of_split_and_concat():
    pieces = tf.TensorArray(tf.float32, 2).split(tf.ones([6, 4]), [3, 3])
    assert pieces.read(0).shape == [3, 4]
    assert pieces.concat().shape == [6, 4]


@pytest.mark.parametrize(
    ("use", "error", "message"),
    [
        (lambda rows: rows.read([1]), ValueError, "rank 0"),
        (lambda rows: rows.write(0, tf.constant(1)), ValueError, "dtype=tf.int32"),
        (lambda rows: rows.split([1.0, 2.0], [2]).concat(), tf.errors.InvalidArgumentError, "that many lengths"),
        (lambda rows: rows.unstack([1.0, 2.0]).concat(), tf.errors.InvalidArgumentError, r"stack\(\)"),
        (lambda rows: rows.gather([]), tf.errors.UnimplementedError, "element_shape"),
    ],
)
def test_misuse_of_a_tensor_array(use, error, message):
    with pytest.raises(error, match=message):
        run(use(tf.TensorArray(tf.float32, 2)))


def test_map_fn_takes_a_spec_for_its_results():
    rows = tf.placeholder(tf.float32, [2, None])
    mapped = tf.map_fn(tf.to_int32, rows, fn_output_signature=tf.TensorSpec([1], tf.int32))
    assert mapped.shape == [2, 1] and run(mapped, {rows: [[1.5], [2.5]]}).tolist() == [[1], [2]]
