"""Train an image classifier on several devices, by default with a data-parallel tower on each.

    python scripts/train.py --checkpoint-dir run --steps 1000     # scikit-learn's digits
    python scripts/train.py --checkpoint-dir run --steps 2000     # resumes at step 1000
    python scripts/train.py --data DIR --model cnn --steps 8000   # MNIST or Fashion-MNIST

Batches, dropout and the learning rate follow from the seed and the step, so a run ends with the same weights
whatever is killed on the way: a device is replaced as it trains, and the same command resumes after the script.
Only under `--strategy async` do the weights vary, with the order of the workers' updates.

The saved model takes pixels from 0 to 255: `python scripts/predict.py run images.npy --fetch predictions`.
"""

import argparse
import functools
import gzip
import hashlib
import math
import struct
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tqdm import tqdm
from tqdm.contrib.logging import logging_redirect_tqdm

import rayflow as tf

CLASSES = 10
BATCH_SIZE = 128
TEST_BATCH_SIZE = 500
SAVE_EVERY_STEPS = 1000
SUMMARIZE_EVERY_STEPS = 25


class InputError(Exception):
    """Something that the user can put right."""


class Split(NamedTuple):
    images: np.ndarray  # Bytes, as [example, row, column].
    labels: np.ndarray


# Data


def load_digits() -> tuple[Split, Split]:
    """scikit-learn's 8 x 8 digits, with every fifth held out for the test."""
    try:
        from sklearn import datasets
    except ImportError:
        raise InputError("The digits come with scikit-learn. Run `pip install scikit-learn`, or pass --data.") from None
    digits = datasets.load_digits()
    images, labels = (digits.images * 255 / 16).astype(np.uint8), digits.target
    held_out = np.arange(len(labels)) % 5 == 0
    return Split(images[~held_out], labels[~held_out]), Split(images[held_out], labels[held_out])


def load_idx_folder(folder: Path) -> tuple[Split, Split]:
    train = load_idx_split(folder, "train")
    return train, load_idx_split(folder, "t10k", train.images.shape[1:])


def load_idx_split(folder: Path, split: str, image_shape: tuple[int, ...] | None = None) -> Split:
    images_path, labels_path = find_idx(folder, f"{split}-images", 3), find_idx(folder, f"{split}-labels", 1)
    images, labels = read_idx(images_path, 3), read_idx(labels_path, 1)
    if image_shape not in (None, images.shape[1:]):
        raise InputError(f"{images_path} has images of {images.shape[1:]}, but those for training are {image_shape}.")
    if len(images) != len(labels):
        raise InputError(f"{images_path} has {len(images)} images, but {labels_path} has {len(labels)} labels.")
    if labels.max() >= CLASSES:
        raise InputError(f"{labels_path} has the label {labels.max()}, but the classes are 0 to {CLASSES - 1}.")
    return Split(images, labels)


def find_idx(folder: Path, stem: str, rank: int) -> Path:
    paths = [folder / f"{stem}{joint}idx{rank}-ubyte{suffix}" for joint in "-." for suffix in ("", ".gz")]
    for path in paths:
        if path.is_file():
            return path
    raise InputError(f"{paths[0]} is missing, and so is {paths[1].name}. --data needs all four of MNIST's files.")


def read_idx(path: Path, rank: int) -> np.ndarray:
    """The bytes of an IDX file, gzipped or not, in the shape that its header gives."""
    header_size = 4 + 4 * rank
    try:
        with open(path, "rb") as file:
            gzipped = file.read(2) == b"\x1f\x8b"
        with (gzip.open if gzipped else open)(path, "rb") as file:
            header = file.read(header_size)
            if len(header) < header_size or header[:4] != bytes([0, 0, 8, rank]):
                raise ValueError(f"it does not start as an IDX file of bytes with {rank} axes does")
            shape = struct.unpack(f">{rank}I", header[4:])
            claimed = header_size + math.prod(shape)
            # Measure before allocating. Seeking in a gzip stream keeps nothing, stops at its end and checks its CRC.
            held = file.seek(min(claimed + 1, sys.maxsize)) if gzipped else path.stat().st_size
            if held != claimed:
                raise ValueError(
                    f"its header claims {claimed:,} bytes, and it has {'more' if held > claimed else held}"
                )
            if 0 in shape:
                raise ValueError("it is empty")
            file.seek(header_size)
            return np.frombuffer(file.read(), np.uint8).reshape(shape)
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"{path} is damaged: {error}. Download it again.") from None


@functools.lru_cache(maxsize=2)
def shuffled(count: int, seed: int, epoch: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(count)


def batch_indices(count: int, seed: int, step: int) -> np.ndarray:
    """The examples of one step. Each epoch visits every example once, in an order of its own."""
    epochs, places = np.divmod(np.arange(step * BATCH_SIZE, (step + 1) * BATCH_SIZE), count)
    return np.concatenate([shuffled(count, seed, int(epoch))[places[epochs == epoch]] for epoch in np.unique(epochs)])


# Models


def weights_and_bias(shape: list[int]) -> tuple[tf.Variable, tf.Variable]:
    weights = tf.get_variable("weights", shape, initializer=tf.glorot_uniform_initializer())
    return weights, tf.get_variable("bias", shape[-1:], initializer=tf.zeros_initializer())


def dense(name: str, x: tf.Tensor, units: int) -> tf.Tensor:
    with tf.variable_scope(name, reuse=tf.AUTO_REUSE):  # Training and the test share the Variables.
        weights, bias = weights_and_bias([x.shape.as_list()[1], units])
        return tf.nn.bias_add(tf.matmul(x, weights), bias)


def convolve_and_pool(name: str, x: tf.Tensor, channels: int) -> tf.Tensor:
    with tf.variable_scope(name, reuse=tf.AUTO_REUSE):
        filters, bias = weights_and_bias([3, 3, x.shape.as_list()[3], channels])
        x = tf.nn.relu(tf.nn.bias_add(tf.nn.conv2d(x, filters, [1, 1, 1, 1], "SAME"), bias))
        return tf.nn.max_pool(x, [1, 2, 2, 1], [1, 2, 2, 1], "SAME")


def flatten(x: tf.Tensor) -> tf.Tensor:
    return tf.reshape(x, [-1, math.prod(x.shape.as_list()[1:])])


def mlp(images: tf.Tensor, training: bool) -> tf.Tensor:
    x = tf.nn.relu(dense("hidden1", flatten(images), 256))
    if training:
        x = tf.nn.dropout(x, rate=0.2)
    x = tf.nn.relu(dense("hidden2", x, 128))
    return dense("logits", x, CLASSES)


def cnn(images: tf.Tensor, training: bool) -> tf.Tensor:
    x = convolve_and_pool("conv1", tf.expand_dims(images, -1), 32)
    x = convolve_and_pool("conv2", x, 64)
    x = tf.nn.relu(dense("hidden", flatten(x), 128))
    if training:
        x = tf.nn.dropout(x, rate=0.4)
    return dense("logits", x, CLASSES)


MODELS = {"mlp": mlp, "cnn": cnn}
STRATEGIES = {
    "data": tf.parallel.DataParallel,
    "ps": tf.parallel.ParameterServer,
    "async": functools.partial(tf.parallel.ParameterServer, sync=False),
    "pipeline": tf.parallel.Pipeline,
}


class Classifier:
    """The graph. It is written for one device, and the strategy spreads its training step over the workers."""

    def __init__(self, model: str, image_shape: tuple[int, ...], strategy: str, workers: int) -> None:
        self.images = tf.placeholder(tf.uint8, [None, *image_shape], name="images")
        self.labels = tf.placeholder(tf.int32, [None], name="labels")
        pixels = tf.cast(self.images, tf.float32) / 255
        logits = MODELS[model](pixels, training=True)
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=self.labels, logits=logits))
        with tf.name_scope("test"):
            classes = tf.argmax(MODELS[model](pixels, training=False), 1)
        self.predictions = tf.identity(classes, name="predictions")

        self.weights = tf.trainable_variables()
        self.step = tf.train.get_or_create_global_step()
        optimizer = tf.train.AdamOptimizer(tf.train.exponential_decay(2e-3, self.step, 2500, 0.5))
        try:
            self.update = tf.parallel.minimize(
                optimizer, loss, [self.images, self.labels], STRATEGIES[strategy](workers), self.step
            )
        except ValueError as error:
            raise InputError(f"--workers {workers} does not suit --strategy {strategy}. {error}") from None

        # The session writes these for TensorBoard, with the graph, the steps per second and the recoveries.
        tf.summary.scalar("loss", self.update.loss)
        tf.summary.image("examples", tf.expand_dims(self.images, -1))
        for variable in self.weights:
            tf.summary.histogram(f"{variable.op.name}/values", variable)

    def train(self, sess: tf.train.MonitoredSession, data: Split, batch: np.ndarray) -> float:
        """One step on these examples. It returns their loss."""
        feeds = {self.images: data.images[batch], self.labels: data.labels[batch].astype(np.int32)}
        return sess.run([self.update.loss, self.update.train_op], feeds)[0]

    def accuracy(self, sess: tf.train.MonitoredSession, data: Split) -> float:
        batches = np.array_split(data.images, math.ceil(len(data.images) / TEST_BATCH_SIZE))
        predictions = [sess.run(self.predictions, {self.images: batch}) for batch in batches]
        return float(np.mean(np.concatenate(predictions) == data.labels))

    def fingerprint(self, sess: tf.train.MonitoredSession) -> str:
        """A hash of all the weights."""
        return hashlib.sha256(b"".join(value.tobytes() for value in sess.run(self.weights))).hexdigest()[:16]


# Training


def open_session(folder: str | None) -> tuple[tf.train.MonitoredSession, bool]:
    """A session that saves to the folder, and whether it has resumed from there."""
    fresh = []
    try:
        sess = tf.train.MonitoredTrainingSession(
            checkpoint_dir=folder,
            scaffold=tf.train.Scaffold(init_fn=lambda scaffold, session: fresh.append(True)),
            save_checkpoint_steps=SAVE_EVERY_STEPS,
            save_summaries_steps=SUMMARIZE_EVERY_STEPS,
        )
    except (tf.errors.InvalidArgumentError, tf.errors.NotFoundError) as error:
        expected = sorted((variable.op.name, variable.shape.as_list()) for variable in tf.global_variables())
        if folder and tf.train.latest_checkpoint(folder) and tf.train.list_variables(folder) != expected:
            raise InputError(
                f"{folder} has the checkpoints of another model. Pass the --model and --data that it was trained "
                "with, or another --checkpoint-dir."
            ) from error
        raise
    return sess, not fresh


def train(options: argparse.Namespace) -> None:
    train_data, test_data = load_idx_folder(options.data) if options.data else load_digits()
    tf.set_random_seed(options.seed)
    classifier = Classifier(options.model, train_data.images.shape[1:], options.strategy, options.workers)
    sess, resumed = open_session(options.checkpoint_dir)
    with sess, logging_redirect_tqdm():
        step = int(sess.run(classifier.step))
        if resumed:
            print(f"resumed from step {step}", flush=True)
        with tqdm(initial=step, total=max(step, options.steps), unit="step", file=sys.stderr) as progress:
            while step < options.steps:
                loss = classifier.train(sess, train_data, batch_indices(len(train_data.labels), options.seed, step))
                step += 1
                progress.set_postfix_str(f"loss {loss:.3f}", refresh=False)
                progress.update()
        accuracy, fingerprint = classifier.accuracy(sess, test_data), classifier.fingerprint(sess)
    print(f"step {step} accuracy {accuracy:.4f} weights {fingerprint}")


def parse_arguments(arguments: list[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", choices=MODELS, default="mlp", help="default: mlp")
    parser.add_argument("--workers", type=int, default=2, help="towers or stages, each on its own device (default: 2)")
    parser.add_argument(
        "--strategy",
        choices=STRATEGIES,
        default="data",
        help="data: the weights on every worker (the default); ps: on one more device; async: the same, and the "
        "workers do not wait for each other; pipeline: some of the layers on each",
    )
    parser.add_argument("--steps", type=int, default=1000, help="the total to reach (default: 1000)")
    parser.add_argument("--seed", type=int, default=0, help="default: 0")
    parser.add_argument("--checkpoint-dir", help="where to save, resume and write for TensorBoard (default: nowhere)")
    parser.add_argument("--data", type=Path, help="a folder of MNIST-style IDX files (default: scikit-learn's digits)")
    options = parser.parse_args(arguments)
    if not 1 <= options.workers <= BATCH_SIZE:
        parser.error(f"--workers must be from 1 to {BATCH_SIZE}, the size of a batch")
    if options.steps < 0 or options.seed < 0:
        parser.error("--steps and --seed cannot be negative")
    return options


def main(arguments: list[str] | None = None) -> None:
    try:
        train(parse_arguments(arguments))
    except (InputError, OSError, tf.errors.OpError) as error:
        sys.exit(f"error: {' '.join(str(error).splitlines())}")
    except KeyboardInterrupt:
        print("interrupted", file=sys.stderr)
        sys.exit(130)


if __name__ == "__main__":
    main()
