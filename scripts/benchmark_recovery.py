"""What it costs to survive faults: a periodic save's pause, recovery's toll on each step, and a killed actor.

python scripts/benchmark_recovery.py [save] [toll] [kill] [--mib 512] [--folder DIR]
"""

import argparse
import os
import signal
import statistics
import tempfile
import time
from collections.abc import Callable

import numpy as np
import workloads
from measuring import positive

import rayflow as tf

ROW = 1024
TABLES = 4
REST_SECONDS = 3
SAVE_EVERY_STEPS = 10**9


def seconds_for(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


class SaveCounter(tf.train.CheckpointSaverListener):
    whole = 0

    def after_save(self, session: tf.Session, step: int) -> None:
        self.whole += 1


def save_pause(target: str, options: argparse.Namespace) -> None:
    """Each step changes one row of every Variable. It is quick, but during a save it must first copy them all.

    Saves and copies take turns, with the same rest before each. On a virtual machine, a copy that follows another
    at once can be many times quicker, because it gets memory that the host has not yet taken back.
    """
    rows = (options.mib << 20) // (4 * ROW * TABLES)
    tables = [tf.get_variable(f"table{n}", [rows, ROW], initializer=tf.ones_initializer()) for n in range(TABLES)]
    stride = tf.placeholder(tf.int64, [])
    updates = [tf.scatter_add(table, [0], tf.ones([1, ROW])) for table in tables]
    step = tf.group(tf.assign_add(tf.train.get_or_create_global_step(), stride), *updates)
    array, counter, rounds = np.ones(options.mib << 18, np.float32), SaveCounter(), []
    scaffold = tf.train.Scaffold(saver=tf.train.Saver(max_to_keep=1))
    with tempfile.TemporaryDirectory(dir=options.folder) as folder:
        hook = tf.train.CheckpointSaverHook(folder, save_steps=SAVE_EVERY_STEPS, scaffold=scaffold, listeners=[counter])
        with tf.train.SingularMonitoredSession([hook], scaffold, target) as sess:

            def timed_step(by: int = 0) -> float:
                return seconds_for(lambda: sess.run(step, {stride: by}))

            for _ in range(options.rounds):
                time.sleep(REST_SECONDS)
                copy, copy_again = (seconds_for(lambda: np.copy(array)) for _ in range(2))
                usual = statistics.median(timed_step() for _ in range(20))
                time.sleep(REST_SECONDS)
                timed_step(SAVE_EVERY_STEPS)  # The hook sees this in the next step, and takes the state after it.
                saves, times = counter.whole, [timed_step(), timed_step()]
                while counter.whole == saves:
                    times.append(timed_step())
                rounds.append((sum(times[:2]) - 2 * usual, copy, copy_again, sum(times), max([0, *times[2:]])))
    pause, copy, copy_again, whole, slowest = (1e3 * statistics.median(column) for column in zip(*rounds, strict=True))
    print(
        f"save of {options.mib} MiB {'on an actor' if target else 'in this process'}: a pause of {pause:.0f} ms, "
        f"{pause / copy:.2f} times np.copy's {copy:.0f} ms (a second copy at once takes {copy_again:.0f} ms). "
        f"It is whole after {whole:.0f} ms, and the slowest later step meanwhile takes {slowest:.1f} ms."
    )


def save(options: argparse.Namespace) -> None:
    for target in ("", "ray"):
        with tf.Graph().as_default():
            save_pause(target, options)


def toll(options: argparse.Namespace) -> None:
    """Two sessions take turns. Means count the snapshots, which medians would leave out."""
    fetches, feeds = workloads.mlp(tf)

    def mean_step(sess: tf.Session, steps: int) -> float:
        return statistics.fmean(seconds_for(lambda: sess.run(fetches, feeds)) for _ in range(steps))

    with tf.Session("ray") as plain, tf.Session("ray", recover=True) as recovering:
        for sess in (plain, recovering):
            sess.run(tf.global_variables_initializer())
            mean_step(sess, 1000)
        turns = [(mean_step(plain, 40), mean_step(recovering, 40)) for _ in range(20 * options.rounds)]
    without, with_it = map(statistics.fmean, zip(*turns, strict=True))
    print(
        f"mlp on an actor: {without * 1e3:.3f} ms a step, and {with_it * 1e3:.3f} ms with recover=True "
        f"({with_it / without - 1:+.1%})."
    )


def kill(options: argparse.Namespace) -> None:
    """The kill comes early, so that there are only the initializer and one step to replay."""
    fetches, feeds = workloads.mlp(tf)
    initializer, times = tf.global_variables_initializer(), []
    # Sessions that stay open take up the idle actors, so that each replacement is a new process.
    with tf.Session("ray"), tf.Session("ray"):
        for _ in range(options.rounds):
            with tf.Session("ray", recover=True) as sess:
                sess.run(initializer)
                sess.run(fetches, feeds)
                os.kill(sess.list_devices()[0].pid, getattr(signal, "SIGKILL", signal.SIGTERM))
                times.append(seconds_for(lambda: sess.run(fetches, feeds)))
    print(f"from a SIGKILL to the next finished step: {statistics.median(times):.2f} s, at most {max(times):.2f} s.")


MEASURES = {"save": save, "toll": toll, "kill": kill}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="MEASURE", help=f"{', '.join(MEASURES)} (default: all)")
    parser.add_argument("--mib", type=positive, default=512, help="the size of the saved Variables (default: 512)")
    parser.add_argument("--folder", help="where to save (default: the temporary folder)")
    parser.add_argument("--rounds", type=positive, default=5, help="default: 5")
    options = parser.parse_args()
    if not set(options.names) <= set(MEASURES):
        parser.error(f"the measures are {', '.join(MEASURES)}")
    for name in options.names or MEASURES:
        with tf.Graph().as_default():
            MEASURES[name](options)


if __name__ == "__main__":
    main()
