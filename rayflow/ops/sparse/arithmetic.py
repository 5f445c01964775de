"""Arithmetic on sparse tensors."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_index, convert_to_tensor, make, make_op, renamed_argument
from rayflow.ops.sparse.reshaping import require, sparse_retain
from rayflow.ops.sparse.tensors import SparseTensor, as_sparse, is_sparse, sparse_tensor_to_dense, with_sizes
from rayflow.ops.static import constant_value

__all__ = [
    "sparse_add", "sparse_matmul", "sparse_maximum", "sparse_minimum", "sparse_reduce_max", "sparse_reduce_max_sparse",
    "sparse_reduce_sum", "sparse_reduce_sum_sparse", "sparse_softmax", "sparse_tensor_dense_matmul",
]  # fmt: skip


def _product_shape(
    indices: Tensor, values: Tensor, shape: Tensor, b: Tensor, *, adjoint_a: bool, adjoint_b: bool
) -> Sizes:
    rows, inner = shapes.with_rank(array.shape_from_tensor(shape), 2)[:: -1 if adjoint_a else 1]
    depth, columns = shapes.with_rank(sizes_of(b), 2)[:: -1 if adjoint_b else 1]
    if not shapes.compatible((inner,), (depth,)):
        raise ValueError(f"Dimensions must be equal, but are {inner} and {depth}")
    return rows, columns


def _product_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    (indices, values, shape, b), attrs = op.inputs, attrs_of(op)
    for_b = make(op.type, indices, values, shape, g, adjoint_a=not attrs["adjoint_a"], adjoint_b=False)
    if attrs["adjoint_b"]:
        b, for_b = (array.transpose(x, conjugate=True) for x in (b, for_b))
    rows, columns = array.unstack(indices, 2, 1)[:: -1 if attrs["adjoint_a"] else 1]
    for_values = math.reduce_sum(array.gather(g, rows) * math.conj(array.gather(b, columns)), 1)
    for_b.set_shape(op.inputs[3].shape)
    return [None, math.conj(for_values) if attrs["adjoint_a"] else for_values, None, for_b]


define_op(
    "SparseTensorDenseMatMul",
    "index T int64 T",
    types=dtypes.NUMBERS,
    shape=_product_shape,
    gradient=_product_gradient,
    costly=True,
    samples=[
        Sample([[0, 1], [2, 0], [0, 1]], (3,), [3, 2], (2, 4), adjoint_a=False, adjoint_b=False),
        Sample([[0, 1], [2, 0]], (2,), [3, 2], (4, 3), adjoint_a=True, adjoint_b=True),
    ],
)


def sparse_tensor_dense_matmul(
    sp_a: Any, b: Any, adjoint_a: bool = False, adjoint_b: bool = False, name: str | None = None
) -> Tensor:
    """The dense product of a sparse matrix and a dense one, in either order."""
    if is_sparse(b) and not is_sparse(sp_a):
        return array.transpose(sparse_tensor_dense_matmul(b, sp_a, not adjoint_b, not adjoint_a), None, name, True)
    a = as_sparse(sp_a)
    with name_scope(name, "SparseTensorDenseMatMul", [a.values, b]):
        flags: dict[str, Any] = {"adjoint_a": bool(adjoint_a), "adjoint_b": bool(adjoint_b)}
        product = make("SparseTensorDenseMatMul", a.indices, a.values, a.dense_shape, b, **flags)
    product.set_shape([a.shape[int(bool(adjoint_a))], None])
    return product


def sparse_matmul(
    a: Any,
    b: Any,
    transpose_a: bool = False,
    transpose_b: bool = False,
    a_is_sparse: bool = False,
    b_is_sparse: bool = False,
    name: str | None = None,
) -> Tensor:
    """`matmul` of two dense matrices, in float32."""
    a, b = math.cast(a, dtypes.float32), math.cast(b, dtypes.float32)
    return math.matmul(a, b, transpose_a, transpose_b, name=name or "SparseMatMul")


def _distinct_outputs(indices: Tensor) -> list[OutputSpec]:
    count, rank = shapes.with_rank(sizes_of(indices), 2)
    return [(dtypes.int64, (None, rank)), (dtypes.int64, (count,))]


# The distinct coordinates in row-major order, and the place of each given one among them.
define_op("_DistinctRows", "int64", outputs=_distinct_outputs, samples=[Sample([[1, 0], [0, 2], [1, 0]])])


def _grouped(indices: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """The distinct coordinates, the place of each given one among them, and their number."""
    distinct, places = make_op("_DistinctRows", indices).outputs
    return distinct, places, array.shape(distinct)[0]


def _on_union(combine: Callable[[Tensor, Tensor], Tensor], a: SparseTensor, b: SparseTensor) -> SparseTensor:
    """`combine` at each place where either has a value, with 0 for the one that has none."""
    sizes = a.shape.merge_with(b.shape)
    with require(math.equal(a.dense_shape, b.dense_shape), "The shapes differ:", a.dense_shape, b.dense_shape):
        distinct, places, count = _grouped(array.concat([a.indices, b.indices], 0))
    first = array.size(a.values)
    x = math.unsorted_segment_sum(a.values, places[:first], count)
    y = math.unsorted_segment_sum(b.values, places[first:], count)
    return with_sizes(SparseTensor(distinct, combine(x, y), a.dense_shape), sizes)


def sparse_add(a: Any, b: Any, threshold: Any = None, thresh: Any = None) -> Any:
    """a + b, which is sparse if both are. It then leaves out sums whose size is below `threshold`."""
    threshold = renamed_argument("threshold", threshold, "thresh", thresh)
    if not is_sparse(a):
        a, b = b, a
    a = as_sparse(a)
    with name_scope(None, "SparseAdd", [a.values]):
        if is_sparse(b):
            total = _on_union(math.add, a, as_sparse(b))
            return total if threshold is None else sparse_retain(total, math.abs(total.values) >= threshold)
        dense = convert_to_tensor(b, a.dtype)
        a.shape.assert_is_compatible_with(dense.shape)
        shape = array.shape(dense, out_type=dtypes.int64)
        with require(math.equal(a.dense_shape, shape), "The shapes differ:", a.dense_shape, shape):
            return array.tensor_scatter_nd_add(dense, a.indices, a.values)


def sparse_maximum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The larger of two sparse tensors' elements."""
    with name_scope(name, "SparseSparseMaximum", [sp_a.values]):
        return _on_union(math.maximum, as_sparse(sp_a), as_sparse(sp_b))


def sparse_minimum(sp_a: Any, sp_b: Any, name: str | None = None) -> SparseTensor:
    """The smaller of two sparse tensors' elements."""
    with name_scope(name, "SparseSparseMinimum", [sp_a.values]):
        return _on_union(math.minimum, as_sparse(sp_a), as_sparse(sp_b))


def _reduced(word: str, source: SparseTensor, axis: Any, keep_dims: bool) -> SparseTensor:
    rank = array.rank(source)
    axes = math.range(rank) if axis is None else array.reshape(math.cast(convert_index(axis), dtypes.int32), [-1])
    with require((axes >= -rank) & (axes < rank), "The axes", axes, "are out of range for shape", source.dense_shape):
        kept = array.setdiff1d(math.range(rank), axes % rank).out
    if keep_dims:
        mask = array.scatter_nd(kept[:, None], array.ones_like(kept, dtypes.int64), [rank])
        indices, shape = source.indices * mask, (source.dense_shape - 1) * mask + 1
    else:
        indices, shape = array.gather(source.indices, kept, axis=1), array.gather(source.dense_shape, kept)
    distinct, places, count = _grouped(indices)
    result = SparseTensor(distinct, getattr(math, f"unsorted_segment_{word}")(source.values, places, count), shape)
    sizes, known = shapes.as_sizes(source.shape), constant_value(axes)
    if sizes is None or known is None:
        return result
    gone = {shapes.normalize_axis(at, len(sizes)) for at in known}
    return with_sizes(result, [1 if at in gone else n for at, n in enumerate(sizes) if keep_dims or at not in gone])


def _reduction(word: str, dense: bool, doc: str) -> Callable[..., Any]:
    def function(
        sp_input: Any,
        axis: Any = None,
        keepdims: bool | None = None,
        reduction_axes: Any = None,
        keep_dims: bool | None = None,
    ) -> Any:
        source, axis = as_sparse(sp_input), renamed_argument("axis", axis, "reduction_axes", reduction_axes)
        keep = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims))
        with name_scope(None, f"SparseReduce{word.title()}", [source.values]):
            result = _reduced(word, source, axis, keep)
            return sparse_tensor_to_dense(result, validate_indices=False) if dense else result

    function.__name__ = function.__qualname__ = f"sparse_reduce_{word}" + ("" if dense else "_sparse")
    function.__doc__ = f"{doc} along `axis`, or along every axis, as a {'dense' if dense else 'sparse'} tensor."
    return function


sparse_reduce_sum = _reduction("sum", True, "The sum")
sparse_reduce_sum_sparse = _reduction("sum", False, "The sum")
sparse_reduce_max = _reduction("max", True, "The largest of the values that are there")
sparse_reduce_max_sparse = _reduction("max", False, "The largest of the values that are there")


def sparse_softmax(sp_input: Any, name: str | None = None) -> SparseTensor:
    """The softmax along the last axis, of the values that are there."""
    source = as_sparse(sp_input)
    with name_scope(name, "SparseSoftmax", [source.values]):
        _, rows, count = _grouped(source.indices[:, :-1])
        largest = stop_gradient(math.unsorted_segment_max(source.values, rows, count))
        powers = math.exp(source.values - array.gather(largest, rows))
        return source.with_values(powers / array.gather(math.unsorted_segment_sum(powers, rows, count), rows))
