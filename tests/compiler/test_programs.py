"""What the compiler makes of a step, seen in the programs' text and in what devices send."""

import numpy as np
import pytest
from simulation import Simulation

import rayflow as tf


def source(fetches, feeds=()):
    return Simulation(1).compile(fetches, feeds)[0].source


def run(fetches, feed_dict=None):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(fetches, feed_dict)


def test_constants_are_folded():
    y = tf.reduce_sum(tf.tanh(tf.ones([3]) * 2.0))
    assert len(source([y]).splitlines()) == 2
    assert run(y) == pytest.approx(3 * np.tanh(2))


def test_large_constants_are_not_folded():
    program = Simulation(1).compile([tf.fill([1000, 1000], tf.constant(1.0))])[0]
    assert max(np.size(value) for value in program.bindings.values()) < 10


def test_a_fed_constant_is_not_folded():
    x = tf.constant(1.0)
    assert run(x + 1, {x: 5}) == 6


def test_a_failing_constant_op_fails_only_if_its_branch_runs():
    chosen = tf.placeholder(tf.bool, [])
    y = tf.cond(chosen, lambda: tf.gather([1, 2], 7), lambda: 0)
    assert run(y, {chosen: False}) == 0
    with pytest.raises(tf.errors.InvalidArgumentError):
        run(y, {chosen: True})


def test_twins_run_once():
    x = tf.placeholder(tf.float32, [2, 2])
    once, twice = (source([tf.matmul(x + 1, x) for _ in range(count)], [x]) for count in (1, 2))
    assert len(twice.splitlines()) == len(once.splitlines())


def test_ops_that_differ_in_an_attribute_or_a_sign_are_not_twins():
    x = tf.placeholder(tf.float32, [2, 2])
    fetches = [tf.matmul(x, x), tf.matmul(x, x, transpose_a=True), 1 / (x * 0.0), 1 / (x * -0.0)]
    plain, transposed, positive, negative = run(fetches, {x: [[1, 2], [3, 4]]})
    assert not np.array_equal(plain, transposed)
    assert (positive == -negative).all()


def test_stateful_and_random_ops_are_neither_folded_nor_shared():
    calls, counter = [], tf.Variable(0)

    def call():
        calls.append(None)

    samples = [tf.random_uniform([8]) for _ in range(2)]
    effects = [[tf.py_func(call, [], []), tf.assign_add(counter, 1)] for _ in range(2)]
    with tf.Session() as sess:
        sess.run(counter.initializer)
        drawn = [sess.run([samples, effects])[0] for _ in range(2)]
        assert sess.run(counter) == len(calls) == 4
    assert len(np.unique(drawn)) == 32


def test_unused_outputs_of_a_loop_are_pruned():
    never_fed = tf.placeholder(tf.float32, [])
    count, _ = tf.while_loop(lambda i, x: i < 3, lambda i, x: (i + 1, x + never_fed), (0, 0.0))
    assert run(count) == 3


def test_nothing_that_the_user_wrote_is_in_the_text():
    with tf.name_scope("marker"), tf.container("marker"):
        x = tf.placeholder(tf.float32, [], name="marker")
        v = tf.Variable(1.0, name="marker")
        queue = tf.FIFOQueue(1, tf.string, shared_name="marker\n")
        y = tf.cond(x > 0, lambda: tf.check_numerics(x * v, "marker"), lambda: tf.random_normal([], name="marker"))
        fetches = [y, queue.enqueue(tf.string_join([tf.as_string(y), "marker"], separator="marker"))]
    assert "marker" not in source(fetches, [x])


def test_a_tensor_travels_once_to_each_device():
    x = tf.placeholder(tf.float32, [5])
    shared, users = tf.sin(x), []
    for device in ("/cpu:1", "/cpu:2"):
        with tf.device(device):
            in_loop = tf.while_loop(lambda i, y: i < 4, lambda i, y: (i + 1, y + shared), (0, x))[1]
            users += [shared * 2, tf.tanh(shared), in_loop]
    simulation = Simulation(3)
    simulation.run(users, {x: np.ones(5, np.float32)})
    assert sorted(target for target, _ in simulation.sent) == [1, 2]


def test_a_loop_whose_body_is_on_one_device_keeps_its_values_there():
    def body(i, y):
        with tf.device("/cpu:1"):
            return i + 1, tf.tanh(y)

    simulation = Simulation(2)
    simulation.run([tf.while_loop(lambda i, y: i < 20, body, (0, tf.ones([5])))[1]])
    assert not [value for _, value in simulation.sent if np.shape(value) == (5,)]


def test_only_the_gathered_rows_of_a_variable_travel():
    with tf.device("/cpu:1"):
        table = tf.Variable(tf.ones([100, 4]))
    with tf.device("/cpu:0"):
        y = tf.tanh(tf.gather(table, [3, 5]))
    simulation = Simulation(2)
    simulation.run([table.initializer])
    simulation.run([y])
    assert [np.shape(value) for _, value in simulation.sent] == [(2, 4)]


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("parallel_iterations", [1, 4])
def test_devices_stay_within_parallel_iterations(parallel_iterations, seed):
    done = [0, 0]
    leads = []

    def count(device, _):
        done[device] += 1
        leads.append(abs(done[0] - done[1]))
        return np.int32(done[device])

    def body(*counts):
        following = []
        for device, previous in enumerate(counts):
            with tf.device(f"/cpu:{device}"):
                called = tf.py_func(lambda x, device=device: count(device, x), [previous], tf.int32, stateful=False)
                following.append(tf.reshape(called, []))
        return following

    loop = tf.while_loop(lambda first, _: first < 30, body, [0, 0], parallel_iterations=parallel_iterations)
    assert Simulation(2, seed).run(loop) == [30, 30]
    assert max(leads) == parallel_iterations


def _in_a_loop(weights, x):
    return tf.while_loop(lambda i, y: i < 3, lambda i, y: (i + 1, tf.matmul(y, weights)), (0, x))[1]


@pytest.mark.parametrize(
    "model",
    [
        lambda weights, x: tf.matmul(x, weights),
        lambda weights, x: tf.gather(weights, [0, 1]) * x,
        lambda weights, x: tf.cond(x[0, 0] > 0, lambda: tf.transpose(weights) * x, lambda: x),
        lambda weights, x: tf.map_fn(lambda row: row * weights[0], x),
        _in_a_loop,
    ],
)
def test_a_training_step_updates_in_place(model):
    weights, x = tf.Variable(tf.eye(2)), tf.placeholder(tf.float32, [2, 2])
    loss = tf.reduce_sum(model(weights, x) ** 2)
    train = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    simulation = Simulation(1)
    simulation.run([weights.initializer])
    state = simulation.devices[0].find_resource("", weights.op.name)
    address = state.buffer.ctypes.data
    simulation.run([loss, train], {x: np.ones((2, 2), np.float32)})
    assert state.buffer.ctypes.data == address
    assert not np.array_equal(state.buffer, np.eye(2))


def test_a_read_that_is_still_needed_keeps_its_value():
    v = tf.Variable([1.0, 2.0])
    view = tf.reshape(v, [2, 1])
    with tf.control_dependencies([view]):
        update = tf.assign_add(v, [10.0, 10.0])
    with tf.control_dependencies([update]):
        later = view * 1.0
    assert run(later).tolist() == [[1], [2]]


def chain(x, length):
    for _ in range(length):
        x = x * 1.0001
    return x


@pytest.mark.parametrize("trips", [None, 2])
def test_a_long_chain_is_differentiated_and_emitted_in_pieces(trips):
    x, length = tf.placeholder(tf.float64, [2]), 5000
    if trips:
        _, y = tf.while_loop(lambda i, y: i < trips, lambda i, y: (i + 1, chain(y, length)), (0, x))
    else:
        y = chain(x, length)
    (gradient,) = tf.gradients(y, x)
    functions = Simulation(1).compile([y], [x])[0].functions
    assert len(functions) > 4
    assert max(len(function.ops) for function in functions) < 3000
    np.testing.assert_allclose(run([y, gradient], {x: [1, 1]}), np.full((2, 2), 1.0001 ** (length * (trips or 1))))


def test_thousands_of_variables_train():
    variables = [tf.Variable(1.0) for _ in range(2000)]
    train = tf.train.GradientDescentOptimizer(0.25).minimize(tf.add_n([v * v for v in variables]))
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        sess.run(train)
        assert set(sess.run(variables)) == {0.5}


def test_a_switch_of_thousands_of_branches():
    index = tf.placeholder(tf.int32, [])
    y = tf.switch_case(index, [lambda at=at: index + at for at in range(4000)])
    with tf.Session() as sess:
        assert [sess.run(y, {index: at}) for at in (0, 3000, 5000, -1)] == [0, 6000, 8999, 3998]


@pytest.mark.parametrize("seed", range(3))
def test_two_loops_of_one_step_take_turns_at_a_queue(seed):
    with tf.device("/cpu:1"):
        queue = tf.FIFOQueue(1, tf.int32, [[]])

    def produce(i):
        with tf.control_dependencies([queue.enqueue(i)]):
            return i + 1

    _, total = tf.while_loop(lambda i, _: i < 25, lambda i, total: (i + 1, total + queue.dequeue()), (0, 0))
    with tf.device("/cpu:2"):
        produced = tf.while_loop(lambda i: i < 25, produce, [0])
    assert Simulation(3, seed).run([total, produced]) == [300, 25]


def test_closing_the_session_ends_a_step_at_its_next_costly_op():
    sess, reached = tf.Session(), []
    with tf.control_dependencies([tf.py_func(sess.close, [], [], stateful=False)]):
        later = tf.py_func(lambda: reached.append(True), [], [], stateful=False)
    with pytest.raises(tf.errors.CancelledError):
        sess.run(later)
    assert not reached
