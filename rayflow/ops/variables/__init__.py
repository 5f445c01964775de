"""Variables, their updates, scopes and initializers."""

from rayflow.kernels import variables as _kernels  # noqa: F401
from rayflow.ops.variables import listings, updates, variable
from rayflow.ops.variables.listings import *
from rayflow.ops.variables.updates import *
from rayflow.ops.variables.variable import *

__all__ = [*listings.__all__, *updates.__all__, *variable.__all__]
