"""What elementwise ops share: their definitions, their functions, and the undoing of broadcasting."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, Protocol

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op, no_gradient
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.registry import KERNELS
from rayflow.ops import array
from rayflow.ops.basic import same_shape
from rayflow.ops.build import make
from rayflow.ops.callables import documented
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.static import constant_value


class Unary(Protocol):
    def __call__(self, x: Any, name: str | None = None) -> Any: ...


class Binary(Protocol):
    def __call__(self, x: Any, y: Any, name: str | None = None) -> Tensor: ...


def conjugate(x: Tensor) -> Tensor:
    """The complex conjugate, which for a real tensor is the tensor."""
    return make("Conj", x) if x.dtype.is_complex else x


def with_values(sparse: Any, values: Tensor) -> Any:
    """A SparseTensor or IndexedSlices that has other values in the same places."""
    if isinstance(sparse, IndexedSlices):
        return IndexedSlices(values, sparse.indices, sparse.dense_shape)
    return sparse.with_values(values)


def static_integers(op_type: str) -> Callable[..., Any]:
    """The `static_value` rule of an op that may do arithmetic on sizes."""

    def rule(*inputs: Tensor, **attrs: Any) -> Any:
        values = []
        for tensor in inputs:
            value = constant_value(tensor) if tensor.dtype in dtypes.INDICES else None
            if value is None or value.size > shapes.MAX_RANK:
                return None
            values.append(value)
        try:
            with np.errstate(all="ignore"):
                return KERNELS[op_type, "CPU"].function(*values, **attrs)
        except ValueError:  # The run reports it, if it gets that far.
            return None

    return rule


def define_unary(
    op_type: str,
    gradient: Callable[[Tensor, Tensor, Tensor], Tensor] | None = None,
    *,
    types: frozenset[DType] = dtypes.INEXACT,
    dtype: DType | None = None,
    samples: Sequence[Sample] = (),
    between: tuple[float, float] = (-2.0, 2.0),
) -> None:
    """Define an op of one input. `gradient(g, x, y)` is given the output's gradient, the input and the output."""

    def differentiate(op: Operation, g: Tensor) -> list[Tensor]:
        assert gradient is not None
        return [gradient(g, conjugate(op.inputs[0]), conjugate(op.outputs[0]))]

    define_op(
        op_type,
        "T",
        types=types,
        shape=same_shape,
        dtype=dtype,
        elementwise=True,
        gradient=differentiate if gradient else no_gradient,
        samples=samples or [Sample((2, 3), between=between), Sample((), between=between)],
    )


def unary(name: str, op_type: str, doc: str, gradient: Any = None, *, keeps_zero: bool = False, **more: Any) -> Unary:
    """Define an op of one input, and return its function. One that `keeps_zero` also takes a SparseTensor."""
    define_unary(op_type, gradient, **more)

    def function(x: Any, name: str | None = None) -> Any:
        if keeps_zero and isinstance(x, Composite) and not isinstance(x, IndexedSlices):
            return with_values(x, function(x.values, name))  # type: ignore[attr-defined]
        return make(op_type, x, name=name)

    return documented(function, name, doc)


def broadcast_shape(x: Tensor, y: Tensor) -> Sizes:
    """The shape rule of an op that broadcasts its two inputs."""
    return shapes.broadcast(sizes_of(x), sizes_of(y))


def define_binary(
    op_type: str,
    gradient: Callable[[Tensor, Tensor, Tensor, Tensor], Sequence[Tensor | None]] | None = None,
    *,
    types: frozenset[DType] = dtypes.NUMBERS,
    dtype: DType | None = None,
    samples: Sequence[Sample] = (),
    between: tuple[float, float] = (-2.0, 2.0),
) -> None:
    """Define an op that broadcasts two inputs. `gradient(g, x, y, z)` gives two tensors of the output's shape."""

    def differentiate(op: Operation, g: Tensor) -> list[Tensor | None]:
        assert gradient is not None
        x, y = op.inputs
        for_x, for_y = gradient(g, conjugate(x), conjugate(y), conjugate(op.outputs[0]))
        return [
            None if for_x is None else unbroadcast(for_x, x, y),
            None if for_y is None else unbroadcast(for_y, y, x),
        ]

    define_op(
        op_type,
        "T T",
        types=types,
        shape=broadcast_shape,
        dtype=dtype,
        elementwise=True,
        gradient=differentiate if gradient else no_gradient,
        static_value=None if dtype else static_integers(op_type),
        samples=samples or [Sample((2, 1), (3,), between=between), Sample((), (), between=between)],
    )


def binary(name: str, op_type: str, doc: str, gradient: Any = None, default_name: str = "", **more: Any) -> Binary:
    """Define an op that broadcasts two inputs, and return its function."""
    define_binary(op_type, gradient, **more)
    return documented(lambda x, y, name=None: make(op_type, x, y, name=name or default_name), name, doc)


def define_fused_gradient(
    op_type: str, gradient: Callable[..., Any], types: frozenset[DType] = dtypes.FLOATS, **attrs: Any
) -> None:
    """Define an op such as TanhGrad, of two inputs of one shape. `gradient(g, first, second, **attrs)` gives a pair."""
    define_op(
        op_type,
        "T T",
        types=types,
        shape=lambda first, second, **attrs: shapes.merge(sizes_of(first), sizes_of(second)),
        gradient=lambda op, g: gradient(g, *map(conjugate, op.inputs), **{key: op.get_attr(key) for key in attrs}),
        elementwise=True,
        samples=[Sample((2, 3), (2, 3), **attrs), Sample((), (), **attrs)],
    )


define_op(
    "_Unbroadcast",
    "T index",
    types=dtypes.NUMBERS,
    shape=lambda gradient, shape: array.shape_from_tensor(shape),
    gradient=lambda op, g: [array.broadcast_to(g, array.shape(op.inputs[0])), None],
    samples=[Sample((2, 3, 2), [3, 1]), Sample((2, 3), [3]), Sample((2, 3), [2, 3])],
)


def _never_stretched(sizes: Sizes, by: Sizes) -> bool:
    """Whether broadcasting against a tensor of shape `by` is sure to leave `sizes` as they are."""
    if by == ():
        return True
    if sizes is None or by is None or len(by) > len(sizes):
        return False
    return all(theirs == 1 or mine not in (None, 1) for mine, theirs in zip(sizes[::-1], by[::-1], strict=False))


def unbroadcast(gradient: Tensor, x: Tensor, other: Tensor | None = None) -> Tensor:
    """`gradient`, summed over the axes along which `x` was broadcast, so that it has the shape of `x`.

    `other` is the tensor that `x` was broadcast against. It can prove that there is nothing to sum
    where the gradient cannot, as when a bias is added to a batch of unknown size.
    """
    sizes = sizes_of(x)
    unchanged = other is x or (other is not None and _never_stretched(sizes, sizes_of(other)))
    if not (unchanged or _never_stretched(sizes, sizes_of(gradient))):
        gradient = make("_Unbroadcast", gradient, array.shape(x))
    gradient.set_shape(sizes)
    return gradient
