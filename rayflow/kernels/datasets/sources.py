"""The datasets that start a pipeline: tensors, ranges, files and generators."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from rayflow.errors import DataLossError, OpError
from rayflow.kernels import records
from rayflow.kernels.datasets.blocks import MAX_BLOCK_ROWS, Block, Tree, block_of, read_only, rows_of, rows_that_fit
from rayflow.kernels.datasets.stages import Context, Dataset, Stage, integer
from rayflow.kernels.registry import Array, kernel


class _Slices(Stage):
    saved = ("position",)

    def __init__(self, context: Context, block: Block, max_rows: int) -> None:
        self._context, self._block, self._max_rows = context, block, max_rows
        self.position = 0

    def next(self, limit: int) -> Block | None:
        self._context.check_wanted()
        start = self.position
        self.position = min(start + min(limit, self._max_rows), len(self._block[0]))
        return rows_of(self._block, slice(start, self.position)) if self.position > start else None


@kernel("TensorSliceDataset")
def tensor_slices(*components: Array) -> Dataset:
    if len({component.shape[:1] for component in components}) != 1 or not components[0].ndim:
        shapes = [component.shape for component in components]
        raise ValueError(f"from_tensor_slices needs tensors with one size for their first axis, but got {shapes}.")
    block = read_only(list(components))
    max_rows = rows_that_fit(block)
    return lambda context: _Slices(context, block, max_rows)


@kernel("TensorDataset")
def tensors(*components: Array) -> Dataset:
    return tensor_slices(*block_of(components))


@kernel("MatchingFilesDataset")
def matching_files(patterns: Array) -> Dataset:
    listed = np.ravel(patterns).tolist()
    paths = sorted(path for pattern in listed for path in records.matching_files(pattern))
    if not paths:
        raise ValueError(f"No files matched the pattern {', '.join(map(os.fsdecode, listed))}. Check the path.")
    return tensor_slices(np.array(paths, object))


class _Range(Stage):
    saved = ("position",)

    def __init__(self, context: Context, numbers: range, dtype: Any) -> None:
        self._context, self._numbers, self._dtype = context, numbers, dtype
        self.position = 0

    def next(self, limit: int) -> Block | None:
        self._context.check_wanted()
        numbers = self._numbers[self.position : self.position + min(limit, MAX_BLOCK_ROWS)]
        self.position += len(numbers)
        return [np.fromiter(numbers, np.int64).astype(self._dtype, copy=False)] if numbers else None


@kernel("RangeDataset")
def number_range(start: Array, stop: Array, step: Array, *, output_type: Any) -> Dataset:
    if integer("step", step) == 0:
        raise ValueError("The step of Dataset.range must not be 0.")
    numbers = range(integer("start", start), integer("stop", stop), int(step))
    return lambda context: _Range(context, numbers, output_type)


class _Records(Stage):
    saved = ("file_index",)

    def __init__(self, context: Context, paths: Sequence[bytes], file_format: records.Format) -> None:
        self._context, self._paths, self._format = context, paths, file_format
        self._file: records.RecordFile | None = None
        self.file_index = 0

    def next(self, limit: int) -> Block | None:
        self._context.check_wanted()
        while self.file_index < len(self._paths):
            self._file = self._file or records.RecordFile(self._paths[self.file_index], self._format)
            try:
                found = self._file.read(min(limit, MAX_BLOCK_ROWS))
            except DataLossError:
                self._next_file()
                raise
            if found:
                return [np.array(found, object)]
            self._next_file()
        return None

    def _next_file(self) -> None:
        self.close()
        self._file = None
        self.file_index += 1

    def save(self) -> Tree:
        return super().save() | ({"place": np.array(self._file.position, np.int64)} if self._file else {})

    def load(self, tree: Tree) -> None:
        super().load(tree)
        if "place" in tree:
            self._file = records.RecordFile(self._paths[self.file_index], self._format, tree["place"])

    def close(self) -> None:
        if self._file is not None:
            self._file.close()


def _record_dataset(filenames: Array, file_format: records.Format) -> Dataset:
    paths = filenames.ravel().tolist()
    return lambda context: _Records(context, paths, file_format)


@kernel("TextLineDataset")
def text_lines(filenames: Array, compression: Array) -> Dataset:
    return _record_dataset(filenames, records.TextLines(compression=records.check_compression(compression.item())))


@kernel("TFRecordDataset")
def tfrecords(filenames: Array, compression: Array) -> Dataset:
    return _record_dataset(filenames, records.TFRecords(records.check_compression(compression.item())))


@kernel("FixedLengthRecordDatasetV2")
def fixed_length_records(filenames: Array, header: Array, record: Array, footer: Array, compression: Array) -> Dataset:
    sizes = integer("record_bytes", record), integer("header_bytes", header), integer("footer_bytes", footer)
    compression = records.check_compression(compression.item())
    return _record_dataset(filenames, records.FixedLengthRecords(*sizes, compression=compression, exact=True))


class _Generated(Stage):
    """Asks the driver for each element by its position, so that the position is all the state there is here."""

    saved = ("position", "ended")

    def __init__(self, context: Context, generator: Any, args: Sequence[Array]) -> None:
        self._context, self._generator, self._args = context, generator, args
        self._pass = f"{context.iterator_name} {context.device.seed} {context.pass_id}"
        self.position = self.ended = 0

    def next(self, limit: int) -> Block | None:
        self._context.check_wanted()
        if self.ended:
            return None
        self.position += 1
        element = self._ask_driver(self.position - 1, *self._args).result()
        self.ended = element is None
        return None if element is None else block_of(element)

    def _ask_driver(self, position: int | None, *args: Array) -> Any:
        return self._context.device.call_driver(self._generator, self._pass, position, *args)

    def close(self) -> None:
        if self.position and not self.ended and not self._context.superseded.is_set():
            with suppress(OpError):  # The session may be closing.
                self._ask_driver(None)


@kernel("GeneratorDataset")
def generated(*args: Array, generator: Any) -> Dataset:
    return lambda context: _Generated(context, generator, args)
