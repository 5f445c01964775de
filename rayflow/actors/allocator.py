"""Making the C library keep the memory that one step frees for the next."""

import ctypes
import functools
import os
import platform

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # From glibc's malloc.h.
_MAX_KEPT_BYTES = 512 * 2**20
_LARGEST_MMAP_THRESHOLD = 32 * 2**20


@functools.cache
def keep_freed_memory() -> None:
    """By default glibc gives a step's arrays back to the system, and page faults then take a third of the next."""
    chosen_by_user = any(name.startswith("MALLOC_") and name.endswith("_THRESHOLD_") for name in os.environ)
    if platform.system() == "Linux" and not chosen_by_user and (mallopt := getattr(ctypes.CDLL(None), "mallopt", None)):
        mallopt(_MMAP_THRESHOLD, _LARGEST_MMAP_THRESHOLD)
        mallopt(_TRIM_THRESHOLD, _MAX_KEPT_BYTES)


def give_back_freed_memory() -> None:
    """Return what has been kept to the system."""
    if platform.system() == "Linux" and (malloc_trim := getattr(ctypes.CDLL(None), "malloc_trim", None)):
        malloc_trim(0)
