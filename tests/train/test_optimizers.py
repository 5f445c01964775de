from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import rayflow as tf


class HeavyBall(tf.train.Optimizer):
    """Momentum as a user would write it, with a step count of its own."""

    def __init__(self, rate):
        super().__init__(use_locking=False, name="HeavyBall")
        self._rate = rate

    def _create_slots(self, var_list):
        self._create_non_slot_variable(0, "steps", colocate_with=var_list[0])
        for var in var_list:
            self._zeros_slot(var, "velocity", self._name)

    def _prepare(self):
        self._rate_t = tf.convert_to_tensor(self._rate)

    def _apply_dense(self, grad, var):
        velocity = self.get_slot(var, "velocity")
        return tf.assign_sub(var, self._rate_t * velocity.assign(0.5 * velocity + grad))

    def _apply_sparse(self, grad, var):
        velocity = self.get_slot(var, "velocity")
        rows = 0.5 * tf.gather(velocity, grad.indices) + grad.values
        return tf.group(
            tf.scatter_update(velocity, grad.indices, rows), tf.scatter_sub(var, grad.indices, self._rate_t * rows)
        )

    def _finish(self, update_ops, name_scope):
        with tf.control_dependencies(update_ops):
            return tf.group(self._get_non_slot_variable("steps").assign_add(1), name=name_scope)


def after(steps, step, watched):
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(steps):
            sess.run(step)
        return sess.run(watched)


def trained(optimizer, use_resource=False, **options):
    table, scale = (tf.Variable(value, use_resource=use_resource) for value in ([1.0, 2.0, 3.0], 0.5))
    loss = tf.reduce_sum(tf.square(scale * tf.gather(table, [0, 2, 0])))
    return np.hstack(after(3, optimizer.minimize(loss, **options), [table, scale]))


@pytest.mark.parametrize("use_resource", [False, True])
def test_a_users_subclass_matches_the_built_in_optimizer(use_resource):
    optimizer = HeavyBall(0.01)
    np.testing.assert_allclose(
        trained(optimizer, use_resource), trained(tf.train.MomentumOptimizer(0.01, 0.5), use_resource), rtol=1e-6
    )
    assert [v.op.name for v in optimizer.variables()] == ["Variable/HeavyBall", "Variable_1/HeavyBall", "steps"]


@pytest.mark.parametrize("gate", [tf.train.Optimizer.GATE_NONE, tf.train.Optimizer.GATE_GRAPH])
def test_gating_does_not_change_the_result(gate):
    np.testing.assert_array_equal(
        trained(tf.train.AdamOptimizer(0.1), gate_gradients=gate), trained(tf.train.AdamOptimizer(0.1))
    )


def test_grad_loss_scales_the_gradients():
    np.testing.assert_allclose(
        trained(tf.train.GradientDescentOptimizer(0.01), grad_loss=tf.constant(2.0)),
        trained(tf.train.GradientDescentOptimizer(0.02)),
    )


def test_a_constraint_follows_each_update():
    v = tf.get_variable("v", initializer=[1.0, 5.0], constraint=lambda x: tf.maximum(x, 0.0))
    assert after(2, tf.train.GradientDescentOptimizer(1.0).minimize(tf.reduce_sum(v)), v).tolist() == [0, 3]


def test_proximal_steps_shrink_weights_to_zero():
    plain, adaptive = tf.Variable([0.1, 3.0]), tf.Variable([0.1, 3.0])
    step = [
        tf.train.ProximalGradientDescentOptimizer(0.5, 1.0, 2.0).apply_gradients([([0.0, 1.0], plain)]),
        tf.train.ProximalAdagradOptimizer(1.0, 3.0, 1.0, 2.0).apply_gradients([([0.0, 1.0], adaptive)]),
    ]
    np.testing.assert_allclose(after(1, step, [plain, adaptive]), [[0, 1], [0, 1]])


def test_a_bad_gradient_changes_neither_variable_nor_slot():
    v, values, rows = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32), tf.placeholder(tf.int32, [None])
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    steps = [optimizer.apply_gradients([(grad, v)]) for grad in (values, tf.IndexedSlices(values, rows))]
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for step, message in zip(steps, ["must have shape", "index 2"], strict=True):
            with pytest.raises(tf.errors.InvalidArgumentError, match=message):
                sess.run(step, {values: [1, 1, 1], rows: [0, 1, 2]})
        assert np.hstack(sess.run(tf.global_variables())).tolist() == [1, 2, 0, 0]


def test_steps_from_many_threads_are_not_lost():
    v = tf.Variable(tf.zeros([5000]))
    step = tf.train.MomentumOptimizer(1.0, 0.0).apply_gradients([(tf.ones([5000]), v)])
    with tf.Session() as sess, ThreadPoolExecutor(4) as pool:
        sess.run(tf.global_variables_initializer())
        list(pool.map(lambda _: sess.run(step), range(100)))
        assert set(sess.run(v)) == {-100}


def test_slots_follow_a_variable_of_unknown_shape():
    v = tf.Variable([1.0, 2.0], validate_shape=False)
    optimizer = tf.train.AdagradOptimizer(0.1, initial_accumulator_value=3.0)
    step = optimizer.minimize(tf.reduce_sum(v))
    assert after(1, step, optimizer.get_slot(v, "accumulator")).tolist() == [4, 4]


def test_the_slots_of_parts_are_parts_of_one_slot():
    whole = tf.get_variable("w", [4, 2], partitioner=tf.fixed_size_partitioner(2))
    optimizer = tf.train.AdamOptimizer()
    optimizer.minimize(tf.reduce_sum(whole))
    places = [optimizer.get_slot(part, "v")._save_slice_info for part in whole]
    assert [(place.full_name, place.var_offset) for place in places] == [("w/Adam_1", [0, 0]), ("w/Adam_1", [2, 0])]


def test_a_moving_average_can_be_made_inside_a_cond():
    x, ema = tf.constant([4.0]), tf.train.ExponentialMovingAverage(0.5)

    def update():
        with tf.control_dependencies([ema.apply([x])]):
            return tf.identity(x)

    step = tf.cond(tf.constant(True), update, lambda: ema.average(x))
    assert after(2, step, ema.average(x)).tolist() == [3]
