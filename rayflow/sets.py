"""`tf.sets`."""

from rayflow.ops.sparse.sequences import set_difference, set_intersection, set_size, set_union
from rayflow.ops.sparse.sequences import set_difference as difference
from rayflow.ops.sparse.sequences import set_intersection as intersection
from rayflow.ops.sparse.sequences import set_size as size
from rayflow.ops.sparse.sequences import set_union as union

__all__ = [
    "difference", "intersection", "set_difference", "set_intersection", "set_size", "set_union", "size", "union",
]  # fmt: skip
