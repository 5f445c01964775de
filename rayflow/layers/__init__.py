"""`tf.layers`. `rnn_cell` and `rnn`, beside it, hold the recurrent parts of `tf.nn`."""

from rayflow.layers import base, convolutional, core, normalization, pooling
from rayflow.layers.base import *
from rayflow.layers.convolutional import *
from rayflow.layers.core import *
from rayflow.layers.normalization import *
from rayflow.layers.pooling import *

__all__: list[str] = []
__all__ += base.__all__
__all__ += convolutional.__all__
__all__ += core.__all__
__all__ += normalization.__all__
__all__ += pooling.__all__
