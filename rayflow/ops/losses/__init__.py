"""Weighted losses, and the collections that gather them."""

from rayflow.ops.losses import standard, totals
from rayflow.ops.losses.standard import *
from rayflow.ops.losses.totals import *

__all__ = [name for module in (standard, totals) for name in module.__all__]
