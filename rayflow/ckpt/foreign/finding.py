"""Which of a folder's files are TensorFlow's checkpoints."""

from __future__ import annotations

import fnmatch
import re

from rayflow.ckpt import storage

INDEX_SUFFIX = ".index"
# The endings of files that are parts of a checkpoint, and no checkpoint by themselves.
PART_SUFFIX = re.compile(r"\.(index|meta|data-[0-9]+-of-[0-9]+|rayflow(\.meta|-\w+-[0-9]+\.safetensors)?)$")


def single_files(folder: storage.Folder, name: str) -> list[str]:
    """The files of a checkpoint from before TensorFlow 1.0: one, or its shards, for which `name` may be a pattern."""
    if not name or PART_SUFFIX.search(name):
        return []
    if folder.info(name):
        return [name]
    if "?????" not in name and not name.endswith("*"):
        return []
    return sorted(found for found in fnmatch.filter(folder.files(), name) if re.search("-[0-9]+-of-[0-9]+$", found))


def first_file(folder: storage.Folder, name: str) -> storage.FileInfo | None:
    """The file that makes TensorFlow's checkpoint `name` exist, if there is one."""
    return folder.info(name + INDEX_SUFFIX) or next(map(folder.info, single_files(folder, name)), None)
