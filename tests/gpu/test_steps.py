"""Whole steps on a GPU: training, replays, what stays on the host, and bad input."""

import numpy as np
import pytest

import rayflow as tf

NO_GPU = tf.ConfigProto(device_count={"GPU": 0})
RNG = np.random.default_rng(0)


def classifier(optimizer):
    """Gives a loss and its training op, and a function that makes a batch."""
    tf.set_random_seed(3)
    images, labels = tf.placeholder(tf.float32, [None, 6, 6, 2]), tf.placeholder(tf.int64, [None])
    hidden = tf.layers.conv2d(images, 4, 3, padding="same")
    hidden = tf.nn.relu(tf.layers.batch_normalization(hidden, training=True))
    hidden = tf.nn.dropout(tf.layers.flatten(tf.layers.max_pooling2d(hidden, 2, 2)), rate=0.25)
    logits = tf.layers.dense(hidden, 3, name="out")
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits), name="loss")
    with tf.control_dependencies(tf.get_collection(tf.GraphKeys.UPDATE_OPS)):
        train = optimizer.minimize(loss, tf.train.get_or_create_global_step())

    def batch(step, size=8):
        rng = np.random.default_rng(step)
        return {images: rng.normal(size=(size, 6, 6, 2)), labels: rng.integers(3, size=size)}

    return loss, train, batch


def trained(fetches, feeds, config=None):
    """What each run fetched, and then the Variables."""
    with tf.Session(config=config) as sess:
        sess.run(tf.global_variables_initializer())
        return tf.nest.flatten([[sess.run(fetches, feed) for feed in feeds], sess.run(tf.global_variables())])


def assert_all_close(got, expected, tolerance):
    for first, second in zip(got, expected, strict=True):
        if second is not None:
            np.testing.assert_allclose(first, second, tolerance, tolerance)


def test_training_agrees_with_the_cpu_and_replays_give_the_same_bits(replays, monkeypatch):
    loss, train, batch = classifier(tf.train.MomentumOptimizer(0.1, 0.9))
    feeds = [batch(step, 5 if step == 4 else 8) for step in range(7)]
    replayed = trained([loss, train], feeds)
    assert replays() == 4
    assert_all_close(replayed, trained([loss, train], feeds, NO_GPU), 1e-4)
    monkeypatch.setattr("rayflow.kernels.gpu.recordings._MAX_ATTEMPTS", 0)
    assert_all_close(replayed, trained([loss, train], feeds), 0)
    assert replays() == 4


def test_a_steady_step_copies_only_its_feeds_its_loss_and_one_check(counts):
    x, labels = tf.placeholder(tf.float32, [None, 64]), tf.placeholder(tf.int32, [None])
    logits = tf.layers.dense(tf.layers.dense(x, 64, tf.nn.tanh), 10)
    loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
    train = tf.train.AdamOptimizer().minimize(loss, tf.train.get_or_create_global_step())
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(4):
            counts.clear()
            sess.run([loss, train], {x: RNG.normal(size=(16, 64)), labels: RNG.integers(10, size=16)})
        assert (counts["uploads"], counts["downloads"]) == (2, 2)
        # One before each of five products and the check of the labels, and one after.
        assert counts["graphs"] == 7


def test_a_loops_counter_and_shapes_stay_on_the_host(counts):
    x = tf.placeholder(tf.float32, [None, 4, 4])
    _, total = tf.while_loop(
        lambda i, total: i < tf.shape(total)[0] * 5, lambda i, total: (i + 1, total + x[i % 4, 0]), [0, tf.zeros([4])]
    )
    with tf.Session() as sess:
        np.testing.assert_array_equal(sess.run(total, {x: np.ones((4, 4, 4))}), [20] * 4)
    assert (counts["uploads"], counts["downloads"]) == (2, 1)


def test_a_bad_label_in_a_replayed_step_names_its_op_and_changes_nothing(replays):
    _, train, batch = classifier(tf.train.GradientDescentOptimizer(0.1))
    bad = batch(0)
    list(bad.values())[1][0] = 3
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for step in range(3):
            sess.run(train, batch(step))
        before = sess.run(tf.trainable_variables())
        with pytest.raises(tf.errors.InvalidArgumentError, match="label 3 is outside") as raised:
            sess.run(train, bad)
        assert raised.value.op.type == "SparseSoftmaxCrossEntropyWithLogits"
        assert "GPU:0" in raised.value.message
        assert_all_close(sess.run(tf.trainable_variables()), before, 0)
        sess.run(train, batch(3))
    assert replays() == 2


def test_a_replay_fetches_the_old_value_of_a_variable_that_it_updates(replays):
    variable = tf.Variable([[1.0, 2.0]])
    old, checked = variable.read_value(), tf.check_numerics(variable, "")
    delta = old
    for _ in range(8):
        delta = tf.transpose(delta)
    update = variable.assign_add(delta)
    with tf.Session() as sess:
        sess.run(variable.initializer)
        for step in range(6):
            assert [value[0, 0] for value in sess.run([old, checked, update])] == [2**step, 2**step, 2 ** (step + 1)]
    assert replays()


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: tf.train.GradientDescentOptimizer(0.1),
        lambda: tf.train.MomentumOptimizer(0.1, 0.9, use_nesterov=True),
        lambda: tf.train.AdagradOptimizer(0.1),
        lambda: tf.train.AdamOptimizer(0.1),
        lambda: tf.train.RMSPropOptimizer(0.1, centered=True),
        lambda: tf.train.FtrlOptimizer(0.1),
    ],
)
def test_dense_and_sparse_updates_agree_with_the_cpu(optimizer):
    ids = tf.placeholder(tf.int32, [None, 2])
    table, weights = (tf.Variable(RNG.normal(size=(6, 3)).astype(np.float32)) for _ in range(2))
    train = optimizer().minimize(tf.reduce_sum(tf.gather(table, ids) ** 2) + tf.reduce_sum(weights**2))
    feeds = [{ids: RNG.integers(6, size=(4, 2))} for _ in range(4)]
    assert_all_close(trained(train, feeds), trained(train, feeds, NO_GPU), 1e-4)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.complex64])
@pytest.mark.parametrize("scatter", [tf.scatter_add, tf.scatter_update])
def test_scatters_take_repeated_indices_in_their_order(scatter, dtype):
    variable = tf.Variable(np.zeros((3, 2), dtype))
    updates = (RNG.normal(size=(40, 2)) * 10.0 ** RNG.integers(-3, 3, (40, 1))).astype(dtype)
    op = scatter(variable, RNG.integers(3, size=40), updates)
    assert_all_close(trained(op, [{}]), trained(op, [{}], NO_GPU), 0)


def test_an_index_out_of_range_is_refused_as_on_the_cpu():
    table, ids = tf.Variable(tf.ones([4, 2])), tf.placeholder(tf.int32)
    with tf.Session() as sess:
        sess.run(table.initializer)
        for op in (tf.gather(table, ids), tf.scatter_add(table, ids, [[1.0, 1.0]])):
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"4 is not in \[0, 4\)"):
                sess.run(op, {ids: [4]})


@pytest.mark.parametrize("dtype", [tf.float32, tf.float64, tf.int64])
def test_uniform_values_have_the_cpus_bits(dtype):
    drawn = tf.random_uniform([7, 5], maxval=1000 if dtype.is_integer else 1, dtype=dtype, seed=5)
    assert_all_close(trained(drawn, [{}] * 2), trained(drawn, [{}] * 2, NO_GPU), 0)


@pytest.mark.parametrize(
    "draw",
    [
        lambda: tf.random_normal([5, 3], seed=1),
        lambda: tf.truncated_normal([5, 3], seed=1),
        lambda: tf.multinomial(tf.ones([2, 3]), 4, seed=1),
        lambda: tf.random_shuffle(tf.range(9.0), seed=1),
        lambda: tf.random.stateless_normal([5], tf.random_uniform([2], 0, 9, tf.int32, seed=1)),
    ],
)
def test_other_draws_agree_with_the_cpus(draw):
    drawn = draw()
    assert_all_close(trained(drawn, [{}] * 2), trained(drawn, [{}] * 2, NO_GPU), 1e-5)


def test_a_fused_kernel_treats_special_values_as_the_cpu_does(counts):
    special = [0.0, -0.0, 1.0, -2.5, np.inf, -np.inf, np.nan]
    x, y = tf.placeholder(tf.float32, [7, 1]), tf.placeholder(tf.float32, [7, 7])
    total = x + y
    results = [
        tf.maximum(total, x) * tf.minimum(y, total),
        tf.where(total > 0, tf.sign(total), tf.abs(total) / np.inf),
        tf.sigmoid(total) + tf.nn.elu(total) + tf.sqrt(total) + tf.floor(total) + tf.math.divide_no_nan(total, y),
        tf.cast(tf.cast(~tf.equal(total, y), tf.int32) * -3, tf.float64) ** 2,
    ]
    feeds = [{x: np.array(special)[:, None], y: [special] * 7}]
    assert_all_close(trained(results, feeds), trained(results, feeds, NO_GPU), 1e-6)
    assert counts["launches"] <= 3 * len(results)


def test_running_out_of_the_cards_memory_leaves_the_session_usable():
    count = tf.placeholder(tf.int64, [])
    total = tf.reduce_sum(tf.fill([count, count], 1.0, name="huge"))
    with tf.Session() as sess:
        with pytest.raises(tf.errors.ResourceExhaustedError, match=r"(?s)OOM.*\d.*'huge'.*GPU:0"):
            sess.run(total, {count: 1 << 24})
        assert sess.run(total, {count: 3}) == 9
