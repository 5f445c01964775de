import os
from functools import partial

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


@pytest.mark.parametrize("make_optimizer", [*OPTIMIZERS, lambda: tf.train.FtrlOptimizer(0.1)])
def test_compiled_updates_of_some_rows_give_the_same_bits(heat, make_optimizer):
    def train():
        generator = np.random.default_rng(0)
        with tf.Graph().as_default(), tf.Session() as sess:
            table, ids = tf.Variable(generator.normal(size=[50, 3, 7]).astype("f")), tf.placeholder(tf.int32, [None])
            step = make_optimizer().minimize(tf.reduce_sum(tf.gather(table, ids[::2]) ** 3))
            sess.run(tf.global_variables_initializer())
            for count in (80, 0, 1, 200, 33):
                sess.run(step, {ids: generator.integers(50, size=count)})
            with pytest.raises(tf.errors.InvalidArgumentError, match=r"50 is not in \[0, 50\)"):
                sess.run(step, {ids: [50]})
            return sess.run(tf.global_variables())

    heat.check_same_bits(train)
    assert heat.compiled_calls >= 9


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int32])
@pytest.mark.parametrize("kind", ["add", "sub", "mul", "min", "max"])
def test_compiled_scatters_take_repeated_indices_in_order(heat, kind, dtype):
    generator, indices = np.random.default_rng(0), tf.placeholder(tf.int64)
    updates = generator.normal(size=[300, 40]) * 3
    updates[::3, :5], updates[1::3, :5], updates[7, 5:7] = 0.0, -0.0, np.nan if dtype != np.int32 else 0
    updates[:, 0] = generator.choice([0.0, -0.0], 300)
    table = tf.Variable(np.zeros([9, 40], dtype) + (kind == "mul"))
    scattered = getattr(tf, f"scatter_{kind}")(table, indices, updates.astype(dtype))

    def scatter(ids):
        sess.run(table.initializer)
        return sess.run([scattered], {indices: ids})

    with tf.Session() as sess:
        heat.check_same_bits(partial(scatter, generator.integers(9, size=300)))
        with pytest.raises(tf.errors.InvalidArgumentError, match="The index -1 is not in"):
            scatter(np.full(300, -1))


def test_a_compiled_form_is_used_only_for_arguments_like_its_own(heat):
    heat.at_once()
    source = np.arange(48.0).reshape(4, 12)
    sources = [source[:, :6], source[:, 6:].copy(), source[:, ::2], source[0, :6], source[0, 1], np.array(3.0)]
    for _ in range(3):
        for each in [*sources, source[:, :6].astype(np.int64), np.float32(2)]:
            target = np.zeros((4, 6))
            hot.copy(target, each)
            np.testing.assert_array_equal(target, np.broadcast_to(each, (4, 6)))
    assert heat.compiled_calls == 14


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
    assert compilations() == 4
    files = list(folder.iterdir())
    assert [path.stat().st_mode & 0o077 for path in (folder, *files)] == [0] * 5
    files[0].write_bytes(files[0].read_bytes()[:-9])
    assert compilations() == 1
    folder.chmod(0o777)
    assert compilations() == 4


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
