"""`tf.test`, as TF1 programs' own tests use it."""

import numpy as np

import rayflow as tf


class TestCaseTest(tf.test.TestCase):
    def test_a_session_is_the_default_and_is_kept(self):
        variable = tf.Variable([1.0, 2.0])
        with self.cached_session():
            variable.initializer.run()
        with self.test_session():
            self.assertAllClose({"a": variable.eval()}, {"a": [1, 2 + 1e-7]})
        self.assertAllEqual(self.evaluate(tf.constant(["a"])), ["a"])

    def test_assertions_fail_when_they_should(self):
        for assertion, arguments in (
            (self.assertAllClose, ([1.0], [1.1])),
            (self.assertAllEqual, ([1, 1], [1])),
            (self.assertNear, (1, 2, 0.5)),
            (self.assertShapeEqual, (np.ones(2), tf.ones(3))),
        ):
            with self.assertRaises(AssertionError):
                assertion(*arguments)

    def test_an_ops_error_is_matched(self):
        with self.assertRaisesOpError("too big"):
            self.evaluate(tf.Assert(False, ["too big"]))

    def test_a_wrong_gradient_is_found(self):
        x = tf.constant([1.0, 2.0], tf.float64)
        with self.session():
            self.assertLess(tf.test.compute_gradient_error(x, [2], tf.tanh(x), [2]), 1e-6)
            self.assertGreater(tf.test.compute_gradient_error(x, [2], x + tf.stop_gradient(x), [2]), 0.9)


def test_a_local_cluster_needs_no_ray_of_the_users():
    (worker,), (holder,) = tf.test.create_local_cluster(num_workers=1, num_ps=1)
    with tf.device("/job:ps"):
        variable = tf.Variable(2)

    with tf.Session(worker.target) as first, tf.Session(holder.target) as second:
        first.run(variable.initializer)
        assert second.run(variable) == 2
