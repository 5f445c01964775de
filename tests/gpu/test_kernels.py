"""Every op's GPU kernel against its CPU kernel, on the samples of the op registry."""

import numpy as np
import pytest
from test_registry import SAMPLES, assert_close, build, fetchable, input_values, is_drawn

import rayflow as tf
from rayflow.graph.registry import Effect
from rayflow.kernels.gpu.device import GPU
from rayflow.kernels.registry import KERNELS

GPU.load_kernels()
# What these give is right up to the sign of each vector.
WITH_FREE_SIGNS = {"Qr", "SelfAdjointEigV2", "Svd"}
TOLERANCES = {tf.float32: 2e-4, tf.float64: 1e-9, tf.float16: 2e-2, tf.complex64: 2e-4}


def cases():
    for name, (op_def, sample) in SAMPLES.items():
        if (op_def.type, "GPU") in KERNELS:
            yield pytest.param(op_def, sample, id=name)


def on_both(op_def, sample, dtype):
    """The op's outputs on the CPU and on the GPU, and their feeds. On the GPU it takes its inputs as late as can be."""
    values = input_values(op_def, sample, dtype)
    on_host = {at % len(values) for at in KERNELS[op_def.type, "GPU"].host_inputs}
    outputs, feed = [], {}
    for device in ("/cpu:0", "/gpu:0"):
        with tf.device(device):
            inputs = []
            for at, value in enumerate(values):
                if at in on_host or value.dtype == object:
                    inputs.append(tf.constant(value))
                    continue
                # Through a higher rank and some arithmetic, so that even a short vector of integers is on the card.
                fed = tf.placeholder(value.dtype, (1, 1, *value.shape))
                feed[fed] = value[None, None]
                for _ in range(5):
                    fed = tf.reverse(fed, [0])
                inputs.append(tf.reshape(tf.reverse(tf.reverse(fed, [1]), [0]), value.shape))
            tf.set_random_seed(1)
            outputs.append(fetchable(build(op_def, sample, inputs)))
    return outputs, feed


@pytest.mark.parametrize("op_def, sample", list(cases()))
def test_a_kernel_agrees_with_the_cpus_and_with_its_own_replay(op_def, sample, replays):
    drawn = any(map(is_drawn, sample.inputs))
    for dtype in [dtype for dtype in TOLERANCES if dtype in op_def.types] if drawn else [tf.float32]:
        tf.reset_default_graph()
        (on_cpu, on_gpu), feed = on_both(op_def, sample, dtype)
        with tf.Session() as sess:
            expected = sess.run(on_cpu, feed)
            runs = [sess.run(on_gpu, feed) for _ in range(4 if dtype is tf.float32 else 1)]
        if feed and KERNELS[op_def.type, "GPU"].replay:
            assert replays()
        for first, last, wanted in zip(runs[0], runs[-1], expected, strict=True):
            assert (np.shape(first), np.asarray(first).dtype) == (np.shape(wanted), np.asarray(wanted).dtype)
            if op_def.effect is Effect.PURE:
                np.testing.assert_array_equal(last, first)
                same = np.abs if op_def.type in WITH_FREE_SIGNS else np.asarray
                assert_close(same(first), same(wanted), TOLERANCES[dtype])
