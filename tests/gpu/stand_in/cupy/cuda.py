"""Two cards, their streams, and graphs that repeat what was captured on the same memory."""

import contextlib
import os
import threading
import types
from collections import Counter

# How often each thing has happened: "uploads", "downloads", "launches" by Python, and "graphs".
counts = Counter()


class _State(threading.local):
    device = 0
    stream = None
    allocator = None
    raises_in_linalg = False


state = _State()


class CUDARuntimeError(RuntimeError):
    pass


def _device_count():
    return len(os.environ.get("CUDA_VISIBLE_DEVICES", "0,1").split(","))


runtime = types.SimpleNamespace(
    CUDARuntimeError=CUDARuntimeError,
    getDeviceCount=_device_count,
    getDeviceProperties=lambda ordinal: {"major": 8, "minor": 0},
)


@contextlib.contextmanager
def changed(**fields):
    before = {name: getattr(state, name) for name in fields}
    vars(state).update(fields)
    try:
        yield
    finally:
        vars(state).update(before)


def Device(ordinal):  # noqa: N802
    if not 0 <= ordinal < _device_count():
        raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")
    return changed(device=ordinal)


def using_allocator(allocator):
    return changed(allocator=allocator)


class Memory:
    def __init__(self, size):
        self.size = size


class MemoryPointer:
    def __init__(self, mem, offset):
        self.mem = mem


class Graph:
    def __init__(self):
        self.work = []
        # Capturing runs nothing, so these take back what the stand-in has written in place.
        self.undoing = []

    def launch(self):
        refuse_in_capture("Launching a graph")
        counts["graphs"] += 1
        for repeat in self.work:
            repeat()


class Stream:
    def __init__(self, non_blocking=False):
        self.graph = None
        self._non_blocking = non_blocking
        self._outer = threading.local()

    def __enter__(self):
        vars(self._outer).setdefault("streams", []).append(state.stream)
        state.stream = self
        return self

    def __exit__(self, *exception):
        state.stream = self._outer.streams.pop()

    def begin_capture(self):
        assert self._non_blocking, "other threads could not use the default stream meanwhile"
        assert state.allocator, "the pool would lend the graph's memory to others"
        self.graph = Graph()

    def end_capture(self):
        graph, self.graph = self.graph, None
        while graph.undoing:
            graph.undoing.pop()()
        return graph


Stream.null = Stream()


def capturing():
    """The graph that this thread is capturing, if any."""
    return state.stream and state.stream.graph


def refuse_in_capture(what):
    if capturing():
        raise RuntimeError(f"{what} is not allowed during stream capture")
