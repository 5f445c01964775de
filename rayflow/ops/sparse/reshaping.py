"""Changing where a sparse tensor's values are, and which of them it has."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import control_dependencies, name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.array import shaping
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_index, convert_to_tensor, make, make_op, renamed_argument
from rayflow.ops.indexed_slices import IndexedSlices
from rayflow.ops.sparse.tensors import SparseTensor, as_int64, as_sparse, sparse_tensor_to_dense, with_sizes
from rayflow.ops.static import constant_value

__all__ = [
    "sparse_concat", "sparse_fill_empty_rows", "sparse_mask", "sparse_merge", "sparse_reorder", "sparse_reset_shape",
    "sparse_reshape", "sparse_retain", "sparse_slice", "sparse_split", "sparse_to_indicator", "sparse_transpose",
]  # fmt: skip

# The permutation that puts coordinates in row-major order.
define_op(
    "_RowMajorOrder",
    "int64",
    shape=lambda indices: shapes.with_rank(sizes_of(indices), 2)[:1],
    samples=[Sample([[1, 0], [0, 2], [0, 1]])],
)


def require(condition: Tensor, *message: Any) -> Any:
    """A context whose ops run only if every element of `condition` holds."""
    return control_dependencies([make_op("Assert", math.reduce_all(condition), *message, summarize=shapes.MAX_RANK)])


def _chosen(source: SparseTensor, entries: Tensor) -> SparseTensor:
    chosen = SparseTensor(
        array.gather(source.indices, entries), array.gather(source.values, entries), source.dense_shape
    )
    return with_sizes(chosen, source.shape)


def sparse_reorder(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The same tensor with its values in row-major order, which most sparse ops expect."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseReorder", [source.values]):
        return _chosen(source, make("_RowMajorOrder", source.indices))


def sparse_retain(sp_input: Any, to_retain: Any) -> SparseTensor:
    """The tensor with only the values for which `to_retain` holds."""
    source, mask = as_sparse(sp_input), convert_to_tensor(to_retain)
    mask.shape.assert_is_compatible_with(source.values.shape)
    return _chosen(source, array.reshape(array.where(mask), [-1]))


def sparse_transpose(sp_input: Any, perm: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with its axes in the order `perm`, by default reversed."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseTranspose", [source.values]):
        perm = math.range(array.rank(source))[::-1] if perm is None else convert_index(perm)
        moved = SparseTensor(
            array.gather(source.indices, perm, axis=1), source.values, array.gather(source.dense_shape, perm)
        )
        order = constant_value(perm)
        return with_sizes(sparse_reorder(moved), None if order is None else [source.shape[at] for at in order])


def _reshaped_parts(indices: Tensor, shape: Tensor, new_shape: Tensor) -> list[Any]:
    rank = shapes.with_rank(sizes_of(new_shape), 1)
    return [(dtypes.int64, shapes.with_rank(sizes_of(indices), 2)[:1] + rank), (dtypes.int64, rank)]


define_op("SparseReshape", "int64 int64 int64", outputs=_reshaped_parts, samples=[Sample([[1, 2]], [2, 3], [-1, 2])])


def sparse_reshape(sp_input: Any, shape: Any, name: str | None = None) -> SparseTensor:
    """The tensor in another shape, of which one size may be -1."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseReshape", [source.values]) as scope:
        shape = as_int64(shape)
        indices, dense_shape = make_op("SparseReshape", source.indices, source.dense_shape, shape, name=scope).outputs
        sizes = shaping.reshaped_sizes(shapes.as_sizes(source.shape), array.known_integers(shape))
        return with_sizes(SparseTensor(indices, source.values, dense_shape), sizes)


def _inserted(x: Tensor, axis: Any, value: int) -> Tensor:
    """`x` with one more element along its last axis."""
    return array.concat([x[..., :axis], array.ones_like(x[..., :1]) * value, x[..., axis:]], -1)


def expand_dims(sp_input: Any, axis: Any = None, name: str | None = None) -> SparseTensor:
    """The tensor with a new axis of size 1, by default the last."""
    source = as_sparse(sp_input)
    with name_scope(name, "expand_dims", [source.values]):
        at = convert_index(-1 if axis is None else axis) % (array.rank(source) + 1)
        result = SparseTensor(_inserted(source.indices, at, 0), source.values, _inserted(source.dense_shape, at, 1))
        known, sizes = constant_value(at), shapes.as_sizes(source.shape)
        return result if known is None or sizes is None else with_sizes(result, (*sizes[:known], 1, *sizes[known:]))


def sparse_reset_shape(sp_input: Any, new_shape: Any = None) -> SparseTensor:
    """The same values in a shape that is no smaller, or by default in the smallest that holds them."""
    source = as_sparse(sp_input)
    if new_shape is None:
        return SparseTensor(source.indices, source.values, math.maximum(math.reduce_max(source.indices, 0), -1) + 1)
    shape = as_int64(new_shape)
    fits = shape >= source.dense_shape
    old, new = constant_value(source.dense_shape), constant_value(shape)
    if old is not None and new is not None and (new < old).any():
        raise ValueError(f"new_shape must be no smaller than {old} along any axis, but is {new}.")
    with require(fits, "new_shape", shape, "is smaller than", source.dense_shape):
        return SparseTensor(source.indices, source.values, identity(shape))


def _along(axis: Any, source: SparseTensor) -> Tensor:
    """A vector of coordinates that is 1 at an axis and 0 elsewhere."""
    rank = array.rank(source)
    if isinstance(axis, int) and source.shape.ndims is not None:
        axis = shapes.normalize_axis(axis, source.shape.ndims)
    return array.one_hot(math.cast(axis, dtypes.int32) % rank, rank, dtype=dtypes.int64)


def _resized(sizes: Sizes, axis: Any, size: Any) -> Sizes:
    if sizes is None or not isinstance(axis, int):
        return None
    return tuple(size if at == axis % len(sizes) else old for at, old in enumerate(sizes))


def sparse_concat(
    axis: Any,
    sp_inputs: Sequence[Any],
    name: str | None = None,
    expand_nonconcat_dim: bool = False,
    concat_dim: Any = None,
    expand_nonconcat_dims: bool | None = None,
) -> SparseTensor:
    """Sparse tensors joined along an axis. With `expand_nonconcat_dim`, each other axis takes the largest size."""
    axis = renamed_argument("axis", axis, "concat_dim", concat_dim)
    parts = [as_sparse(part) for part in sp_inputs]
    with name_scope(name, "SparseConcat", [part.values for part in parts]):
        along, sizes = _along(axis, parts[0]), array.stack([part.dense_shape for part in parts])
        starts, others = math.cumsum(sizes * along, exclusive=True), sizes * (1 - along)
        largest = math.reduce_max(others, 0)
        fits = math.equal(others, largest) | bool(expand_nonconcat_dim or expand_nonconcat_dims)
        with require(fits, "The shapes to join may differ only along the axis, but are", sizes):
            indices = array.concat([part.indices + starts[at] for at, part in enumerate(parts)], 0)
        values = array.concat([part.values for part in parts], 0)
        joined = sparse_reorder(SparseTensor(indices, values, largest + math.reduce_sum(sizes * along, 0)))
    known = constant_value(sizes)
    if known is None or not isinstance(axis, int):
        return joined
    return with_sizes(joined, _resized(tuple(known.max(0)), axis, known[:, axis].sum()))


def sparse_slice(sp_input: Any, start: Any, size: Any, name: str | None = None) -> SparseTensor:
    """The block of shape `size` from `start` on, or as much of it as the tensor has."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseSlice", [source.values]):
        start, size = as_int64(start), as_int64(size)
        shape = math.maximum(math.minimum(size, source.dense_shape - start), 0)
        moved = SparseTensor(source.indices - start, source.values, shape)
        return sparse_retain(moved, math.reduce_all((moved.indices >= 0) & (moved.indices < size), 1))


def sparse_split(
    keyword_required: None = None,
    sp_input: Any = None,
    num_split: Any = None,
    axis: Any = None,
    name: str | None = None,
    split_dim: Any = None,
) -> list[SparseTensor]:
    """The tensor cut into `num_split` pieces along an axis. The first ones take one more each of any remainder."""
    axis = renamed_argument("axis", axis, "split_dim", split_dim)
    if keyword_required is not None or sp_input is None or num_split is None or axis is None:
        raise ValueError("tf.sparse_split needs sp_input, num_split and axis, each as a keyword argument.")
    source = as_sparse(sp_input)
    with name_scope(name, "SparseSplit", [source.values]):
        along = _along(axis, source)
        length, others = source.dense_shape * along, source.dense_shape * (1 - along)
        cuts = [length // num_split * at + math.minimum(length % num_split, at) for at in range(num_split + 1)]
        return [sparse_slice(source, start, stop - start + others) for start, stop in itertools.pairwise(cuts)]


def sparse_fill_empty_rows(sp_input: Any, default_value: Any, name: str | None = None) -> tuple[SparseTensor, Tensor]:
    """The tensor with `default_value` at the start of each row that had no value, and which rows those were."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseFillEmptyRows", [source.values]):
        rows = source.indices[:, 0]
        empty = math.equal(math.unsorted_segment_sum(array.ones_like(rows), rows, source.dense_shape[0]), 0)
        added = array.where(empty) * _along(0, source)
        defaults = array.fill(array.shape(added)[:1], convert_to_tensor(default_value, source.dtype))
        indices, values = array.concat([source.indices, added], 0), array.concat([source.values, defaults], 0)
        filled = _chosen(SparseTensor(indices, values, source.dense_shape), array.argsort(indices[:, 0]))
        return with_sizes(filled, source.shape), empty


def sparse_merge(
    sp_ids: Any, sp_values: Any, vocab_size: Any, name: str | None = None, already_sorted: bool = False
) -> SparseTensor:
    """`sp_values`, each moved along the last axis to its id. A list of ids and of sizes makes several last axes."""
    several = isinstance(vocab_size, (list, tuple))
    ids, values = [as_sparse(part) for part in (sp_ids if several else [sp_ids])], as_sparse(sp_values)
    with name_scope(name, "SparseMerge", [values.values]):
        indices = array.concat([ids[0].indices[:, :-1], *[as_int64(part.values)[:, None] for part in ids]], 1)
        sizes = [as_int64(size) for size in (vocab_size if several else [vocab_size])]
        merged = SparseTensor(indices, values.values, array.concat([ids[0].dense_shape[:-1], sizes], 0))
        return merged if already_sorted else sparse_reorder(merged)


def sparse_to_indicator(sp_input: Any, vocab_size: Any, name: str | None = None) -> Tensor:
    """A dense tensor whose last axis, of size `vocab_size`, is True at the ids in each row."""
    ids = as_sparse(sp_input)
    with name_scope(name, "SparseToIndicator", [ids.values]) as scope:
        marks = sparse_merge(ids, ids.with_values(array.ones_like(ids.values, dtypes.bool)), vocab_size, None, True)
        return sparse_tensor_to_dense(marks, False, validate_indices=False, name=scope)


def sparse_mask(a: IndexedSlices, mask_indices: Any, name: str | None = None) -> IndexedSlices:
    """IndexedSlices without the rows `mask_indices`."""
    with name_scope(name, "sparse_mask", [a, mask_indices]):
        rows, kept = array.setdiff1d(a.indices, mask_indices)
        return IndexedSlices(array.gather(a.values, kept), rows, a.dense_shape)


def from_dense(tensor: Any, name: str | None = None) -> SparseTensor:
    """The elements that are not zero, as a sparse tensor."""
    with name_scope(name, "dense_to_sparse", [tensor]):
        tensor = convert_to_tensor(tensor)
        indices = array.where(math.not_equal(tensor, array.zeros([], tensor.dtype)))
        return SparseTensor(indices, array.gather_nd(tensor, indices), array.shape(tensor, out_type=dtypes.int64))


def eye(num_rows: Any, num_columns: Any = None, dtype: Any = dtypes.float32, name: str | None = None) -> SparseTensor:
    """A sparse identity matrix."""
    with name_scope(name, "eye", [num_rows, num_columns]):
        sizes = [as_int64(num_rows), as_int64(num_rows if num_columns is None else num_columns)]
        places = math.range(math.minimum(sizes[0], sizes[1]))
        return SparseTensor(array.stack([places, places], 1), array.ones_like(places, dtype), sizes)
