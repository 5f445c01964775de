"""Ops that order elements, or look them up among others."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.array.shaping import index_dtype
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make, make_op
from rayflow.ops.static import constant_value

__all__ = ["argsort", "searchsorted", "setdiff1d", "sort"]


def _sorted_shape(x: Tensor, *, axis: int, descending: bool) -> Sizes:
    if sizes_of(x) is not None:
        shapes.normalize_axis(axis, len(x.shape))
    return sizes_of(x)


def _permutation_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    axis = attrs_of(op)["axis"]
    return [make("_Permute", g, argsort(op.inputs[1], axis), axis=axis), None]


define_op(
    "_Argsort",
    "T",
    types=dtypes.REALS,
    dtype=dtypes.int32,
    shape=_sorted_shape,
    samples=[Sample([[3, 1, 3], [0, 2, 1]], axis=-1, descending=flag) for flag in (False, True)],
)
# Each vector along the axis, in an order of its own.
define_op(
    "_Permute", "T index", shape=same_shape, gradient=_permutation_gradient,
    samples=[Sample((2, 3), [[2, 0, 1], [0, 2, 1]], axis=1)],
)  # fmt: skip


def argsort(
    values: Any, axis: Any = -1, direction: str = "ASCENDING", stable: bool = False, name: str | None = None
) -> Tensor:
    """The indices that put each vector along an axis in order. Equal elements always keep their order."""
    if direction not in ("ASCENDING", "DESCENDING"):
        raise ValueError(f"direction must be 'ASCENDING' or 'DESCENDING', not {direction!r}.")
    with name_scope(name, "argsort", [values]) as scope:
        known = constant_value(convert_to_tensor(axis))
        if known is None or known.ndim:
            raise ValueError(f"The axis of a sort must be a constant integer, not {axis!r}.")
        return make("_Argsort", values, axis=int(known), descending=direction == "DESCENDING", name=scope)


def sort(values: Any, axis: Any = -1, direction: str = "ASCENDING", name: str | None = None) -> Tensor:
    """Each vector along an axis, in order."""
    with name_scope(name, "sort", [values]) as scope:
        values = convert_to_tensor(values)
        order = argsort(values, axis, direction)
        return make("_Permute", values, order, axis=attrs_of(order.op)["axis"], name=scope)


class TopK(NamedTuple):
    """The largest values, and where they were."""

    values: Tensor
    indices: Tensor


def _top_outputs(x: Tensor, k: Tensor, **attrs: Any) -> list[OutputSpec]:
    shapes.with_rank(sizes_of(k), 0)
    sizes, count = shapes.as_sizes(x.shape.with_rank_at_least(1)), shapes.as_size(constant_value(k))
    if sizes and None not in (count, sizes[-1]) and count > sizes[-1]:  # type: ignore[operator]
        raise ValueError(f"k is {count}, but the last axis has only {sizes[-1]} elements")
    sizes = sizes and (*sizes[:-1], count)
    return [(x.dtype, sizes), (dtypes.int32, sizes)]


def _top_gradient(op: Operation, gradient: Tensor, _: None) -> list[Tensor | None]:
    x, indices = op.inputs[0], op.outputs[1]
    count, width = array.size(x), array.shape(x)[-1]
    starts = array.reshape(make("Range", 0, count, width), array.concat([array.shape(x)[:-1], [1]], 0))
    flat = array.scatter_nd((starts + indices)[..., None], gradient, [count])
    return [array.reshape_like(flat, x), None]


define_op(
    "TopKV2",
    "T index",
    types=dtypes.REALS,
    outputs=_top_outputs,
    gradient=_top_gradient,
    samples=[Sample((2, 3, 4), 2), Sample((300,), 3)],
)


def top_k(input: Any, k: Any = 1, sorted: bool = True, name: str | None = None) -> TopK:
    """The `k` largest elements along the last axis, always in order. Of equal ones, the earlier comes first."""
    return TopK(*make_op("TopKV2", input, k, name=name).outputs)


def _places_shape(rows: Tensor, values: Tensor, *, out_type: Any) -> Sizes:
    return shapes.merge((shapes.with_rank(sizes_of(rows), 2)[0], None), sizes_of(values))


for _op_type in ("LowerBound", "UpperBound"):
    define_op(
        _op_type,
        "T T",
        types=dtypes.REALS | {dtypes.string},
        dtype="out_type",
        shape=_places_shape,
        samples=[Sample([[1, 3, 3], [0, 1, 2]], [[3, 0], [1, 9]], out_type=dtypes.int32)],
    )


def searchsorted(
    sorted_sequence: Any, values: Any, side: str = "left", out_type: Any = dtypes.int32, name: str | None = None
) -> Tensor:
    """Where each value would go in its row of `sorted_sequence`: before its equals, or with "right", after them."""
    if side not in ("left", "right"):
        raise ValueError(f"side must be 'left' or 'right', not {side!r}.")
    with name_scope(name, "searchsorted", [sorted_sequence, values]) as scope:
        rows, wanted = (array.reshape(x, [-1, array.shape(x)[-1]]) for x in (sorted_sequence, values))
        places = make("LowerBound" if side == "left" else "UpperBound", rows, wanted, out_type=index_dtype(out_type))
        return array.reshape(places, array.shape(values), scope)


class ListDiff(NamedTuple):
    """The values that are left, and where they were."""

    out: Tensor
    idx: Tensor


define_op(
    "ListDiff",
    "T T",
    types=dtypes.VALUES,
    outputs=lambda x, y, *, out_idx: [(x.dtype, (None,)), (out_idx, (None,))],
    gradient=None,
    samples=[Sample([1, 2, 3, 2], [3, 5], out_idx=dtypes.int32)],
)


def setdiff1d(x: Any, y: Any, index_dtype: Any = dtypes.int32, name: str | None = None) -> ListDiff:
    """The elements of the vector `x` that are not in `y`, in their order, and their indices."""
    return ListDiff(*make_op("ListDiff", x, y, out_idx=dtypes.as_dtype(index_dtype), name=name).outputs)
