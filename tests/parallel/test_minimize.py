import os
import signal

import numpy as np
import pytest
from models import embedding, mlp
from sklearn.datasets import load_digits

import rayflow as tf
from rayflow.parallel import DataParallel, ParameterServer, Pipeline, minimize, predict_step_seconds


def sgd():
    return tf.train.GradientDescentOptimizer(0.1)


def started(**options):
    sess = tf.Session(**options)
    sess.run(tf.global_variables_initializer())
    return sess


def test_bad_arguments_are_named():
    loss, (x, y), _ = mlp()
    with pytest.raises(ValueError, match="does not use spare:0"):
        minimize(sgd(), loss, [x, tf.placeholder(tf.float32, [None], name="spare")], DataParallel(2))
    with pytest.raises(ValueError, match="equally long"):
        minimize(sgd(), loss, [tf.zeros([2]), tf.zeros([3])], DataParallel(2))
    with pytest.raises(ValueError, match="cannot be cut into 4 stages: it has 3"):
        minimize(sgd(), loss, [x, y], Pipeline(4))
    with pytest.raises(ValueError, match="is a scalar"):
        minimize(sgd(), loss, [x, tf.constant(1)], DataParallel(2))
    with pytest.raises(ValueError, match="batch depends on dense/kernel"):
        minimize(sgd(), loss, [x.consumers()[0].outputs[0]], DataParallel(2))
    with pytest.raises(ValueError, match="replicas must be an integer"):
        DataParallel(0)
    with pytest.raises(TypeError, match="strategy must be"):
        minimize(sgd(), loss, [x, y], "data")


def test_bad_feeds_are_named_and_the_session_goes_on():
    loss, (x, y), feeds = mlp()
    hidden = x.consumers()[0].outputs[0]
    step = minimize(sgd(), loss, [x, y], DataParallel(2))
    with started() as sess:
        with pytest.raises(tf.errors.InvalidArgumentError, match=f"{x.name} has 4, {y.name} has 3"):
            sess.run(step.train_op, {x: np.zeros((4, 6)), y: [0, 1, 2]})
        with pytest.raises(tf.errors.InvalidArgumentError, match="at least one example"):
            sess.run(step.train_op, {x: np.zeros((0, 6)), y: []})
        with pytest.raises(tf.errors.InvalidArgumentError, match="computes its own copies"):
            sess.run(step.train_op, {x: np.zeros((1, 6)), y: [0], hidden: np.zeros((1, 13))})
        assert np.isfinite(sess.run(step, feeds(np.random.default_rng(0), 3)).loss)


def test_a_strategy_overrides_the_models_own_devices():
    with tf.device("/cpu:3"):
        loss, batch, feeds = mlp()
    step = minimize(sgd(), loss, batch, Pipeline(2))
    with started() as sess:
        assert len(sess.list_devices()) == 2
        own, parallel = sess.run([loss, step.loss], feeds(np.random.default_rng(0), 3))
        assert own == pytest.approx(parallel)
    too_few = tf.ConfigProto(cluster_def=tf.train.ClusterSpec({"worker": ["a:1"]}))
    with pytest.raises(tf.errors.InvalidArgumentError, match="has no /job:worker/task:1"):
        started(config=too_few)


def test_a_model_that_was_trained_in_parallel_predicts_from_its_graph_file(tmp_path):
    loss, batch, feeds = mlp()
    minimize(sgd(), loss, batch, Pipeline(1))
    named = {tensor.name: value for tensor, value in feeds(np.random.default_rng(0), 3).items()}
    with started() as sess:
        path = tf.train.Saver().save(sess, str(tmp_path / "model"))
        expected = sess.run(batch[0].consumers()[0].outputs[0], named)
    with tf.Graph().as_default(), tf.Session() as sess:
        tf.train.import_meta_graph(f"{path}.meta").restore(sess, path)
        np.testing.assert_array_equal(sess.run(batch[0].consumers()[0].outputs[0].name, named), expected)


def test_a_session_that_is_older_than_the_step_says_so():
    loss, batch, feeds = mlp()
    with tf.Session() as sess:
        step = minimize(sgd(), loss, batch, DataParallel(2))
        with pytest.raises(tf.errors.FailedPreconditionError, match=r"Call parallel\.minimize first"):
            sess.run(step.train_op, feeds(np.random.default_rng(0), 3))


def test_a_checkpoint_of_one_strategy_goes_on_under_any_other(tmp_path):
    def ten_steps(strategies):
        rng, path = np.random.default_rng(0), None
        for strategy in strategies:
            with tf.Graph().as_default():
                tf.set_random_seed(1)
                (loss, batch, feeds), (other_loss, other_batch, other_feeds) = embedding(), mlp()
                optimizer, loss = tf.train.AdamOptimizer(0.01), loss + other_loss
                train = (
                    minimize(optimizer, loss, batch + other_batch, strategy) if strategy else optimizer.minimize(loss)
                )
                saver = tf.train.Saver()
                with started() as sess:
                    if path:
                        saver.restore(sess, path)
                    for _ in range(2):
                        sess.run(train, feeds(rng, 5) | other_feeds(rng, 5))
                    path = saver.save(sess, str(tmp_path / "model"))
        return {name: tf.train.load_variable(path, name) for name, _ in tf.train.list_variables(path)}

    found = ten_steps([DataParallel(2), ParameterServer(1, 2), ParameterServer(1, 3), Pipeline(2), None])
    expected = ten_steps([None] * 5)
    assert found.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(found[name], expected[name], atol=1e-4)


@pytest.mark.parametrize("strategy", [DataParallel(2), ParameterServer(1, 3)], ids=repr)
def test_the_users_variables_are_fetched_and_changed_as_ever(strategy):
    ids, table = tf.placeholder(tf.int32, [None]), tf.get_variable("table", [10_000, 8])
    step = minimize(sgd(), tf.reduce_sum(tf.gather(table, ids)), [ids], strategy)
    expected = np.arange(80_000, dtype=np.float32).reshape(-1, 8) % 13
    with started() as sess:
        table.load(expected)
        sess.run(tf.scatter_update(table, [[9_999], [2]], tf.ones([2, 1, 8])))
        sess.run(tf.scatter_nd_add(table, [[5_000, 1]], [7.0]))
        sess.run(tf.cond(tf.constant(True), lambda: table[4].assign(tf.zeros([8])), lambda: table))
        expected[[9_999, 2]], expected[4] = 1, 0
        expected[5_000, 1] += 7
        np.testing.assert_array_equal(sess.run(tf.assign_sub(table, tf.ones_like(table))), expected - 1)
        np.testing.assert_array_equal(sess.run(tf.gather(table, [3], axis=1)), expected[:, [3]] - 1)
        rows = [2, 4, 5_000, 9_999] * 2  # Each replica gets all four.
        assert sess.run(step.loss, {ids: rows}) == (expected[rows] - 1).sum()
        with pytest.raises(tf.errors.InvalidArgumentError, match="10000"):
            sess.run(step.train_op, {ids: [0, 10_000]})
        with pytest.raises(tf.errors.InvalidArgumentError, match="shape"):
            sess.run(tf.assign(table, tf.placeholder_with_default(tf.ones([10_001, 8]), None)))
        np.testing.assert_array_equal(sess.run(table), expected - 1)


def test_replicas_agree_after_a_run_that_failed_half_way():
    x, weight = tf.placeholder(tf.float32, [None]), tf.Variable(1.0)
    step = minimize(sgd(), tf.reduce_sum(x * weight), [x], DataParallel(2))
    with tf.device("/job:worker/task:1"):
        failing = tf.check_numerics(x[0] / 0, "on the second replica")
    with started() as sess:
        for _ in range(5):
            with pytest.raises(tf.errors.InvalidArgumentError):
                sess.run([failing, step.train_op], {x: [1, 1]})
            assert sess.run(step.loss, {x: [1, 0]}) == sess.run(step.loss, {x: [0, 1]})


def test_the_batch_may_come_from_an_iterator():
    def weight_after_an_epoch(strategy):
        with tf.Graph().as_default():
            rows = np.arange(11, dtype=np.float32) / 10
            x, y = tf.data.Dataset.from_tensor_slices((rows, 3 * rows)).batch(5).make_one_shot_iterator().get_next()
            weight = tf.Variable(0.0)
            loss = tf.reduce_mean((weight * x - y) ** 2)
            train = minimize(sgd(), loss, [x, y], strategy) if strategy else sgd().minimize(loss)
            with started() as sess:
                with pytest.raises(tf.errors.OutOfRangeError):
                    while True:
                        sess.run(train)
                return sess.run(weight)

    for strategy in (DataParallel(3), ParameterServer(2, 1)):
        assert weight_after_an_epoch(strategy) == pytest.approx(weight_after_an_epoch(None), abs=1e-6)


def test_asynchronous_training_is_as_accurate_and_survives_a_kill():
    images, labels = load_digits(return_X_y=True)

    def accuracy(strategy):
        with tf.Graph().as_default():
            tf.set_random_seed(0)
            x, y = tf.placeholder(tf.float32, [None, 64]), tf.placeholder(tf.int64, [None])
            logits = tf.layers.dense(tf.layers.dense(x / 16, 64, tf.nn.relu), 10)
            loss, count = tf.losses.sparse_softmax_cross_entropy(y, logits), tf.train.create_global_step()
            step = minimize(tf.train.MomentumOptimizer(0.05, 0.9), loss, [x, y], strategy, count)
            with started(recover=True) as sess:
                for number, rows in enumerate(np.random.default_rng(0).integers(len(images), size=(600, 64))):
                    if number == 200 and strategy != DataParallel(1):
                        os.kill(sess.list_devices()[1].pid, signal.SIGKILL)
                    sess.run(step.train_op, {x: images[rows], y: labels[rows]})
                assert sess.run(count) == 600
                return np.mean(sess.run(logits, {x: images}).argmax(1) == labels)

    assert accuracy(ParameterServer(2, 1, sync=False)) == pytest.approx(accuracy(DataParallel(1)), abs=0.01)


def test_the_predicted_time_falls_with_replicas_until_the_links_are_the_limit():
    def predicted(replicas, **links):
        with tf.Graph().as_default():
            x = tf.placeholder(tf.float32, [None, 1024])
            loss = tf.reduce_mean(tf.layers.dense(tf.layers.dense(x, 1024), 1024))
            step = minimize(sgd(), loss, [x], DataParallel(replicas))
            return predict_step_seconds(step.train_op, {x: np.zeros((8192, 1024), np.float32)}, **links)

    assert predicted(1) > 1.5 * predicted(2) > 3 * predicted(8)
    assert predicted(8, bytes_per_second=1e6) > predicted(1)
