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

__all__: list[str] = []
__all__ += initializers.__all__
__all__ += listings.__all__
__all__ += partitioned.__all__
__all__ += scopes.__all__
__all__ += templates.__all__
__all__ += updates.__all__
__all__ += variable.__all__
