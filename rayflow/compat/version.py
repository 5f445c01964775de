"""`tf.version`: the TensorFlow whose API this is."""

import platform

from rayflow import VERSION, __version__

__all__ = ["COMPILER_VERSION", "GIT_VERSION", "GRAPH_DEF_VERSION", "VERSION"]

GIT_VERSION = f"rayflow-{__version__}"
COMPILER_VERSION = platform.python_compiler()
GRAPH_DEF_VERSION = 134
