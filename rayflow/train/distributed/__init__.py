"""Training by several driver processes, in the way of TF1."""

from rayflow.train.distributed.server import Server
from rayflow.train.distributed.synchronous import SyncReplicasOptimizer

__all__ = ["Server", "SyncReplicasOptimizer"]
