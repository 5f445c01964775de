"""Ops on sparse tensors, which a file has as three tensors each, and the parsing that makes them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.interchange.stand_ins import Unavailable
from rayflow.interchange.translations.table import known, translate_each, translates
from rayflow.ops import array, math, sparse
from rayflow.ops.build import make_op
from rayflow.ops.sparse import SparseTensor, sequences


def _parts(result: SparseTensor) -> list[Tensor]:
    return result._components()


def _on_two(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *inputs: _parts(function(SparseTensor(*inputs[:3]), SparseTensor(*inputs[3:6]), *inputs[6:]))


def _with_dense(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda at, values, shape, dense: function(values, array.gather_nd(array.broadcast_to(dense, shape), at))


def _reduction(function: Callable[..., Any]) -> Callable[..., Any]:
    def reduce(*inputs: Tensor, keep_dims: bool) -> Any:
        result = function(SparseTensor(*inputs[:3]), inputs[3], keep_dims)
        return _parts(result) if isinstance(result, SparseTensor) else result

    return reduce


translate_each(
    SetSize=lambda *parts: sequences.set_size(SparseTensor(*parts)),
    SparseAdd=_on_two(sparse.sparse_add),
    SparseDenseCwiseAdd=_with_dense(math.add),
    SparseDenseCwiseDiv=_with_dense(math.div),
    SparseDenseCwiseMul=_with_dense(math.multiply),
    SparseReduceMax=_reduction(sparse.sparse_reduce_max),
    SparseReduceMaxSparse=_reduction(sparse.sparse_reduce_max_sparse),
    SparseReduceSum=_reduction(sparse.sparse_reduce_sum),
    SparseReduceSumSparse=_reduction(sparse.sparse_reduce_sum_sparse),
    SparseReorder=lambda *parts: _parts(sparse.sparse_reorder(SparseTensor(*parts)))[:2],
    SparseSlice=lambda *inputs: _parts(sparse.sparse_slice(SparseTensor(*inputs[:3]), *inputs[3:])),
    SparseSoftmax=lambda *parts: sparse.sparse_softmax(SparseTensor(*parts)).values,
    SparseSparseMaximum=lambda *inputs: _on_two(sparse.sparse_maximum)(*inputs)[:2],
    SparseSparseMinimum=lambda *inputs: _on_two(sparse.sparse_minimum)(*inputs)[:2],
    SparseTensorDenseAdd=lambda at, values, shape, dense: array.tensor_scatter_add(dense, at, values),
)


@translates("SparseMatMul")
def _product(a: Tensor, b: Tensor, *, transpose_a: bool, transpose_b: bool) -> Tensor:
    return math.matmul(math.to_float(a), math.to_float(b), transpose_a, transpose_b)


@translates("SparseConcat")
def _concat(*inputs: Tensor, concat_dim: int) -> list[Tensor]:
    count = len(inputs) // 3
    return _parts(sparse.sparse_concat(concat_dim, [SparseTensor(*inputs[at::count]) for at in range(count)]))


@translates("SparseFillEmptyRows")
def _fill_empty_rows(indices: Tensor, values: Tensor, shape: Tensor, default: Tensor) -> list[Tensor]:
    filled, was_empty = sparse.sparse_fill_empty_rows(SparseTensor(indices, values, shape), default)
    # In a tensor that is in order, each entry moves on by the number of empty rows before it.
    moves = array.gather(math.cumsum(math.to_int64(was_empty)), indices[:, 0])
    return [filled.indices, filled.values, was_empty, math.range(array.size(values, out_type=dtypes.int64)) + moves]


def _segments(word: str, function: Callable[..., Tensor], divisor: Callable[[Tensor], Any]) -> None:
    @translates(f"SparseSegment{word}", f"SparseSegment{word}WithNumSegments")
    def reduce(data: Tensor, indices: Tensor, segments: Tensor, count: Tensor | None = None) -> Tensor:
        return function(data, indices, segments, num_segments=count)

    @translates(f"SparseSegment{word}Grad")
    def spread(gradient: Tensor, indices: Tensor, segments: Tensor, rows: Tensor) -> Tensor:
        terms = array.gather(gradient, segments)
        counts = math.unsorted_segment_sum(array.ones_like(terms), segments, array.shape(gradient)[0])
        return math.unsorted_segment_sum(terms / divisor(array.gather(counts, segments)), indices, rows)

    @translates(f"SparseSegment{word}GradV2")
    def spread_sparsely(gradient: Tensor, indices: Tensor, segments: Tensor, rows: Tensor) -> list[Tensor]:
        used = array.unique(array.sort(indices)).y
        return [array.gather(spread(gradient, indices, segments, rows), used), used]


_segments("Sum", math.sparse_segment_sum, lambda counts: 1)
_segments("Mean", math.sparse_segment_mean, lambda counts: counts)
_segments("SqrtN", math.sparse_segment_sqrt_n, math.sqrt)


@translates("DenseToDenseSetOperation", "DenseToSparseSetOperation")
def _set_operation(a: Tensor, *b: Tensor, set_operation: str, validate_indices: bool) -> list[Tensor]:
    return _parts(sequences.combined_sets(set_operation, a, SparseTensor(*b) if b[1:] else b[0], validate_indices))


def _parse(
    serialized: Tensor, names: Tensor, keys: Sequence[Any], defaults: Sequence[Tensor], **attrs: Any
) -> list[Tensor]:
    """`keys` has those of the sparse features, and then those of the dense."""
    texts = tuple(key.decode() if isinstance(key, bytes) else key for key in keys)
    cut = len(texts) - len(defaults)
    attrs |= {"sparse_keys": texts[:cut], "dense_keys": texts[cut:]}
    return make_op("ParseExample", serialized, names, *defaults, **attrs).outputs


@translates("ParseExample")
def _parse_batch(serialized: Tensor, names: Tensor, *rest: Tensor, sparse_types: Any, dense_shapes: Any) -> Any:
    cut = len(rest) - len(dense_shapes)
    keys = [known(key) for key in rest[:cut]]
    return _parse(serialized, names, keys, rest[cut:], sparse_types=sparse_types, dense_shapes=dense_shapes)


@translates("ParseExampleV2")
def _parse_any(serialized: Tensor, names: Tensor, *rest: Tensor, sparse_types: Any, dense_shapes: Any) -> Any:
    sparse_keys, dense_keys, ragged_keys = map(known, rest[:3])
    if ragged_keys:
        raise Unavailable("rayflow lacks ragged features")
    keys = [*sparse_keys, *dense_keys]
    return _parse(serialized, names, keys, rest[3:], sparse_types=sparse_types, dense_shapes=dense_shapes)


@translates("ParseSingleExample")
def _parse_one(
    serialized: Tensor, *defaults: Tensor, sparse_keys: Any, dense_keys: Any, sparse_types: Any, dense_shapes: Any
) -> Any:
    names, keys = array.zeros([0], dtypes.string), [*sparse_keys, *dense_keys]
    return _parse(serialized, names, keys, defaults, sparse_types=sparse_types, dense_shapes=dense_shapes)
