"""Readers, which turn a queue of file names into records on its device."""

from __future__ import annotations

from typing import Any, NamedTuple

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import Effect, OutputSpec, define_op
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.kernels.records import check_compression
from rayflow.kernels.records.options import TFRecordOptions
from rayflow.ops.build import make, make_op, make_resource
from rayflow.queues.queues import define_handle, scalar

__all__ = [
    "FixedLengthRecordReader",
    "IdentityReader",
    "ReaderBase",
    "TFRecordReader",
    "TextLineReader",
    "WholeFileReader",
]


def _record(reader: Tensor, queue: Tensor, *, local_only: bool) -> list[OutputSpec]:
    return [(dtypes.string, ())] * 2


def _records(reader: Tensor, queue: Tensor, num_records: Tensor, *, local_only: bool) -> list[OutputSpec]:
    shapes.with_rank(sizes_of(num_records), 0)
    return [(dtypes.string, (None,))] * 2


define_handle(
    "FixedLengthRecordReaderV2", "IdentityReaderV2", "TFRecordReaderV2", "TextLineReaderV2", "WholeFileReaderV2"
)
define_op("ReaderReadV2", "resource resource", outputs=_record, effect=Effect.STATEFUL, blocking=True)
define_op("ReaderReadUpToV2", "resource resource int64", outputs=_records, effect=Effect.STATEFUL, blocking=True)
define_op("ReaderNumRecordsProducedV2", "resource", dtype=dtypes.int64, shape=scalar, effect=Effect.STATEFUL)
define_op("ReaderNumWorkUnitsCompletedV2", "resource", dtype=dtypes.int64, shape=scalar, effect=Effect.STATEFUL)
define_op("ReaderSerializeStateV2", "resource", dtype=dtypes.string, shape=scalar, effect=Effect.STATEFUL)
define_op("ReaderRestoreStateV2", "resource string", effect=Effect.STATEFUL)
define_op("ReaderResetV2", "resource", effect=Effect.STATEFUL)


class Record(NamedTuple):
    """What `read` gives."""

    key: Tensor
    value: Tensor


class Records(NamedTuple):
    """What `read_up_to` gives."""

    keys: Tensor
    values: Tensor


class ReaderBase:
    """Reads the files that a queue names, one after another, and keeps its place between steps."""

    def __init__(self, reader_ref: Tensor, supports_serialize: bool = False) -> None:
        self.reader_ref = reader_ref
        self.supports_serialize = supports_serialize

    def read(self, queue: Any, name: str | None = None) -> Record:
        """The next record and its key. At the end of a file it dequeues the name of the next."""
        return Record(*make_op("ReaderReadV2", self.reader_ref, _handle_of(queue), name=name, local_only=False).outputs)

    def read_up_to(self, queue: Any, num_records: Any, name: str | None = None) -> Records:
        """The next `num_records` records and their keys, or fewer at the end of a file."""
        op = make_op("ReaderReadUpToV2", self.reader_ref, _handle_of(queue), num_records, name=name, local_only=False)
        return Records(*op.outputs)

    def num_records_produced(self, name: str | None = None) -> Tensor:
        """How many records it has given."""
        return make("ReaderNumRecordsProducedV2", self.reader_ref, name=name)

    def num_work_units_completed(self, name: str | None = None) -> Tensor:
        """How many files it has read to their end."""
        return make("ReaderNumWorkUnitsCompletedV2", self.reader_ref, name=name)

    def serialize_state(self, name: str | None = None) -> Tensor:
        """Its place and its counts, as a string for `restore_state`."""
        return make("ReaderSerializeStateV2", self.reader_ref, name=name)

    def restore_state(self, state: Any, name: str | None = None) -> Operation:
        """An op that returns it to a state that `serialize_state` gave."""
        return make_op("ReaderRestoreStateV2", self.reader_ref, state, name=name)

    def reset(self, name: str | None = None) -> Operation:
        """An op that makes it forget its file and its counts."""
        return make_op("ReaderResetV2", self.reader_ref, name=name)


def _handle_of(queue: Any) -> Tensor:
    handle = getattr(queue, "queue_ref", queue)
    if not isinstance(handle, Tensor) or handle.dtype is not dtypes.resource:
        raise TypeError(f"A reader takes a queue of file names, not {queue!r}. Use tf.train.string_input_producer.")
    return handle


class TextLineReader(ReaderBase):
    """Gives the lines of text files, without their line ends. A key is `path:line_number`."""

    def __init__(self, skip_header_lines: int | None = None, name: str | None = None) -> None:
        skipped = int(skip_header_lines or 0)
        super().__init__(make_resource("TextLineReaderV2", skip_header_lines=skipped, name=name), True)


class FixedLengthRecordReader(ReaderBase):
    """Gives records of `record_bytes`, which start `hop_bytes` apart. `encoding` may be "GZIP" or "ZLIB"."""

    def __init__(
        self,
        record_bytes: int,
        header_bytes: int | None = None,
        footer_bytes: int | None = None,
        hop_bytes: int | None = None,
        name: str | None = None,
        encoding: str | None = None,
    ) -> None:
        handle = make_resource(
            "FixedLengthRecordReaderV2",
            record_bytes=int(record_bytes),
            header_bytes=int(header_bytes or 0),
            footer_bytes=int(footer_bytes or 0),
            hop_bytes=int(hop_bytes or 0),
            encoding=check_compression(encoding),
            name=name,
        )
        super().__init__(handle, True)


class TFRecordReader(ReaderBase):
    """Gives the records of TFRecord files, and verifies their checksums. A key is `path:offset`."""

    def __init__(self, name: str | None = None, options: Any = None) -> None:
        compression = TFRecordOptions.get_compression_type_string(options)
        super().__init__(make_resource("TFRecordReaderV2", compression_type=compression, name=name), True)


class WholeFileReader(ReaderBase):
    """Gives each file's name as the key and its contents as the value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(make_resource("WholeFileReaderV2", name=name), True)


class IdentityReader(ReaderBase):
    """Gives each string of the queue as both key and value."""

    def __init__(self, name: str | None = None) -> None:
        super().__init__(make_resource("IdentityReaderV2", name=name), True)
