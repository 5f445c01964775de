"""`tf.contrib.slim`: its `arg_scope`, its layers and its helpers for Variables."""

from rayflow.compat.contrib import layers as layers
from rayflow.compat.contrib.framework import variables as variables
from rayflow.compat.contrib.framework.arg_scopes import *
from rayflow.compat.contrib.framework.variables import *
from rayflow.compat.contrib.layers import *
from rayflow.compat.contrib.slim import model_analyzer as model_analyzer
