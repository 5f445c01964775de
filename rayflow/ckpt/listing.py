"""The checkpoints of a folder: the list that Savers keep there, and finding the newest."""

from __future__ import annotations

import dataclasses
import fnmatch
import json
import logging
import os
import re
import time
from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from rayflow import errors
from rayflow.ckpt import graph_files, storage, writing
from rayflow.ckpt.foreign import finding
from rayflow.ckpt.index import INDEX_SUFFIX, MAX_INDEX_BYTES

_T = TypeVar("_T")
_LIST_SUFFIX = ".rayflow.json"
_NUMBERED = re.compile(r"(?P<stem>.*?)(?:-(?P<step>[0-9]{1,20}))?", re.DOTALL)
_POLL_SECONDS = 1.0
_log = logging.getLogger("rayflow")


@dataclasses.dataclass
class CheckpointState:
    """A folder's newest checkpoint, and all those that are kept, oldest first."""

    model_checkpoint_path: str
    all_model_checkpoint_paths: list[str]
    all_model_checkpoint_timestamps: list[float]
    last_preserved_timestamp: float


def list_name(latest_filename: str | None) -> str:
    """The name of the file that lists a folder's checkpoints."""
    name = "checkpoint" if latest_filename is None else latest_filename
    if not storage.is_plain_name(name):
        raise ValueError(f"'latest_filename' must not contain path components, but it is {name!r}.")
    return name + _LIST_SUFFIX


def identity(prefix: Any) -> tuple[str, str]:
    """What every spelling of a checkpoint's path has in common: its folder's address, and its name."""
    path, name = storage.split(prefix)
    return storage.open_folder(path).address, name


def generate_checkpoint_state_proto(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> CheckpointState:
    """The state that `update_checkpoint_state` would write, with each path as a name within `save_dir`."""
    address = storage.open_folder(save_dir).address

    def name_of(prefix: Any) -> str:
        path, name = storage.split(prefix)
        if (path and identity(prefix)[0] != address) or not storage.is_plain_name(name):
            raise ValueError(f"{prefix} is not in {save_dir}. A folder's list can name only its own checkpoints.")
        return name

    newest = name_of(model_checkpoint_path)
    names = [name_of(prefix) for prefix in all_model_checkpoint_paths or ()]
    if names[-1:] != [newest]:
        names.append(newest)
    times = [float(when) for when in all_model_checkpoint_timestamps or ()]
    if times and len(times) != len(names):
        raise ValueError(f"There are {len(times)} timestamps for {len(names)} checkpoints. Give one for each, or none.")
    return CheckpointState(newest, names, times, float(last_preserved_timestamp or 0))


def update_checkpoint_state(
    save_dir: Any,
    model_checkpoint_path: Any,
    all_model_checkpoint_paths: Iterable[Any] | None = None,
    latest_filename: str | None = None,
    all_model_checkpoint_timestamps: Iterable[float] | None = None,
    last_preserved_timestamp: float | None = None,
) -> None:
    """Replace a folder's list of checkpoints, all at once."""
    state = generate_checkpoint_state_proto(
        save_dir,
        model_checkpoint_path,
        all_model_checkpoint_paths,
        all_model_checkpoint_timestamps,
        last_preserved_timestamp,
    )
    content = json.dumps(dataclasses.asdict(state), indent=2) + "\n"
    storage.open_folder(save_dir).replace(list_name(latest_filename), content.encode())


def get_checkpoint_state(checkpoint_dir: Any, latest_filename: str | None = None) -> CheckpointState | None:
    """A folder's list of checkpoints, or else TensorFlow's, or None. A damaged list is a DataLossError."""
    folder, name = storage.open_folder(checkpoint_dir), list_name(latest_filename)
    parse: Callable[[bytes], Any] = json.loads
    if folder.info(name) is None:
        name, parse = name.removesuffix(_LIST_SUFFIX), _tensorflows_list

    def path_of(listed: Any) -> str:
        if not storage.is_plain_name(listed):
            raise ValueError(f"{listed!r} is not a name within the folder")
        return folder.path_of(listed)

    try:
        fields = parse(folder.read_whole(name, MAX_INDEX_BYTES))
        return CheckpointState(
            path_of(fields["model_checkpoint_path"]),
            [path_of(listed) for listed in fields["all_model_checkpoint_paths"]],
            [float(when) for when in fields["all_model_checkpoint_timestamps"]],
            float(fields["last_preserved_timestamp"]),
        )
    except storage.MissingFileError:
        return None
    except (ValueError, TypeError, KeyError, OverflowError, RecursionError) as error:
        message = f"The list of checkpoints {folder.path_of(name)} is damaged ({error!s:.200})."
        remedy = "Restore a checkpoint by its path, or write the list again with tf.train.update_checkpoint_state."
        raise errors.DataLossError(None, None, f"{message} {remedy}") from None


def _tensorflows_list(content: bytes) -> dict[str, Any]:
    """Its paths are those of its author's machine, so only their last parts count."""
    from rayflow.ckpt.foreign import messages, texts

    state = texts.parse_text(content, messages.CheckpointState())
    if not state.model_checkpoint_path:
        raise ValueError("it has no model_checkpoint_path")
    paths = [state.model_checkpoint_path, *state.all_model_checkpoint_paths]
    newest, *names = (re.split(r"[/\\]", path)[-1] for path in paths)
    times = state.all_model_checkpoint_timestamps
    return dataclasses.asdict(CheckpointState(newest, names, list(times), state.last_preserved_timestamp))


def latest_checkpoint(checkpoint_dir: Any, latest_filename: str | None = None) -> str | None:
    """The path of the checkpoint that was last saved in a folder, or None."""
    state = get_checkpoint_state(checkpoint_dir, latest_filename)
    if state is None:
        return None
    newest = state.model_checkpoint_path
    if _saved_at(newest) is not None:
        return newest
    # A saver that is further on deletes it, perhaps after the list was read, or before a slower one wrote that.
    for path in _unlisted(checkpoint_dir, state):
        if _series(path)[1] > _series(newest)[1]:
            return path
    _log.warning("The folder's list names the checkpoint %s, but its index file is missing.", newest)
    return None


def resume(checkpoint_dir: Any, restore: Callable[[str], _T], latest_filename: str | None = None) -> _T | None:
    """`restore(path)` for the folder's newest checkpoint that is whole, with a warning for each damaged one.

    It gives None for a folder without checkpoints. If all are damaged it raises, so that no job starts afresh unasked.
    """
    first_error = None
    for path in _newest_first(checkpoint_dir, latest_filename):
        try:
            return restore(path)
        except (errors.DataLossError, storage.MissingFileError) as error:
            _log.warning("Cannot resume from %s, so looking for the checkpoint before it. %s", path, error)
            first_error = first_error or error
    if first_error:
        raise first_error
    return None


def _newest_first(checkpoint_dir: Any, latest_filename: str | None) -> Iterator[str]:
    try:
        state = get_checkpoint_state(checkpoint_dir, latest_filename)
    except errors.DataLossError as error:
        _log.warning("%s Going by the times of the files instead.", error)
        yield from _by_time(checkpoint_dir)
        return
    if state is not None:
        newest = latest_checkpoint(checkpoint_dir, latest_filename) or state.model_checkpoint_path
        yield newest
        # A restarted job's Saver lists only its own checkpoints, and the earlier run's are as good.
        older = [*reversed(state.all_model_checkpoint_paths), *_unlisted(checkpoint_dir, state)]
        yield from (path for path in older if path != newest)


def _by_time(checkpoint_dir: Any) -> list[str]:
    """The checkpoints that a folder really has, newest first."""
    folder = storage.open_folder(checkpoint_dir)
    files = folder.files()
    times = {
        folder.path_of(name.removesuffix(suffix)): info.modified
        for suffix in (finding.INDEX_SUFFIX, INDEX_SUFFIX)
        for name, info in files.items()
        if name.endswith(suffix)
    }
    return sorted(times, key=lambda path: (times[path], _series(path)), reverse=True)


def _unlisted(checkpoint_dir: Any, state: CheckpointState) -> list[str]:
    """Checkpoints that differ from the newest in their step alone, and that the list lacks. Newest first."""
    stem, listed = _series(state.model_checkpoint_path)[0], set(state.all_model_checkpoint_paths)
    return [path for path in _by_time(checkpoint_dir) if path not in listed and _series(path)[0] == stem]


def series(prefix: str) -> list[str]:
    """The checkpoints that are `prefix` with or without a step, oldest first."""
    name = storage.split(prefix)[1]
    return [path for path in reversed(_by_time(storage.split(prefix)[0])) if _has_stem(storage.split(path)[1], name)]


def is_of_series(path: str, prefix: str) -> bool:
    """Whether a checkpoint is `prefix` with or without a step, however the two are spelled."""
    (folder, name), (other_folder, stem) = identity(path), identity(prefix)
    return folder == other_folder and _has_stem(name, stem)


def _has_stem(name: str, stem: str) -> bool:
    return stem in (name, _series(name)[0])


def _series(path: str) -> tuple[str, int]:
    """A path without its step, and the step or -1."""
    match = _NUMBERED.fullmatch(path)
    assert match is not None
    return match["stem"], int(match["step"] or -1)


def _saved_at(prefix: Any) -> float | None:
    path, name = storage.split(prefix)
    folder = storage.open_folder(path)
    info = folder.info(name + INDEX_SUFFIX) or finding.first_file(folder, name)
    return info.modified if info else None


def checkpoint_exists(checkpoint_prefix: Any) -> bool:
    """Whether there is a checkpoint of this path, whose last part may be a shell pattern."""
    if _saved_at(checkpoint_prefix) is not None:
        return True
    path, pattern = storage.split(checkpoint_prefix)
    files = storage.open_folder(path).files() if any(mark in pattern for mark in "*?[") else {}
    return any(fnmatch.filter(files, pattern + suffix) for suffix in (INDEX_SUFFIX, finding.INDEX_SUFFIX))


def get_checkpoint_mtimes(checkpoint_prefixes: Iterable[Any]) -> list[float]:
    """When each checkpoint was saved, in seconds since 1970. Those that do not exist are left out."""
    return [when for when in map(_saved_at, checkpoint_prefixes) if when is not None]


def remove_checkpoint(
    checkpoint_prefix: Any, checkpoint_format_version: int = 2, meta_graph_suffix: str = "meta"
) -> None:
    """Delete a checkpoint, if it exists. TensorFlow's files of the same prefix are left alone."""
    graph_files.check_suffix(meta_graph_suffix)
    writing.remove(os.fsdecode(checkpoint_prefix), meta_graph_suffix)


def checkpoints_iterator(
    checkpoint_dir: Any,
    min_interval_secs: float = 0,
    timeout: float | None = None,
    timeout_fn: Callable[[], bool] | None = None,
) -> Iterator[str]:
    """A folder's newest checkpoint, each time that there is a new one.

    It ends when none has come for `timeout` seconds, unless `timeout_fn` is given and returns False.
    """
    seen = None
    waiting_since = time.monotonic()
    while True:
        path = latest_checkpoint(checkpoint_dir)
        now = time.monotonic()
        if path is not None and path != seen:
            seen = path
            yield path
            time.sleep(max(0, now + min_interval_secs - time.monotonic()))
        elif timeout is None or now + _POLL_SECONDS <= waiting_since + timeout:
            time.sleep(_POLL_SECONDS)
            continue
        elif timeout_fn is None or timeout_fn():
            return
        waiting_since = time.monotonic()
