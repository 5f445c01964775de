import os

import numpy as np
import pytest

import rayflow as tf
from rayflow.kernels import hot

OPTIMIZERS = [
    lambda: tf.train.GradientDescentOptimizer(0.01),
    lambda: tf.train.AdamOptimizer(0.01),
    lambda: tf.train.MomentumOptimizer(0.01, 0.9),
    lambda: tf.train.MomentumOptimizer(0.01, 0.9, use_nesterov=True),
    lambda: tf.train.AdagradOptimizer(0.01),
    lambda: tf.train.AdadeltaOptimizer(0.5),
    lambda: tf.train.RMSPropOptimizer(0.01, momentum=0.5),
    lambda: tf.train.RMSPropOptimizer(0.01, momentum=0.5, centered=True),
]


def state_after_training(make_optimizer, dtype):
    """Every Variable, after gradients of all magnitudes, subnormal ones too."""
    size, generator = 20_003, np.random.default_rng(0)
    magnitudes = np.geomspace(np.finfo(dtype).smallest_subnormal, 1e3, size)
    with tf.Graph().as_default(), tf.Session() as sess:
        v, gradient = tf.Variable(generator.normal(size=size).astype(dtype)), tf.placeholder(dtype, [size])
        step = make_optimizer().apply_gradients([(gradient, v)])
        sess.run(tf.global_variables_initializer())
        for _ in range(5):
            sess.run(step, {gradient: generator.normal(size=size) * magnitudes})
        return sess.run(tf.global_variables())


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("make_optimizer", OPTIMIZERS)
def test_compiled_updates_give_the_same_bits(heat, make_optimizer, dtype):
    heat.check_same_bits(lambda: state_after_training(make_optimizer, dtype))
    assert heat.compiled_calls >= 9


def test_the_budget_waits_and_then_spreads_the_compiling_out():
    budget = hot.Budget(wait=1, worth=0.01, patience=4)
    assert not budget.allows(spent=1, now=100)
    assert not budget.allows(spent=0.001, now=101)
    assert budget.allows(spent=0.01, now=101)
    budget.charge(0.5)
    assert not budget.allows(spent=1, now=102.9)
    assert budget.allows(spent=1, now=103)


SCRIPT = """
import numpy as np
from rayflow.kernels import hot, optimizers
from rayflow.kernels.native import machine

hot.budget, compile, compiled = hot.Budget(0, 0, 0), machine._compile, []
machine._compile = lambda text: compiled.append(text) or compile(text)
var = np.zeros(40)
for _ in range(3):
    optimizers._gradient_descent(var, np.ones(40), np.float64(0.5))
assert var.tolist() == [-1.5] * 40
print(len(compiled))
"""


@pytest.mark.skipif(os.name != "posix", reason="needs the owner's permission bits")
def test_the_cache_is_private_and_what_is_damaged_or_open_to_others_is_not_run(run_python, tmp_path):
    def compilations():
        return int(run_python(SCRIPT, os.environ | {"XDG_CACHE_HOME": str(tmp_path)})[0])

    folder = tmp_path / "rayflow" / "loops"
    assert compilations() == 2
    files = list(folder.iterdir())
    assert [path.stat().st_mode & 0o077 for path in (folder, *files)] == [0, 0, 0]
    files[0].write_bytes(files[0].read_bytes()[:-9])
    assert compilations() == 1
    folder.chmod(0o777)
    assert compilations() == 2


def test_a_short_script_does_not_load_the_compiler(run_python):
    run_python("""
        import sys
        import rayflow as tf
        from rayflow.kernels import hot

        hot.perf_counter = (tick * 1e-5 for tick in range(10**9)).__next__  # However busy the machine is.
        step = tf.train.AdamOptimizer().minimize(tf.reduce_sum(tf.tanh(tf.Variable(tf.ones([1000])) * 2)))
        with tf.Session() as sess:
            sess.run(tf.global_variables_initializer())
            for _ in range(1000):
                sess.run(step)
        assert "llvmlite" not in sys.modules
    """)
