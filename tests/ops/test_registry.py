"""Checks that hold for every op. They find the ops in the registry, and try each on its `samples`."""

import dataclasses
import importlib
import pkgutil

import numpy as np
import pytest

import rayflow as tf
from rayflow.compiler.program import plain_attr
from rayflow.graph import arrays, dtypes
from rayflow.graph.registry import OP_DEFS, Effect, no_gradient
from rayflow.kernels.registry import KERNELS
from rayflow.ops.build import make_op
from rayflow.placement.layouts import Layout, layouts_of

# Some ops are defined by modules that load only on first use.
for module in pkgutil.walk_packages(tf.__path__, "rayflow."):
    if "define_op(" in module.module_finder.find_spec(module.name).loader.get_source(module.name):
        importlib.import_module(module.name)

# Pure ops that have no inputs, or whose inputs are whole encoded files or records.
WITHOUT_SAMPLES = {
    "Const",
    "NoOp",
    "DecodeImage",
    "DecodeJpeg",
    "DecodePng",
    "EncodeJpeg",
    "ParseSingleSequenceExample",
    "_ParseSequenceExamples",
}

# As in TF1, the derivative of these by their first input has no derivative of its own.
FIRST_ORDER_ONLY = {"CTCLoss", "Igamma", "Igammac", "_GammaQuantile"}
# The phase of a complex eigenvector or singular vector is arbitrary, so STRUCTURED checks these.
WITH_FREE_PHASE = {"SelfAdjointEigV2", "Svd"}

SAMPLES = {
    f"{op_def.type}-{number}": (op_def, sample)
    for op_def in OP_DEFS.values()
    for number, sample in enumerate(op_def.samples)
}


def each_sample(wanted=lambda op_def, sample: True):
    chosen = [pytest.param(*pair, id=name) for name, pair in SAMPLES.items() if wanted(*pair)]
    return pytest.mark.parametrize("op_def, sample", chosen)


def is_drawn(item):
    return isinstance(item, tuple)


def draws_any(dtype):
    return lambda op_def, sample: dtype in op_def.types and any(map(is_drawn, sample.inputs))


def draw(shape, dtype, rng, between=(-1, 1)):
    values = rng.uniform(*between, shape)
    if dtype.is_complex:
        values = values + 0.3j * rng.uniform(-1, 1, shape)
    return np.asarray(values).astype(dtype.as_numpy_dtype)


def input_values(op_def, sample, dtype):
    """A sample's inputs as read-only arrays. What is drawn has `dtype`, and so has what must match it."""
    rng, values = np.random.default_rng(0), []
    slots = list(zip(op_def.slots_for(len(sample.inputs)), sample.inputs, strict=True))
    shared = dtype if any(slot == "T" and is_drawn(item) for slot, item in slots) else None
    for slot, item in slots:
        wanted = shared if slot == "T" else None if slot in ("index", "any") else tf.as_dtype(slot)
        value = draw(item, wanted or dtype, rng, sample.between) if is_drawn(item) else arrays.as_array(item, wanted)
        value.flags.writeable = False
        values.append(value)
    return values


def build(op_def, sample, inputs):
    return make_op(op_def.type, *inputs, **sample.attrs).outputs


def placeholders(values, shape_of=np.shape):
    return {tf.placeholder(value.dtype, shape_of(value)): value for value in values}


def assert_as_inferred(tensor, value):
    if tensor.dtype in (tf.variant, tf.resource):
        return
    assert isinstance(value, (np.ndarray, np.generic, bytes)), f"{tensor} gave a {type(value)}"
    assert tf.as_dtype(np.asarray(value).dtype) is tensor.dtype
    assert tensor.shape.is_compatible_with(np.shape(value)), f"{tensor} gave shape {np.shape(value)}"


def assert_close(got, expected, tolerance):
    got, expected = np.asarray(got), np.asarray(expected)
    if tf.as_dtype(expected.dtype) in dtypes.INEXACT:
        np.testing.assert_allclose(got.astype(complex), expected.astype(complex), rtol=tolerance, atol=tolerance)
    else:
        np.testing.assert_array_equal(got, expected)


def fetchable(tensors):
    return [tensor for tensor in tensors if tensor.dtype in dtypes.VALUES]


def test_every_pure_op_has_samples():
    lacking = {name for name, op_def in OP_DEFS.items() if op_def.effect is Effect.PURE and not op_def.samples}
    assert lacking == WITHOUT_SAMPLES


@each_sample()
def test_values_fit_what_was_inferred_however_much_is_known(op_def, sample):
    # A session runs the ops of a parallel step only in a graph that has a layout.
    layouts_of(tf.get_default_graph()).state[tf.Variable(0).op] = Layout(("/cpu:0",))
    values, feed = input_values(op_def, sample, tf.float32), {}
    versions = [build(op_def, sample, [tf.constant(value) for value in values])]
    for shape_of in (np.shape, lambda value: (None, *value.shape[1:])[: value.ndim], lambda value: None):
        inputs = placeholders(values, shape_of)
        versions.append(build(op_def, sample, inputs))
        feed |= inputs
    versions = [fetchable(outputs) for outputs in versions]
    with tf.Session() as sess:
        results = sess.run(versions, feed)
    for outputs, result in zip(versions, results, strict=True):
        for tensor, value, first in zip(outputs, result, results[0], strict=True):
            assert_as_inferred(tensor, value)
            if op_def.effect is Effect.PURE:
                assert_close(value, first, 0)
                static = tf.get_static_value(tensor)
                assert_close(value if static is None else static, value, 1e-6)


def run_kernel(op_def, sample, values):
    """What the op's kernel itself returns, with nothing between it and its read-only inputs."""
    found = KERNELS[op_def.type, "CPU"]
    offered = {"xp": np} | {key: plain_attr(value) for key, value in sample.attrs.items()}
    with np.errstate(all="ignore"):
        result = found.function(*values, **{key: offered[key] for key in found.keywords})
        if found.expression:
            source = found.expression.format(*[f"inputs[{at}]" for at in range(len(values))])
            assert_close(eval(source, {"inputs": values}), result, 0)
    outputs = build(op_def, sample, placeholders(values))
    results = list(result) if found.many or len(outputs) > 1 else [result]
    for tensor, value in zip(outputs, results, strict=True):
        assert_as_inferred(tensor, value)
    return results


def has_plain_kernel(op_def, sample):
    found = KERNELS.get((op_def.type, "CPU"))
    return found is not None and not found.waits and set(found.keywords) <= {"xp", *sample.attrs}


@each_sample(has_plain_kernel)
def test_kernels_leave_their_inputs_alone_and_take_scalars_in_either_form(op_def, sample):
    values = input_values(op_def, sample, tf.float32)
    with_scalars = [value if value.dtype == object else value[()] for value in values]
    for first, second in zip(run_kernel(op_def, sample, values), run_kernel(op_def, sample, with_scalars), strict=True):
        if isinstance(first, (np.ndarray, np.generic, bytes)):
            assert_close(first, second, 1e-6)


@each_sample(lambda *pair: has_plain_kernel(*pair) and draws_any(tf.float64)(*pair))
def test_narrow_floats_agree_with_float64(op_def, sample):
    for dtype, tolerance in ((tf.float32, 1e-5), (tf.float16, 1e-2), (tf.bfloat16, 5e-2)):
        if dtype in op_def.types:
            narrow = input_values(op_def, sample, dtype)
            like = input_values(op_def, sample, tf.float64)
            wide = [value.astype(other.dtype) for value, other in zip(narrow, like, strict=True)]
            for got, expected in zip(run_kernel(op_def, sample, narrow), run_kernel(op_def, sample, wide), strict=True):
                # Floats that were written out as bytes differ with their width.
                if isinstance(got, (np.ndarray, np.generic)) and got.dtype != object:
                    assert_close(got, expected, tolerance)


def check_gradients(sess, outputs, sources, feed, order):
    """Compare the gradient of a random sum of `outputs` with finite differences, and then its gradient, and so on."""
    outputs = [output for output in outputs if output.dtype in dtypes.INEXACT]
    if not order or not outputs:
        return
    # Some ops give float32 whatever they take, and a small step would be lost in its rounding.
    rounds = any(tensor.dtype is tf.float32 for tensor in [*outputs, *sources])
    rng, step, slack = np.random.default_rng(order), *((0.1, 100) if rounds else (1e-6, 1))
    weights = placeholders([draw(np.shape(y), tf.as_dtype(y.dtype), rng) for y in sess.run(outputs, feed)])
    feed = feed | weights
    gradients = tf.gradients(outputs, sources, list(weights), unconnected_gradients="zero")
    gradients = [tf.convert_to_tensor(gradient) for gradient in gradients]

    def weighted_sum(source, value):
        results = sess.run(outputs, feed | {source: value})
        return sum(np.vdot(weight, result).real for weight, result in zip(weights.values(), results, strict=True))

    for source, gradient in zip(sources, sess.run(gradients, feed), strict=True):
        assert (gradient.shape, gradient.dtype) == (feed[source].shape, feed[source].dtype)
        direction = draw(gradient.shape, source.dtype, rng)
        ahead, behind = (weighted_sum(source, feed[source] + sign * step * direction) for sign in (1, -1))
        expected = (ahead - behind) / (2 * step)
        assert np.vdot(gradient, direction).real == pytest.approx(expected, rel=1e-5, abs=1e-6 * slack), source
    # The weights become sources too, which checks how each gradient op depends on the gradient that it is given.
    check_gradients(sess, gradients, [*sources, *weights], feed, order - 1)


def check_op(op_def, sample, dtype, shape_of=np.shape):
    inputs, feed = [], {}
    for item, value in zip(sample.inputs, input_values(op_def, sample, dtype), strict=True):
        # What is not drawn is mostly axes and sizes, which programs give as constants.
        inputs.append(tf.placeholder(value.dtype, shape_of(value)) if is_drawn(item) else tf.constant(value))
        if is_drawn(item):
            feed[inputs[-1]] = value
    with tf.Session() as sess:
        outputs = build(op_def, sample, inputs)[: 1 if op_def.type == "CTCLoss" else None]  # Then comes its gradient.
        check_gradients(sess, outputs, list(feed), feed, 2 - (op_def.type in FIRST_ORDER_ONLY))


def differentiable(dtype):
    return lambda op_def, sample: (
        op_def.effect is Effect.PURE and op_def.gradient not in (None, no_gradient) and draws_any(dtype)(op_def, sample)
    )


@each_sample(differentiable(tf.float64))
@pytest.mark.parametrize("shape_of", [np.shape, lambda value: None], ids=["known", "unknown"])
def test_gradients_match_finite_differences_to_the_second_order(op_def, sample, shape_of):
    check_op(op_def, sample, tf.float64, shape_of)


def computes_with_complex(op_def, sample):
    moves_only = tf.string in op_def.types
    return differentiable(tf.complex128)(op_def, sample) and not moves_only and op_def.type not in WITH_FREE_PHASE


@each_sample(computes_with_complex)
def test_complex_gradients_match_finite_differences(op_def, sample):
    check_op(op_def, sample, tf.complex128)


def positive_definite(x):
    return tf.matmul(x, x, adjoint_b=True) + tf.eye(3, dtype=x.dtype)


def eigenprojections(x):
    values, vectors = tf.self_adjoint_eig(x)
    return [values, tf.einsum("ik,jk->ijk", vectors, tf.conj(vectors))]


def singular_projections(x):
    s, u, v = tf.svd(x[:, :2])
    return [s, tf.einsum("ik,jk->ijk", u, tf.conj(v))]


def applying(op_type, *more):
    return lambda x: make_op(op_type, tf.stack([x, x * x]), *more).outputs


# Ops whose inputs cannot be any real numbers, each inside a function of a complex 3 by 3 matrix.
STRUCTURED = {
    "Cholesky": lambda x: [tf.cholesky(positive_definite(x)), tf.cholesky(positive_definite(tf.real(x)))],
    "MatrixLogarithm": lambda x: [tf.linalg.logm(positive_definite(x) + 0.2 * x)],
    "MatrixSquareRoot": lambda x: [tf.linalg.sqrtm(positive_definite(y) + 0.2 * y) for y in (x, tf.real(x))],
    "SelfAdjointEigV2": eigenprojections,
    "Svd": singular_projections,
    "PadV2": lambda x: [tf.pad(x, [[1, 0], [0, 2]], constant_values=7)],
    **{name: applying(name) for name in ("Angle", "ComplexAbs", "Conj", "Imag", "Real")},
    **{name: applying(name) for name in ("FFT", "FFT2D", "FFT3D", "IFFT", "IFFT2D", "IFFT3D")},
    "IRFFT": applying("IRFFT", [4]),
    "IRFFT2D": applying("IRFFT2D", [2, 7]),
    "IRFFT3D": applying("IRFFT3D", [3, 3, 2]),
}


@pytest.mark.parametrize("op_type", STRUCTURED)
def test_gradients_of_ops_with_structured_inputs_match_finite_differences(op_type):
    feed = placeholders([draw((3, 3), tf.complex128, np.random.default_rng(0))])
    outputs = STRUCTURED[op_type](*feed)
    assert op_type in {op.type for op in tf.get_default_graph().get_operations()}
    with tf.Session() as sess:
        check_gradients(sess, outputs, list(feed), feed, order=2)


def test_every_differentiable_op_is_checked():
    having = {
        name for name, op in OP_DEFS.items() if op.effect is Effect.PURE and op.gradient not in (None, no_gradient)
    }
    checked = {op_def.type for op_def, sample in SAMPLES.values() if differentiable(tf.float64)(op_def, sample)}
    assert having - checked - set(STRUCTURED) == set()


@pytest.mark.parametrize(
    "wrong",
    [
        lambda op, g: [g * tf.cos(op.inputs[0]) * 1.001],
        lambda op, g: [None],
        lambda op, g: [g * tf.stop_gradient(tf.cos(op.inputs[0]))],
    ],
    ids=["slightly off", "missing", "right only at the first order"],
)
def test_the_checker_catches_a_wrong_gradient(wrong, monkeypatch):
    planted = dataclasses.replace(OP_DEFS["Sin"], gradient=wrong)
    monkeypatch.setitem(OP_DEFS, "Sin", planted)
    with pytest.raises(AssertionError):
        check_op(planted, planted.samples[0], tf.float64)
