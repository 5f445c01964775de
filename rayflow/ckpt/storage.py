"""Folders on a disk or in an object store, behind the few operations that checkpoints need of both."""

from __future__ import annotations

import contextlib
import errno
import os
import posixpath
import secrets
import stat
import sys
import time
from collections.abc import Callable, Iterable
from datetime import datetime
from typing import Any, BinaryIO, NamedTuple, TypeVar

from rayflow import errors

_T = TypeVar("_T")

# Seconds before each new try after a passing error.
RETRY_DELAYS = (0.2, 0.6, 2.0, 6.0)
DRAFT_SUFFIX = ".rayflow-draft"
_UPLOAD_BYTES = 32 << 20
_READ_AHEAD_BYTES = 4 << 20


class MissingFileError(errors.NotFoundError):
    """A file is not there, as distinct from a name within a checkpoint."""


class FileInfo(NamedTuple):
    size: int
    modified: float


def damaged(path: str, why: str) -> errors.DataLossError:
    """The error for a file that is not as it was written."""
    return errors.DataLossError(
        None, None, f"The checkpoint file {path} is damaged: {why}. Copy it again, or use an earlier checkpoint."
    )


def is_url(path: str) -> bool:
    return "://" in path


def split(path: Any) -> tuple[str, str]:
    """The folder of a path or URL, and the name within it."""
    path = os.fsdecode(path)
    if not is_url(path):
        return os.path.split(path)
    scheme, _, rest = path.rpartition("://")
    folder, name = posixpath.split(rest)
    return f"{scheme}://{folder}", name


def join(folder: str, name: str) -> str:
    return posixpath.join(folder, name) if is_url(folder) else os.path.join(folder, name)


def is_plain_name(name: Any) -> bool:
    """Whether `name` stays within the folder that it is joined to. In a URL, `::` chains file systems."""
    return (
        isinstance(name, str)
        and name == os.path.basename(name)
        and name != ".."
        and not any(mark in name for mark in ("\0", "::"))
    )


def open_folder(path: Any) -> Folder:
    """The folder at a path or an fsspec URL. It need not exist."""
    path = os.fsdecode(path)
    if not is_url(path):
        return LocalFolder(path)
    from fsspec.core import url_to_fs
    from fsspec.implementations.local import LocalFileSystem

    try:
        # Other processes write here too, so a remembered listing would be wrong.
        system, root = url_to_fs(path, use_listings_cache=False)
    except ImportError as error:
        remedy = "Install rayflow's extra `s3` or `gcs`, or the fsspec package for this kind of URL."
        raise errors.FailedPreconditionError(None, None, f"Cannot open {path}: {error}. {remedy}") from error
    return LocalFolder(root) if isinstance(system, LocalFileSystem) else RemoteFolder(path, system, root)


class Folder:
    """Files by name. Its methods raise the classes of `rayflow.errors`, with the file's path."""

    def __init__(self, path: str, address: str) -> None:
        self.path = path
        # The same for every spelling of the path, and good in any process and working directory.
        self.address = address

    def path_of(self, name: str) -> str:
        return join(self.path, name)

    def info(self, name: str) -> FileInfo | None:
        """A file's size and time, or None if it is not there."""
        try:
            return self._attempt("find", name, lambda: self._info(name))
        except MissingFileError:
            return None

    def files(self) -> dict[str, FileInfo]:
        """Every file, by name."""
        try:
            return self._attempt("list", "", self._files)
        except MissingFileError:
            return {}

    def read_whole(self, name: str, limit: int) -> bytes:
        """One version of a file that `replace` writes. It is refused unread if it has over `limit` bytes."""

        def read() -> bytes:
            size = self._info(name).size
            if size > limit:
                raise damaged(self.path_of(name), f"it has {size:,} bytes, and the limit is {limit:,}")
            return self._read_whole(name, limit)

        return self._attempt("read", name, read)

    def read(self, name: str, use: Callable[[BinaryIO], _T]) -> _T:
        """What `use` makes of an open file. After a passing error it is called again."""

        def read() -> _T:
            with self._open(name) as file:
                return use(file)

        return self._attempt("read", name, read)

    def write(self, name: str, parts: Iterable[memoryview]) -> None:
        """Write and sync a file that nothing refers to yet. `parts` may be iterated more than once."""
        self._attempt("write", name, lambda: self._write(name, parts))

    def replace(self, name: str, content: bytes, check: Callable[[], None] = lambda: None) -> None:
        """Give a small file new content, all at once. `check` may raise before each try."""

        def replace() -> None:
            check()
            self._replace(name, content)

        self._attempt("write", name, replace)

    def remove(self, name: str) -> None:
        """Delete a file, if it is there."""
        with contextlib.suppress(MissingFileError):
            self._attempt("delete", name, lambda: self._remove(name))

    def create(self) -> None:
        """Make the folder if need be, and those above it."""

    def is_directory(self) -> bool:
        raise NotImplementedError

    def _attempt(self, verb: str, name: str, action: Callable[[], _T]) -> _T:
        delays = iter(RETRY_DELAYS)
        while True:
            try:
                return action()
            except errors.OpError:
                raise
            except Exception as error:
                passing = self._is_passing(error)
                if passing and (delay := next(delays, None)) is not None:
                    time.sleep(delay)
                elif passing or isinstance(error, OSError):
                    raise translated(error, f"Cannot {verb} {self.path_of(name)}") from error
                else:
                    raise

    def _is_passing(self, error: Exception) -> bool:
        raise NotImplementedError

    def _info(self, name: str) -> FileInfo:
        raise NotImplementedError

    def _files(self) -> dict[str, FileInfo]:
        raise NotImplementedError

    def _open(self, name: str) -> BinaryIO:
        raise NotImplementedError

    def _read_whole(self, name: str, limit: int) -> bytes:
        raise NotImplementedError

    def _write(self, name: str, parts: Iterable[memoryview]) -> None:
        raise NotImplementedError

    def _replace(self, name: str, content: bytes) -> None:
        raise NotImplementedError

    def _remove(self, name: str) -> None:
        raise NotImplementedError


def translated(error: Exception, failure: str) -> errors.OpError:
    """TF1's error for one of the storage's, with a remedy."""
    code = getattr(error, "errno", None)
    kind: type[errors.OpError]
    if isinstance(error, (FileNotFoundError, NotADirectoryError)):
        kind, remedy = MissingFileError, "Check the path, and that every file of the checkpoint was copied."
    elif isinstance(error, PermissionError) or code == errno.EROFS:
        kind, remedy = errors.PermissionDeniedError, "Get access to the folder, or use another."
    elif code in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG):
        kind, remedy = errors.ResourceExhaustedError, "Free some space, or use another folder."
    else:
        kind, remedy = errors.UnavailableError, "Check the path and the storage behind it, then try again."
    cause = "it does not exist" if kind is MissingFileError else getattr(error, "strerror", None) or error
    return kind(None, None, f"{failure}: {str(cause).rstrip('.')}. {remedy}")


class LocalFolder(Folder):
    """A directory. A file is replaced by renaming a synced one over it."""

    def __init__(self, path: str) -> None:
        super().__init__(path, os.path.realpath(path))

    def create(self) -> None:
        if not self.is_directory():
            self._attempt("make", "", lambda: os.makedirs(self.address, exist_ok=True))
            _sync_directory(os.path.dirname(self.address))

    def is_directory(self) -> bool:
        return os.path.isdir(self.address)

    def _at(self, name: str) -> str:
        return os.path.join(self.address, name)

    def _is_passing(self, error: Exception) -> bool:
        # Windows refuses to replace or delete a file while anyone has it open.
        return sys.platform == "win32" and isinstance(error, PermissionError)

    def _info(self, name: str) -> FileInfo:
        status = os.stat(self._at(name))
        if not stat.S_ISREG(status.st_mode):  # A folder, or a pipe whose reader would wait for ever.
            raise FileNotFoundError(name)
        return FileInfo(status.st_size, status.st_mtime)

    def _files(self) -> dict[str, FileInfo]:
        with os.scandir(self.address) as entries:
            names = [entry.name for entry in entries if entry.is_file()]
        return {name: info for name in names if (info := self.info(name))}

    def _open(self, name: str) -> BinaryIO:
        return open(self._at(name), "rb")

    def _read_whole(self, name: str, limit: int) -> bytes:
        with self._open(name) as file:
            return file.read(min(os.fstat(file.fileno()).st_size, limit))

    def _write(self, name: str, parts: Iterable[memoryview]) -> None:
        _write_synced(self._at(name), parts)
        _sync_directory(self.address)

    def _replace(self, name: str, content: bytes) -> None:
        draft = self._at(f"{name}-{secrets.token_hex(8)}{DRAFT_SUFFIX}")
        try:
            _write_synced(draft, [memoryview(content)])
            os.replace(draft, self._at(name))
        except BaseException:
            with contextlib.suppress(OSError):
                os.remove(draft)
            raise
        _sync_directory(self.address)

    def _remove(self, name: str) -> None:
        os.remove(self._at(name))


def _write_synced(path: str, parts: Iterable[memoryview]) -> None:
    with open(path, "wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
        if sys.platform == "darwin":
            import fcntl

            # There, fsync leaves the data in the drive's cache. Not every file system offers more.
            with contextlib.suppress(OSError):
                fcntl.fcntl(file, fcntl.F_FULLFSYNC)


def _sync_directory(path: str) -> None:
    """Make new names last through a power cut. Windows, and some mounted stores, cannot sync a directory."""
    with contextlib.suppress(OSError):
        descriptor = os.open(path, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


class RemoteFolder(Folder):
    """A prefix in an object store. There is no rename, but an object appears whole or not at all."""

    def __init__(self, url: str, system: Any, root: str) -> None:
        super().__init__(url, url if url.endswith("://") else url.rstrip("/"))
        self._system = system
        self._root = root

    def is_directory(self) -> bool:
        return bool(self.files())

    def _at(self, name: str) -> str:
        return posixpath.join(self._root, name)

    def _is_passing(self, error: Exception) -> bool:
        # Each store's client has its own classes for a lost connection, so it is the lasting errors that are listed.
        return not isinstance(error, (FileNotFoundError, PermissionError, ValueError, TypeError, MemoryError))

    def _described(self, details: dict[str, Any]) -> FileInfo:
        # S3 and GCS give the time in a listing. A file whose age cannot be told counts as new.
        modified = details.get("LastModified") or details.get("mtime")
        try:
            modified = modified if isinstance(modified, datetime) else self._system.modified(details["name"])
        except NotImplementedError:
            modified = datetime.now()
        return FileInfo(details["size"], modified.timestamp())

    def _info(self, name: str) -> FileInfo:
        details = self._system.info(self._at(name))
        if details["type"] != "file":
            raise FileNotFoundError(name)
        return self._described(details)

    def _files(self) -> dict[str, FileInfo]:
        found = {}
        for details in self._system.ls(self._root, detail=True):
            if details["type"] == "file":
                with contextlib.suppress(FileNotFoundError):
                    found[posixpath.basename(details["name"])] = self._described(details)
        return found

    def _open(self, name: str) -> BinaryIO:
        return self._system.open(self._at(name), "rb", block_size=_READ_AHEAD_BYTES)

    def _read_whole(self, name: str, limit: int) -> bytes:
        return self._system.cat_file(self._at(name))

    def _write(self, name: str, parts: Iterable[memoryview]) -> None:
        with self._system.open(self._at(name), "wb") as file:
            for part in parts:
                # The client copies what it is given into its buffer.
                for start in range(0, len(part), _UPLOAD_BYTES):
                    file.write(part[start : start + _UPLOAD_BYTES])

    def _replace(self, name: str, content: bytes) -> None:
        self._system.pipe_file(self._at(name), content)

    def _remove(self, name: str) -> None:
        self._system.rm_file(self._at(name))
