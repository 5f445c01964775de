"""`tf.image`."""

from rayflow import _lazy
from rayflow.ops.image import *  # noqa: F403
from rayflow.ops.nn.patches import extract_image_patches as extract_image_patches
from rayflow.ops.nn.patches import extract_patches as extract_patches
from rayflow.ops.parsing.images import *  # noqa: F403
from rayflow.ops.random import random_crop as random_crop

__getattr__, __dir__ = _lazy.serve(__name__, "image", {})
