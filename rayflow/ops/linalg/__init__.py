"""Linear algebra on matrices, which are a tensor's last two axes. Any axes before those are a batch."""

from rayflow.kernels import linalg as _kernels  # noqa: F401
from rayflow.ops.linalg import decompositions, fourier, functions, solving
from rayflow.ops.linalg.decompositions import *
from rayflow.ops.linalg.fourier import *
from rayflow.ops.linalg.functions import *
from rayflow.ops.linalg.solving import *

__all__ = [name for family in (decompositions, fourier, functions, solving) for name in family.__all__]
