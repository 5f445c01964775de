"""`tf.train`."""

from rayflow import _lazy
from rayflow.ckpt import *
from rayflow.graph.cluster import *
from rayflow.kernels import example_protos as _protos
from rayflow.queues.training import *
from rayflow.train.distributed import *
from rayflow.train.monitoring import *
from rayflow.train.optimization import *


def _other(name: str) -> object:
    if name in _protos.MESSAGE_NAMES:
        return _protos.message_class(name)
    raise _lazy.lacking("train", name)


# These load on first use, because importing protobuf is slow.
__getattr__, _listed = _lazy.serve(
    __name__,
    "train",
    {
        **_lazy.names_in("rayflow.interchange", "SaverDef export_meta_graph import_meta_graph write_graph"),
        **_lazy.names_in("rayflow.ckpt.warm_starting", "VocabInfo warm_start"),
        **_lazy.names_in("rayflow.summary", "summary_iterator"),
    },
    otherwise=_other,
)


def __dir__() -> list[str]:
    return [*_listed(), *_protos.MESSAGE_NAMES]
