"""`tf.train`'s functions for reading checkpoints, with contrib's names for their arguments."""

from typing import Any

from rayflow import ckpt

__all__ = ["init_from_checkpoint", "list_variables", "load_checkpoint", "load_variable"]


def load_checkpoint(filepattern: Any) -> Any:
    """See `tf.train.load_checkpoint`."""
    return ckpt.load_checkpoint(filepattern)


def list_variables(checkpoint_dir: Any) -> Any:
    """See `tf.train.list_variables`."""
    return ckpt.list_variables(checkpoint_dir)


def load_variable(checkpoint_dir: Any, name: str) -> Any:
    """See `tf.train.load_variable`."""
    return ckpt.load_variable(checkpoint_dir, name)


def init_from_checkpoint(checkpoint_dir: Any, assignment_map: Any) -> None:
    """See `tf.train.init_from_checkpoint`."""
    ckpt.init_from_checkpoint(checkpoint_dir, assignment_map)
