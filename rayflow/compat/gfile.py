"""`tf.gfile` and `tf.io.gfile`: local files and fsspec URLs, with TF1's error classes."""

from __future__ import annotations

import os
import posixpath
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Self

from rayflow import errors
from rayflow.compat.text import as_bytes
from rayflow.kernels.records.files import Path, matching_files, open_file

_ERRORS: list[tuple[Any, type[errors.OpError]]] = [
    (FileNotFoundError, errors.NotFoundError),
    (FileExistsError, errors.AlreadyExistsError),
    (PermissionError, errors.PermissionDeniedError),
    ((IsADirectoryError, NotADirectoryError), errors.FailedPreconditionError),
]


@contextmanager
def _reported(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = next((ours for theirs, ours in _ERRORS if isinstance(error, theirs)), errors.UnknownError)
        raise kind(None, None, f"{os.fsdecode(error.filename or path)}: {error.strerror or error}") from error


def _locate(path: Path) -> tuple[Any, str]:
    """A URL's file system and its path there. A local path has None for its file system."""
    name = os.fsdecode(path)
    if "://" not in name:
        return None, name
    import fsspec

    return fsspec.url_to_fs(name)


class GFile:
    """An open file. Without `b` in `mode` it gives UTF-8 text, with its line ends as they are. It takes either."""

    def __init__(self, name: Path, mode: str = "r") -> None:
        access = mode.replace("b", "").replace("t", "")
        if access not in ("r", "w", "a", "r+", "w+", "a+"):
            raise errors.InvalidArgumentError(None, None, f"mode must be r, w, a, r+, w+ or a+, not {mode!r}.")
        self.name, self.mode = os.fsdecode(name), mode
        with _reported(name):
            self._file = open_file(name, access + "b")

    def _given(self, data: bytes) -> Any:
        return data if "b" in self.mode else data.decode()

    def _check(self, allowed: bool, action: str) -> None:
        if not allowed:
            raise errors.PermissionDeniedError(None, None, f"{self.name} is not open for {action}.")

    def read(self, n: int | None = -1) -> Any:
        """Up to `n` bytes, or all the rest."""
        self._check(self._file.readable(), "reading")
        data = self._file.read(-1 if n is None else n)
        while "b" not in self.mode and _ends_inside_a_character(data) and (more := self._file.read(1)):
            data += more
        return self._given(data)

    def readline(self) -> Any:
        """The next line with its end, which is empty at the end of the file."""
        self._check(self._file.readable(), "reading")
        return self._given(self._file.readline())

    def readlines(self) -> list[Any]:
        """The remaining lines."""
        return list(self)

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        if line := self.readline():
            return line
        raise StopIteration

    next = __next__

    def write(self, file_content: Any) -> int:
        """Write text or bytes."""
        self._check(self._file.writable(), "writing")
        with _reported(self.name):
            self._file.write(as_bytes(file_content) if isinstance(file_content, str) else file_content)
        return len(file_content)

    def seek(self, offset: int | None = None, whence: int = 0, position: int | None = None) -> int:
        """Go to a byte. `position` is the old name of `offset`."""
        target = position if offset is None else offset
        if target is None:
            raise TypeError("seek() needs an offset.")
        return self._file.seek(target, whence)

    def seekable(self) -> bool:
        """Whether `seek` works."""
        return self._file.seekable()

    def tell(self) -> int:
        """The number of the next byte."""
        return self._file.tell()

    def size(self) -> int:
        """The file's length in bytes."""
        self.flush()
        return stat(self.name).length

    def flush(self) -> None:
        """Hand what has been written to the file system."""
        if not self._file.closed and self._file.writable():
            with _reported(self.name):
                self._file.flush()

    def close(self) -> None:
        """Flush and close it."""
        with _reported(self.name):
            self._file.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __del__(self) -> None:
        # `GFile(path).read()` is TF1's usual way, and is no cause for a ResourceWarning.
        if hasattr(self, "_file"):
            self._file.close()


def _ends_inside_a_character(data: bytes) -> bool:
    try:
        data.decode()
    except UnicodeDecodeError as error:
        return error.reason == "unexpected end of data"
    return False


@dataclass(frozen=True)
class FileStatistics:
    """What `stat` gives."""

    length: int
    mtime_nsec: int
    is_directory: bool


def stat(path: Path) -> FileStatistics:
    """A file's length and time of change."""
    remote, name = _locate(path)
    with _reported(path):
        if remote is None:
            status = os.stat(name)
            return FileStatistics(status.st_size, status.st_mtime_ns, os.path.isdir(name))
        if remote.isdir(name):
            return FileStatistics(0, 0, True)
        return FileStatistics(remote.size(name), int(remote.modified(name).timestamp() * 1e9), False)


def exists(path: Path) -> bool:
    """Whether there is a file or folder there."""
    remote, name = _locate(path)
    return (remote or os.path).exists(name)


def isdir(path: Path) -> bool:
    """Whether there is a folder there."""
    remote, name = _locate(path)
    return (remote or os.path).isdir(name)


def glob(pattern: Any) -> list[str]:
    """The paths that match a pattern, or any of a list of them."""
    patterns = [pattern] if isinstance(pattern, (str, bytes, os.PathLike)) else pattern
    return [os.fsdecode(match) for each in patterns for match in matching_files(each)]


def listdir(path: Path) -> list[str]:
    """The names in a folder, sorted."""
    if not isdir(path):
        raise errors.NotFoundError(None, None, f"Could not find the directory {os.fsdecode(path)}.")
    remote, name = _locate(path)
    with _reported(path):
        if remote is None:
            return sorted(os.listdir(name))
        return sorted(posixpath.basename(entry.rstrip("/")) for entry in remote.ls(name, detail=False))


def join(path: Path, *paths: Path) -> str:
    """Parts of a path or URL, joined."""
    name = os.fsdecode(path)
    return (posixpath if "://" in name else os.path).join(name, *map(os.fsdecode, paths))


def walk(top: Path, topdown: bool = True, onerror: Any = None) -> Iterator[tuple[str, list[str], list[str]]]:
    """(folder, its folders, its files) for each folder of a tree, as from `os.walk`."""
    top = os.fsdecode(top)
    try:
        names = listdir(top)
    except errors.NotFoundError as error:
        if onerror:
            onerror(error)
        return
    folders: list[str] = []
    files: list[str] = []
    for name in names:
        (folders if isdir(join(top, name)) else files).append(name)
    if topdown:
        yield top, folders, files
    for folder in folders:
        yield from walk(join(top, folder), topdown, onerror)
    if not topdown:
        yield top, folders, files


def makedirs(path: Path) -> None:
    """Make a folder and its parents, unless it exists."""
    remote, name = _locate(path)
    with _reported(path):
        (remote or os).makedirs(name or ".", exist_ok=True)


def mkdir(path: Path) -> None:
    """Make a folder in one that exists, unless it exists itself."""
    remote, name = _locate(path)
    if name and not isdir(path):
        with _reported(path):
            (remote or os).mkdir(name)


def remove(path: Path) -> None:
    """Delete a file."""
    remote, name = _locate(path)
    with _reported(path):
        (remote.rm_file if remote else os.remove)(name)


def rmtree(path: Path) -> None:
    """Delete a folder and all that it holds, or a file."""
    remote, name = _locate(path)
    if not isdir(path) or (remote is None and os.path.islink(name)):
        return remove(path)
    with _reported(path):
        if remote is None:
            return shutil.rmtree(name)
        # fsspec's recursive `rm` would take a name such as `run[1]` for a pattern.
        for entry in listdir(path):
            rmtree(join(path, entry))
        if remote.exists(name):
            remote.rmdir(name)


def _check_target(path: Path, overwrite: bool) -> None:
    if not overwrite and exists(path):
        raise errors.AlreadyExistsError(None, None, f"{os.fsdecode(path)} exists. Pass overwrite=True to replace it.")


def copy(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Copy a file, between file systems too."""
    _check_target(dst, overwrite)
    (from_remote, source), (to_remote, target) = _locate(src), _locate(dst)
    with _reported(src):
        if from_remote is None and to_remote is None:
            shutil.copyfile(source, target)
        elif (from_remote, source) != (to_remote, target):
            with open_file(src) as reader, open_file(dst, "wb") as writer:
                shutil.copyfileobj(reader, writer)


def rename(src: Path, dst: Path, overwrite: bool = False) -> None:
    """Move a file or folder within its file system."""
    _check_target(dst, overwrite)
    (remote, source), (to_remote, target) = _locate(src), _locate(dst)
    if remote != to_remote:
        raise errors.UnimplementedError(None, None, "A rename cannot cross file systems. Copy the file and remove it.")
    with _reported(src):
        if remote is None:
            os.replace(source, target)
        else:
            remote.mv(source, target, recursive=True)


def atomic_write_string_to_file(filename: Path, contents: Any, overwrite: bool = True) -> None:
    """Write a whole file under another name, then rename it."""
    _check_target(filename, overwrite)
    temporary = f"{os.fsdecode(filename)}.tmp{os.urandom(8).hex()}"
    write_string_to_file(temporary, contents)
    rename(temporary, filename, overwrite=True)


def write_string_to_file(filename: Path, file_content: Any) -> None:
    """Write a whole file."""
    with GFile(filename, "w") as file:
        file.write(file_content)


def read_file_to_string(filename: Path, binary_mode: bool = False) -> Any:
    """All of a file."""
    with GFile(filename, "rb" if binary_mode else "r") as file:
        return file.read()
