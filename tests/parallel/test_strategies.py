import os
import signal

import numpy as np
import pytest
from models import MODELS, assert_close, embedding, mlp, train

import rayflow as tf
from rayflow.parallel import DataParallel, ParameterServer, Pipeline

STRATEGIES = [DataParallel(2), DataParallel(3), ParameterServer(2, 2), Pipeline(3, 4)]


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("strategy", STRATEGIES, ids=repr)
@pytest.mark.parametrize("model", MODELS)
def test_the_weights_are_those_of_one_device(model, strategy):
    assert_close(train(model, strategy), train(model, None))


@pytest.mark.parametrize("strategy", STRATEGIES[1:], ids=repr)
@pytest.mark.parametrize("model", [mlp, embedding])
def test_killed_actors_change_no_bit(model, strategy):
    def kill(sess, number):
        if number == 9:
            os.kill(sess.list_devices()[0 if model is mlp else -1].pid, signal.SIGKILL)

    np.testing.assert_equal(train(model, strategy, before_step=kill, recover=True), train(model, strategy))


@pytest.mark.parametrize(
    "optimizer",
    [
        lambda: tf.train.GradientDescentOptimizer(0.1),
        lambda: tf.train.AdagradOptimizer(0.1),
        lambda: tf.train.MomentumOptimizer(tf.train.exponential_decay(0.1, tf.train.get_global_step(), 2, 0.9), 0.9),
    ],
)
@pytest.mark.parametrize("strategy", STRATEGIES[1:3], ids=repr)
def test_clipped_sparse_gradients_with_other_optimizers(strategy, optimizer):
    def clip(pairs):
        gradients, variables = zip(*pairs, strict=True)
        return zip(tf.clip_by_global_norm(gradients, 0.3)[0], variables, strict=True)

    found, expected = (train(embedding, each, optimizer, transform_gradients=clip) for each in (strategy, None))
    assert_close(found, expected)
