"""`tf.metrics`."""

from rayflow import _lazy
from rayflow.ops.metrics import *  # noqa: F403

__getattr__, __dir__ = _lazy.serve(__name__, "metrics", {})
