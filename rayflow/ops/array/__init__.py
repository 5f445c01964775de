"""Ops that make, reshape, join and index tensors."""

from rayflow.kernels import array as _kernels  # noqa: F401
from rayflow.ops.array import filling, gathering, joining, padding, selecting, shaping, slicing
from rayflow.ops.array.filling import *
from rayflow.ops.array.gathering import *
from rayflow.ops.array.joining import *
from rayflow.ops.array.known import convert_shape as convert_shape
from rayflow.ops.array.known import known_integers as known_integers
from rayflow.ops.array.known import shape_from_tensor as shape_from_tensor
from rayflow.ops.array.padding import *
from rayflow.ops.array.selecting import *
from rayflow.ops.array.shaping import *
from rayflow.ops.array.shaping import reshape_like as reshape_like
from rayflow.ops.array.slicing import *

__all__ = [
    name for module in (filling, gathering, joining, padding, selecting, shaping, slicing) for name in module.__all__
]
