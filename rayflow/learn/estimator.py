"""`tf.estimator`."""

from rayflow import _lazy
from rayflow.learn.config import RunConfig as RunConfig
from rayflow.learn.specs import EstimatorSpec as EstimatorSpec
from rayflow.learn.specs import ModeKeys as ModeKeys
from rayflow.learn.tf1 import *  # noqa: F403

__getattr__, __dir__ = _lazy.serve(
    __name__,
    "estimator",
    _lazy.names_in(
        "rayflow.train",
        "CheckpointSaverHook CheckpointSaverListener FeedFnHook FinalOpsHook GlobalStepWaiterHook LoggingTensorHook "
        "NanLossDuringTrainingError NanTensorHook ProfilerHook SecondOrStepTimer SessionRunArgs SessionRunContext "
        "SessionRunHook SessionRunValues StepCounterHook StopAtStepHook SummarySaverHook VocabInfo",
    ),
)
