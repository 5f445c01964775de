"""`tf.io`: files, records and their parsers."""

from rayflow import image, python_io
from rayflow.image import *  # noqa: F403
from rayflow.ops import parsing
from rayflow.ops.parsing import *  # noqa: F403
from rayflow.python_io import *  # noqa: F403
from rayflow.queues import (
    PaddingFIFOQueue,
    PriorityQueue,
    QueueBase,
    RandomShuffleQueue,
    matching_files,
    read_file,
    write_file,
)
from rayflow.queues.producers import match_filenames_once

__all__ = [
    "PaddingFIFOQueue",
    "PriorityQueue",
    "QueueBase",
    "RandomShuffleQueue",
    "match_filenames_once",
    "matching_files",
    "read_file",
    "write_file",
    *image.__all__,
    *parsing.__all__,
    *python_io.__all__,
]
