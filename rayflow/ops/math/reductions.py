"""Combining a tensor's elements along some of its axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Sample, define_op, no_gradient
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_index, convert_to_tensor, make, renamed_argument
from rayflow.ops.callables import documented
from rayflow.ops.math import ranges
from rayflow.ops.math.binary import add, squared_difference
from rayflow.ops.math.casts import cast, real
from rayflow.ops.math.families import conjugate, static_integers
from rayflow.ops.math.logic import equal, not_equal
from rayflow.ops.math.unary import exp, is_finite, log, sqrt
from rayflow.ops.static import constant_value

__all__ = [
    "arg_max", "arg_min", "argmax", "argmin", "count_nonzero", "reduce_all", "reduce_any", "reduce_logsumexp",
    "reduce_max", "reduce_mean", "reduce_min", "reduce_prod", "reduce_sum",
]  # fmt: skip

_Function: TypeAlias = Callable[..., Tensor]


def reduced_shape(x: Tensor, axes: Tensor, *, keep_dims: bool) -> Sizes:
    """The shape rule of an op that combines the elements along `axes`."""
    axes.shape.with_rank_at_most(1)
    sizes, known = sizes_of(x), constant_value(axes)
    if sizes is None:
        return None
    if known is None:
        return (None,) * len(sizes) if keep_dims else None
    reduced = {shapes.normalize_axis(axis, len(sizes)) for axis in known.flat}
    return tuple(1 if at in reduced else size for at, size in enumerate(sizes) if keep_dims or at not in reduced)


def _spread(reduced: Tensor, op: Operation, mean: bool = False) -> Tensor:
    """A tensor shaped like a reduction's output, repeated to the shape of its input."""
    x, axes = op.inputs
    result = make("_Spread", reduced, array.shape(x), axes, keep_dims=attrs_of(op)["keep_dims"], mean=mean)
    result.set_shape(sizes_of(x))
    return result


def _spread_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    attrs = attrs_of(op)
    return [make("Mean" if attrs["mean"] else "Sum", g, op.inputs[2], keep_dims=attrs["keep_dims"]), None, None]


define_op(
    "_Spread",
    "T index index",
    types=dtypes.NUMBERS,
    shape=lambda reduced, shape, axes, **attrs: array.shape_from_tensor(shape),
    gradient=_spread_gradient,
    samples=[
        Sample((2,), [2, 3], [-1], keep_dims=False, mean=True),
        Sample((1, 3), [2, 3], 0, keep_dims=True, mean=False),
    ],
)


def _extreme_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    """The elements that tie for a maximum or minimum share its gradient."""
    x, axes = op.inputs
    chosen = cast(equal(x, _spread(op.outputs[0], op)), x.dtype)
    return [chosen * _spread(g / make("Sum", chosen, axes, **attrs_of(op)), op), None]


def product_of_others(x: Tensor, total: _Function, product: _Function) -> Tensor:
    """For each element the product of the others in its group, given functions that sum and multiply whole groups.

    Zeros are kept out of the division and counted apart.
    """

    def sum_of_others(values: Tensor) -> Tensor:
        return total(values) - values

    is_zero = equal(x, 0)
    nonzero = array.where_v2(is_zero, 1, x)
    other_zeros = sum_of_others(cast(is_zero, dtypes.int32))
    # A single other zero enters as itself, so that the next derivative sees it.
    lone_zero = array.where_v2(equal(other_zeros, 1), sum_of_others(array.where_v2(is_zero, x, 0)), 0)
    return product(nonzero) / nonzero * array.where_v2(equal(other_zeros, 0), 1, lone_zero)


def _product_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    def along_axes(op_type: str) -> _Function:
        return lambda values: make(op_type, values, op.inputs[1], keep_dims=True)

    return [_spread(g, op) * product_of_others(conjugate(op.inputs[0]), along_axes("Sum"), along_axes("Prod")), None]


def _all_axes(x: Tensor) -> Any:
    sizes = sizes_of(x)
    return ranges.range(array.rank(x)) if sizes is None else np.arange(len(sizes), dtype=np.int32)


def _with_old_arguments(
    function_name: str, default_name: str, doc: str, build: Callable[[Tensor, Tensor, bool, str], Tensor]
) -> _Function:
    """The function with TF1's signature for a reduction, which `build(x, axes, keep_dims, name)` makes."""

    def function(
        input_tensor: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        name: str | None = None,
        reduction_indices: Any = None,
        keep_dims: bool | None = None,
    ) -> Tensor:
        axis = renamed_argument("axis", axis, "reduction_indices", reduction_indices)
        axis = list(axis) if isinstance(axis, range) else axis
        keep = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims))
        with name_scope(name, default_name, [input_tensor]) as scope:
            x = convert_to_tensor(input_tensor)
            result = build(x, convert_index(_all_axes(x) if axis is None else axis), keep, scope)
        if axis is None and not keep:
            result.set_shape(())
        return result

    return documented(function, function_name, f"{doc} along `axis`, which may be a list, or else along every axis.")


def _reduction(
    function_name: str, op_type: str, doc: str, types: frozenset[DType], gradient: Callable[..., Any] = no_gradient
) -> _Function:
    values = [[True, False], [True, True]] if dtypes.bool in types else (2, 3, 2)
    define_op(
        op_type,
        "T index",
        types=types,
        shape=reduced_shape,
        gradient=gradient,
        static_value=static_integers(op_type),
        samples=[Sample(values, [0, -1], keep_dims=False), Sample(values, 1, keep_dims=True)],
    )
    return _with_old_arguments(
        function_name, op_type, doc, lambda x, axes, keep, name: make(op_type, x, axes, keep_dims=keep, name=name)
    )


reduce_sum: _Function = _reduction("reduce_sum", "Sum", "The sum", dtypes.NUMBERS, lambda op, g: [_spread(g, op), None])
reduce_mean: _Function = _reduction(
    "reduce_mean", "Mean", "The mean", dtypes.NUMBERS, lambda op, g: [_spread(g, op, True), None]
)
reduce_prod: _Function = _reduction("reduce_prod", "Prod", "The product", dtypes.NUMBERS, _product_gradient)
reduce_max: _Function = _reduction("reduce_max", "Max", "The largest element", dtypes.REALS, _extreme_gradient)
reduce_min: _Function = _reduction("reduce_min", "Min", "The smallest element", dtypes.REALS, _extreme_gradient)
reduce_any: _Function = _reduction("reduce_any", "Any", "Whether any element is true", frozenset({dtypes.bool}))
reduce_all: _Function = _reduction("reduce_all", "All", "Whether every element is true", frozenset({dtypes.bool}))


def _logsumexp(x: Tensor, axes: Tensor, keep_dims: bool, name: str) -> Tensor:
    largest = reduce_max(x, axes, keepdims=True)
    shift = stop_gradient(array.where_v2(is_finite(largest), largest, 0))
    summed = reduce_sum(exp(x - shift), axes, keep_dims)
    return add(log(summed), shift if keep_dims else reduce_sum(shift, axes), name)


reduce_logsumexp: _Function = _with_old_arguments("reduce_logsumexp", "ReduceLogSumExp", "log(sum(exp(x)))", _logsumexp)


def reduce_variance(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The mean squared distance from the mean."""
    with name_scope(name, "reduce_variance", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        if x.dtype.is_integer:
            raise TypeError(f"A variance needs floats, and {x.name} is {x.dtype.name}. Convert it with tf.cast.")
        return reduce_mean(real(squared_difference(x, reduce_mean(x, axis, keepdims=True))), axis, keepdims)


def reduce_std(input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None) -> Tensor:
    """The square root of `reduce_variance`."""
    with name_scope(name, "reduce_std", [input_tensor]):
        return sqrt(reduce_variance(input_tensor, axis, keepdims))


def reduce_euclidean_norm(
    input_tensor: Any, axis: Any = None, keepdims: bool = False, name: str | None = None
) -> Tensor:
    """The square root of the sum of the squares. That of integers is rounded down."""
    with name_scope(name, "EuclideanNorm", [input_tensor]):
        x = convert_to_tensor(input_tensor)
        squares = reduce_sum(x * conjugate(x), axis, keepdims)
        return cast(sqrt(cast(squares, dtypes.float64)), x.dtype) if x.dtype.is_integer else sqrt(squares)


def count_nonzero(
    input_tensor: Any = None,
    axis: Any = None,
    keepdims: bool | None = None,
    dtype: Any = dtypes.int64,
    name: str | None = None,
    reduction_indices: Any = None,
    keep_dims: bool | None = None,
    input: Any = None,
) -> Tensor:
    """How many elements are not 0, False or the empty string."""
    value = renamed_argument("input", input, "input_tensor", input_tensor)
    with name_scope(name, "count_nonzero", [value]):
        x = convert_to_tensor(value, name="input")
        counted = cast(not_equal(x, array.zeros([], x.dtype)), dtypes.int64)
        return cast(reduce_sum(counted, axis, keepdims, None, reduction_indices, keep_dims), dtype)


def _position_shape(x: Tensor, axis: Tensor, *, output_type: DType) -> Sizes:
    sizes = shapes.as_sizes(x.shape.with_rank_at_least(1))
    if sizes and constant_value(axis) is None:
        return (None,) * (len(sizes) - 1)
    return reduced_shape(x, axis, keep_dims=False)


def _position(function_name: str, op_type: str, doc: str) -> tuple[_Function, _Function]:
    """Define ArgMax or ArgMin, and return its function in the newer and the older spelling."""
    define_op(
        op_type,
        "T index",
        types=dtypes.REALS | {dtypes.bool},
        shape=_position_shape,
        dtype="output_type",
        samples=[Sample((2, 3), -1, output_type=dtypes.int64), Sample((3,), 0, output_type=dtypes.int32)],
    )

    def older(input: Any, dimension: Any, output_type: Any = dtypes.int64, name: str | None = None) -> Tensor:
        dtype = dtypes.as_dtype(output_type)
        if not dtype.is_integer:
            raise TypeError(f"output_type must be tf.int32 or tf.int64, not {dtype!r}.")
        return make(op_type, input, dimension, output_type=dtype, name=name)

    def newer(
        input: Any, axis: Any = None, name: str | None = None, dimension: Any = None, output_type: Any = dtypes.int64
    ) -> Tensor:
        axis = renamed_argument("axis", axis, "dimension", dimension)
        return older(input, 0 if axis is None else axis, output_type, name)

    return documented(newer, function_name, doc), documented(older, function_name.replace("arg", "arg_"), doc)


argmax, arg_max = _position("argmax", "ArgMax", "The index of the first largest element along an axis.")
argmin, arg_min = _position("argmin", "ArgMin", "The index of the first smallest element along an axis.")
