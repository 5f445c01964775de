"""`tf.gfile`, and the readers that are built on it."""

import gzip
import pickle
import struct

import numpy as np
import pytest
from rayflow.examples.tutorials.mnist import input_data

import rayflow as tf

VocabularyProcessor = tf.contrib.learn.preprocessing.VocabularyProcessor


@pytest.fixture(params=["local", "url"])
def folder(request, tmp_path):
    path = str(tmp_path / "top") if request.param == "local" else f"memory://{tmp_path.name}"
    tf.gfile.MakeDirs(path)
    yield path
    tf.gfile.DeleteRecursively(path)
    assert not tf.gfile.Exists(path)


def test_text_and_bytes_keep_their_line_ends(folder):
    with tf.gfile.GFile(f"{folder}/a", "w") as file:
        file.write("é\r\n")
        file.write(b"b")

    assert list(tf.gfile.Open(f"{folder}/a")) == ["é\r\n", "b"]
    assert tf.gfile.Open(f"{folder}/a").read(1) == "é"
    assert tf.gfile.FastGFile(f"{folder}/a", "rb").read() == "é\r\nb".encode()
    assert tf.gfile.Stat(f"{folder}/a").length == 5


def test_files_are_copied_moved_and_listed(folder):
    tf.gfile.MkDir(f"{folder}/run[1]")
    with tf.gfile.GFile(f"{folder}/a", "wb") as file:
        pickle.dump([1], file)
    tf.gfile.Copy(f"{folder}/a", f"{folder}/run[1]/b")
    tf.gfile.Rename(f"{folder}/a", f"{folder}/c")

    with pytest.raises(tf.errors.AlreadyExistsError, match="overwrite=True"):
        tf.gfile.Copy(f"{folder}/c", f"{folder}/run[1]/b")
    with pytest.raises(tf.errors.NotFoundError, match="/a"):
        tf.gfile.GFile(f"{folder}/a").read()
    assert pickle.load(tf.gfile.GFile(f"{folder}/run[1]/b", "rb")) == [1]
    assert list(tf.gfile.Walk(folder)) == [
        (folder, ["run[1]"], ["c"]),
        (tf.io.gfile.join(folder, "run[1]"), [], ["b"]),
    ]
    assert [path[-1] for path in tf.gfile.Glob(f"{folder}/c*")] == ["c"]


def test_a_vocabulary_comes_back_and_a_pickle_is_refused(folder):
    VocabularyProcessor(3).fit(["a b", "c"]).save(f"{folder}/words")
    with tf.gfile.GFile(f"{folder}/pickled", "wb") as file:
        pickle.dump({}, file)

    assert next(VocabularyProcessor.restore(f"{folder}/words").transform(["c z a"])).tolist() == [3, 0, 1]
    with pytest.raises(ValueError, match="pickled is not a vocabulary"):
        VocabularyProcessor.restore(f"{folder}/pickled")


@pytest.fixture
def mnist(tmp_path):
    """A folder of MNIST's four files, in which each image is filled with its label."""
    labels = np.arange(7, dtype=np.uint8)
    for part in "train", "t10k":
        images = struct.pack(">4I", 2051, 7, 28, 28) + labels.repeat(784).tobytes()
        (tmp_path / f"{part}-images-idx3-ubyte.gz").write_bytes(gzip.compress(images))
        (tmp_path / f"{part}-labels-idx1-ubyte").write_bytes(struct.pack(">2I", 2049, 7) + labels.tobytes())
    return tmp_path


def test_mnists_batches_cover_each_epoch(mnist):
    data = input_data.read_data_sets(mnist, one_hot=True, validation_size=2, seed=0)

    images, labels = map(np.concatenate, zip(*(data.train.next_batch(2) for _ in range(5)), strict=True))

    assert (data.validation.num_examples, data.test.images.shape) == (2, (7, 784))
    assert sorted(labels[:5].argmax(1)) == sorted(labels[5:].argmax(1)) == [2, 3, 4, 5, 6]
    np.testing.assert_allclose(images[:, 0] * 255, labels.argmax(1), rtol=1e-6)


def test_a_cut_off_file_of_mnist_is_named(mnist):
    path = mnist / "train-images-idx3-ubyte.gz"
    whole = path.read_bytes()

    for length in range(0, len(whole), 7):
        path.write_bytes(whole[:length])
        with pytest.raises(ValueError, match=r"train-images-idx3-ubyte\.gz is damaged"):
            input_data.read_data_sets(mnist, validation_size=0)


def test_a_missing_file_of_mnist_is_fetched_or_explained(mnist):
    options = {"validation_size": 0, "source_url": mnist.as_uri() + "/"}

    with pytest.raises(OSError, match=r"Fetch it yourself, and save it as .*train-labels-idx1-ubyte\.gz"):
        input_data.read_data_sets(mnist / "copy", **options)

    assert [path.name for path in (mnist / "copy").iterdir()] == ["train-images-idx3-ubyte.gz"]
