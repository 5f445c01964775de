"""`tf.strings`."""

from rayflow.ops.strings import as_string, length, reduce_join, split, substr
from rayflow.ops.strings import string_join as join
from rayflow.ops.strings import string_to_number as to_number

__all__ = ["as_string", "join", "length", "reduce_join", "split", "substr", "to_number"]
