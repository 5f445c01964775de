"""What TF1 programs expect beside the graph's API: `contrib`, flags, files, old spellings. It is also `tf.compat`."""

from rayflow import _lazy
from rayflow.compat.text import *

__getattr__, __dir__ = _lazy.serve(
    __name__,
    "compat",
    _lazy.submodules(__name__, "v1") | _lazy.names_in("rayflow", "dimension_at_index dimension_value"),
)
