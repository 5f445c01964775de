"""Reading a checkpoint without a Saver."""

from __future__ import annotations

import os
from typing import Any

import numpy as np

from rayflow import errors
from rayflow.ckpt import listing, storage
from rayflow.ckpt.index import Section
from rayflow.ckpt.reading import Checkpoint, read_consistently
from rayflow.graph.dtypes import DType

# TensorFlow's names for the dtypes that it does not call DT_ and their own name.
_ENUM_NAMES = {"float16": "half", "float32": "float", "float64": "double"}


class CheckpointReader:
    """The Variables of one checkpoint. `tf.train.NewCheckpointReader` makes one."""

    def __init__(self, prefix: Any) -> None:
        self._checkpoint = Checkpoint(os.fsdecode(prefix))

    def _described(self) -> dict[str, tuple[DType, tuple[int, ...]]]:
        return {name: self._checkpoint.describe(name) for name in self._checkpoint.names(Section.VARIABLES)}

    def get_variable_to_shape_map(self) -> dict[str, list[int]]:
        """Each Variable's shape, by name."""
        return {name: list(shape) for name, (_, shape) in self._described().items()}

    def get_variable_to_dtype_map(self) -> dict[str, DType]:
        """Each Variable's dtype, by name."""
        return {name: dtype for name, (dtype, _) in self._described().items()}

    def has_tensor(self, tensor_str: str | bytes) -> bool:
        """Whether it has a Variable of this name."""
        return self._checkpoint.has(Section.VARIABLES, os.fsdecode(tensor_str))

    def get_tensor(self, tensor_str: str | bytes) -> Any:
        """A Variable's value."""
        try:
            return _value_of(self._checkpoint, os.fsdecode(tensor_str))
        except storage.MissingFileError:
            if not self._checkpoint.was_replaced():
                raise
            message = f"{self._checkpoint.prefix} has been saved again since this reader opened it. Open it again."
            raise errors.AbortedError(None, None, message) from None

    def debug_string(self) -> bytes:
        """A line for each Variable, with its dtype and shape."""
        return "".join(
            f"{name} (DT_{_ENUM_NAMES.get(dtype.name, dtype.name).upper()}) [{','.join(map(str, shape))}]\n"
            for name, (dtype, shape) in self._described().items()
        ).encode()


def _value_of(checkpoint: Checkpoint, name: str) -> Any:
    value: np.ndarray = checkpoint.read_variables([checkpoint.whole(name)])[0]
    return value if value.ndim else value[()]


def prefix_of(ckpt_dir_or_file: Any) -> str:
    """The path of a folder's latest checkpoint, or the path itself if it is not a folder."""
    path = os.fsdecode(ckpt_dir_or_file)
    latest = listing.latest_checkpoint(path)
    if latest is None and not listing.checkpoint_exists(path) and storage.open_folder(path).is_directory():
        raise ValueError(f"Couldn't find checkpoints in the given directory {path}. Pass a checkpoint's own path.")
    return latest or path


def NewCheckpointReader(filepattern: Any) -> CheckpointReader:  # noqa: N802
    """A reader for the checkpoint of this path."""
    return CheckpointReader(filepattern)


def load_checkpoint(ckpt_dir_or_file: Any) -> CheckpointReader:
    """A reader for a checkpoint, or for a folder's latest."""
    return CheckpointReader(prefix_of(ckpt_dir_or_file))


def list_variables(ckpt_dir_or_file: Any) -> list[tuple[str, list[int]]]:
    """The names and shapes of a checkpoint's Variables, sorted by name."""
    return list(load_checkpoint(ckpt_dir_or_file).get_variable_to_shape_map().items())


def load_variable(ckpt_dir_or_file: Any, name: str) -> Any:
    """The value of one of a checkpoint's Variables."""
    return read_consistently(prefix_of(ckpt_dir_or_file), lambda opened: _value_of(opened, name.removesuffix(":0")))
