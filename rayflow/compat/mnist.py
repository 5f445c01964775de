"""The MNIST tutorial's `input_data`: the four files of digits, and batches of them."""

from __future__ import annotations

import gzip
import math
import os
import shutil
import struct
import urllib.request
import zlib
from typing import IO, Any, NamedTuple

import numpy as np

from rayflow.compat import gfile
from rayflow.graph import dtypes

__all__ = [
    "DEFAULT_SOURCE_URL",
    "SOURCE_URL",
    "DataSet",
    "Datasets",
    "dense_to_one_hot",
    "extract_images",
    "extract_labels",
    "load_mnist",
    "maybe_download",
    "read_data_sets",
]

DEFAULT_SOURCE_URL = SOURCE_URL = "https://storage.googleapis.com/cvdf-datasets/mnist/"
_IMAGES, _LABELS = 2051, 2049  # What such a file starts with. The last byte is its rank.
_MAX_BYTES = 1 << 32
_FAKE_EXAMPLES = 10_000


class Datasets(NamedTuple):
    """The three parts of a data set."""

    train: Any
    validation: Any
    test: Any


def maybe_download(filename: str, work_directory: Any, source_url: str) -> str:
    """The path of a file in a folder. If it is not there, it is first fetched from `source_url`."""
    path = gfile.join(work_directory, filename)
    if gfile.exists(path):
        return path
    gfile.makedirs(work_directory)
    partial = f"{path}.part{os.getpid()}"
    try:
        with urllib.request.urlopen(source_url, timeout=60) as response, gfile.GFile(partial, "wb") as file:
            shutil.copyfileobj(response, file)
            if getattr(response, "length", None):
                raise OSError("the connection closed early")
        gfile.rename(partial, path, overwrite=True)
    except OSError as error:
        raise OSError(f"Could not download {source_url} ({error}). Fetch it yourself, and save it as {path}.") from None
    finally:
        if gfile.exists(partial):
            gfile.remove(partial)
    print("Downloaded", filename)
    return path


def _read_idx(file: IO[bytes], magic: int) -> np.ndarray:
    """The array in a file of MNIST's format. Browsers unpack such files but keep their names, so it may be either."""
    name = getattr(file, "name", "The file")
    compressed = file.read(2) == b"\x1f\x8b"
    file.seek(0)
    stream: Any = gzip.GzipFile(fileobj=file, mode="rb") if compressed else file
    rank = magic & 0xFF
    try:
        found, *sizes = struct.unpack(f">{rank + 1}I", stream.read(4 * rank + 4))
        if found != magic or math.prod(sizes) > _MAX_BYTES:
            raise ValueError(f"it starts with {found} and the sizes {sizes}")
        data = bytearray()
        while len(data) <= math.prod(sizes) and (piece := stream.read(1 << 20)):
            data += piece
        return np.frombuffer(data, np.uint8).reshape(sizes)
    except (EOFError, OSError, ValueError, struct.error, zlib.error) as error:
        kind = "images" if magic == _IMAGES else "labels"
        raise ValueError(
            f"{name} is damaged, or is not MNIST's {kind}: {error}. Delete it, and fetch it again."
        ) from None


def extract_images(f: IO[bytes]) -> np.ndarray:
    """An open file's images, as uint8 of shape [count, rows, columns, 1]."""
    return _read_idx(f, _IMAGES)[..., None]


def dense_to_one_hot(labels_dense: np.ndarray, num_classes: int) -> np.ndarray:
    """A row of float64 for each label, with 1 in its column."""
    return np.eye(num_classes)[labels_dense.ravel()]


def extract_labels(f: IO[bytes], one_hot: bool = False, num_classes: int = 10) -> np.ndarray:
    """An open file's labels."""
    labels = _read_idx(f, _LABELS)
    return dense_to_one_hot(labels, num_classes) if one_hot else labels


class DataSet:
    """Images and labels, to be read in batches. With `dtype=tf.float32`, pixels are scaled into [0, 1]."""

    def __init__(
        self,
        images: Any,
        labels: Any,
        fake_data: bool = False,
        one_hot: bool = False,
        dtype: Any = dtypes.float32,
        reshape: bool = True,
        seed: int | None = None,
    ) -> None:
        dtype = dtypes.as_dtype(dtype)
        if dtype not in (dtypes.uint8, dtypes.float32):
            raise TypeError(f"Images are tf.uint8 or tf.float32, not {dtype!r}.")
        if not fake_data:
            if len(images) != len(labels):
                raise ValueError(f"There are {len(images)} images but {len(labels)} labels.")
            images = images.reshape(len(images), math.prod(images.shape[1:])) if reshape else images
            images = images.astype(np.float32) * np.float32(1 / 255) if dtype is dtypes.float32 else images
        if seed is not None:
            np.random.seed(seed)  # Batches are shuffled by NumPy's global generator, so a program's own seed holds too.
        self.one_hot = one_hot
        # Programs replace these attributes, by TF1's names.
        self._images, self._labels = images, labels
        self._num_examples = _FAKE_EXAMPLES if fake_data else len(images)
        self._epochs_completed = self._index_in_epoch = 0

    images = property(lambda self: self._images)
    labels = property(lambda self: self._labels)
    num_examples = property(lambda self: self._num_examples)
    epochs_completed = property(lambda self: self._epochs_completed)

    def _shuffle(self) -> None:
        order = np.random.permutation(self._num_examples)
        self._images, self._labels = self._images[order], self._labels[order]

    def next_batch(self, batch_size: int, fake_data: bool = False, shuffle: bool = True) -> tuple[Any, Any]:
        """The next images and labels. A batch may span two epochs, each of which has its own order."""
        if fake_data:
            return [[1] * 784] * batch_size, [[1] + [0] * 9 if self.one_hot else 0] * batch_size
        if not self._num_examples:
            raise ValueError("This part of the data set has no examples.")
        if shuffle and not self._epochs_completed and not self._index_in_epoch:
            self._shuffle()
        images, labels = [], []
        while True:
            rows = slice(self._index_in_epoch, min(self._index_in_epoch + batch_size, self._num_examples))
            images.append(self._images[rows])
            labels.append(self._labels[rows])
            self._index_in_epoch = rows.stop
            batch_size -= rows.stop - rows.start
            if not batch_size:
                return np.concatenate(images), np.concatenate(labels)
            self._epochs_completed += 1
            self._index_in_epoch = 0
            if shuffle:
                self._shuffle()


def read_data_sets(
    train_dir: Any,
    fake_data: bool = False,
    one_hot: bool = False,
    dtype: Any = dtypes.float32,
    reshape: bool = True,
    validation_size: int = 5000,
    seed: int | None = None,
    source_url: str | None = DEFAULT_SOURCE_URL,
) -> Datasets:
    """MNIST from the files in a folder, which are downloaded if they are not there."""
    if fake_data:
        return Datasets(*(DataSet([], [], True, one_hot, dtype, seed=seed) for _ in Datasets._fields))

    def opened(name: str) -> Any:
        path = gfile.join(train_dir, name)
        if not gfile.exists(path) or gfile.isdir(path):
            path = maybe_download(f"{name}.gz", train_dir, f"{source_url or DEFAULT_SOURCE_URL}{name}.gz")
        return gfile.GFile(path, "rb")

    def part(prefix: str) -> tuple[np.ndarray, np.ndarray]:
        with opened(f"{prefix}-images-idx3-ubyte") as images, opened(f"{prefix}-labels-idx1-ubyte") as labels:
            return extract_images(images), extract_labels(labels, one_hot)

    (images, labels), test = part("train"), part("t10k")
    if not 0 <= validation_size <= len(images):
        raise ValueError(f"validation_size must be between 0 and {len(images)}, not {validation_size}.")
    train = images[validation_size:], labels[validation_size:]
    validation = images[:validation_size], labels[:validation_size]
    return Datasets(*(DataSet(*pair, False, one_hot, dtype, reshape, seed) for pair in (train, validation, test)))


def load_mnist(train_dir: Any = "MNIST-data") -> Datasets:
    """`read_data_sets` with its defaults."""
    return read_data_sets(train_dir)
