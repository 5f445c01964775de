"""Files of records, read a block at a time, for readers and datasets.

file = RecordFile(path, TextLines(skip_header_lines=1))
while records := file.read(100):
    ...
rest = RecordFile(path, file.format, file.position)
"""

from rayflow.kernels.records.files import check_compression, make_parent_folder, matching_files, open_file, read_file
from rayflow.kernels.records.formats import FixedLengthRecords, Format, TextLines, WholeFile
from rayflow.kernels.records.reading import Position, RecordFile
from rayflow.kernels.records.tfrecords import TFRecords

__all__ = [
    "FixedLengthRecords",
    "Format",
    "Position",
    "RecordFile",
    "TFRecords",
    "TextLines",
    "WholeFile",
    "check_compression",
    "make_parent_folder",
    "matching_files",
    "open_file",
    "read_file",
]
