"""`tf.contrib.slim`: its `arg_scope`, its layers and its helpers for Variables."""

from rayflow.compat.contrib import layers as layers
from rayflow.compat.contrib.framework import create_global_step as create_global_step
from rayflow.compat.contrib.framework import get_global_step as get_global_step
from rayflow.compat.contrib.framework import get_or_create_global_step as get_or_create_global_step
from rayflow.compat.contrib.framework import variables as variables
from rayflow.compat.contrib.framework.arg_scopes import *
from rayflow.compat.contrib.framework.variables import *
from rayflow.compat.contrib.layers import *
from rayflow.compat.contrib.slim import model_analyzer as model_analyzer
