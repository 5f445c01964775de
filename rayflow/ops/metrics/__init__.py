"""Streaming metrics. Each gives its value so far, and an update that takes a batch in and gives the new value."""

from rayflow.ops.metrics import classes, curves, means, rankings
from rayflow.ops.metrics.classes import *
from rayflow.ops.metrics.curves import *
from rayflow.ops.metrics.means import *
from rayflow.ops.metrics.rankings import *

__all__ = [name for module in (classes, curves, means, rankings) for name in module.__all__]
