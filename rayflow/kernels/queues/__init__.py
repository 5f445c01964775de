"""Queues and readers on a device, and the kernels that use them."""

from rayflow.kernels.queues import queue_ops, readers, sparse  # noqa: F401
