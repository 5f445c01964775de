"""TensorFlow 1's dataflow system, rebuilt on Ray. `import rayflow as tf`."""

from rayflow import _lazy
from rayflow import data as data
from rayflow import debugging as debugging
from rayflow import errors as errors
from rayflow import initializers as initializers
from rayflow import io as io
from rayflow import math as math
from rayflow import nn as nn
from rayflow import python_io as python_io
from rayflow import random as random
from rayflow import sparse as sparse
from rayflow import strings as strings
from rayflow import train as train
from rayflow.compat import importing as _importing
from rayflow.graph.public import *
from rayflow.ops.array import *
from rayflow.ops.basic import *
from rayflow.ops.build import *
from rayflow.ops.checks import *
from rayflow.ops.control import *
from rayflow.ops.files import *
from rayflow.ops.gradients import *
from rayflow.ops.indexed_slices import *
from rayflow.ops.linalg import *
from rayflow.ops.math import *
from rayflow.ops.parsing import *
from rayflow.ops.py_func import *
from rayflow.ops.random import *
from rayflow.ops.sparse import *
from rayflow.ops.static import *
from rayflow.ops.strings import *
from rayflow.ops.variables import *
from rayflow.queues import *
from rayflow.session import *

__version__ = "0.1.0"
VERSION = "1.15.5"  # Of the TensorFlow whose API this is.

# The namespaces, and the names that load on first use, so that importing rayflow stays fast.
__getattr__, __dir__ = _lazy.serve(
    __name__,
    "",
    {
        **_lazy.submodules(
            __name__,
            "bitwise compat data debugging errors extend image initializers io layers learn linalg lookup losses math "
            "metrics nn parallel python_io random sets sparse strings summary train",
        ),
        **_lazy.names_in(
            "rayflow.ops.text",
            "decode_base64 decode_compressed encode_base64 print regex_replace string_strip string_to_hash_bucket "
            "string_to_hash_bucket_fast timestamp",
        ),
        **_lazy.names_in("rayflow.ops.serializing", "parse_tensor serialize_tensor"),
        **_lazy.names_in("rayflow.ops.sampling", "random_gamma random_poisson"),
        **_lazy.names_in(
            "rayflow.ops.quantization",
            "fake_quant_with_min_max_args fake_quant_with_min_max_vars fake_quant_with_min_max_vars_per_channel",
        ),
        **_lazy.names_in("rayflow.ops.nn.patches", "extract_image_patches extract_volume_patches"),
        **_lazy.submodules("rayflow.compat", "contrib"),
        **_lazy.submodules("rayflow.learn", "estimator"),
        **_lazy.submodules("rayflow.session", "timeline"),
        **_lazy.names_in(
            "rayflow.interchange",
            "AttrValue GraphDef MetaGraphDef NameAttrList NodeDef graph_util import_graph_def make_ndarray "
            "make_tensor_proto",
        ),
        **_lazy.names_in("rayflow.summary", "Event HistogramProto SessionLog Summary SummaryMetadata"),
    },
)
_importing.install()
