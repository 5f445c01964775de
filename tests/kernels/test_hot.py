import subprocess
import sys

import numba.core.caching
import numpy as np
import pytest

import rayflow as tf
from rayflow.kernels import hot, optimizers

OPTIMIZERS = [
    lambda: tf.train.AdamOptimizer(0.01),
    lambda: tf.train.MomentumOptimizer(0.01, 0.9),
    lambda: tf.train.MomentumOptimizer(0.01, 0.9, use_nesterov=True),
    lambda: tf.train.AdagradOptimizer(0.01),
    lambda: tf.train.AdadeltaOptimizer(0.5),
    lambda: tf.train.RMSPropOptimizer(0.01, momentum=0.5),
    lambda: tf.train.RMSPropOptimizer(0.01, momentum=0.5, centered=True),
]


def state_after_training(make_optimizer, dtype):
    """The bytes of every Variable, after gradients of all magnitudes, subnormal ones too."""
    size, generator = 20_003, np.random.default_rng(0)
    magnitudes = np.geomspace(np.finfo(dtype).smallest_subnormal, 1e3, size)
    with tf.Graph().as_default(), tf.Session() as sess:
        v, gradient = tf.Variable(generator.normal(size=size).astype(dtype)), tf.placeholder(dtype, [size])
        step = make_optimizer().apply_gradients([(gradient, v)])
        sess.run(tf.global_variables_initializer())
        for _ in range(5):
            sess.run(step, {gradient: generator.normal(size=size) * magnitudes})
        return [value.tobytes() for value in sess.run(tf.global_variables())]


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make_optimizer", OPTIMIZERS)
def test_numpy_and_numba_give_the_same_bits(monkeypatch, make_optimizer, dtype):
    monkeypatch.setattr(hot, "HOT_AFTER", float("inf"))
    cold = state_after_training(make_optimizer, dtype)
    monkeypatch.setattr(hot, "HOT_AFTER", 0)
    assert state_after_training(make_optimizer, dtype) == cold


def test_a_loop_is_compiled_once_it_is_hot_even_without_a_cache_folder(monkeypatch):
    def refuse(locator):
        raise PermissionError

    monkeypatch.setattr(numba.core.caching._CacheLocator, "ensure_cache_path", refuse)
    monkeypatch.setattr(hot, "HOT_AFTER", 3)
    loop = hot.HotLoop(optimizers._gradient_descent)
    var = np.zeros(3)
    loop(var, np.ones(3), 1.0)
    assert loop._compiled is None
    loop(var, np.ones(3), 1.0)
    assert loop._compiled.stats.cache_path is None
    assert var.tolist() == [-2, -2, -2]


def test_a_short_script_does_not_import_numba():
    script = """
import sys
import rayflow as tf
step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.Variable(tf.ones([1000]))))
with tf.Session() as sess:
    sess.run(tf.global_variables_initializer())
    for _ in range(100):
        sess.run(step)
sys.exit("numba" in sys.modules)
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
