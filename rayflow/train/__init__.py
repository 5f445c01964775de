"""`tf.train`."""

from typing import Any as _Any

from rayflow.ckpt import *
from rayflow.graph.cluster import *
from rayflow.kernels import example_protos as _protos
from rayflow.queues.training import *
from rayflow.train.distributed import *
from rayflow.train.monitoring import *
from rayflow.train.optimization import *


def __getattr__(name: str) -> _Any:
    """`Example` and its parts are made when first used, because importing protobuf is slow."""
    if name in _protos.MESSAGE_NAMES:
        return _protos.message_class(name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*globals(), *_protos.MESSAGE_NAMES]
