"""Kernels for neural networks. Those of `ctc.py` load with their ops, on first use."""

from rayflow.kernels.nn import (  # noqa: F401
    activations,
    candidates,
    classes,
    convolution,
    depthwise,
    normalization,
    patches,
    pooling,
    volumes,
)
