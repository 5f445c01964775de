"""Optimizers, learning-rate schedules, moving averages and the global step."""

from rayflow.train.optimization import algorithms, averages, optimizer, schedules, steps
from rayflow.train.optimization.algorithms import *
from rayflow.train.optimization.averages import *
from rayflow.train.optimization.optimizer import *
from rayflow.train.optimization.schedules import *
from rayflow.train.optimization.steps import *

__all__: list[str] = []
__all__ += algorithms.__all__
__all__ += averages.__all__
__all__ += optimizer.__all__
__all__ += schedules.__all__
__all__ += steps.__all__
