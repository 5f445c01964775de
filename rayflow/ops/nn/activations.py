"""Activation functions. Each has a fused gradient op, which takes the gradient and then the input or the output."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Tensor, attrs_of
from rayflow.ops import array, math
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.callables import documented
from rayflow.ops.math.families import define_fused_gradient, define_unary

__all__ = ["crelu", "elu", "leaky_relu", "relu", "relu6", "selu", "silu", "softplus", "softsign", "swish"]


def _activation(
    op_type: str,
    doc: str,
    curvature: Callable[[Tensor], Tensor] | None = None,
    *,
    of_output: bool = False,
    types: frozenset[DType] = dtypes.FLOATS,
) -> Callable[..., Tensor]:
    """Define an activation and its gradient op, and return its function.

    The gradient op works its slope out from the activation's input, or `of_output`. `curvature` is the derivative
    of that slope, and is left out for a function made of straight lines.
    """
    fused = op_type + "Grad"
    define_unary(op_type, lambda g, x, y: make(fused, g, y if of_output else x), types=types)
    define_fused_gradient(
        fused, lambda g, dy, at: [make(fused, g, at), g * dy * curvature(at) if curvature else array.zeros_like(at)]
    )
    return documented(lambda features, name=None: make(op_type, features, name=name), op_type.lower(), doc)


def _below_zero(y: Tensor) -> Tensor:
    return math.cast(y < 0, y.dtype)


relu = _activation("Relu", "max(x, 0).", of_output=True, types=dtypes.REALS)
relu6 = _activation("Relu6", "min(max(x, 0), 6).", of_output=True, types=dtypes.REALS)
elu = _activation("Elu", "x above 0, and exp(x) - 1 below.", _below_zero, of_output=True)
selu = _activation("Selu", "`elu`, scaled so that its outputs keep mean 0 and variance 1.", _below_zero, of_output=True)
softplus = _activation("Softplus", "log(exp(x) + 1).", lambda x: math.sigmoid(x) * math.sigmoid(-x))
softsign = _activation("Softsign", "x / (|x| + 1).", lambda x: -2 * math.sign(x) / (math.abs(x) + 1) ** 3)

define_op(
    "LeakyRelu",
    "T",
    types=dtypes.FLOATS,
    shape=same_shape,
    gradient=lambda op, g: [make("LeakyReluGrad", g, op.inputs[0], **attrs_of(op))],
    samples=[Sample((2, 3), alpha=0.2), Sample((2, 3), alpha=1.5)],
)
define_fused_gradient(
    "LeakyReluGrad", lambda g, dy, x, alpha: [make("LeakyReluGrad", g, x, alpha=alpha), array.zeros_like(x)], alpha=0.2
)


def leaky_relu(features: Any, alpha: Any = 0.2, name: str | None = None) -> Tensor:
    """x above 0, and alpha * x below. Integers become float32."""
    with name_scope(name, "LeakyRelu", [features, alpha]) as scope:
        x = convert_to_tensor(features, name="features")
        x = math.cast(x, dtypes.float32) if x.dtype.is_integer else x
        if hasattr(alpha, "__float__"):
            return make("LeakyRelu", x, alpha=float(alpha), name=scope)
        return array.where_v2(x > 0, x, x * alpha, name=scope)


def crelu(features: Any, name: str | None = None, axis: Any = -1) -> Tensor:
    """relu(x) and relu(-x), joined along `axis`."""
    with name_scope(name, "CRelu", [features]):
        x = convert_to_tensor(features, name="features")
        return relu(array.concat([x, -x], axis))


def swish(features: Any, beta: Any = 1.0) -> Tensor:
    """x * sigmoid(beta * x)."""
    x = convert_to_tensor(features, name="features")
    return x * math.sigmoid(x * beta)


silu = swish
