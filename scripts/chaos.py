"""Train a model under seeded faults, train it again in peace, and compare every loss and weight.

    python scripts/chaos.py --faults 10
    python scripts/chaos.py --faults 100 --input dataset --nodes

The model has dropout and Adam, and lies over two devices. The training is an ordinary TF1 loop in a process of its
own, which this one watches and attacks with real signals, so it needs Linux or macOS.
"""

import argparse
import contextlib
import hashlib
import json
import os
import queue
import random
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

KINDS = ["step", "save", "restore", "replay", "both", "freeze", "driver"]
BATCH, FEATURES, CLASSES = 32, 64, 10
PATIENCE_SECONDS = 180

# The training


def report(**event: Any) -> None:
    sys.stdout.write(json.dumps(event) + "\n")
    sys.stdout.flush()


def train(source: str, folder: str, last_step: int) -> None:
    """Train up to `last_step`, or until standard input is closed."""
    import rayflow as tf

    tf.set_random_seed(1)
    data = np.random.default_rng(0)
    examples, answers = data.standard_normal((1000, FEATURES), np.float32), data.integers(CLASSES, size=1000)
    step = tf.train.get_or_create_global_step()
    if source == "dataset":
        dataset = tf.data.Dataset.from_tensor_slices((examples, answers)).shuffle(500).repeat().batch(BATCH)
        x, y = dataset.prefetch(2).make_one_shot_iterator().get_next()
    else:
        x, y = tf.placeholder(tf.float32, [BATCH, FEATURES]), tf.placeholder(tf.int64, [BATCH])
    with tf.device("/cpu:0"):
        hidden = tf.nn.dropout(tf.nn.relu(x @ tf.get_variable("first", [FEATURES, 256])), rate=0.2)
    with tf.device("/cpu:1"):
        logits = tf.nn.dropout(hidden, rate=0.2) @ tf.get_variable("second", [256, CLASSES])
        loss = tf.reduce_mean(tf.nn.sparse_softmax_cross_entropy_with_logits(labels=y, logits=logits))
    update = tf.train.AdamOptimizer(1e-3).minimize(loss, step, colocate_gradients_with_ops=True)

    class ReportDevices(tf.train.SessionRunHook):
        def after_create_session(self, session: Any, coord: Any) -> None:
            threading.Thread(target=self.follow, args=(session,), daemon=True).start()

        def follow(self, session: Any) -> None:
            known = None
            with contextlib.suppress(RuntimeError):  # The session is closed.
                while True:
                    if (devices := [[d.pid, d.node] for d in session.list_devices()]) != known:
                        report(devices=(known := devices))
                    time.sleep(0.002)

    class ReportSaves(tf.train.CheckpointSaverListener):
        def before_save(self, session: Any, global_step_value: int) -> None:
            report(saving=int(global_step_value))

    told_to_stop = threading.Event()
    threading.Thread(target=lambda: (os.read(0, 1), told_to_stop.set()), daemon=True).start()
    hooks = [ReportDevices(), tf.train.CheckpointSaverHook(folder, save_steps=50, listeners=[ReportSaves()])]
    options = {"save_checkpoint_secs": None, "config": tf.ConfigProto(device_count={"CPU": 2})}
    with tf.train.MonitoredTrainingSession(checkpoint_dir=folder, hooks=hooks, **options) as sess:
        buffers = np.empty((BATCH, FEATURES), np.float32), np.empty(BATCH, np.int64)  # Filled again for each step.
        done = int(sess.run(step))
        while done != last_step and not told_to_stop.is_set():
            rows = np.random.default_rng(done).integers(len(examples), size=BATCH)
            buffers[0][:], buffers[1][:] = examples[rows], answers[rows]
            value, _ = sess.run([loss, update], dict(zip((x, y), buffers, strict=True)) if source == "feed" else None)
            done += 1
            report(step=done, loss=float(value).hex())
        weights = b"".join(np.asarray(value).tobytes() for value in sess.run(tf.global_variables()))
    report(weights=hashlib.sha256(weights).hexdigest()[:16])


# The watcher


class Job:
    """The training process, and what it has reported."""

    def __init__(self, source: str, folder: str, last_step: int = -1) -> None:
        self.command = [sys.executable, __file__, "--input", source, "--train", folder, str(last_step)]
        self.losses: list[tuple[int, str]] = []
        self.devices: list[Any] = []
        self.start()

    def start(self) -> None:
        self.process = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)
        self.events: queue.Queue[dict[str, Any]] = queue.Queue()
        self.reader = threading.Thread(target=self.read, args=(self.process.stdout, self.events), daemon=True)
        self.reader.start()

    def read(self, lines: Any, events: queue.Queue[dict[str, Any]]) -> None:
        for event in (json.loads(line) for line in lines if line.startswith("{") and line.endswith("}\n")):
            self.devices = event.get("devices", self.devices)
            if "loss" in event:
                self.losses.append((event["step"], event["loss"]))
            events.put(event)
        events.put({"ended": True})

    @property
    def step(self) -> int:
        """The step that it reported last."""
        return self.losses[-1][0]

    def catch_up(self) -> None:
        while not self.events.empty():
            self.events.get()

    def await_event(self, key: str) -> Any:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while key not in (event := self.events.get(timeout=max(0, deadline - time.monotonic()))):
            if "ended" in event:
                sys.exit(f"The training ended with status {self.process.wait()}.")
        return event[key]

    def signal_device(self, device: int, number: int = signal.SIGKILL) -> None:
        with contextlib.suppress(ProcessLookupError):
            os.kill(self.devices[device][0], number)


def attack(job: Job, kind: str, chance: random.Random, cluster: Any) -> float:
    """Cause one fault, and return the seconds from it to the next finished step."""
    time.sleep(chance.uniform(0.05, 0.4))
    job.catch_up()
    if kind == "save":
        job.await_event("saving")
        time.sleep(chance.uniform(0, 0.01))
    began, device = time.monotonic(), chance.randrange(2)
    if kind == "driver":
        job.process.kill()
        job.process.wait()
        job.start()
    elif kind == "node":
        cluster.remove_node(next(n for n in cluster.worker_nodes if n.node_id == job.devices[device][1]), False)
    else:
        job.signal_device(device, signal.SIGSTOP if kind == "freeze" else signal.SIGKILL)
    if kind == "both":
        job.signal_device(1 - device)
    # The new processes are listed just before the snapshot is restored, and the replay follows that.
    job.await_event("devices")
    if kind in ("restore", "replay"):
        time.sleep(chance.uniform(0.03, 0.15) if kind == "replay" else 0)
        job.signal_device(chance.randrange(2))
        job.await_event("devices")
    job.await_event("loss")
    seconds = time.monotonic() - began
    if kind == "node":
        cluster.add_node(num_cpus=1)
    return seconds


@contextlib.contextmanager
def three_nodes(folder: str) -> Iterator[Any]:
    """A Ray cluster on this machine with a node for each device and one to spare, which talks to nothing else."""
    Path(folder, "ray_bootstrap_config.yaml").write_text("{}")  # Where this exists, Ray asks no cloud about itself.
    os.environ |= {"HOME": folder, "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", "RAY_USAGE_STATS_ENABLED": "0"}
    os.environ |= {"RAY_TMPDIR": folder, "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/"}
    from ray.cluster_utils import Cluster

    cluster = Cluster(initialize_head=True, head_node_args={"num_cpus": 0, "include_dashboard": False})
    try:
        for _ in range(3):
            cluster.add_node(num_cpus=1)
        os.environ["RAY_ADDRESS"] = cluster.address
        yield cluster
    finally:
        cluster.shutdown()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--faults", type=int, default=len(KINDS), help="how many (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0, help="for their order and their moments (default: 0)")
    parser.add_argument("--input", choices=["feed", "dataset"], default="feed", help="default: feed")
    parser.add_argument("--nodes", action="store_true", help="use a cluster of several nodes, and lose those too")
    parser.add_argument("--kinds", nargs="+", choices=[*KINDS, "node"], help="by default, all")
    parser.add_argument("--train", nargs=2, help=argparse.SUPPRESS)
    args = parser.parse_args()
    if args.train:
        train(args.input, args.train[0], int(args.train[1]))
        return 0
    kinds = args.kinds or KINDS + ["node"] * args.nodes
    if "node" in kinds and not args.nodes:
        parser.error("the kind 'node' needs --nodes")
    chance = random.Random(args.seed)
    faults = (kinds * args.faults)[: args.faults]
    chance.shuffle(faults)

    with contextlib.ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(dir="/tmp"))  # Short, for the sockets in it.
        cluster = stack.enter_context(three_nodes(folder)) if args.nodes else None
        attacked = Job(args.input, f"{folder}/attacked")
        stack.callback(lambda: attacked.process.kill())
        attacked.await_event("loss")
        for number, kind in enumerate(faults, 1):
            seconds = attack(attacked, kind, chance, cluster)
            print(f"fault {number:3} {kind:8} going again after {seconds:5.2f} s, at step {attacked.step}", flush=True)
        # A new driver starts from a checkpoint, and must make up the lost steps for all losses to be compared.
        while attacked.step < max(attacked.losses)[0]:
            attacked.await_event("loss")
        attacked.process.stdin.close()
        attacked_weights = attacked.await_event("weights")
        attacked.process.wait()

        quiet = Job(args.input, f"{folder}/quiet", last_step=attacked.step)
        stack.callback(quiet.process.kill)
        while quiet.await_event("step") < attacked.step:
            pass
        quiet_weights = quiet.await_event("weights")
        quiet.process.wait()

    different = set(attacked.losses) - set(quiet.losses)
    print(f"{len(attacked.losses)} losses under faults, of which {len(different)} differ from those in peace")
    print(f"weights under faults {attacked_weights}\nweights in peace     {quiet_weights}")
    return 1 if different or attacked_weights != quiet_weights else 0


if __name__ == "__main__":
    sys.exit(main())
