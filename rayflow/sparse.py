"""`tf.sparse`."""

from rayflow.ops.math import sparse_segment_mean as segment_mean
from rayflow.ops.math import sparse_segment_sqrt_n as segment_sqrt_n
from rayflow.ops.math import sparse_segment_sum as segment_sum
from rayflow.ops.sparse import SparseTensor
from rayflow.ops.sparse import sparse_add as add
from rayflow.ops.sparse import sparse_concat as concat
from rayflow.ops.sparse import sparse_fill_empty_rows as fill_empty_rows
from rayflow.ops.sparse import sparse_mask as mask
from rayflow.ops.sparse import sparse_maximum as maximum
from rayflow.ops.sparse import sparse_merge as merge
from rayflow.ops.sparse import sparse_minimum as minimum
from rayflow.ops.sparse import sparse_placeholder as placeholder
from rayflow.ops.sparse import sparse_reduce_max as reduce_max
from rayflow.ops.sparse import sparse_reduce_max_sparse as reduce_max_sparse
from rayflow.ops.sparse import sparse_reduce_sum as reduce_sum
from rayflow.ops.sparse import sparse_reduce_sum_sparse as reduce_sum_sparse
from rayflow.ops.sparse import sparse_reorder as reorder
from rayflow.ops.sparse import sparse_reset_shape as reset_shape
from rayflow.ops.sparse import sparse_reshape as reshape
from rayflow.ops.sparse import sparse_retain as retain
from rayflow.ops.sparse import sparse_slice as slice
from rayflow.ops.sparse import sparse_softmax as softmax
from rayflow.ops.sparse import sparse_split as split
from rayflow.ops.sparse import sparse_tensor_dense_matmul as matmul
from rayflow.ops.sparse import sparse_tensor_dense_matmul as sparse_dense_matmul
from rayflow.ops.sparse import sparse_tensor_to_dense as to_dense
from rayflow.ops.sparse import sparse_to_indicator as to_indicator
from rayflow.ops.sparse import sparse_transpose as transpose
from rayflow.ops.sparse.reshaping import expand_dims, eye, from_dense

__all__ = [
    "SparseTensor", "add", "concat", "expand_dims", "eye", "fill_empty_rows", "from_dense", "mask", "matmul", "maximum",
    "merge", "minimum", "placeholder", "reduce_max", "reduce_max_sparse", "reduce_sum", "reduce_sum_sparse", "reorder",
    "reset_shape", "reshape", "retain", "segment_mean", "segment_sqrt_n", "segment_sum", "slice", "softmax",
    "sparse_dense_matmul", "split", "to_dense", "to_indicator", "transpose",
]  # fmt: skip
