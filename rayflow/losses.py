"""`tf.losses`."""

from rayflow import _lazy
from rayflow.ops.losses import *  # noqa: F403

__getattr__, __dir__ = _lazy.serve(__name__, "losses", {})
