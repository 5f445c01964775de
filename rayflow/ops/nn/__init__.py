"""The ops of neural networks. `rayflow.nn` gathers their public names."""

import rayflow.kernels.activations
import rayflow.kernels.convolution
import rayflow.kernels.pooling  # noqa: F401
from rayflow.ops.nn.activations import *
from rayflow.ops.nn.classes import *
from rayflow.ops.nn.convolution import *
from rayflow.ops.nn.embeddings import *
from rayflow.ops.nn.layers import *
from rayflow.ops.nn.pooling import *
