"""Train a classifier from CSV files, with the reader and its shuffle queue on one actor and the model on another.

    python scripts/train_from_csv.py                  # on small files that it makes
    python scripts/train_from_csv.py a.csv b.csv --classes 10

Each file has a header, then a row for each example: its numeric features, and last its class, counted from 0.
The examples go from one actor to the other. The driver gets only each step's loss and accuracy.
"""

from __future__ import annotations

import argparse
import csv
import sys
import tempfile
from pathlib import Path

import numpy as np

import rayflow as tf

INPUT_DEVICE, MODEL_DEVICE = "/cpu:0", "/cpu:1"
REPORT_EVERY = 50


def make_files(folder: Path, classes: int, features: int = 4, rows: int = 1000) -> list[str]:
    """Three files of points that lie around a centre for each class."""
    random = np.random.default_rng(0)
    centres = 3 * random.normal(size=(classes, features))
    header = ",".join([*(f"x{column}" for column in range(features)), "class"])
    paths = [str(folder / f"part{index}.csv") for index in range(3)]
    for path in paths:
        labels = random.integers(classes, size=rows)
        points = centres[labels] + random.normal(size=(rows, features))
        np.savetxt(path, np.column_stack([points, labels]), "%.5g", ",", header=header, comments="")
    return paths


def count_features(path: str, delimiter: str) -> int:
    """The number of columns in a file's header, less the class."""
    with tf.Graph().as_default(), tf.Session() as sess:
        names = tf.FIFOQueue(1, tf.string)
        sess.run(names.enqueue(path))
        sess.run(names.close())
        try:
            header = sess.run(tf.TextLineReader().read(names).value).decode(errors="replace")
        except tf.errors.OutOfRangeError:
            sys.exit(f"{path} is empty.")
    columns = next(csv.reader([header], delimiter=delimiter))
    if len(columns) < 2:
        sys.exit(
            f"The header of {path} has one column: {header[:200]!r}. Start with the header, and check --delimiter."
        )
    return len(columns) - 1


def read_batch(paths: list[str], options: argparse.Namespace) -> list[tf.Tensor]:
    """The features and the classes of a shuffled batch."""
    names = tf.train.string_input_producer(paths, num_epochs=options.epochs)
    _, lines = tf.TextLineReader(skip_header_lines=1).read_up_to(names, 256)
    # A default with no element makes its column required.
    columns = [tf.constant([], tf.float32)] * count_features(paths[0], options.delimiter) + [tf.constant([], tf.int32)]
    *features, labels = tf.decode_csv(lines, columns, field_delim=options.delimiter)
    return tf.train.shuffle_batch(
        [tf.stack(features, axis=1), labels],
        options.batch_size,
        capacity=1000 + 3 * options.batch_size,
        min_after_dequeue=1000,
        enqueue_many=True,
        allow_smaller_final_batch=True,
    )


def train(paths: list[str], options: argparse.Namespace) -> None:
    """Train until the input ends, and print how it goes."""
    tf.set_random_seed(0)
    with tf.device(INPUT_DEVICE):
        features, labels = read_batch(paths, options)
    with tf.device(MODEL_DEVICE):
        weights = tf.get_variable("weights", [features.shape[1], options.classes])
        biases = tf.Variable(tf.zeros([options.classes]), name="biases")
        logits = tf.matmul(features, weights) + biases
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=labels, logits=logits))
        right = tf.cast(tf.equal(tf.argmax(logits, 1, output_type=tf.int32), labels), tf.float32)
        update = tf.train.AdamOptimizer(options.learning_rate).minimize(loss)
        figures = [loss, tf.reduce_mean(right), tf.size(right)]

    history, coordinator = [], tf.train.Coordinator()
    with tf.Session(config=tf.ConfigProto(device_count={"CPU": 2})) as sess:
        reader, model = sess.list_devices()
        print(f"The reader is in process {reader.pid}, and the model in process {model.pid}.", file=sys.stderr)
        sess.run([tf.global_variables_initializer(), tf.local_variables_initializer()])
        tf.train.start_queue_runners(sess, coordinator)
        with coordinator.stop_on_exception():
            while True:
                history.append(sess.run([figures, update])[0])
                if len(history) % REPORT_EVERY == 0:
                    print(f"step {len(history)}: {recent(history)}")
        coordinator.join()
    if not history:
        sys.exit("The files hold no examples.")
    print(f"Trained on {sum(count for _, _, count in history)} examples: {recent(history)}")


def recent(history: list[list[float]]) -> str:
    """The mean loss and accuracy of the last steps."""
    loss, accuracy, _ = np.mean(history[-REPORT_EVERY:], axis=0)
    return f"loss {loss:.3f}, accuracy {accuracy:.3f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("files", nargs="*", help="paths or URLs")
    parser.add_argument("--classes", type=int, default=3, help="default: 3")
    parser.add_argument("--delimiter", default=",", help="default: a comma")
    parser.add_argument("--epochs", type=int, default=5, help="default: 5")
    parser.add_argument("--batch-size", type=int, default=64, help="default: 64")
    parser.add_argument("--learning-rate", type=float, default=0.05, help="default: 0.05")
    options = parser.parse_args()
    if min(options.classes, options.epochs, options.batch_size) < 1:
        parser.error("--classes, --epochs and --batch-size must be at least 1")
    if len(options.delimiter.encode()) != 1:
        parser.error("--delimiter must be one ASCII character")
    with tempfile.TemporaryDirectory() as folder:
        try:
            train(options.files or make_files(Path(folder), options.classes), options)
        except tf.errors.OpError as error:
            sys.exit(f"{type(error).__name__}: {error}")


if __name__ == "__main__":
    main()
