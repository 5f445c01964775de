import numpy as np
from cupy import cuda


def empty_pinned(shape, dtype):
    return np.empty(shape, dtype)


def errstate(*, linalg):
    return cuda.changed(raises_in_linalg=linalg == "raise")
