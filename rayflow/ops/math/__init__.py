"""Arithmetic, comparisons, products and reductions."""

from rayflow.kernels import math as _kernels  # noqa: F401
from rayflow.ops.math import (
    binary,
    casts,
    contractions,
    counts,
    logic,
    norms,
    products,
    ranges,
    reductions,
    scans,
    segments,
    special,
    unary,
)
from rayflow.ops.math import bits as bits
from rayflow.ops.math import operators as operators
from rayflow.ops.math.binary import *
from rayflow.ops.math.casts import *
from rayflow.ops.math.contractions import *
from rayflow.ops.math.counts import *
from rayflow.ops.math.families import unbroadcast as unbroadcast
from rayflow.ops.math.logic import *
from rayflow.ops.math.norms import *
from rayflow.ops.math.products import *
from rayflow.ops.math.ranges import *
from rayflow.ops.math.reductions import *
from rayflow.ops.math.scans import *
from rayflow.ops.math.segments import *
from rayflow.ops.math.special import *
from rayflow.ops.math.unary import *

_FAMILIES = (
    binary, casts, contractions, counts, logic, norms, products, ranges, reductions, scans, segments, special, unary,
)  # fmt: skip
__all__ = [name for family in _FAMILIES for name in family.__all__]
