"""Time the training workloads on one GPU, on rayflow and on eager PyTorch.

    python scripts/benchmark_gpu.py [WORKLOAD ...] [--torch-python VENV/bin/python]

Each step takes its batch from the host and gives its loss back. Both sides compute in float32, so TF32 is off. Each has
a process of its own, and they take turns. A workload whose tenth loss differs between them gets no ratio.
"""

import argparse
import json
import math
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import peers
import workloads
from measuring import LOSS_TOLERANCE, positive

WARM_UP_STEPS = 10


def rayflow_step(name: str) -> Callable[[], float]:
    import rayflow as tf

    with tf.device("/gpu:0"):
        fetch, feed = getattr(workloads, name)(tf)
    sess = tf.Session()
    sess.run(tf.global_variables_initializer())
    return lambda: sess.run(fetch, feed)[0]


def torch_step(name: str, device: str) -> Callable[[], float]:
    import torch

    torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = False
    torch.backends.cudnn.benchmark = True
    return peers.step_of("torch", name, device=device)


def measure(step: Callable[[], float], seconds: float) -> tuple[float, float]:
    """The last loss of the warm-up, and the seconds that a step then takes. Its loss has to wait for the one before."""
    loss = [float(step()) for _ in range(WARM_UP_STEPS)][-1]
    start, steps = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        step()
        steps += 1
    return loss, elapsed / steps


def in_a_process(python: str, side: str, name: str, args: argparse.Namespace) -> list[float]:
    options = ["--side", side, "--seconds", str(args.seconds), "--torch-device", args.torch_device]
    finished = subprocess.run([python, __file__, name, *options], stdout=subprocess.PIPE, text=True)
    if finished.returncode:
        sys.exit(f"{name} failed on {side}.")
    return json.loads(finished.stdout.splitlines()[-1])


def compare(name: str, args: argparse.Namespace) -> bool:
    """Print a row. False if the losses differ."""
    sides = {"rayflow": sys.executable, "torch": args.torch_python}
    rounds = [[in_a_process(python, side, name, args) for side, python in sides.items()] for _ in range(args.rounds)]
    (our_loss, _), (their_loss, _) = rounds[0]
    if not math.isclose(our_loss, their_loss, rel_tol=LOSS_TOLERANCE):
        print(f"{name:12} the tenth loss is {our_loss} here, and {their_loss} on PyTorch", flush=True)
        return False
    ours, theirs = (statistics.median(seconds for _, seconds in side) for side in zip(*rounds, strict=True))
    print(
        f"{name:12} rayflow {ours * 1e3:8.3f} ms   PyTorch {theirs * 1e3:8.3f} ms   {theirs / ours:5.2f}x", flush=True
    )
    return True


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="WORKLOAD", help=" ".join(peers.MODELS))
    parser.add_argument("--torch-python", default=sys.executable, help="a Python that has PyTorch (default: this one)")
    parser.add_argument("--torch-device", default="cuda", help="default: cuda")
    parser.add_argument("--rounds", type=positive, default=3, help="default: 3")
    parser.add_argument("--seconds", type=float, default=1.0, help="of timing, in each round (default: 1)")
    parser.add_argument("--side", choices=["rayflow", "torch"], help=argparse.SUPPRESS)
    args = parser.parse_args()
    if unknown := set(args.names) - set(peers.MODELS):
        parser.error(f"there is no workload {', '.join(sorted(unknown))}")
    if not args.seconds > 0:
        parser.error("--seconds must be positive")
    if args.side:
        (name,) = args.names
        step = rayflow_step(name) if args.side == "rayflow" else torch_step(name, args.torch_device)
        print(json.dumps(measure(step, args.seconds)))
        return 0
    agreed = [compare(name, args) for name in args.names or peers.MODELS]
    return 0 if all(agreed) else 1


if __name__ == "__main__":
    sys.exit(main())
