"""Sparse tensors: the coordinates and values of the elements that are there.

Most of these functions are made of dense ops on the three parts, which is where their gradients come from.
"""

from rayflow.kernels import sparse as _kernels  # noqa: F401
from rayflow.ops.sparse import arithmetic, reshaping, sequences, tensors
from rayflow.ops.sparse.arithmetic import *
from rayflow.ops.sparse.reshaping import *
from rayflow.ops.sparse.sequences import *
from rayflow.ops.sparse.tensors import *

__all__ = [name for family in (arithmetic, reshaping, sequences, tensors) for name in family.__all__]
