"""The ops of `tf.image`, but for decoding and encoding. They load on first use."""

import rayflow.kernels.image.boxes
import rayflow.kernels.image.resizing  # noqa: F401
from rayflow.ops.image import boxes, colors, cropping, measures, resizing, turning
from rayflow.ops.image.boxes import *
from rayflow.ops.image.colors import *
from rayflow.ops.image.cropping import *
from rayflow.ops.image.measures import *
from rayflow.ops.image.resizing import *
from rayflow.ops.image.turning import *

__all__ = [name for family in (boxes, colors, cropping, measures, resizing, turning) for name in family.__all__]
