"""What the benchmarks share. It also runs on TensorFlow's and PyTorch's Pythons, so it imports no rayflow."""

import argparse
import math
import sys

# Systems add in different orders, so the same training gives losses that differ by up to this share.
LOSS_TOLERANCE = 2e-3


def positive(text: str) -> int:
    """An option's value that counts something."""
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be at least 1, not {text}")
    return int(text)


def peak_mebibytes() -> float:
    """This process's largest resident size so far. Windows has no such figure, and gives NaN."""
    if sys.platform == "win32":
        return math.nan
    import resource

    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
