"""The names of this package that are under `tf.train`."""

from rayflow.queues import batching, coordinator, producers, runners
from rayflow.queues.batching import *  # noqa: F403
from rayflow.queues.coordinator import *  # noqa: F403
from rayflow.queues.producers import *  # noqa: F403
from rayflow.queues.runners import *  # noqa: F403

__all__ = [*batching.__all__, *coordinator.__all__, *producers.__all__, *runners.__all__]
