"""`tf.data.experimental`."""

from rayflow.kernels.datasets.prefetching import AUTOTUNE

__all__ = ["AUTOTUNE"]
