"""Time and memory to build, differentiate and run a chain of ops, at two lengths.

    python scripts/benchmark_scaling.py [--ops 10000] [--shape chain|loop|variables]

Each length runs in a process of its own. Times are CPU seconds, and memory is what the peak adds to the process's
size after start-up. Memory is measured on Linux and macOS.
"""

import argparse
import multiprocessing
import time
from concurrent.futures import ProcessPoolExecutor

import numpy as np
from measuring import peak_mebibytes, positive

import rayflow as tf

FACTOR = 10


def chain(x: tf.Tensor, ops: int) -> tf.Tensor:
    for _ in range(ops // 2):
        x = tf.tanh(x) + x
    return x


def loop(x: tf.Tensor, ops: int) -> tf.Tensor:
    return tf.while_loop(lambda i, x: i < 2, lambda i, x: (i + 1, chain(x, ops)), (0, x))[1]


def variables(x: tf.Tensor, ops: int) -> tf.Tensor:
    for _ in range(ops // 10):
        x = tf.tanh(x * tf.Variable(np.ones(4, np.float32)))
    return x


SHAPES = {"chain": chain, "loop": loop, "variables": variables}


def measure(shape: str, ops: int) -> list[float]:
    """A row of the table: the seconds of each phase, their sum, and the memory."""
    with tf.Graph().as_default(), tf.Session() as sess:
        sess.run(tf.tanh(1.0))  # Loads what any first run does.
    memory, times = peak_mebibytes(), [time.process_time()]
    x = tf.placeholder(tf.float32, [4])
    y = SHAPES[shape](x, ops)
    times.append(time.process_time())
    gradients = tf.gradients(y, [x, *tf.trainable_variables()])
    times.append(time.process_time())
    with tf.Session() as sess:
        sess.run(tf.global_variables_initializer())
        for _ in range(2):
            sess.run([y, gradients], {x: np.linspace(-1, 1, 4)})
            times.append(time.process_time())
    return [*np.diff(times), times[-1] - times[0], peak_mebibytes() - memory]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--ops", type=positive, default=10_000, help="the shorter length (default: 10000)")
    parser.add_argument("--shape", choices=SHAPES, default="chain", help="default: chain")
    args = parser.parse_args()

    print("".join(f"{title:>12}" for title in ("ops", "build", "gradients", "first run", "next run", "total", "MB")))
    rows = []
    for ops in (args.ops, args.ops * FACTOR):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            rows.append(process.submit(measure, args.shape, ops).result())
        print(f"{ops:12}" + "".join(f"{figure:12.2f}" for figure in rows[-1]), flush=True)
    print(f"{'ratio':>12}" + "".join(f"{ratio:12.1f}" for ratio in np.divide(rows[1], rows[0])))


if __name__ == "__main__":
    main()
