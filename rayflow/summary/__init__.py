"""`tf.summary`: ops that summarize tensors, and the event files that TensorBoard reads."""

from rayflow import _lazy
from rayflow.summary.files import summary_iterator as summary_iterator
from rayflow.summary.ops import *
from rayflow.summary.writer import *

# These load on first use, because importing protobuf is slow.
__getattr__, __dir__ = _lazy.serve(
    __name__,
    "summary",
    {
        **_lazy.names_in("tensorboard.compat.proto.event_pb2", "Event SessionLog TaggedRunMetadata"),
        **_lazy.names_in("tensorboard.compat.proto.summary_pb2", "Summary SummaryDescription SummaryMetadata"),
        **_lazy.names_in("tensorboard.compat.proto.histogram_pb2", "HistogramProto"),
        **_lazy.submodules(__name__, "projector"),
    },
)
