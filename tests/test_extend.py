import concurrent.futures
import os
import re
import signal
from pathlib import Path

import numpy as np
import pytest

import rayflow as tf
from rayflow.actors.loading import ACTOR_SETUP
from rayflow.graph.registry import OP_DEFS
from rayflow.kernels.device_types import DEVICE_TYPES
from rayflow.kernels.registry import KERNELS


@pytest.fixture(autouse=True)
def forget_registrations():
    setup, ops, types = list(ACTOR_SETUP), set(OP_DEFS), set(DEVICE_TYPES)
    yield
    ACTOR_SETUP[:] = setup
    for key in [key for key, kernel in KERNELS.items() if kernel.from_user or key[1] not in types]:
        del KERNELS[key]
    for name in set(DEVICE_TYPES) - types:
        del DEVICE_TYPES[name]
    for name in (set(OP_DEFS) - ops) & tf.extend._users_ops:
        del OP_DEFS[name]


def run_documented_examples():
    page = (Path(__file__).parents[1] / "docs" / "extending.md").read_text(encoding="utf-8")
    names = {"__name__": "__main__"}
    exec("\n".join(re.findall(r"```python\n(.*?)```", page, re.DOTALL)), names)
    return names


def test_the_documented_examples_work(capsys):
    run_documented_examples()
    printed = " ".join(capsys.readouterr().out.split())
    for part in ("[ 2., 16.]", "[ 6., 24.]", "float32(2.0)", "['CPU', 'BOX']", "[[2. 1.] [1. 2.]]"):
        assert part in printed


def test_registrations_reach_actors_and_their_replacements():
    names = run_documented_examples()
    with tf.device("/device:BOX:0"):
        matrix = tf.Variable(np.eye(2, dtype=np.float32))
        step = matrix.assign(tf.matmul(names["delayed"](names["cube"](matrix, scale=2.0), seconds=0.0), matrix))
    with tf.Session("ray", recover=True) as sess:
        sess.run(matrix.initializer)
        assert sess.run(step)[0, 0] == 2
        cpu, box = sess.list_devices()
        assert len({os.getpid(), cpu.pid, box.pid}) == 3
        os.kill(box.pid, signal.SIGTERM if os.name == "nt" else signal.SIGKILL)
        assert sess.run(step)[0, 0] == 32
        assert sess.list_devices()[1].pid != box.pid


def test_an_op_goes_to_the_preferred_device_that_has_a_kernel():
    run_documented_examples()
    x = tf.placeholder(tf.float32, [2, 2])
    product = tf.matmul(x, x)
    total = tf.reduce_sum(product)
    with tf.Session() as sess:
        assert sess.run(total, {x: np.ones((2, 2))}) == 8
        placed = sess._planner.placed_devices()
    assert placed[product.op].endswith("BOX:0")
    assert placed[total.op].endswith("CPU:0")


def test_a_device_that_reuses_the_cpus_kernels_trains():
    class Twin(tf.extend.DeviceType):
        name, preference, holds_variables = "TWIN", 1, True

    tf.extend.register_device_type(Twin())
    tf.extend.reuse_cpu_kernels("TWIN", "ReadVariableOp", "Assign", "ApplyGradientDescent", "Mul")
    weight = tf.Variable(4.0)
    train = tf.train.GradientDescentOptimizer(0.25).minimize(weight * weight)
    with tf.Session() as sess:
        sess.run(weight.initializer)
        sess.run(train)
        assert sess.run(weight) == 2
        assert sess._planner.placed_devices()[train].endswith("TWIN:0")


@pytest.mark.parametrize(
    "function, complaint",
    [
        (lambda x: x.astype(np.float64), "returned float64 for output 0, but the op declares float32"),
        (lambda x: x[:1], r"returned shape \(1,\) for output 0, but the op's shape rule gave \(2,\)"),
        (lambda x: [1.0, 2.0], "returned a list for output 0"),
    ],
)
def test_a_kernel_that_returns_the_wrong_thing_is_named(function, complaint):
    wrong = tf.extend.register_op("Wrong")
    tf.extend.register_kernel("Wrong")(function)
    with tf.Session() as sess, pytest.raises(tf.errors.InvalidArgumentError, match=complaint) as raised:
        sess.run(wrong([1.0, 2.0], name="culprit"))
    assert "CPU kernel <lambda> of Wrong" in raised.value.message
    assert raised.value.op.name == "culprit"


def test_a_kernel_cannot_change_a_variable_through_its_input():
    spoil = tf.extend.register_op("Spoil")
    tf.extend.register_kernel("Spoil")(lambda x: np.negative(x, out=x))
    variable = tf.Variable([1.0])
    with tf.Session() as sess:
        sess.run(variable.initializer)
        with pytest.raises(tf.errors.InvalidArgumentError, match="read-only"):
            sess.run(spoil(variable))
        assert sess.run(variable) == [1]


def test_ops_with_several_outputs_or_none():
    seen = []
    halves = tf.extend.register_op("Halves", "T index", outputs=lambda x, at: [(x.dtype, [None])] * 2)
    note = tf.extend.register_op("Note", "any*", outputs=lambda *values: [], stateful=True)
    tf.extend.register_kernel("Halves")(lambda x, at: (x[:at], x[at:]))
    tf.extend.register_kernel("Note")(lambda *values: seen.extend(value.tolist() for value in values))
    with tf.Session() as sess:
        sess.run(note(*halves([1, 2, 3], 1)))
    assert seen == [[1], [2, 3]]


def test_the_rest_of_a_step_goes_on_while_an_asynchronous_kernel_waits():
    future = concurrent.futures.Future()
    waiting, supplying = tf.extend.register_op("Waiting"), tf.extend.register_op("Supplying")
    tf.extend.register_kernel("Waiting", asynchronous=True)(lambda x: future)
    tf.extend.register_kernel("Supplying")(lambda x: future.set_result(x) or x)
    with tf.Session() as sess:
        assert sess.run([waiting(0.0), supplying(7.0)], options=tf.RunOptions(timeout_in_ms=30_000)) == [7, 7]


def test_a_timeout_cancels_an_asynchronous_kernel():
    future, waiting = concurrent.futures.Future(), tf.extend.register_op("Waiting")
    tf.extend.register_kernel("Waiting", asynchronous=True)(lambda x: future)
    with tf.Session() as sess, pytest.raises(tf.errors.DeadlineExceededError, match="Waiting"):
        sess.run(waiting(0.0), options=tf.RunOptions(timeout_in_ms=20))
    assert future.cancelled()


@pytest.mark.parametrize(
    "register, complaint",
    [
        (lambda: tf.extend.register_op("MatMul"), "rayflow has an op"),
        (lambda: tf.extend.register_op("a(); b"), "starts with a capital"),
        (lambda: tf.extend.register_op("Odd", "tensor"), "Cannot read the inputs"),
        (lambda: tf.extend.register_kernel("Missing"), "Call register_op first"),
        (lambda: tf.extend.register_kernel("MatMul", "TPU"), "Register 'TPU' first"),
        (lambda: tf.extend.register_kernel("MatMul"), "cannot be replaced"),
        (lambda: tf.extend.register_device_type(tf.extend.DeviceType()), "needs a `name`"),
    ],
)
def test_a_bad_registration_is_refused(register, complaint):
    with pytest.raises(ValueError, match=complaint):
        register()


def test_an_op_without_a_kernel_says_so():
    with tf.Session() as sess, pytest.raises(tf.errors.UnimplementedError, match="no CPU kernel"):
        sess.run(tf.extend.register_op("Bare")(1.0))
