"""`tf.io`: files, records and their parsers."""

from rayflow import python_io
from rayflow.ops import parsing
from rayflow.ops.files import matching_files, read_file, write_file
from rayflow.ops.parsing import *  # noqa: F403
from rayflow.ops.parsing import images
from rayflow.ops.parsing.images import *  # noqa: F403
from rayflow.python_io import *  # noqa: F403
from rayflow.queues import PaddingFIFOQueue, PriorityQueue, QueueBase, RandomShuffleQueue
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
    *images.__all__,
    *parsing.__all__,
    *python_io.__all__,
]
