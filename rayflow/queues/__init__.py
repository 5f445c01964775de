"""Queues and readers."""

from rayflow.kernels import queues as _kernels  # noqa: F401
from rayflow.queues import queues, readers
from rayflow.queues.queues import *
from rayflow.queues.readers import *

__all__ = [*queues.__all__, *readers.__all__]
