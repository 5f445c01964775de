"""Event files: TFRecord files of `Event` protos, in a folder or an object store."""

from __future__ import annotations

import contextlib
import itertools
import logging
import os
import platform
import threading
import time
import weakref
from typing import Any, BinaryIO, Self

from rayflow import _lazy, errors
from rayflow.ckpt import storage
from rayflow.kernels.records import RecordFile, TFRecords
from rayflow.kernels.records.tfrecords import framed

_log = logging.getLogger("rayflow")

# An object is uploaded whole at each flush, so past this size the events go on in another.
PART_BYTES = 4 << 20
_file_numbers = itertools.count()


def new_event(**fields: Any) -> Any:
    """An `Event` of this moment."""
    return _lazy.load("tensorboard.compat.proto.event_pb2:Event")(wall_time=time.time(), **fields)


def _header() -> bytes:
    # From version 2 on, TensorBoard drops old points where a log says that a session has started.
    return framed(new_event(file_version="brain.Event:2").SerializeToString())


def _new_name(suffix: str) -> str:
    """TensorBoard reads a folder's files in the order of their names, which must therefore be that of their making."""
    seconds, micros = divmod(time.time_ns() // 1000, 10**6)
    return f"events.out.tfevents.{seconds}.{platform.node()}.{micros:06d}.{os.getpid()}.{next(_file_numbers)}{suffix}"


class LocalEventFile:
    """Each record goes straight to the operating system, so a kill loses none."""

    def __init__(self, folder: storage.Folder, suffix: str) -> None:
        self._path = os.path.join(folder.address, _new_name(suffix))
        self._file: BinaryIO | None = None
        self.append(b"")

    def append(self, record: bytes) -> None:
        """Add a framed record. One that fails half-way is taken out again, or it would hide all later ones."""
        end = None
        try:
            if self._file is None:
                os.makedirs(os.path.dirname(self._path), exist_ok=True)
                self._file = open(self._path, "ab")  # noqa: SIM115
            end = self._file.tell()
            self._file.write(record if end else _header() + record)
            self._file.flush()
        except OSError as error:
            self.flush()
            if end is not None:
                with contextlib.suppress(OSError):
                    os.truncate(self._path, end)
            raise storage.translated(error, f"Cannot write events to {self._path}") from error

    def flush(self) -> None:
        """Let go of the file until the next record, so that a writer that is never closed holds nothing."""
        file, self._file = self._file, None
        if file is not None:
            with contextlib.suppress(OSError):  # All that can be left is a record whose failure was reported.
                file.close()

    __del__ = flush


class RemoteEventFile:
    """An object cannot be added to, so the records gather here, and are uploaded within `flush_secs`."""

    def __init__(self, folder: storage.Folder, suffix: str, flush_secs: float) -> None:
        self._folder, self._suffix, self._flush_secs = folder, suffix, flush_secs
        self._lock = threading.RLock()
        self._timer: threading.Timer | None = None
        self._begin_part()
        self.flush()

    def _begin_part(self) -> None:
        self._name, self._content, self._uploaded = _new_name(self._suffix), bytearray(_header()), 0

    def append(self, record: bytes) -> None:
        """Add a framed record."""
        with self._lock:
            if len(self._content) > PART_BYTES:
                self.flush()
                self._begin_part()
            self._content += record
            if self._timer is None:
                self._timer = threading.Timer(self._flush_secs, self._flush_or_warn)
                self._timer.daemon = True
                self._timer.start()
                # The timer keeps this object alive, so this runs only if the program ends first.
                self._at_exit = weakref.finalize(self, self._flush_or_warn)

    def flush(self) -> None:
        """Upload what has been added."""
        with self._lock:
            if self._uploaded < len(self._content):
                self._folder.replace(self._name, bytes(self._content))
                self._uploaded = len(self._content)
            self._stop_timer()

    def _stop_timer(self) -> None:
        if self._timer is not None:
            self._timer.cancel()
            self._at_exit.detach()
            self._timer = None

    def _flush_or_warn(self) -> None:
        with self._lock:
            try:
                self.flush()
            except errors.OpError as error:
                self._stop_timer()
                _log.warning("Events could not be uploaded, and will go with the next ones. %s", error)


def open_event_file(logdir: str, suffix: str, flush_secs: float) -> LocalEventFile | RemoteEventFile:
    """A new event file in a folder or at an fsspec URL."""
    folder = storage.open_folder(logdir)
    if isinstance(folder, storage.LocalFolder):
        return LocalEventFile(folder, suffix)
    return RemoteEventFile(folder, suffix, flush_secs)


class _Events:
    def __init__(self, path: Any) -> None:
        self._file = RecordFile(path, TFRecords())

    def __iter__(self) -> Self:
        return self

    def __next__(self) -> Any:
        from google.protobuf.message import DecodeError

        path = self._file.path
        try:
            records = self._file.read(1)
        except OSError as error:
            kind = errors.NotFoundError if isinstance(error, FileNotFoundError) else errors.FailedPreconditionError
            message = f"Cannot read the events in {path}: {error.strerror or error}. Pass the path of one event file."
            raise kind(None, None, message) from error
        except errors.DataLossError as error:
            # A last record that is not whole is still being written, or its writer was killed.
            if ": the record is truncated." not in error.message:
                raise
            records = []
        if not records:
            self._file.close()
            raise StopIteration
        try:
            return new_event().FromString(records[0])
        except DecodeError:
            raise errors.DataLossError(
                None, None, f"The records in {path} are not events. Is it a data file?"
            ) from None


def summary_iterator(path: Any) -> _Events:
    """The `Event`s in an event file, up to the cut if it was cut short. Iterating again gives those added since."""
    return _Events(path)
