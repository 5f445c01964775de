"""The ops of neural networks. `rayflow.nn` is their public face."""

from rayflow.kernels import nn as _kernels  # noqa: F401
from rayflow.ops.nn import (
    activations,
    atrous,
    candidates,
    classes,
    convolution_ranks,
    convolutions,
    depthwise,
    embeddings,
    layers,
    normalization,
    patches,
    pooling,
    sampled,
    statistics,
)
from rayflow.ops.nn.activations import *
from rayflow.ops.nn.atrous import *
from rayflow.ops.nn.candidates import *
from rayflow.ops.nn.classes import *
from rayflow.ops.nn.convolution_ranks import *
from rayflow.ops.nn.convolutions import *
from rayflow.ops.nn.depthwise import *
from rayflow.ops.nn.embeddings import *
from rayflow.ops.nn.layers import *
from rayflow.ops.nn.normalization import *
from rayflow.ops.nn.patches import *
from rayflow.ops.nn.pooling import *
from rayflow.ops.nn.sampled import *
from rayflow.ops.nn.statistics import *

__all__ = [
    name
    for module in (
        activations,
        atrous,
        candidates,
        classes,
        convolution_ranks,
        convolutions,
        depthwise,
        embeddings,
        layers,
        normalization,
        patches,
        pooling,
        sampled,
        statistics,
    )
    for name in module.__all__
]
