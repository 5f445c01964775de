"""`tf.contrib.learn`."""

from rayflow import _lazy
from rayflow.learn.config import RunConfig as RunConfig
from rayflow.learn.core import NotFittedError as NotFittedError
from rayflow.learn.specs import ModeKeys as ModeKeys
from rayflow.learn.tf1_contrib import *  # noqa: F403

__getattr__, __dir__ = _lazy.serve(__name__, "contrib.learn", {})
