"""tf.gradients itself: higher orders, its options, overrides, sparse results, and points with no derivative."""

import numpy as np
from kit import case, raises, rand, static_shape
from probe import batch, floats, ints, op, values

X = batch(rand(2, 3, seed=1))
VECTOR = rand(3, seed=2)
W = rand(3, 2, seed=3)
TABLE = rand(4, 2, seed=4)


def grad(tf, y, x, **options):
    return tf.gradients(y, x, **options)[0]


# Higher orders. `op` differentiates what it is given, so an `op` of a gradient checks the next order too.


@case
def polynomial_to_the_third_order(tf, session):
    x = tf.constant(2.0)
    orders = [x**4 + 3 * x * x]
    for _ in range(3):
        orders.append(grad(tf, orders[-1], x))
    with session() as sess:
        return sess.run(orders)


op(
    "second_order_of_activations",
    lambda tf, x: [grad(tf, f(x) * x, x) for f in (tf.tanh, tf.sigmoid, tf.nn.relu, tf.nn.softplus, tf.nn.elu)],
    X,
)
op(
    "third_order_of_smooth_functions",
    lambda tf, x: [grad(tf, grad(tf, f(x + 2), x), x) for f in (tf.tanh, tf.sigmoid, tf.sqrt, tf.log, tf.sin)],
    X,
)
op(
    "second_order_through_shape_ops",
    lambda tf, x: grad(tf, tf.reduce_mean(tf.concat([x[:, ::2], tf.tile(x, [1, 2])], 1), 1) ** 2, x),
    X,
)
op("second_order_through_gather", lambda tf, t: tf.convert_to_tensor(grad(tf, tf.gather(t, [1, 3, 1]) ** 3, t)), TABLE)
op(
    "second_order_through_cross_entropies",
    lambda tf, x: [
        grad(tf, tf.nn.softmax_cross_entropy_with_logits_v2(labels=[[0.0, 1, 0], [0.5, 0, 0.5]], logits=x), x),
        grad(tf, tf.nn.sparse_softmax_cross_entropy_with_logits(labels=[1, 2], logits=x), x),
    ],
    X,
)
op(
    "second_order_through_conv2d",
    lambda tf, x, k: tf.gradients(tf.nn.conv2d(x, k, [1, 2, 2, 1], "SAME") ** 2, [x, k]),
    rand(1, 3, 4, 1, seed=5),
    rand(2, 2, 1, 2, seed=6),
)
op("gradient_penalty", lambda tf, x, w: tf.reduce_mean((tf.norm(grad(tf, tf.tanh(x @ w), x), axis=1) - 1) ** 2), X, W)
values(
    "hessians_have_the_inputs_shape_twice",
    lambda tf, v, w: tf.hessians(tf.reduce_sum(tf.tanh(v[None] @ w)) ** 2, [v, w]),
    VECTOR,
    W,
)

# What is asked for, and what comes back

values("outputs_are_summed", lambda tf, x: tf.gradients([x * x, tf.reduce_sum(x)], x), X)
values("every_path_contributes", lambda tf, x: tf.gradients(x * x * x + tf.exp(x) * x, [x, x]), VECTOR)
values("gradient_of_a_tensor_by_itself_is_ones", lambda tf, x: tf.gradients(x, x), X)
values(
    "grad_ys_weighs_the_outputs",
    lambda tf, x, g: tf.gradients(x * x, x, grad_ys=g) + tf.gradients([x * x, 3 * x], x, grad_ys=[g, None]),
    VECTOR,
    floats([1, 10, 100]),
)
values(
    "unconnected_gradients_can_be_zeros",
    lambda tf, x, w: tf.gradients(x * 2, [x, w], unconnected_gradients="zero"),
    X,
    W,
)
values("unused_outputs_of_an_op_count_as_zeros", lambda tf, x: tf.gradients(tf.split(x, 3, 1)[1] ** 2, x), X)


@case
def intermediate_tensors_have_gradients(tf, session):
    x = tf.constant(3.0)
    middle = x * x
    with session() as sess:
        return sess.run(tf.gradients(middle * x, [x, middle]))


@case
def unconnected_inputs_get_none(tf, session):
    x, other = tf.constant(1.0), tf.constant(2.0)
    with tf.control_dependencies([other]):
        y = x * 2
    return [g is None for g in tf.gradients(y, [x, other])]


@case
def no_gradient_through_integers_bools_or_shapes(tf, session):
    x, n = tf.placeholder(tf.float32, [None]), tf.constant(2)
    detours = [tf.cast(x, tf.int32), x > 0, tf.argmax(x), tf.shape(x), tf.zeros_like(x)]
    return [grad(tf, tf.cast(y, tf.float32), x) is None for y in detours], grad(tf, n * n, n) is None


@case
def variable_gradient_has_its_shape_and_dtype(tf, session):
    w = tf.Variable(W.astype(np.float64))
    x = tf.placeholder(tf.float64, [None, 3])
    gradient = grad(tf, tf.reduce_mean(tf.matmul(x, w) ** 2), w)
    with session() as sess:
        sess.run(w.initializer)
        return static_shape(gradient), sess.run(gradient, {x: X.array})


# Stopping and replacing gradients

op("stop_gradient_is_a_constant", lambda tf, x, y: x * tf.stop_gradient(x * y), VECTOR, VECTOR + 1)
op("straight_through_estimator", lambda tf, x: x + tf.stop_gradient(tf.round(x) - x), X)


@case
def stop_gradients_gives_partial_derivatives(tf, session):
    x = tf.constant(3.0)
    y = x * x
    with session() as sess:
        return sess.run([tf.gradients(x * y, [x, y], stop_gradients=stops) for stops in (None, [y])])


def with_clipped_gradient(tf, x, scale):
    @tf.custom_gradient
    def scaled(x, scale):
        return x * scale, lambda dy: (tf.clip_by_value(dy, -0.1, 0.1), None)

    return scaled(x, scale)


def with_two_outputs(tf, x):
    @tf.custom_gradient
    def pair(x):
        return (x + 1, x - 1), lambda first, second: first * x + 10 * second

    return pair(x)


op("custom_gradient_replaces_the_derivative", with_clipped_gradient, X, floats(5))
op("custom_gradient_with_two_outputs", with_two_outputs, X)


@case
def gradient_override_map_applies_to_ops_made_inside_it(tf, session):
    @tf.RegisterGradient("SpecReversed")
    def _(op, dy):
        return -2 * dy

    x = tf.constant(3.0)
    with tf.get_default_graph().gradient_override_map({"Identity": "SpecReversed"}):
        inside = tf.identity(x)
    outside = tf.identity(x)
    with session() as sess:
        return sess.run([inside, grad(tf, inside, x), grad(tf, outside, x)])


@case
def registered_gradient_sees_the_ops_inputs_and_outputs(tf, session):
    @tf.RegisterGradient("SpecLeaky")
    def _(op, dy):
        return dy * (op.inputs[0] + 10 * op.outputs[0])

    x = tf.constant([-1.0, 2.0])
    with tf.get_default_graph().gradient_override_map({"Relu": "SpecLeaky"}):
        y = tf.nn.relu(x)
    with session() as sess:
        return sess.run(grad(tf, y, x)), raises(KeyError, lambda: tf.RegisterGradient("SpecLeaky")(lambda op, dy: dy))


@case
def py_func_has_no_gradient(tf, session):
    x = tf.constant([1.0, 2.0])
    y = tf.py_func(np.square, [x], tf.float32)
    with session() as sess:
        return grad(tf, y, x), sess.run(grad(tf, y * x, x))


@case
def py_func_gets_a_gradient_by_override(tf, session):
    @tf.RegisterGradient("SpecSquare")
    def _(op, dy):
        return 2 * op.inputs[0] * dy

    x = tf.constant([1.0, 2.0])
    with tf.get_default_graph().gradient_override_map({"PyFunc": "SpecSquare"}):
        y = tf.py_func(np.square, [x], tf.float32)
    with session() as sess:
        return sess.run(grad(tf, y, x))


@case
def no_gradient_through_an_assignment(tf, session):
    x = tf.constant(1.0)
    return grad(tf, tf.assign(tf.Variable(0.0), x), x) is None


# Sparse gradients


@case
def gather_gives_indexed_slices_with_duplicates_kept(tf, session):
    table = tf.Variable(TABLE)
    gradient = grad(tf, tf.gather(table, [3, 0, 3]) * rand(3, 2), table)
    with session() as sess:
        sess.run(table.initializer)
        got = sess.run(gradient)
        dense = sess.run(tf.convert_to_tensor(gradient))
    return isinstance(gradient, tf.IndexedSlices), got.indices, got.values, got.dense_shape.tolist(), dense


@case
def embedding_lookup_flattens_its_ids_in_the_gradient(tf, session):
    table, ids = tf.Variable(TABLE), tf.placeholder(tf.int32, [None, 2])
    gradient = grad(tf, tf.nn.embedding_lookup(table, ids) ** 2, table)
    with session() as sess:
        sess.run(table.initializer)
        return sess.run([gradient.indices, gradient.values], {ids: [[1, 1], [2, 1]]})


@case
def two_lookups_stay_sparse_and_a_dense_use_adds_to_them(tf, session):
    table = tf.Variable(TABLE)
    looked_up = [tf.gather(table, [0, 2]), 2 * tf.gather(table, [2])]
    sparse, mixed = grad(tf, looked_up, table), grad(tf, [*looked_up, table**2], table)
    with session() as sess:
        sess.run(table.initializer)
        return isinstance(sparse, tf.IndexedSlices), sess.run([tf.convert_to_tensor(g) for g in (sparse, mixed)])


op("sparse_gradient_flows_on_through_dense_ops", lambda tf, t, i: tf.gather(tf.tanh(t) * 2, i), TABLE, ints([2, 2, 0]))

# Ties, corners and singular points

AROUND_ZERO = floats([-1, 0, 1])

values(
    "reduce_max_and_min_share_a_tie_equally",
    lambda tf, x: [grad(tf, f(x, 1), x) for f in (tf.reduce_max, tf.reduce_min)],
    floats([[2, 2, 1], [0, 0, 0]]),
)
values(
    "maximum_and_minimum_give_a_tie_to_the_first_argument",
    lambda tf, x, y: [tf.gradients(f(x, y), [x, y]) for f in (tf.maximum, tf.minimum)],
    AROUND_ZERO,
    floats([0, 0, 0]),
)
values(
    "max_pool_gives_a_tie_to_the_first_element",
    lambda tf, x: grad(tf, tf.nn.max_pool(x, 2, 2, "VALID"), x),
    np.ones((1, 2, 2, 1), np.float32),
)
values(
    "kinks_at_zero",
    lambda tf, x: {
        name: grad(tf, f(x), x)
        for name, f in dict(
            relu=tf.nn.relu, abs=tf.abs, leaky_relu=tf.nn.leaky_relu, elu=tf.nn.elu, sign=tf.sign
        ).items()
    },
    AROUND_ZERO,
)
values(
    "clip_passes_gradient_at_its_bounds_and_relu6_does_not",
    lambda tf, x: [grad(tf, tf.clip_by_value(x, 0, 6), x), grad(tf, tf.nn.relu6(x), x)],
    floats([-1, 0, 3, 6, 7]),
)
values(
    "pow_at_zero_and_negative_bases", lambda tf, x, y: tf.gradients(x**y, [x, y]), floats([0, 0, -2]), floats([2, 1, 3])
)
values("reduce_prod_with_zeros", lambda tf, x: grad(tf, tf.reduce_prod(x, 1), x), floats([[2, 0, 3], [0, 0, 3]]))
values("sqrt_and_log_are_singular_at_zero", lambda tf, x: [grad(tf, f(x), x) for f in (tf.sqrt, tf.log)], floats(0))
values(
    "where_does_not_hide_a_nan_in_the_unchosen_branch",
    lambda tf, x: grad(tf, tf.where(x > 0, tf.log(x), x), x),
    floats([0, 4]),
)
values(
    "sigmoid_cross_entropy_at_a_zero_logit",
    lambda tf, x: grad(tf, tf.nn.sigmoid_cross_entropy_with_logits(labels=[0.0, 1.0], logits=x), x),
    floats([0, 0]),
)
