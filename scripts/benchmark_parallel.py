"""Measure the parallel strategies, the placer and what crosses between devices. Each device has one thread.

    python scripts/benchmark_parallel.py [PART ...] [--torch-python VENV/bin/python] [--data FASHION_MNIST_DIR]

The sides of a comparison take turns, and its figure is the median of the rounds' ratios.
"""

import argparse
import contextlib
import math
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from unittest import mock

import numpy as np
import psutil
import train
import workloads
from measuring import positive

import rayflow as tf
from rayflow.compiler import traffic
from rayflow.parallel import DataParallel, ParameterServer, Pipeline

WIDTH, BATCH = 1024, 2048


def one_thread_each(devices=1, **options):
    return tf.ConfigProto(device_count={"CPU": devices}, intra_op_parallelism_threads=1, **options)


def heavy_model(branches=1):
    """Eight layers in all, side by side or one after another."""
    x, y = tf.placeholder(tf.float32, [None, WIDTH]), tf.placeholder(tf.int64, [None])
    ends = []
    for _ in range(branches):
        ends.append(x)
        for _ in range(8 // branches):
            ends[-1] = tf.layers.dense(ends[-1], WIDTH, tf.nn.relu)
    loss = tf.losses.sparse_softmax_cross_entropy(y, tf.layers.dense(tf.add_n(ends), 10))
    return (
        loss,
        {x: workloads.normal(BATCH, WIDTH), y: workloads.labels(BATCH, 10)},
        tf.train.MomentumOptimizer(1e-3, 0.9),
    )


def mlp_model():
    """That of the `mlp` workload, with its batch for each of two replicas."""
    x, y = tf.placeholder(tf.float32, [None, 784]), tf.placeholder(tf.int64, [None])
    hidden = tf.layers.dense(tf.layers.dense(x, 256, tf.nn.relu), 256, tf.nn.relu)
    loss = workloads.cross_entropy(tf, tf.layers.dense(hidden, 10), y)
    return loss, {x: workloads.normal(256, 784), y: workloads.labels(256, 10)}, tf.train.AdamOptimizer(1e-4)


class Job:
    """A model that is ready to train, on actors."""

    def __init__(self, stack, model, strategy=None, devices=1):
        with tf.Graph().as_default():
            loss, self.feeds, optimizer = model()
            if strategy:
                self.step = tf.parallel.minimize(optimizer, loss, list(self.feeds), strategy).train_op
            else:
                self.step = optimizer.minimize(loss)
            self.config = one_thread_each(devices)
            self.sess = tf.Session("ray", config=self.config)
            stack.callback(self.sess.close)
            self.sess.run(tf.global_variables_initializer())
        self.seconds()

    def seconds(self):
        times, end = [], time.perf_counter() + 0.4
        while len(times) < 2 or time.perf_counter() < end:
            began = time.perf_counter()
            self.sess.run(self.step, self.feeds)
            times.append(time.perf_counter() - began)
        return statistics.median(times)


def in_turns(sides, rounds):
    """The median seconds of each side, and how many times as fast as the first it is."""
    table = np.array([[side() for side in sides] for _ in range(rounds)])
    return zip(np.median(table, 0), np.median(table[:, :1] / table, 0), strict=True)


def side_by_side(jobs):
    """The seconds from one finished step to the next while all the jobs run."""
    with ThreadPoolExecutor(len(jobs)) as pool:
        return 1 / sum(1 / seconds for seconds in pool.map(Job.seconds, jobs))


def compare(options, model, cases):
    """Time each case against the first. Two of the first side by side show the most that two cores can give."""
    with contextlib.ExitStack() as stack:
        jobs = [Job(stack, model, **case) for case in cases.values()]
        twins = [jobs[0], Job(stack, model, **next(iter(cases.values())))]
        *figures, ceiling = in_turns([*(job.seconds for job in jobs), partial(side_by_side, twins)], options.rounds)
        for name, job, (seconds, ratio) in zip(cases, jobs, figures, strict=True):
            error = tf.parallel.predict_step_seconds(job.step, job.feeds, job.config) / seconds - 1
            print(f"{name:28} {seconds * 1e3:7.1f} ms  {ratio:5.2f}x   prediction off by {error:+.0%}")
        print(f"{'two unrelated jobs':28} {ceiling[0] * 1e3:7.1f} ms  {ceiling[1]:5.2f}x")


def strategies(options):
    chosen = [DataParallel(1), DataParallel(2), Pipeline(2, 8), ParameterServer(2, 1)]
    compare(
        options,
        heavy_model,
        {type(each).__name__ + str(tuple(vars(each).values())): {"strategy": each} for each in chosen},
    )


def placer(options):
    for name, branches in [("two branches", 2), ("a chain", 1)]:
        cases = {f"{name}, {devices} CPU": {"devices": devices} for devices in (1, 2)}
        compare(options, partial(heavy_model, branches), cases)


TORCH = """
import statistics, sys, time, torch, torch.distributed as dist
from torch import nn
rank = int(sys.argv[1])
torch.set_num_threads(1)
dist.init_process_group("gloo", init_method="file://" + sys.argv[2], rank=rank, world_size=2)
layers = nn.Sequential(nn.Linear(784, 256), nn.ReLU(), nn.Linear(256, 256), nn.ReLU(), nn.Linear(256, 10))
model = nn.parallel.DistributedDataParallel(layers)
optimizer = torch.optim.Adam(model.parameters(), 1e-4, fused=True)
x, y = torch.randn(128, 784), torch.randint(10, (128,))
for _ in sys.stdin:
    times = []
    for _ in range(100):
        began = time.perf_counter()
        optimizer.zero_grad()
        nn.functional.cross_entropy(model(x), y).backward()
        optimizer.step()
        times.append(time.perf_counter() - began)
    print(statistics.median(times), flush=True)
"""


def pytorch(options):
    with contextlib.ExitStack() as stack:
        store = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "store"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        commands = [[options.torch_python, "-c", TORCH, str(rank), store] for rank in (0, 1)]
        ranks = [stack.enter_context(subprocess.Popen(command, **pipes)) for command in commands]

        def theirs():
            for rank in ranks:
                print(file=rank.stdin, flush=True)
            return max([float(rank.stdout.readline()) for rank in ranks])

        theirs()
        (peer, _), (seconds, ratio) = in_turns([theirs, Job(stack, mlp_model, DataParallel(2)).seconds], options.rounds)
    print(f"DataParallel(2) {seconds * 1e3:.2f} ms   DistributedDataParallel {peer * 1e3:.2f} ms   {ratio:.2f}x")


def compression(options):
    train_data, test_data = train.load_idx_folder(options.data) if options.data else train.load_digits()
    for dtype in (None, tf.bfloat16, tf.float16):
        with tf.Graph().as_default():
            tf.set_random_seed(0)
            classifier = train.Classifier("mlp", train_data.images.shape[1:], "data", 2)
            with tf.Session(config=tf.ConfigProto(transfer_dtype=dtype)) as sess:
                sess.run(tf.global_variables_initializer())
                for step in range(options.steps):
                    classifier.train(sess, train_data, train.batch_indices(len(train_data.labels), 0, step))
                sent = sum(sum(ways.values()) for ways in sess._host.bytes_sent().values()) / options.steps
                accuracy = classifier.accuracy(sess, test_data)
        print(f"{(dtype or tf.float32).name:9} {sent:9.0f} bytes a step   accuracy {accuracy:.4f}")


def late_receives(options):
    """A worker goes once through 48 layers whose weights, 16 MiB each, are on a server."""
    for name, ahead in [("as late as they can be", traffic.MAX_BYTES_AHEAD), ("at once", math.inf)]:
        with tf.Graph().as_default(), mock.patch.object(traffic, "MAX_BYTES_AHEAD", ahead):
            with tf.device("/cpu:1"):
                weights = [tf.Variable(tf.fill([2048, 2048], 1 / 2048)) for _ in range(48)]
            with tf.device("/cpu:0"):
                x = inputs = tf.placeholder(tf.float32, [None, 2048])
                for matrix in weights:
                    x = tf.matmul(x, matrix)
            with tf.Session(config=one_thread_each(2)) as sess, ThreadPoolExecutor(1) as pool:
                sess.run(tf.global_variables_initializer())
                before = least = psutil.virtual_memory().available
                run = pool.submit(sess.run, x, {inputs: np.ones((512, 2048), np.float32)})
                while not run.done():
                    time.sleep(0.01)
                    least = min(least, psutil.virtual_memory().available)
                run.result()
        print(f"weights sent {name:23} the step takes {(before - least) / 2**20:4.0f} MiB more of the machine's memory")


PARTS = {part.__name__: part for part in (strategies, placer, pytorch, compression, late_receives)}


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("parts", nargs="*", metavar="PART", help=" ".join(PARTS))
    parser.add_argument("--torch-python", default=sys.executable)
    parser.add_argument("--data", type=Path, help="IDX files for `compression` (default: scikit-learn's digits)")
    parser.add_argument("--steps", type=positive, default=8000, help="for `compression`")
    parser.add_argument("--rounds", type=positive, default=9)
    options = parser.parse_args()
    if unknown := sorted(set(options.parts) - set(PARTS)):
        parser.error(f"there is no part {unknown[0]!r}; the parts are {', '.join(PARTS)}")
    for name in options.parts or PARTS:
        PARTS[name](options)


if __name__ == "__main__":
    main()
