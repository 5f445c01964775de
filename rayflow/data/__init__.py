"""`tf.data`: input pipelines that run on a device."""

from rayflow.data import experimental
from rayflow.data.dataset import Dataset, make_initializable_iterator, make_one_shot_iterator
from rayflow.data.experimental import AUTOTUNE
from rayflow.data.files import FixedLengthRecordDataset, TextLineDataset, TFRecordDataset
from rayflow.data.iterator import Iterator
from rayflow.data.options import Options
from rayflow.data.structure import get_output_classes, get_output_shapes, get_output_types

__all__ = [
    "AUTOTUNE",
    "Dataset",
    "FixedLengthRecordDataset",
    "Iterator",
    "Options",
    "TFRecordDataset",
    "TextLineDataset",
    "experimental",
    "get_output_classes",
    "get_output_shapes",
    "get_output_types",
    "make_initializable_iterator",
    "make_one_shot_iterator",
]
