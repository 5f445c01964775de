"""tf.train's optimizers, learning-rate schedules and moving averages."""

import numpy as np
from kit import case, raises, rand
from probe import shapes_by_name

OPTIMIZERS = {
    "gradient_descent": lambda train: train.GradientDescentOptimizer(0.1),
    "momentum": lambda train: train.MomentumOptimizer(0.1, 0.9),
    "nesterov": lambda train: train.MomentumOptimizer(0.1, momentum=0.9, use_nesterov=True),
    "adagrad": lambda train: train.AdagradOptimizer(0.1),
    "adam": lambda train: train.AdamOptimizer(0.1),
    "adam_with_a_large_epsilon": lambda train: train.AdamOptimizer(0.1, beta1=0.5, beta2=0.9, epsilon=0.1),
    "rmsprop": lambda train: train.RMSPropOptimizer(0.1),
    "rmsprop_centred": lambda train: train.RMSPropOptimizer(0.1, decay=0.8, momentum=0.5, epsilon=0.1, centered=True),
    "adadelta": lambda train: train.AdadeltaOptimizer(1.0, rho=0.9, epsilon=1e-2),
    "ftrl": lambda train: train.FtrlOptimizer(0.5),
    "ftrl_regularized": lambda train: train.FtrlOptimizer(
        0.5, l1_regularization_strength=0.3, l2_regularization_strength=0.2
    ),
}


def regression(tf):
    """Two variables and a loss that depends on both."""
    w, b = tf.Variable(rand(3, 2, seed=1), name="w"), tf.Variable([0.5, -0.5], name="b")
    return w, b, tf.reduce_mean(tf.square(tf.matmul(rand(4, 3, seed=2), w) + b - rand(4, 2, seed=3)))


def trajectory(tf, session, step, watched, feeds=({},) * 5):
    """What `watched` is after each step."""
    seen = []
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        for feed in feeds:
            sess.run(step, feed)
            seen.append(sess.run(watched))
    return seen


for name, make in OPTIMIZERS.items():

    @case(name=name + "_on_dense_gradients")
    def _(tf, session, make=make):
        w, b, loss = regression(tf)
        return trajectory(tf, session, make(tf.train).minimize(loss), [w, b])

    @case(name=name + "_on_sparse_gradients")
    def _(tf, session, make=make):
        """Ids repeat within a step, rows rest between steps, and row 4 is never looked up."""
        table, ids = tf.Variable(rand(5, 2, seed=4)), tf.placeholder(tf.int32, [None])
        step = make(tf.train).minimize(tf.reduce_sum(tf.square(tf.nn.embedding_lookup(table, ids) - 0.3)))
        return trajectory(tf, session, step, table, [{ids: rows} for rows in ([0, 2, 0], [1], [3, 2], [1, 1, 1], [0])])


# State


@case
def slot_names_variable_names_and_initial_values(tf, session):
    seen = {}
    for name in ("gradient_descent", "momentum", "adagrad", "adam", "rmsprop", "rmsprop_centred", "adadelta", "ftrl"):
        v = tf.Variable([1.0], name=name)
        optimizer = OPTIMIZERS[name](tf.train)
        optimizer.minimize(v * v)
        slots = {slot: optimizer.get_slot(v, slot) for slot in optimizer.get_slot_names()}
        with session() as sess:
            sess.run(tf.global_variables_initializer())
            seen[name] = {slot: (held.name, sess.run(held)) for slot, held in slots.items()}
    return seen


@case
def adam_adds_global_variables_that_are_not_trainable(tf, session):
    w, b, loss = regression(tf)
    optimizer = tf.train.AdamOptimizer()
    step = optimizer.minimize(loss)
    state = {v.name: v for v in optimizer.variables()}
    powers = trajectory(tf, session, step, [state["beta1_power:0"], state["beta2_power:0"]])
    return shapes_by_name(tf.global_variables()), [v.name for v in tf.trainable_variables()], sorted(state), powers


@case
def slots_made_after_the_initializer_are_not_initialized(tf, session):
    w, b, loss = regression(tf)
    too_early = tf.global_variables_initializer()
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    step = optimizer.minimize(loss)
    with session() as sess:
        sess.run(too_early)
        failed = raises(tf.errors.FailedPreconditionError, lambda: sess.run(step))
        sess.run(tf.variables_initializer(optimizer.variables()))
        return failed, sess.run(step)


@case
def one_optimizer_shares_its_slots_between_losses(tf, session):
    w, b, loss = regression(tf)
    optimizer = tf.train.MomentumOptimizer(0.1, 0.9)
    steps = optimizer.minimize(loss), optimizer.minimize(tf.nn.l2_loss(b))
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        for step in steps * 2:
            sess.run(step)
        return shapes_by_name(tf.global_variables()), sess.run([w, b])


# The two halves of minimize, and its options


@case
def compute_gradients_pairs_every_trainable_variable(tf, session):
    w, b, loss = regression(tf)
    tf.Variable(1.0, name="unused")
    frozen = tf.Variable(2.0, name="frozen", trainable=False)
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    pairs = optimizer.compute_gradients(loss * frozen)
    watched = tf.global_variables()
    return [(g is None, v.name) for g, v in pairs], trajectory(tf, session, optimizer.apply_gradients(pairs), watched)


@case
def gradients_clipped_by_their_global_norm(tf, session):
    w, b, loss = regression(tf)
    table = tf.Variable(rand(3, 2, seed=5))
    variables = [w, b, table]
    clipped, _ = tf.clip_by_global_norm(tf.gradients(loss + tf.nn.l2_loss(tf.gather(table, [1, 1])), variables), 0.5)
    return trajectory(
        tf, session, tf.train.GradientDescentOptimizer(0.5).apply_gradients(zip(clipped, variables)), variables
    )


@case
def gradients_clipped_by_value(tf, session):
    w, b, loss = regression(tf)
    optimizer = tf.train.AdagradOptimizer(0.5)
    pairs = [(tf.clip_by_value(g, -0.1, 0.1), v) for g, v in optimizer.compute_gradients(loss)]
    return trajectory(tf, session, optimizer.apply_gradients(pairs), [w, b])


@case
def gradients_and_learning_rate_can_be_fed(tf, session):
    v, gradient, rate = tf.Variable([1.0, 2.0]), tf.placeholder(tf.float32, [2]), tf.placeholder(tf.float32, [])
    step = tf.train.AdamOptimizer(rate).apply_gradients([(gradient, v)])
    return trajectory(tf, session, step, v, [{gradient: [1, -2], rate: 0.1}, {gradient: [0, 5], rate: 0.5}])


@case
def var_list_limits_what_is_trained(tf, session):
    w, b, loss = regression(tf)
    step = tf.train.AdamOptimizer(0.1).minimize(loss, var_list=[b])
    return shapes_by_name(tf.global_variables()), trajectory(tf, session, step, [w, b])


@case
def loss_fetched_with_the_step_is_from_before_it(tf, session):
    w, b, loss = regression(tf)
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss)
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        return sess.run(loss), sess.run([step, loss]), sess.run(loss)


@case
def minimize_needs_something_to_train(tf, session):
    optimizer = tf.train.GradientDescentOptimizer(0.1)
    no_variables = raises(ValueError, lambda: optimizer.minimize(tf.constant(1.0)))
    tf.Variable(1.0)
    return no_variables, raises(ValueError, lambda: optimizer.minimize(tf.constant(1.0)))


@case
def global_step_counts_steps(tf, session):
    w, b, loss = regression(tf)
    before = tf.train.get_global_step()
    count = tf.train.get_or_create_global_step()
    step = tf.train.GradientDescentOptimizer(0.1).minimize(loss, global_step=count)
    facts = before, count.name, count is tf.train.get_or_create_global_step(), len(tf.trainable_variables())
    return facts, trajectory(tf, session, step, count)


# Learning-rate schedules

SCHEDULES = {
    "exponential_decay": lambda train, n: [train.exponential_decay(0.1, n, 4, 0.5, staircase=s) for s in (False, True)],
    "piecewise_constant": lambda train, n: train.piecewise_constant(n, [3, 8], [1.0, 0.5, 0.1]),
    "polynomial_decay": lambda train, n: [train.polynomial_decay(0.1, n, 4, 0.01, 2.0, cycle=c) for c in (False, True)],
    "inverse_time_and_natural_exp_decay": lambda train, n: [
        train.inverse_time_decay(0.1, n, 4, 0.5),
        train.natural_exp_decay(0.1, n, 4, 0.5),
    ],
    "cosine_decay": lambda train, n: [train.cosine_decay(0.1, n, 8, alpha=0.1), train.cosine_decay_restarts(0.1, n, 5)],
}

for name, schedule in SCHEDULES.items():

    @case(name=name)
    def _(tf, session, schedule=schedule):
        count = tf.placeholder(tf.int32, [])
        rate = schedule(tf.train, count)
        with session() as sess:
            return [sess.run(rate, {count: n}) for n in (0, 1, 3, 4, 8, 9, 20)]


@case
def a_step_uses_the_rate_from_before_global_step_advances(tf, session):
    v, count = tf.Variable(0.0), tf.Variable(0, trainable=False)
    step = tf.train.GradientDescentOptimizer(tf.train.exponential_decay(1.0, count, 1, 0.5)).minimize(-v, count)
    return trajectory(tf, session, step, [v, count])


# Moving averages


@case
def moving_average_of_a_variable_starts_at_its_initial_value(tf, session):
    v = tf.Variable([1.0, 2.0], name="v")
    ema = tf.train.ExponentialMovingAverage(0.9)
    step = ema.apply([v])
    names = (
        ema.average(v).name,
        ema.average_name(v),
        {key: held.name for key, held in ema.variables_to_restore().items()},
    )
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        at_first = sess.run(ema.average(v))
        sess.run(tf.assign(v, [2.0, 0.0]))
        sess.run(step)
        return names, at_first, sess.run(ema.average(v)), ema.average(tf.Variable(0.0))


@case
def moving_average_warms_up_with_num_updates(tf, session):
    v, count = tf.Variable(0.0), tf.placeholder(tf.int32, [])
    ema = tf.train.ExponentialMovingAverage(0.9, num_updates=count)
    step, seen = ema.apply([v]), []
    with session() as sess:
        sess.run(tf.global_variables_initializer())
        for n in (0, 1, 20, 1000):
            sess.run(tf.assign_add(v, 1.0))
            sess.run(step, {count: n})
            seen.append(sess.run(ema.average(v)))
    return seen


@case
def moving_average_of_a_tensor_starts_at_zero_unless_debiased(tf, session):
    x = tf.placeholder(tf.float32, [2])
    plain, debiased = (tf.train.ExponentialMovingAverage(0.8, zero_debias=flag) for flag in (False, True))
    step = [plain.apply([x]), debiased.apply([x])]
    return trajectory(
        tf, session, step, [plain.average(x), debiased.average(x)], [{x: np.array([1, n])} for n in range(3)]
    )
