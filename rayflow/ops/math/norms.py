"""Norms, and clipping by value or by norm."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph import shapes
from rayflow.graph.defaults import colocate_with, name_scope
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.math import ranges, unary
from rayflow.ops.math.binary import add_n, maximum, minimum, multiply, realdiv
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import conjugate, with_values
from rayflow.ops.math.reductions import reduce_max, reduce_sum
from rayflow.ops.math.unary import is_finite, rsqrt, sqrt

__all__ = ["clip_by_average_norm", "clip_by_global_norm", "clip_by_norm", "clip_by_value", "global_norm", "norm"]


def norm(
    tensor: Any,
    ord: Any = "euclidean",
    axis: Any = None,
    keepdims: bool | None = None,
    name: str | None = None,
    keep_dims: bool | None = None,
) -> Tensor:
    """The norm of all the elements, of the vectors along one axis, or of the matrices along a pair of axes.

    Vectors take "euclidean", any positive number or infinity as `ord`; matrices "euclidean", "fro", 1, 2 or infinity.
    """
    keep = renamed_argument("keepdims", keepdims, "keep_dims", keep_dims)
    of_matrices = isinstance(axis, (tuple, list)) and len(axis) == 2
    if of_matrices and ord not in ("euclidean", "fro", 1, 2, math.inf):
        raise ValueError(f"The ord of a matrix norm must be 'euclidean', 'fro', 1, 2 or np.inf, not {ord!r}.")
    if not of_matrices and ord != "euclidean" and (isinstance(ord, str) or not ord > 0):
        raise ValueError(f"The ord of a vector norm must be 'euclidean' or a positive number, not {ord!r}.")
    if isinstance(axis, (tuple, list)) and not (of_matrices and axis[0] != axis[1]):
        raise ValueError(f"axis must be None, an integer or a pair of different integers, not {axis!r}.")

    with name_scope(name, "norm", [tensor]):
        x = convert_to_tensor(tensor)
        if of_matrices and ord == 2:
            return _spectral_norm(x, axis, keep)
        if ord in ("euclidean", "fro", 2):
            return sqrt(reduce_sum(x * conjugate(x), axis, keep))
        sizes = unary.abs(x)
        if of_matrices:
            return reduce_max(reduce_sum(sizes, axis[0 if ord == 1 else 1], keepdims=True), axis, keep)
        if ord in (1, math.inf):
            return (reduce_sum if ord == 1 else reduce_max)(sizes, axis, keep)
        return reduce_sum(sizes**ord, axis, keep) ** (1 / ord)


def _spectral_norm(x: Tensor, axes: Sequence[int], keep_dims: bool | None) -> Tensor:
    """The largest singular value of each matrix along two axes."""
    rank = array.rank(x)
    pair = convert_to_tensor(axes) % rank
    order = array.concat([array.setdiff1d(ranges.range(rank), pair).out, pair], 0)
    values = make("Svd", array.transpose(x, order), compute_uv=False, full_matrices=False)
    largest = array.transpose(unary.abs(values)[..., :1, None], array.invert_permutation(order))
    result = reduce_max(largest, axes, keep_dims)
    result.set_shape(reduce_sum(x, axes, keep_dims).shape)
    return result


def _values_of(t: Any) -> Tensor:
    return t.values if isinstance(t, IndexedSlices) else convert_to_tensor(t)


def _in_form_of(t: Any, values: Tensor) -> Any:
    return with_values(t, values) if isinstance(t, IndexedSlices) else values


def clip_by_value(t: Any, clip_value_min: Any, clip_value_max: Any, name: str | None = None) -> Any:
    """`t`, with each element moved into the range between the bounds."""
    with name_scope(name, "clip_by_value", [t, clip_value_min, clip_value_max]) as scope:
        values = _values_of(t)
        clipped = maximum(minimum(values, clip_value_max), clip_value_min, scope)
        shapes.merge(sizes_of(values), sizes_of(clipped))  # The bounds must not stretch it.
        return _in_form_of(t, clipped)


def _sets_no_limit(clip_norm: Any) -> bool:
    """Programs turn clipping off with an infinite norm, and a ratio of infinities would be NaN."""
    return isinstance(clip_norm, (float, np.floating)) and clip_norm == math.inf


def clip_by_norm(t: Any, clip_norm: Any, axes: Any = None, name: str | None = None) -> Any:
    """`t`, scaled down if need be so that its Euclidean norm, along `axes` or overall, is at most `clip_norm`."""
    with name_scope(name, "clip_by_norm", [t, clip_norm]) as scope:
        values = _values_of(t)
        if _sets_no_limit(clip_norm):
            return _in_form_of(t, identity(values, scope))
        squares = reduce_sum(values * values, axes, keepdims=True)
        # The root of 0 has no finite gradient, so it is not taken.
        positive = squares > 0
        length = array.where_v2(positive, sqrt(array.where_v2(positive, squares, 1)), squares)
        clipped = realdiv(values * clip_norm, maximum(length, clip_norm), scope)
        shapes.merge(sizes_of(values), sizes_of(clipped))
        return _in_form_of(t, clipped)


def clip_by_average_norm(t: Any, clip_norm: Any, name: str | None = None) -> Tensor:
    """`t`, scaled down if need be so that its norm over its number of elements is at most `clip_norm`."""
    with name_scope(name, "clip_by_average_norm", [t, clip_norm]) as scope:
        t = convert_to_tensor(t)
        limit = convert_to_tensor(clip_norm, t.dtype) * cast(array.size(t), t.dtype)
        return multiply(t, minimum(limit * rsqrt(reduce_sum(t * t)), 1), scope)


def _checked_list(t_list: Any) -> list[Any]:
    if not isinstance(t_list, Sequence) or isinstance(t_list, str):
        raise TypeError(f"t_list must be a list or tuple of tensors, not a {type(t_list).__name__}.")
    return list(t_list)


def global_norm(t_list: Sequence[Any], name: str | None = None) -> Tensor:
    """The Euclidean norm of all the elements of some tensors or IndexedSlices. None is skipped."""
    t_list = _checked_list(t_list)
    with name_scope(name, "global_norm", t_list):
        halves = []
        for values in [_values_of(t) for t in t_list if t is not None]:
            with colocate_with(values):
                halves.append(make("L2Loss", values))
        return sqrt(add_n(halves or [0.0]) * 2, name="global_norm")


def clip_by_global_norm(
    t_list: Sequence[Any], clip_norm: Any, use_norm: Any = None, name: str | None = None
) -> tuple[list[Any], Any]:
    """The tensors, all scaled alike so that their global norm is at most `clip_norm`, and that norm before.

    None stays None. If the norm is not finite, every element becomes NaN.
    """
    t_list = _checked_list(t_list)
    if use_norm is None:
        use_norm = global_norm(t_list, name)
    with name_scope(name, "clip_by_global_norm", [*t_list, clip_norm]):
        length = convert_to_tensor(use_norm)
        ratio = array.ones_like(length) if _sets_no_limit(clip_norm) else clip_norm / maximum(length, clip_norm)
        scale = array.where_v2(is_finite(length), ratio, math.nan)

        def scaled(t: Any) -> Any:
            values = _values_of(t)
            with colocate_with(values):
                return _in_form_of(t, values * cast(scale, values.dtype))

        return [None if t is None else scaled(t) for t in t_list], use_norm
