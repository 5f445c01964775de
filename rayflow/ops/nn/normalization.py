"""The fused normalizations: over a batch, and over nearby channels."""

from __future__ import annotations

import operator
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make, make_op
from rayflow.ops.nn import windows

__all__ = ["fused_batch_norm", "local_response_normalization", "lrn"]

# TensorFlow raises a smaller epsilon to this, on every device.
_LEAST_EPSILON = 1.001e-5

# A batch norm gives y, the mean and variance to report, and the mean and variance that it used. Its gradient op takes
# those last two, and gives the gradients of x, the scale and the offset. The other outputs of both are empty.


def _batch_and_vectors(x: Tensor, vectors: list[Tensor], data_format: str) -> tuple[OutputSpec, OutputSpec]:
    sizes, axis = list(shapes.with_rank(sizes_of(x), len(data_format))), data_format.index("C")
    for vector in vectors:
        if vector.dtype not in dtypes.FLOATS:
            raise TypeError(f"Batch normalization takes floats, but {vector.name} is {vector.dtype.name}. Use tf.cast.")
        (sizes[axis],) = shapes.with_rank(shapes.merge((sizes[axis],), sizes_of(vector)), 1)
    return (x.dtype, tuple(sizes)), (vectors[0].dtype, (sizes[axis],))


def _gradient_outputs(g: Tensor, x: Tensor, *vectors: Tensor, data_format: str, **attrs: Any) -> list[OutputSpec]:
    batch, vector = _batch_and_vectors(x, list(vectors[:3]), data_format)
    return [batch, vector, vector, *[(vector[0], (0,))] * 2]


class _PerChannel:
    """Arithmetic between a batch and vectors over its channels, in the vectors' dtype."""

    def __init__(self, x: Tensor, scale: Tensor, data_format: str) -> None:
        self._dtype = scale.dtype
        self._axes = [axis for axis, letter in enumerate(data_format) if letter != "C"]
        self._sizes = [-1 if letter == "C" else 1 for letter in data_format]
        self.count = math.cast(array.size(x) // array.size(scale), self._dtype)

    def batch(self, x: Tensor) -> Tensor:
        return math.cast(x, self._dtype)

    def spread(self, vector: Tensor) -> Tensor:
        return array.reshape(math.cast(vector, self._dtype), self._sizes)

    def total(self, x: Tensor) -> Tensor:
        return math.reduce_sum(x, self._axes, keepdims=True)


def _through_statistics(op: Operation, gradients: tuple[Tensor | None, ...]) -> Tensor:
    """The gradient of x, given those of the four statistics."""
    x, attrs = op.inputs[0], attrs_of(op)
    per, factor = _PerChannel(x, op.inputs[1], attrs["data_format"]), attrs["exponential_avg_factor"]
    of_mean, of_variance, of_used_mean, of_used_variance = (0.0 if g is None else per.spread(g) for g in gradients)
    unbiasing = per.count / math.maximum(per.count - 1, 1)
    slope = 2 * (unbiasing * factor * of_variance + of_used_variance)
    deviations = per.batch(x) - per.spread(op.outputs[3])
    return math.cast((deviations * slope + (factor * of_mean + of_used_mean)) / per.count, x.dtype)


def _second_gradient(op: Operation, *gradients: Tensor | None) -> list[Tensor | None]:
    attrs = attrs_of(op)
    per = _PerChannel(op.inputs[1], op.inputs[2], attrs["data_format"])
    given = [array.zeros_like(output) if g is None else g for output, g in zip(op.outputs[:3], gradients, strict=False)]
    dy, x, of_dx = map(per.batch, (*op.inputs[:2], given[0]))
    scale, mean, variance, dscale, doffset, of_dscale, of_doffset = map(
        per.spread, (*op.inputs[2:5], *op.outputs[1:3], *given[1:])
    )
    # The op computed dx = scale * inverse * (dy - share * (doffset + normal * dscale)).
    inverse = math.rsqrt(variance + attrs["epsilon"])
    normal, share = (x - mean) * inverse, int(attrs["is_training"]) / per.count
    of_bracket = of_dx * scale * inverse
    of_doffset -= share * per.total(of_bracket)
    of_dscale -= share * per.total(of_bracket * normal)
    of_factor = per.total(of_dx * (dy - share * (doffset + normal * dscale)))
    of_normal = of_dscale * dy - share * dscale * of_bracket
    of_variance = -0.5 * inverse * inverse * (of_factor * scale * inverse + per.total(of_normal * normal))
    batches = [of_bracket + of_doffset + of_dscale * normal, of_normal * inverse]
    vectors = [array.reshape(each, [-1]) for each in (of_factor * inverse, -per.total(batches[1]), of_variance)]
    results = [math.cast(g, source.dtype) for g, source in zip(batches + vectors, op.inputs, strict=False)]
    return [*results, *[None] * (len(op.inputs) - len(results))]


def _define_batch_norm(version: str, spares: int) -> None:
    def outputs(x: Tensor, *vectors: Tensor, data_format: str, **attrs: Any) -> list[OutputSpec]:
        own_statistics = attrs["is_training"] and attrs["exponential_avg_factor"] == 1
        batch, vector = _batch_and_vectors(x, list(vectors[:2] if own_statistics else vectors), data_format)
        return [batch, *[vector] * 4, *[(vector[0], (0,))] * spares]

    def gradient(op: Operation, of_y: Tensor | None, *of_rest: Tensor | None) -> list[Tensor | None]:
        attrs = {key: attrs_of(op)[key] for key in ("epsilon", "data_format", "is_training")}
        of_y = array.zeros_like(op.outputs[0]) if of_y is None else of_y
        backward = make_op("FusedBatchNormGrad" + version, of_y, *op.inputs[:2], *op.outputs[3:], **attrs)
        of_x, of_scale, of_offset = backward.outputs[:3]
        if attrs["is_training"] and any(g is not None for g in of_rest[:4]):
            of_x += _through_statistics(op, of_rest[:4])
        return [of_x, of_scale, math.cast(of_offset, op.inputs[2].dtype), None, None]

    modes: list[dict[str, Any]] = [
        {"epsilon": 0.5, "data_format": "NHWC", "is_training": True},
        {"epsilon": 0.5, "data_format": "NCHW", "is_training": False},
    ]
    batch = (2, 2, 3, 2)
    define_op(
        "FusedBatchNorm" + version,
        "T any any any any",
        types=dtypes.FLOATS,
        outputs=outputs,
        gradient=gradient,
        samples=[Sample(batch, (2,), (2,), [0.5, -1.0], [1.0, 2.0], exponential_avg_factor=0.75, **at) for at in modes],
    )
    define_op(
        "FusedBatchNormGrad" + version,
        "T T" + " any" * (3 + spares),
        types=dtypes.FLOATS,
        outputs=_gradient_outputs,
        gradient=_second_gradient,
        samples=[Sample(batch, batch, *[(2,)] * 3, *[[0.0]] * spares, between=(0, 1), **at) for at in modes],
    )


_define_batch_norm("", 0)
_define_batch_norm("V2", 0)
_define_batch_norm("V3", 1)


def fused_batch_norm(
    x: Any,
    scale: Any,
    offset: Any,
    mean: Any = None,
    variance: Any = None,
    epsilon: float = 0.001,
    data_format: str = "NHWC",
    is_training: bool = True,
    name: str | None = None,
    exponential_avg_factor: float = 1.0,
) -> tuple[Tensor, Tensor, Tensor]:
    """A batch of images or volumes normalized for each channel, with a mean and a variance.

    In training it uses the batch's own statistics, and returns them with the variance unbiased, mixed into the given
    ones by `exponential_avg_factor`. Otherwise it uses and returns the given ones, which get no gradient.
    """
    if (mean is None or variance is None) and (not is_training or exponential_avg_factor != 1):
        raise ValueError("fused_batch_norm needs a mean and a variance, unless it is training with a factor of 1.")
    attrs = {
        "epsilon": max(float(epsilon), _LEAST_EPSILON),
        "exponential_avg_factor": float(exponential_avg_factor),
        "data_format": windows.checked_format(data_format, 3 if len(data_format) == 5 else 2),
        "is_training": bool(is_training),
    }
    with name_scope(name, "FusedBatchNormV3", [x, scale, offset]) as scope:
        x = convert_to_tensor(x, name="input")
        dtype = dtypes.float64 if x.dtype is dtypes.float64 else dtypes.float32
        given = (scale, offset, mean, variance)
        vectors = [convert_to_tensor([] if each is None else each, preferred_dtype=dtype) for each in given]
        y, mean, variance = make_op("FusedBatchNormV3", x, *vectors, name=scope, **attrs).outputs[:3]
        return y, mean, variance


def _image_shape(*images: Tensor, **attrs: Any) -> Sizes:
    return shapes.with_rank(sizes_of(images[-1]), 4)


def _response_second_gradient(op: Operation, h: Tensor) -> list[Tensor]:
    (g, x, y), attrs = op.inputs, attrs_of(op)
    alpha, beta, channels = attrs["alpha"], attrs["beta"], math.range(array.shape(x)[3])
    band = math.cast(math.abs(channels[:, None] - channels) <= attrs["depth_radius"], x.dtype)

    def nearby(values: Tensor) -> Tensor:
        return array.reshape_like(math.matmul(array.reshape(values, [-1, array.size(channels)]), band), x)

    # The op computed g * energy ** -beta - 2 * alpha * beta * x * nearby(g * y / energy).
    energy = attrs["bias"] + alpha * nearby(x * x)
    direct, of_product = h * energy**-beta, -2 * alpha * beta * nearby(h * x) / energy
    of_energy = -g * (beta * direct + of_product * y) / energy
    of_x = 2 * alpha * (x * nearby(of_energy) - beta * h * nearby(g * y / energy))
    return [direct + of_product * y, of_x, of_product * g]


_RESPONSES: list[dict[str, Any]] = [
    {"depth_radius": 1, "bias": 1.5, "alpha": 0.5, "beta": beta} for beta in (0.75, 1.5)
]

define_op(
    "LRN",
    "T",
    types=dtypes.FLOATS,
    shape=_image_shape,
    gradient=lambda op, g: [make("LRNGrad", g, op.inputs[0], op.outputs[0], **attrs_of(op))],
    samples=[Sample((2, 1, 2, 4), **attrs) for attrs in _RESPONSES],
)
define_op(
    "LRNGrad",
    "T T T",
    types=dtypes.FLOATS,
    shape=_image_shape,
    gradient=_response_second_gradient,
    samples=[Sample(*[(2, 1, 2, 4)] * 3, **_RESPONSES[0])],
)


def local_response_normalization(
    input: Any, depth_radius: int = 5, bias: float = 1, alpha: float = 1, beta: float = 0.5, name: str | None = None
) -> Tensor:
    """x / (bias + alpha * s) ** beta, where s sums the squares of the channels within `depth_radius` of each."""
    if operator.index(depth_radius) < 0:
        raise ValueError(f"depth_radius must not be negative, but is {depth_radius}.")
    numbers = {"bias": float(bias), "alpha": float(alpha), "beta": float(beta)}
    return make("LRN", input, depth_radius=operator.index(depth_radius), name=name, **numbers)


lrn = local_response_normalization
