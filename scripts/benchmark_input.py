"""Move examples from a CSV file through shuffle_batch and through tf.data, on rayflow and on TensorFlow.

    python scripts/benchmark_input.py --tf-python /path/to/python-with-tensorflow

Each measurement is a process of its own that runs the same program text. Peak memory is measured on Linux and macOS.
"""

from __future__ import annotations

import argparse
import importlib
import json
import random
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from measuring import peak_mebibytes, positive

FEATURES = 10
BATCH = 128
SHUFFLE_BUFFER = 10_000
MODULES = {"rayflow": "rayflow", "TensorFlow": "tensorflow.compat.v1"}


def parse(tf: Any, lines: Any) -> Any:
    *features, label = tf.decode_csv(lines, [[0.0]] * FEATURES + [[0]])
    return tf.stack(features, axis=-1), label


def through_queues(tf: Any, path: str, lines_at_once: int | None = None) -> Any:
    reader, files = tf.TextLineReader(), tf.train.string_input_producer([path], num_epochs=1)
    _, lines = reader.read_up_to(files, lines_at_once) if lines_at_once else reader.read(files)
    return tf.train.shuffle_batch(
        parse(tf, lines),
        BATCH,
        capacity=SHUFFLE_BUFFER + 8 * BATCH,
        min_after_dequeue=SHUFFLE_BUFFER,
        enqueue_many=bool(lines_at_once),
        allow_smaller_final_batch=True,
    )


def through_dataset(tf: Any, path: str, parse_batches: bool = False) -> Any:
    lines = tf.data.TextLineDataset(path)
    if parse_batches:
        batches = lines.shuffle(SHUFFLE_BUFFER).batch(BATCH).map(lambda batch: parse(tf, batch))
    else:
        batches = lines.map(lambda line: parse(tf, line)).shuffle(SHUFFLE_BUFFER).batch(BATCH)
    return batches.make_one_shot_iterator().get_next()


PIPELINES = {
    "read, shuffle_batch": through_queues,
    "read_up_to, shuffle_batch": lambda tf, path: through_queues(tf, path, lines_at_once=4 * BATCH),
    "tf.data: map, shuffle, batch": through_dataset,
    "tf.data: shuffle, batch, map": lambda tf, path: through_dataset(tf, path, parse_batches=True),
}


def measure_here(system: str, pipeline: str, path: str) -> dict[str, float]:
    """Read the whole file in this process. The time includes filling the shuffle buffer."""
    tf = importlib.import_module(MODULES[system])
    examples = label_sum = 0
    with tf.Graph().as_default():
        batch = PIPELINES[pipeline](tf, path)
        with tf.Session() as sess:
            sess.run(tf.local_variables_initializer())
            start, coordinator = time.perf_counter(), tf.train.Coordinator()
            threads = tf.train.start_queue_runners(sess, coordinator)
            try:
                while True:
                    _, labels = sess.run(batch)
                    examples, label_sum = examples + len(labels), label_sum + int(labels.sum(dtype="int64"))
            except tf.errors.OutOfRangeError:
                seconds = time.perf_counter() - start
            coordinator.request_stop()
            coordinator.join(threads)
    return {"examples": examples, "label_sum": label_sum, "rate": examples / seconds, "peak": peak_mebibytes()}


def measure(python: str, system: str, pipeline: str, path: Path, rows: int) -> dict[str, float]:
    """Read the whole file in a new process, and check that every row arrived."""
    done = subprocess.run([python, __file__, "--child", system, pipeline, path], capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{system} failed on {pipeline!r}:\n{done.stderr}")
    result = json.loads(done.stdout.splitlines()[-1])
    if (result["examples"], result["label_sum"]) != (rows, sum(range(rows))):
        sys.exit(f"{system} lost or repeated rows in {pipeline!r}: {result}")
    return result


def write_csv(path: Path, rows: int) -> Path:
    rng = random.Random(0)
    with path.open("w") as file:
        for label in range(rows):
            print(*[f"{rng.random():.6f}" for _ in range(FEATURES)], label, sep=",", file=file)
    return path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--tf-python", help="a Python that has TensorFlow; without it, rayflow runs alone")
    parser.add_argument("--rows", type=positive, default=100_000, help="rows in the shorter file (default: 100000)")
    parser.add_argument(
        "--repeats", type=positive, default=3, help="the rates are medians of so many runs (default: 3)"
    )
    parser.add_argument("--child", nargs=3, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.child:
        print(json.dumps(measure_here(*args.child)))
        return

    pythons = {"rayflow": sys.executable} | ({"TensorFlow": args.tf_python} if args.tf_python else {})
    print(f"Examples per second on {args.rows:,} rows, and rayflow's peak MiB on that file and on one 10 times as long")
    print(f"{'':30}{'rayflow':>12}{'TensorFlow':>12}{'ratio':>8}{'MiB':>8}{'MiB, 10x':>10}")
    with tempfile.TemporaryDirectory() as folder:
        short = write_csv(Path(folder, "short.csv"), args.rows)
        long = write_csv(Path(folder, "long.csv"), 10 * args.rows)
        for pipeline in PIPELINES:
            runs = [
                {system: measure(python, system, pipeline, short, args.rows) for system, python in pythons.items()}
                for _ in range(args.repeats)
            ]
            ours, *theirs = (statistics.median(run[system]["rate"] for run in runs) for system in pythons)
            versus = f"{theirs[0]:12,.0f}{ours / theirs[0]:8.2f}" if theirs else f"{'-':>12}{'-':>8}"
            peak = max(run["rayflow"]["peak"] for run in runs)
            long_peak = measure(sys.executable, "rayflow", pipeline, long, 10 * args.rows)["peak"]
            print(f"{pipeline:30}{ours:12,.0f}{versus}{peak:8.0f}{long_peak:10.0f}", flush=True)


if __name__ == "__main__":
    main()
