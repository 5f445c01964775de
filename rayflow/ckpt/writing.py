"""Bringing checkpoints into being and removing them, so that whatever has an index is whole.

A save is `Save.begin`, then `write_shard` for each shard, in any process, then `commit`, or else `discard`.
"""

from __future__ import annotations

import contextlib
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from rayflow import errors
from rayflow.ckpt import graph_files, storage
from rayflow.ckpt.index import INDEX_SUFFIX, SHARD_NAME, Index, Save, Section, ShardRecord, encode_index, read_index

# A save that has written nothing for this long, and has no index, is taken for dead.
LEFTOVER_SECONDS = 6 * 3600
# After these the index was not written. After a lost connection or Ctrl-C, it may still arrive.
_REFUSALS = (ValueError, TypeError, errors.AbortedError, errors.PermissionDeniedError, errors.ResourceExhaustedError)


def write_checkpoint(
    prefix: str, count: int, write_shards: Callable[[Save], Sequence[ShardRecord]], metadata: dict[str, Any]
) -> None:
    """A whole save. `write_shards` has the shards written, in any process, under numbers below `count`."""
    save = Save.begin(prefix)
    try:
        records = write_shards(save)
    except BaseException:
        discard(save, range(count))
        raise
    commit(save, records, metadata)


def commit(save: Save, shards: Sequence[ShardRecord], metadata: dict[str, Any]) -> None:
    """Write the index, which makes the checkpoint exist, then delete the shards of the one that it replaces."""
    folder = storage.open_folder(save.folder)

    def check_shards() -> None:
        for shard in shards:
            name = save.shard_name(shard.number)
            info = folder.info(name)
            if info is None or info.size != shard.size:
                message = f"The shard {folder.path_of(name)} is not there as it was written, so nothing was saved."
                raise errors.AbortedError(None, None, f"{message} Save again, to a folder that every writer sees.")

    replaced = _index_if_readable(folder, save.name)
    try:
        folder.replace(save.name + INDEX_SUFFIX, encode_index(Index(save, tuple(shards), metadata)), check_shards)
    except _REFUSALS:
        current = _index_if_readable(folder, save.name)
        if current is None or current.save.id != save.id:
            discard(save, [shard.number for shard in shards])
        raise
    if replaced and replaced.save.id != save.id:
        discard(replaced.save, [shard.number for shard in replaced.shards])


def discard(save: Save, numbers: Iterable[int]) -> None:
    """Delete shards that no index names. Those that cannot be deleted now are left for `sweep`."""
    with tidying():
        folder = storage.open_folder(save.folder)
        for number in numbers:
            folder.remove(save.shard_name(number))


def remove(prefix: str, graph_suffix: str = "meta") -> None:
    """Delete a checkpoint, its index before its shards. If that is damaged, those are left for `sweep`."""
    path, name = storage.split(prefix)
    folder = storage.open_folder(path)
    index = _index_if_readable(folder, name)
    graph_files.remove(prefix, graph_suffix)  # No sweep would find it once the index has gone.
    folder.remove(name + INDEX_SUFFIX)
    if index:
        discard(index.save, [shard.number for shard in index.shards])


def drop_third_sections(prefixes: Iterable[str]) -> None:
    """Take the third section and the metadata out of these checkpoints, which are given oldest first."""
    changed = False
    for path, name in map(storage.split, prefixes):
        folder = storage.open_folder(path)
        index = _index_if_readable(folder, name)
        # Once one is rewritten, so are the later ones, to keep the files' times in order.
        if index and (changed := changed or bool(index.metadata)):
            third = [s.number for s in index.shards if all(array.section is Section.RESOURCES for array in s.arrays)]
            kept = tuple(shard for shard in index.shards if shard.number not in third)
            folder.replace(name + INDEX_SUFFIX, encode_index(Index(index.save, kept, {})))
            discard(index.save, third)


def sweep(path: str) -> None:
    """Delete what killed saves have left in a folder."""
    folder = storage.open_folder(path)
    files = folder.files()
    # Old by both clocks: the storage's, which dated the newest index, and this machine's.
    indexes = [info.modified for name, info in files.items() if name.endswith(INDEX_SUFFIX)]
    cutoff = min(max(indexes, default=0.0), time.time()) - LEFTOVER_SECONDS
    saves: dict[str, dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for name, info in files.items():
        if match := SHARD_NAME.fullmatch(name):
            saves[match["name"]][match["id"]].append(name)
        elif name.endswith(storage.DRAFT_SUFFIX) and info.modified < cutoff:
            folder.remove(name)

    for name, shards_by_id in saves.items():
        if name + INDEX_SUFFIX in files:
            # The usual case, one save and its index, needs no reading. An unreadable index may name any of them.
            index = _index_if_readable(folder, name) if len(shards_by_id) > 1 else None
            if index is None:
                continue
            shards_by_id.pop(index.save.id, None)
        for shards in shards_by_id.values():
            if all(files[shard].modified < cutoff for shard in shards):
                for shard in shards:
                    folder.remove(shard)


@contextlib.contextmanager
def tidying() -> Iterator[None]:
    """Warn of a failure to delete old files, since the save itself is not harmed by one."""
    try:
        yield
    except errors.OpError as error:
        logging.getLogger("rayflow").warning("Old checkpoint files were left behind. %s", error)


def _index_if_readable(folder: storage.Folder, name: str) -> Index | None:
    try:
        return read_index(folder, name)
    except errors.OpError:
        return None
