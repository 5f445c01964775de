"""The graph file beside a checkpoint. It never takes the place of another program's file."""

from __future__ import annotations

import re

from rayflow.ckpt import storage
from rayflow.ckpt.index import INDEX_SUFFIX

# A MetaGraphDef's first field starts with the version, so that a file's first bytes tell whose it is.
META_GRAPH_VERSION = "rayflow 1"
# The collection of the arrays whose constants a graph file has as placeholders, since they are training examples.
WITHHELD = ("withheld constants",)
_OWN_START = re.compile(rb"\n[\x80-\xff]{0,4}[\x00-\x7f]\n.rayflow [0-9]", re.DOTALL)


def _is_own(folder: storage.Folder, name: str) -> bool | None:
    """Whether rayflow wrote a file. None if it is not there."""
    try:
        return bool(folder.read(name, lambda file: _OWN_START.match(file.read(32)))) if folder.info(name) else None
    except storage.MissingFileError:
        return None


def check_suffix(suffix: str) -> None:
    """Raise ValueError unless a graph file can end so."""
    if not suffix or not storage.is_plain_name(suffix) or suffix.startswith(INDEX_SUFFIX[1:]):
        raise ValueError(f"meta_graph_suffix must be a file's ending, such as 'meta', and cannot be {suffix!r}.")


def _names(name: str, suffix: str) -> tuple[str, str]:
    """The usual name, and the one that is used where that is taken."""
    return f"{name}.{suffix}", f"{name}{INDEX_SUFFIX}.{suffix}"


def write(prefix: str, suffix: str, content: bytes) -> None:
    """Write the graph file of a checkpoint, all at once."""
    path, name = storage.split(prefix)
    folder, (usual, other) = storage.open_folder(path), _names(name, suffix)
    folder.replace(other if _is_own(folder, usual) is False or folder.info(other) else usual, content)


def remove(prefix: str, suffix: str) -> None:
    """Delete the graph file of a checkpoint, if rayflow wrote one."""
    path, name = storage.split(prefix)
    folder = storage.open_folder(path)
    for candidate in _names(name, suffix):
        if _is_own(folder, candidate):
            folder.remove(candidate)


def in_place_of(path: str) -> str:
    """The graph file to open for `path`. Where both have saved, rayflow's checkpoint counts, and so does its graph."""
    folder, name = storage.split(path)
    own = _names(*name.rpartition(".")[::2])[1]
    return storage.join(folder, own) if storage.open_folder(folder).info(own) else path
