"""What lets a program's run on TensorFlow be compared with its run on rayflow."""

import zlib

import numpy as np
import tensorflow as tf


def seed_weights(sess):
    """Replace the random initial values, which differ between the systems, by ones that follow from the names."""
    for variable in tf.global_variables():
        value = sess.run(variable)
        if value.size > 1 and np.ptp(value) > 0:
            random = np.random.RandomState(zlib.crc32(variable.op.name.encode()))
            fan_in = value.size // value.shape[-1]
            variable.load(random.uniform(-1, 1, value.shape) * (3 / max(fan_in, 8)) ** 0.5, sess)
        print("variable", variable.op.name, "x".join(map(str, value.shape)))


def report(label, *values):
    """Print a line of numbers."""
    print(label, *(f"{number:.7g}" for value in values for number in np.ravel(value)))


def blobs(count, size, channels=1, classes=4, seed=0):
    """Noisy images in [0, 1] of a spot whose place gives the class, and their classes."""
    random = np.random.RandomState(seed)
    labels = random.randint(classes, size=count)
    angles = 2 * np.pi * labels[:, None, None, None] / classes
    y, x = np.mgrid[-1 : 1 : size * 1j, -1 : 1 : size * 1j][..., None]
    spots = np.exp(-6 * ((x - 0.5 * np.cos(angles)) ** 2 + (y - 0.5 * np.sin(angles)) ** 2))
    return (0.8 * spots + 0.2 * random.rand(count, size, size, channels)).astype(np.float32), labels
