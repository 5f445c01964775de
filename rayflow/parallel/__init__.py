"""Training a model that is written for one device on several."""

from rayflow.parallel.prediction import predict_step_seconds
from rayflow.parallel.strategies import DataParallel, ParameterServer, Pipeline
from rayflow.parallel.training import ParallelStep, minimize

__all__ = ["DataParallel", "ParallelStep", "ParameterServer", "Pipeline", "minimize", "predict_step_seconds"]
