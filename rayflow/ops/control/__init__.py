"""Branches, loops and TensorArrays."""

from rayflow.ops.control.branches import case, cond, switch_case
from rayflow.ops.control.functional import foldl, foldr, map_fn, scan
from rayflow.ops.control.loops import while_loop
from rayflow.ops.control.tensor_array import TensorArray

__all__ = ["TensorArray", "case", "cond", "foldl", "foldr", "map_fn", "scan", "switch_case", "while_loop"]
