"""`tf.python_io`: writing and reading TFRecord files without a session."""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import Any, Self

from rayflow import errors
from rayflow.kernels.records import RecordFile, TFRecords, open_file
from rayflow.kernels.records.files import WINDOW_FLAGS, Path
from rayflow.kernels.records.options import TFRecordCompressionType, TFRecordOptions
from rayflow.kernels.records.tfrecords import framed

__all__ = ["TFRecordCompressionType", "TFRecordOptions", "TFRecordWriter", "tf_record_iterator"]


@contextmanager
def _as_op_errors() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        kind = errors.NotFoundError if isinstance(error, FileNotFoundError) else errors.UnknownError
        raise kind(None, None, str(error)) from error


def tf_record_iterator(path: Path, options: Any = None) -> Iterator[bytes]:
    """The records of a TFRecord file. If it is damaged, a DataLossError follows the good ones."""
    file = RecordFile(path, TFRecords(TFRecordOptions.get_compression_type_string(options)))
    with _as_op_errors(), closing(file):
        yield from file


class TFRecordWriter:
    """Writes a TFRecord file, which is complete once `close` is called or the `with` block ends."""

    def __init__(self, path: Path, options: Any = None) -> None:
        self._file = None
        options = options if isinstance(options, TFRecordOptions) else TFRecordOptions(options)
        self._path = os.fsdecode(path)
        self._compressor = _compressor(options)
        self._flush_mode = options.flush_mode or zlib.Z_NO_FLUSH
        with _as_op_errors():
            self._file = open_file(path, "wb")

    def write(self, record: bytes | str) -> None:
        """Append a record."""
        data = framed(record.encode() if isinstance(record, str) else bytes(memoryview(record)))
        if self._compressor and self._file:
            data = self._compressor.compress(data) + self._compressor.flush(self._flush_mode)
        with _as_op_errors():
            self._open_file().write(data)

    def flush(self) -> None:
        """Hand the records so far to the file system."""
        file = self._open_file()
        with _as_op_errors():
            if self._compressor:
                file.write(self._compressor.flush(zlib.Z_SYNC_FLUSH))
            file.flush()

    def close(self) -> None:
        """Finish the file."""
        file, self._file = self._file, None
        if file is not None:
            with _as_op_errors(), file:
                if self._compressor:
                    file.write(self._compressor.flush())

    def _open_file(self) -> Any:
        if self._file is None:
            raise errors.FailedPreconditionError(None, None, f"The writer of {self._path} is closed.")
        return self._file

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    # Many TF1 programs never close their writer.
    __del__ = close


def _compressor(options: TFRecordOptions) -> Any:
    kind = TFRecordOptions.get_compression_type_string(options)
    if not kind:
        return None
    settings = {
        "level": options.compression_level,
        "method": options.compression_method,
        # zlib keeps the wrapper in the bits above the window's size.
        "wbits": (options.window_bits or zlib.MAX_WBITS) % 16 + WINDOW_FLAGS[kind],
        "memLevel": options.mem_level,
        "strategy": options.compression_strategy,
    }
    return zlib.compressobj(**{key: value for key, value in settings.items() if value is not None})  # type: ignore[arg-type]
