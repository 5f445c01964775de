"""Readers on a device, and their kernels."""

from __future__ import annotations

import itertools
import json
import os
from typing import Any

import numpy as np

from rayflow.kernels import records
from rayflow.kernels.queues.locks import BackoffLock
from rayflow.kernels.queues.state import QueueState, Waiting, wake
from rayflow.kernels.records import Format, RecordFile
from rayflow.kernels.records.files import check_local
from rayflow.kernels.records.formats import Blocks
from rayflow.kernels.records.tfrecords import FRAMING_BYTES
from rayflow.kernels.registry import Array, Wait, kernel
from rayflow.kernels.resources import Resource, State
from rayflow.kernels.whole_files import scalar_string

_KeysAndValues = tuple[list[bytes], list[bytes]]


class Reader(Resource):
    """Gives the records of the files that a queue names, one file after another. A key is `path:number`."""

    first_number = 0
    # A file is completed by its first record, and not by the read that finds its end.
    has_one_record = False

    def __init__(self, format: Format) -> None:
        self._format = format
        self._lock = BackoffLock()
        self._file: RecordFile | None = None
        self._name = b""
        self._bytes_read = 0  # In the records of this file so far.
        self.records_produced = 0
        self.files_completed = 0
        # While one op waits for a file's name, these are the others, which wait for it.
        self._followers: list[Wait] | None = None

    def read(self, queue: QueueState, limit: int, local_only: bool) -> Waiting[_KeysAndValues]:
        """From 1 to `limit` records, all of one file, with their keys."""
        while True:
            wait = None
            with self._lock:
                if self._file is not None:
                    keys, values = self._take(self._file, limit)
                    if values:
                        return keys, values
                if self._followers is None:
                    self._followers = []
                else:
                    wait = Wait(lambda: f"waits for a file's name from {queue.describe()}")
                    self._followers.append(wait)
            if wait is None:
                yield from self._open_next(queue, local_only)
            else:
                yield wait

    def _open_next(self, queue: QueueState, local_only: bool) -> Waiting[None]:
        name = None
        try:
            if queue.elements.dtypes != [object]:
                raise ValueError(f"A reader needs a queue of strings, and {queue.elements.queue} is not one.")
            taken = scalar_string(queue.elements.to_element((yield from queue.dequeue(1)))[0], "A file's name")
            if local_only:
                check_local(taken)
            name = taken
        finally:
            with self._lock:
                if name is not None:
                    self._open(name)
                followers, self._followers = self._followers or [], None
            wake(followers)

    def _open(self, name: bytes, position: Any = None, bytes_read: int = 0) -> None:
        self._drop_file()
        self._file, self._name, self._bytes_read = RecordFile(name, self._format, position), name, bytes_read

    def _drop_file(self) -> None:
        if self._file is not None:
            self._file.close()
            self._file = None

    def _take(self, file: RecordFile, limit: int) -> _KeysAndValues:
        values: list[bytes] = []
        first, ended = file.count, False
        try:
            while len(values) < limit and not ended:
                block = file.read(limit - len(values))
                values += block
                ended = not block
        except Exception as error:
            # After some records the error is left for the next read, which meets it again. That read is the file's
            # last, unless its storage failed in mid-file, which may pass.
            if not values:
                if not (isinstance(error, OSError) and self._bytes_read):
                    self._drop_file()
                raise
        keys = self._keys(first, values)
        self._bytes_read += sum(map(len, values))
        self.records_produced += len(values)
        if ended or self.has_one_record:
            self._drop_file()
            self.files_completed += 1
        return keys, values

    def _keys(self, first: int, values: list[bytes]) -> list[bytes]:
        first += self.first_number
        return [b"%b:%d" % (self._name, number) for number in range(first, first + len(values))]

    def reset(self) -> None:
        """Forget the current file and the counts."""
        with self._lock:
            self._drop_file()
            self.records_produced = self.files_completed = 0

    def snapshot(self) -> State:
        with self._lock:
            counts = [self.records_produced, self.files_completed, self._bytes_read]
            return {
                "counts": np.array(counts, np.int64),
                "file": np.array([] if self._file is None else [self._name], object),
                "position": np.array([] if self._file is None else self._file.position, np.int64),
            }

    def restore(self, state: State) -> None:
        with self._lock:
            self._drop_file()
            self.records_produced, self.files_completed, bytes_read = state["counts"].tolist()
            for name in state["file"]:
                self._open(name, state["position"], bytes_read)

    def close(self) -> None:
        with self._lock:
            if self._file is not None:
                self._file.close()


@kernel("TextLineReaderV2")
class TextLineReader(Reader):
    """A key holds the number of the line."""

    first_number = 1

    def __init__(self, *, skip_header_lines: int) -> None:
        super().__init__(records.TextLines(skip_header_lines))


@kernel("FixedLengthRecordReaderV2")
def fixed_length_reader(
    *, record_bytes: int, header_bytes: int, footer_bytes: int, hop_bytes: int, encoding: str
) -> Reader:
    return Reader(records.FixedLengthRecords(record_bytes, header_bytes, footer_bytes, hop_bytes, encoding))


@kernel("TFRecordReaderV2")
class TFRecordReader(Reader):
    """A key holds the offset of the record."""

    def __init__(self, *, compression_type: str) -> None:
        super().__init__(records.TFRecords(compression_type))

    def _keys(self, first: int, values: list[bytes]) -> list[bytes]:
        start = self._bytes_read + first * FRAMING_BYTES
        offsets = itertools.accumulate((len(value) + FRAMING_BYTES for value in values), initial=start)
        return [b"%b:%d" % (self._name, offset) for offset in offsets][:-1]


class OneRecordReader(Reader):
    """Gives one record for each name, which is its key."""

    has_one_record = True

    def _keys(self, first: int, values: list[bytes]) -> list[bytes]:
        return [self._name] * len(values)


class _NameAlone(Format):
    def blocks(self, path: str, offset: int) -> Blocks:
        yield [os.fsencode(path)], 1


kernel("WholeFileReaderV2")(lambda: OneRecordReader(records.WholeFile()))
kernel("IdentityReaderV2")(lambda: OneRecordReader(_NameAlone()))


@kernel("ReaderReadV2", many=True)
def read(reader: Reader, queue: QueueState, *, local_only: bool) -> Waiting[list[Array]]:
    keys, values = yield from reader.read(queue, 1, local_only)
    return [np.array(keys[0], object), np.array(values[0], object)]


@kernel("ReaderReadUpToV2", many=True)
def read_up_to(reader: Reader, queue: QueueState, num_records: Array, *, local_only: bool) -> Waiting[list[Array]]:
    keys, values = (yield from reader.read(queue, int(num_records), local_only)) if num_records > 0 else ([], [])
    return [np.array(keys, object), np.array(values, object)]


kernel("ReaderResetV2")(Reader.reset)
kernel("ReaderNumRecordsProducedV2")(lambda reader: np.int64(reader.records_produced))
kernel("ReaderNumWorkUnitsCompletedV2")(lambda reader: np.int64(reader.files_completed))


@kernel("ReaderSerializeStateV2")
def serialize_state(reader: Reader) -> bytes:
    state = {key: value.tolist() for key, value in reader.snapshot().items()}
    return json.dumps(state, default=bytes.hex).encode()


@kernel("ReaderRestoreStateV2")
def restore_state(reader: Reader, serialized: Array) -> None:
    try:
        saved = json.loads(scalar_string(serialized, "The state"))
        names = np.array([bytes.fromhex(name) for name in saved["file"]], object)
        counts = np.array(saved["counts"], np.int64).reshape(3)
        position = np.array(saved["position"], np.int64).reshape(3 * len(names))
    except (ValueError, KeyError, TypeError):
        raise ValueError("Could not parse the reader's state. Give it a value of serialize_state().") from None
    reader.restore({"counts": counts, "file": names, "position": position})
