"""Variables, their updates, scopes and initializers."""

import rayflow.kernels.variable_parts  # noqa: F401
from rayflow.ops.variables import initializers, listings, partitioned, scopes, templates, updates, variable
from rayflow.ops.variables.initializers import *
from rayflow.ops.variables.listings import *
from rayflow.ops.variables.partitioned import *
from rayflow.ops.variables.partitioned import PartitionedVariable as PartitionedVariable
from rayflow.ops.variables.scopes import *
from rayflow.ops.variables.templates import *
from rayflow.ops.variables.updates import *
from rayflow.ops.variables.variable import *

_FAMILIES = (initializers, listings, partitioned, scopes, templates, updates, variable)
__all__ = [name for family in _FAMILIES for name in family.__all__]
