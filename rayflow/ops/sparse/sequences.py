"""Sparse tensors whose rows, along the last axis, are sequences or sets of unequal length."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor, make, make_op
from rayflow.ops.sparse.tensors import SparseTensor, as_sparse, is_sparse, with_sizes

__all__ = ["edit_distance"]

_TWO = "int64 T int64 int64 T int64"
_ROWS = [[0, 0], [0, 1], [1, 0]], [3, 1, 2], [2, 2], [[0, 0]], [1], [2, 1]


def _one_for_each_row(indices: Tensor, values: Tensor, shape: Tensor, *others: Tensor, **attrs: Any) -> Sizes:
    (rank,) = shapes.with_rank(sizes_of(shape), 1)
    return None if rank is None else (None,) * (rank - 1)


define_op(
    "EditDistance",
    _TWO,
    types=dtypes.VALUES,
    dtype=dtypes.float32,
    shape=_one_for_each_row,
    samples=[Sample(*_ROWS, normalize=True)],
)


def edit_distance(hypothesis: Any, truth: Any, normalize: bool = True, name: str | None = "edit_distance") -> Tensor:
    """The Levenshtein distance between each pair of rows, over the length of the true one if `normalize`."""
    parts = *as_sparse(hypothesis)._components(), *as_sparse(truth)._components()
    return make("EditDistance", *parts, normalize=bool(normalize), name=name)


def _set_outputs(indices: Tensor, values: Tensor, shape: Tensor, *others: Tensor, **attrs: Any) -> list[OutputSpec]:
    rank = shapes.with_rank(sizes_of(shape), 1)
    return [(dtypes.int64, (None, *rank)), (values.dtype, (None,)), (dtypes.int64, rank)]


define_op(
    "SparseToSparseSetOperation",
    _TWO,
    types=dtypes.INTEGERS | {dtypes.string},
    outputs=_set_outputs,
    samples=[Sample(*_ROWS, set_operation=name, validate_indices=True) for name in ("a-b", "union")],
)


def _as_sets(x: Any) -> SparseTensor:
    if is_sparse(x):
        return as_sparse(x)
    x = convert_to_tensor(x)
    indices = array.where(array.ones_like(x, dtypes.bool))
    return SparseTensor(indices, array.reshape(x, [-1]), array.shape(x, out_type=dtypes.int64))


def combined_sets(operation: str, a: Any, b: Any, validate_indices: bool) -> SparseTensor:
    """The "union", "intersection", "a-b" or "b-a" of each pair of rows."""
    with name_scope(None, "SetOperation", [getattr(x, "values", x) for x in (a, b)]):
        a, b = _as_sets(a), _as_sets(b)
        attrs: dict[str, Any] = {"set_operation": operation, "validate_indices": bool(validate_indices)}
        result = SparseTensor(
            *make_op("SparseToSparseSetOperation", *a._components(), *b._components(), **attrs).outputs
        )
        return with_sizes(result, a.shape[:-1].merge_with(b.shape[:-1]).concatenate([None]))


def set_union(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each row of two dense or sparse tensors, the values that are in either, sorted."""
    return combined_sets("union", a, b, validate_indices)


def set_intersection(a: Any, b: Any, validate_indices: bool = True) -> SparseTensor:
    """For each row of two dense or sparse tensors, the values that are in both, sorted."""
    return combined_sets("intersection", a, b, validate_indices)


def set_difference(a: Any, b: Any, aminusb: bool = True, validate_indices: bool = True) -> SparseTensor:
    """For each row, the values that are in `a` and not in `b`, or without `aminusb` the other way round, sorted."""
    return combined_sets("a-b" if aminusb else "b-a", a, b, validate_indices)


define_op(
    "_SparseCross",
    "any*",
    outputs=lambda *parts: [(dtypes.int64, (None, 2)), (dtypes.string, (None,)), (dtypes.int64, (2,))],
    samples=[Sample(*_ROWS[:3], *_ROWS[:3])],
)


def cross(inputs: Any, name: str | None = None) -> SparseTensor:
    """For each row of several dense or sparse matrices, every choice of a value from each, joined by `_X_`."""
    if not isinstance(inputs, (list, tuple)) or not inputs:
        raise TypeError(f"inputs must be a list of tensors and SparseTensors, not {inputs!r}.")
    # As in TF1, the sparse ones come first.
    matrices = [_as_sets(x) for x in sorted(inputs, key=lambda x: not is_sparse(x))]
    if any(not (x.dtype.is_integer or x.dtype is dtypes.string) for x in matrices):
        raise TypeError(f"Only strings and integers can be crossed, not {[x.dtype.name for x in matrices]}.")
    return SparseTensor(*make_op("_SparseCross", *[p for x in matrices for p in x._components()], name=name).outputs)


def set_size(a: Any, validate_indices: bool = True) -> Tensor:
    """The number of distinct values in each row of a sparse tensor."""
    distinct = set_union(as_sparse(a), a, validate_indices)
    ones = array.ones_like(distinct.values, dtypes.int32)
    return array.scatter_nd(distinct.indices[:, :-1], ones, distinct.dense_shape[:-1])
