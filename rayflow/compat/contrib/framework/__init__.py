"""`tf.contrib.framework`."""

from rayflow import _lazy
from rayflow.compat.contrib.framework.arg_scopes import *
from rayflow.compat.contrib.framework.checkpoints import *
from rayflow.compat.contrib.framework.variables import *
from rayflow.graph import defaults as _defaults
from rayflow.layers.utils import smart_cond as smart_cond
from rayflow.ops.build import is_tensor as is_tensor
from rayflow.train.optimization.steps import assert_global_step as assert_global_step
from rayflow.train.optimization.steps import create_global_step as create_global_step
from rayflow.train.optimization.steps import get_global_step as get_global_step
from rayflow.train.optimization.steps import get_or_create_global_step as get_or_create_global_step


def get_name_scope() -> str:
    """The prefix of new ops' names."""
    return _defaults.get_default_graph().get_name_scope()


__getattr__, __dir__ = _lazy.serve(
    __name__,
    "contrib.framework",
    {
        **_lazy.names_in("rayflow", "TensorSpec argsort assert_same_float_dtype assert_scalar sort"),
        **_lazy.names_in("rayflow.compat.graph_tools", "get_graph_from_inputs prepend_name_scope strip_name_scope"),
        **dict.fromkeys(
            ["deprecated", "deprecated_arg_values", "deprecated_args"], "rayflow.compat.python_tools:marker"
        ),
        "reduce_sum_n": "rayflow:add_n",
        "smart_constant_value": "rayflow.layers.utils:constant_value",
    },
)
