"""Ops that make, reshape, join and index tensors."""

from rayflow.kernels import array as _kernels  # noqa: F401
from rayflow.ops.array import (
    blocks,
    diagonals,
    filling,
    gathering,
    joining,
    layouts,
    padding,
    rearranging,
    scattering,
    selecting,
    shaping,
    slicing,
    sorting,
)
from rayflow.ops.array.blocks import *
from rayflow.ops.array.diagonals import *
from rayflow.ops.array.filling import *
from rayflow.ops.array.gathering import *
from rayflow.ops.array.joining import *
from rayflow.ops.array.known import convert_shape as convert_shape
from rayflow.ops.array.known import known_integers as known_integers
from rayflow.ops.array.known import shape_from_tensor as shape_from_tensor
from rayflow.ops.array.layouts import *
from rayflow.ops.array.padding import *
from rayflow.ops.array.rearranging import *
from rayflow.ops.array.scattering import *
from rayflow.ops.array.selecting import *
from rayflow.ops.array.shaping import *
from rayflow.ops.array.shaping import reshape_like as reshape_like
from rayflow.ops.array.shaping import size_along as size_along
from rayflow.ops.array.slicing import *
from rayflow.ops.array.sorting import *

_FAMILIES = (
    blocks, diagonals, filling, gathering, joining, layouts, padding, rearranging, scattering, selecting, shaping,
    slicing, sorting,
)  # fmt: skip

__all__ = [name for family in _FAMILIES for name in family.__all__]
