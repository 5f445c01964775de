"""The datasets of the records in files."""

from __future__ import annotations

from typing import Any

from rayflow.data.arguments import paths, scalar
from rayflow.data.building import Recipe
from rayflow.data.dataset import Dataset
from rayflow.data.structure import Component
from rayflow.graph import dtypes
from rayflow.graph.tensors import Tensor
from rayflow.ops import array


class _RecordDataset(Dataset):
    """Files are read in blocks of a fixed size, so `buffer_size` changes nothing."""

    def __init__(
        self, op_type: str, filenames: Any, sizes: list[Tensor], compression: Any, parallel_reads: Any, name: str | None
    ) -> None:
        options = [*sizes, scalar("compression_type", "" if compression is None else compression, dtypes.string)]

        def records_of(files: Tensor) -> Dataset:
            return Dataset(Recipe(op_type, [files, *options], name), Component(dtypes.string, ()))

        if not isinstance(filenames, Dataset) and parallel_reads is None:
            records = records_of(paths("filenames", filenames))
        else:
            if not isinstance(filenames, Dataset):
                filenames = Dataset.from_tensor_slices(array.reshape(paths("filenames", filenames), [-1]))
            if filenames.output_types is not dtypes.string:
                raise TypeError(f"A dataset of file names has one string for each element, and this is {filenames}.")
            if parallel_reads is None:
                records = filenames.flat_map(records_of)
            else:
                records = filenames.interleave(records_of, parallel_reads, num_parallel_calls=parallel_reads)
        super().__init__(records._recipe, records._structure)


class TextLineDataset(_RecordDataset):
    """The lines of files, without their line ends. With `num_parallel_reads`, so many files take turns."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__("TextLineDataset", filenames, [], compression_type, num_parallel_reads, name)


class TFRecordDataset(_RecordDataset):
    """The records of TFRecord files. With `num_parallel_reads`, so many files take turns."""

    def __init__(
        self,
        filenames: Any,
        compression_type: Any = None,
        buffer_size: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        super().__init__("TFRecordDataset", filenames, [], compression_type, num_parallel_reads, name)


class FixedLengthRecordDataset(_RecordDataset):
    """The records of `record_bytes` each that files hold between a header and a footer."""

    def __init__(
        self,
        filenames: Any,
        record_bytes: Any,
        header_bytes: Any = None,
        footer_bytes: Any = None,
        buffer_size: Any = None,
        compression_type: Any = None,
        num_parallel_reads: Any = None,
        name: str | None = None,
    ) -> None:
        given = {"header_bytes": header_bytes, "record_bytes": record_bytes, "footer_bytes": footer_bytes}
        sizes = [scalar(key, 0 if size is None else size) for key, size in given.items()]
        super().__init__("FixedLengthRecordDatasetV2", filenames, sizes, compression_type, num_parallel_reads, name)
