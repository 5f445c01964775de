"""Checkpoints: their format, and the Saver.

`storage` has the folders, `index` and `shards` the files, `writing` and `reading` one checkpoint, and `listing` a
folder's checkpoints. `snapshots` has the devices write. `saver`, `inspection`, `initializing` and
`warm_starting` are TF1's interface. `graph_files` has the `.meta` file, and `foreign` reads TensorFlow's checkpoints.
"""

from rayflow.ckpt.initializing import init_from_checkpoint
from rayflow.ckpt.inspection import NewCheckpointReader, list_variables, load_checkpoint, load_variable
from rayflow.ckpt.listing import (
    checkpoint_exists,
    checkpoints_iterator,
    generate_checkpoint_state_proto,
    get_checkpoint_mtimes,
    get_checkpoint_state,
    latest_checkpoint,
    remove_checkpoint,
    update_checkpoint_state,
)
from rayflow.ckpt.saver import Saver, SaverDef

__all__ = [
    "NewCheckpointReader",
    "Saver",
    "SaverDef",
    "checkpoint_exists",
    "checkpoints_iterator",
    "generate_checkpoint_state_proto",
    "get_checkpoint_mtimes",
    "get_checkpoint_state",
    "init_from_checkpoint",
    "latest_checkpoint",
    "list_variables",
    "load_checkpoint",
    "load_variable",
    "remove_checkpoint",
    "update_checkpoint_state",
]
