"""The driver: plans, feeds, fetches and cancellation."""

from rayflow.session.config import ConfigProto, GPUOptions, GraphOptions, OptimizerOptions, RunMetadata, RunOptions
from rayflow.session.interactive import InteractiveSession
from rayflow.session.session import Session

__all__ = [
    "ConfigProto",
    "GPUOptions",
    "GraphOptions",
    "InteractiveSession",
    "OptimizerOptions",
    "RunMetadata",
    "RunOptions",
    "Session",
]
