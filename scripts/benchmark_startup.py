"""Time a whole short program, from the start of Python to its first result, on rayflow and on TensorFlow.

python scripts/benchmark_startup.py --tf-python VENV/bin/python
"""

import argparse
import statistics
import subprocess
import sys
import time

from measuring import positive

PROGRAM = """
import {module} as tf
with tf.Graph().as_default(), tf.Session() as sess:
    w = tf.Variable(tf.random_normal([3, 3]))
    sess.run(tf.global_variables_initializer())
    print(sess.run(tf.reduce_sum(w @ w)), flush=True)
"""


def seconds_to_first_result(python: str, module: str) -> float:
    began = time.perf_counter()
    command = [python, "-c", PROGRAM.format(module=module)]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        if not process.stdout.readline():
            sys.exit(f"The program failed on {module}. Is it installed for {python}?")
        return time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--tf-python", default=sys.executable, help="a Python that has TensorFlow (default: this one)")
    parser.add_argument("--rounds", type=positive, default=7, help="default: 7")
    args = parser.parse_args()
    sides = [(sys.executable, "rayflow"), (args.tf_python, "tensorflow.compat.v1")]
    rounds = [[seconds_to_first_result(*side) for side in sides] for _ in range(args.rounds)]
    ours, theirs = map(statistics.median, zip(*rounds, strict=True))
    print(f"rayflow {ours:.3f} s   TensorFlow {theirs:.3f} s   {ours / theirs:.2f} of TensorFlow's time")


if __name__ == "__main__":
    main()
