"""Functions of whole matrices and vectors."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.precision import float_info
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.linalg.decompositions import svd
from rayflow.ops.linalg.matrices import TYPES, adjoint, square_sizes

__all__ = ["cross", "matrix_square_root"]


def _function_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    """For any analytic f, the upper right block of f([[A, E], [0, A]]) is its derivative at A in the direction E."""
    a = adjoint(op.inputs[0])
    size = array.shape(a)[-1]
    blocks = array.concat([array.concat([a, g], -1), array.concat([array.zeros_like(a), a], -1)], -2)
    return [make(op.type, blocks)[..., :size, size:]]


for _op_type, _types, _sample in (
    ("MatrixExponential", TYPES, Sample((2, 2, 2))),
    ("MatrixSquareRoot", TYPES, Sample([[4.0, 1.0], [0.5, 2.0]])),
    ("MatrixLogarithm", dtypes.COMPLEX, Sample([[4.0 + 0j, 1.0], [0.5j, 2.0]])),
):
    define_op(_op_type, "T", types=_types, shape=square_sizes, gradient=_function_gradient, samples=[_sample])


def expm(input: Any, name: str | None = None) -> Tensor:
    """The matrix exponential."""
    return make("MatrixExponential", input, name=name)


def logm(input: Any, name: str | None = None) -> Tensor:
    """The principal logarithm of complex matrices."""
    return make("MatrixLogarithm", input, name=name)


def matrix_square_root(input: Any, name: str | None = None) -> Tensor:
    """The principal square root: a matrix whose product with itself is `input`. NaN if that would be complex."""
    return make("MatrixSquareRoot", input, name=name)


def _cutoff(a: Tensor, values: Tensor, factor: Any = None) -> Tensor:
    """The size up to which singular values are rounding errors, with an axis of 1 at the end."""
    if factor is None:
        factor = (
            math.cast(math.reduce_max(array.shape(a)[-2:]), values.dtype) * float_info(values.dtype.as_numpy_dtype).eps
        )
    return array.expand_dims(convert_to_tensor(factor, values.dtype), -1) * values[..., :1]


def pinv(a: Any, rcond: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The Moore-Penrose pseudo-inverse. Singular values up to `rcond` times the largest count as 0."""
    with name_scope(name, "pinv", [a, rcond]):
        a = convert_to_tensor(a)
        s, u, v = svd(a)
        kept = s > (10 * _cutoff(a, s) if rcond is None else _cutoff(a, s, rcond))
        inverses = math.cast(math.div_no_nan(math.cast(kept, s.dtype), s), a.dtype)
        return math.matmul(v * inverses[..., None, :], u, adjoint_b=True)


def matrix_rank(a: Any, tol: Any = None, validate_args: bool = False, name: str | None = None) -> Tensor:
    """The number of singular values above `tol`, which by default is the size of their rounding errors."""
    with name_scope(name, "matrix_rank", [a, tol]):
        a = convert_to_tensor(a, dtype_hint=dtypes.float32)
        s = svd(a, compute_uv=False)
        return math.reduce_sum(math.cast(s > (_cutoff(a, s) if tol is None else tol), dtypes.int32), -1)


def normalize(tensor: Any, ord: Any = "euclidean", axis: Any = None, name: str | None = None) -> tuple[Tensor, Tensor]:
    """The tensor over its `norm`, and that norm with its axes kept."""
    with name_scope(name, "normalize", [tensor]):
        tensor = convert_to_tensor(tensor)
        norm = math.cast(math.norm(tensor, ord, axis, keepdims=True), tensor.dtype)
        return tensor / norm, norm


def _cross_shape(a: Tensor, b: Tensor) -> Sizes:
    sizes = shapes.merge(sizes_of(a), sizes_of(b))
    return None if sizes is None else shapes.merge(sizes, (*sizes[:-1], 3))


define_op(
    "Cross",
    "T T",
    types=dtypes.REALS,
    shape=_cross_shape,
    gradient=lambda op, g: [cross(op.inputs[1], g), cross(g, op.inputs[0])],
    samples=[Sample((2, 3), (2, 3))],
)


def cross(a: Any, b: Any, name: str | None = None) -> Tensor:
    """The cross products of the vectors of 3 along the last axis."""
    return make("Cross", a, b, name=name)
