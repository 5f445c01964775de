"""`tf.sparse`."""

from rayflow.ops.sparse import SparseTensor
from rayflow.ops.sparse import sparse_placeholder as placeholder
from rayflow.ops.sparse import sparse_tensor_to_dense as to_dense

__all__ = ["SparseTensor", "placeholder", "to_dense"]
