import numpy as np
import pytest

import rayflow as tf


@pytest.fixture
def sess():
    with tf.Session() as session:
        yield session


def test_ops_have_tf1_names():
    plain, got = tf.Variable(1.0, name="v"), tf.get_variable("w", [2], initializer=tf.zeros_initializer)
    assert [plain.name, plain.initializer.name, plain.initial_value.name] == ["v:0", "v/Assign", "v/initial_value:0"]
    assert got.initial_value.name.startswith("w/Initializer/")


def test_the_result_of_an_update_stands_for_its_variable(sess):
    v = tf.Variable([0, 0])
    last = tf.scatter_add(tf.assign_add(tf.assign(v, [1, 2]), [10, 10]), [0], [100])
    assert sess.run(last).tolist() == sess.run(v).tolist() == [111, 12]
    with pytest.raises(TypeError, match="Only a Variable"):
        tf.assign(v + 1, [0, 0])


def test_the_first_assignment_must_have_the_declared_shape(sess):
    v, x = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32)
    with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
        sess.run(v.assign(x), {x: [1.0]})
    assert not sess.run(tf.is_variable_initialized(v))


def test_a_partial_shape_lets_assign_resize(sess):
    v = tf.Variable([[1, 2]], shape=[None, 2])
    sess.run(v.initializer)
    assert sess.run(v.assign([[1, 2], [3, 4]])).shape == (2, 2)
    with pytest.raises(ValueError):
        v.assign([[1, 2, 3]])


def test_load_works_when_the_initial_value_cannot_be_fed(sess):
    start = tf.constant([1, 2])
    tf.get_static_value(start)
    first = tf.Variable(start)
    second = tf.Variable(first)
    sess.graph.finalize()
    second.load([5, 6])
    first.load([3, 4])
    assert [first.eval().tolist(), second.eval().tolist()] == [[3, 4], [5, 6]]


@pytest.mark.parametrize(
    ("update", "error"),
    [
        (lambda v, x: tf.scatter_add(v, [0, 3], x), "index 3"),
        (lambda v, x: tf.scatter_add(v, [0], x), "shape"),
        (lambda v, x: tf.scatter_nd_update(v, [[0], [-1]], x), "index -1"),
        (lambda v, x: tf.scatter_div(v, [0, 1], x), "division by zero"),
        (lambda v, x: v[:].assign(x), "shape"),
    ],
)
def test_a_refused_update_changes_nothing(sess, update, error):
    v, x = tf.Variable([7, 8, 9]), tf.placeholder(tf.int32)
    sess.run(v.initializer)
    with pytest.raises(tf.errors.InvalidArgumentError, match=error):
        sess.run(update(v, x), {x: [2, 0]})
    assert v.eval().tolist() == [7, 8, 9]


def test_scatter_corner_cases(sess):
    numbers, words = tf.Variable([-7, 7, 1]), tf.Variable(["a", "b"])
    table = tf.Variable(tf.zeros([2, 3], tf.int32))
    sess.run(tf.global_variables_initializer())
    assert sess.run(tf.scatter_div(numbers, [0, 1, 1], 2)).tolist() == [-3, 1, 1]
    assert sess.run(tf.scatter_update(words, 1, "c")).tolist() == [b"a", b"c"]
    assert sess.run(words[0].assign("d")).tolist() == [b"d", b"c"]
    assert sess.run(tf.batch_scatter_update(table, [[2], [0]], [[5], [6]])).tolist() == [[0, 0, 5], [6, 0, 0]]


def test_an_earlier_read_keeps_its_value_through_a_scatter(sess):
    v = tf.Variable([1, 2])
    before = v.read_value()
    with tf.control_dependencies([before]):
        after = tf.scatter_update(v, [0], [9])
    sess.run(v.initializer)
    assert [value.tolist() for value in sess.run([before, after])] == [[1, 2], [9, 2]]


def test_initial_values_may_chain_through_variables_and_many_ops(sess):
    first = tf.Variable(1)
    value = first
    for _ in range(2000):
        value = value + 1
    second = tf.Variable(value)
    third = tf.Variable(second * 2)
    sess.run(tf.variables_initializer([third, second, first]))
    assert sess.run([first, second, third]) == [1, 2001, 4002]


def test_a_random_op_in_two_initial_values_draws_once(sess):
    size = tf.Variable(3)
    noise = tf.random_uniform([size])
    first, second = (tf.Variable(noise, validate_shape=False) for _ in range(2))
    sess.run(tf.global_variables_initializer())
    np.testing.assert_array_equal(first.eval(), second.eval())


def test_an_initial_value_from_inside_a_loop_asks_for_a_lambda():
    with pytest.raises(ValueError, match="lambda"):
        tf.while_loop(lambda i: i < 3, lambda i: i + tf.Variable(i), [0])


def test_assert_variables_initialized_names_the_variable(sess):
    v = tf.Variable(1.0, name="late")
    check = tf.assert_variables_initialized()
    with pytest.raises(tf.errors.FailedPreconditionError, match="late"):
        sess.run(check)
    sess.run(v.initializer)
    assert sess.run(check).tolist() == [0]


def test_parts_know_their_place_and_can_be_assigned(sess):
    whole = tf.get_variable("w", [5, 2], partitioner=tf.fixed_size_partitioner(2))
    assert [part._save_slice_info.spec for part in whole] == ["5 2 0,3:0,2", "5 2 3,2:0,2"]
    with tf.variable_scope(tf.get_variable_scope(), reuse=True):
        assert tf.get_variable("w") is whole
    value = np.arange(10, dtype=np.float32).reshape(5, 2)
    sess.run(whole.assign(value))
    np.testing.assert_array_equal(sess.run(whole.as_tensor()), value)


def test_an_error_leaves_the_variable_scope():
    with pytest.raises(ValueError, match="does not exist"), tf.variable_scope("s", reuse=True):
        tf.get_variable("missing")
    assert tf.get_variable("v", []).name == "v:0"


@pytest.mark.parametrize(
    ("initializer", "variance"),
    [
        (tf.initializers.glorot_uniform(seed=1), 2 / (360 + 720)),
        (tf.initializers.glorot_normal(seed=1), 2 / (360 + 720)),
        (tf.initializers.he_normal(seed=1), 2 / 360),
        (tf.initializers.lecun_uniform(seed=1), 1 / 360),
        (tf.initializers.variance_scaling(3.0, "fan_out", "untruncated_normal", seed=1), 3 / 720),
        (tf.initializers.uniform_unit_scaling(2.0, seed=1), 4 / 360),
    ],
)
def test_the_whole_shape_sets_an_initializers_variance(sess, initializer, variance):
    copy = type(initializer).from_config(initializer.get_config())
    whole = tf.get_variable("w", [3, 3, 40, 80], initializer=copy, partitioner=tf.fixed_size_partitioner(2, axis=2))
    sess.run(tf.global_variables_initializer())
    assert sess.run(whole.as_tensor()).var() == pytest.approx(variance, rel=0.05)


@pytest.mark.parametrize("shape", [(5, 3), (3, 5), (2, 2, 4)])
def test_orthogonal_initializer(sess, shape):
    matrix = sess.run(tf.orthogonal_initializer(gain=2.0)(shape)).reshape(-1, shape[-1])
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)
