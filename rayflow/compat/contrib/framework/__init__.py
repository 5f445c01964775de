"""`tf.contrib.framework`."""

from rayflow.compat.contrib.framework.arg_scopes import *
from rayflow.compat.contrib.framework.checkpoints import *
from rayflow.compat.contrib.framework.variables import *
