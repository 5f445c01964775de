"""Graph files: writing rayflow's graphs in TensorFlow's formats, and opening what either has written."""

from tensorboard.compat.proto.attr_value_pb2 import AttrValue, NameAttrList
from tensorboard.compat.proto.graph_pb2 import GraphDef
from tensorboard.compat.proto.meta_graph_pb2 import MetaGraphDef
from tensorboard.compat.proto.node_def_pb2 import NodeDef

from rayflow.ckpt import SaverDef
from rayflow.graph.tensor_protos import make_ndarray, make_tensor_proto
from rayflow.interchange import graph_util
from rayflow.interchange.describing import describe
from rayflow.interchange.files import read_graph, write_graph
from rayflow.interchange.importing import import_graph_def
from rayflow.interchange.meta_graphs import export_meta_graph, import_meta_graph

__all__ = [
    "AttrValue",
    "GraphDef",
    "MetaGraphDef",
    "NameAttrList",
    "NodeDef",
    "SaverDef",
    "describe",
    "export_meta_graph",
    "graph_util",
    "import_graph_def",
    "import_meta_graph",
    "make_ndarray",
    "make_tensor_proto",
    "read_graph",
    "write_graph",
]
