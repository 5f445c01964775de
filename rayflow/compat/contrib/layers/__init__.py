"""`tf.contrib.layers`."""

from rayflow.compat.contrib.layers import utils as utils
from rayflow.compat.contrib.layers.encoders import *
from rayflow.compat.contrib.layers.initializers import *
from rayflow.compat.contrib.layers.normalization import *
from rayflow.compat.contrib.layers.optimizers import *
from rayflow.compat.contrib.layers.summaries import *
from rayflow.compat.contrib.layers.weighted import *
from rayflow.compat.contrib.layers.weightless import *
from rayflow.layers.regularizers import *
