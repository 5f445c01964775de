"""The stage that runs those before it on a thread of their own."""

from __future__ import annotations

import dataclasses
import os
import threading
from collections import deque
from collections.abc import Callable
from concurrent import futures
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from typing import Any

import numpy as np

from rayflow.errors import DeadlineExceededError
from rayflow.kernels.datasets.blocks import MAX_BLOCK_ROWS, Block, Buffer, Tree
from rayflow.kernels.datasets.stages import Context, Dataset, Stage, integer
from rayflow.kernels.registry import Array, kernel

AUTOTUNE = -1
MAX_THREADS = 256
SNAPSHOT_PATIENCE_SECONDS = 60

# A thread that has nothing to do for this long ends, so that a forgotten session can be collected.
_IDLE_SECONDS = 5
_JOIN_SECONDS = 1


def parallelism(name: str, value: Array) -> int:
    """A number of threads, which may be AUTOTUNE."""
    if integer(name, value) == AUTOTUNE:
        return min(os.cpu_count() or 1, 16)
    return min(integer(name, value, least=1), MAX_THREADS)


class Prefetch(Stage):
    """Keeps `capacity` elements ready. With a capacity of 0, it works only while someone waits."""

    saved = ("ready", "input")

    def __init__(self, dataset: Dataset, context: Context, capacity: int) -> None:
        self.capacity = capacity
        self.ready = Buffer()
        self._stop = threading.Event()
        self._context = dataclasses.replace(context, stops=(*context.stops, self._stop))
        self.input = dataset(self._context)
        self._changed = threading.Condition()
        self._thread: threading.Thread | None = None
        # Elements that other threads are working on. They come after those that are ready.
        self._promised: deque[Future[Block | None]] = deque()
        self._waiters: list[Future[Any]] = []
        self._ended = self._fetching = False
        self._pauses = 0

    def next(self, limit: int) -> Block | None:
        while isinstance(result := self.poll(limit, Future), Future):
            result.result()
        return result

    def poll(self, limit: int, new_future: Callable[[], Future[Any]]) -> Block | Future[Any] | None:
        """`next` for any thread, but in place of waiting it gives a future, after which to ask again."""
        with self._changed:
            try:
                if self.ready:
                    return self.ready.take(limit)
                if self._ended and not self._promised:
                    return None
                self._context.check_wanted()
                self._waiters.append(new_future())
                return self._waiters[-1]
            finally:
                self._stir()

    def fetch(self) -> Block | Future[Block | None] | None:
        """The next piece of work, on the stage's thread."""
        return self.input.next(MAX_BLOCK_ROWS)

    def _has_work(self) -> bool:
        held = len(self.ready) + len(self._promised)
        wanted = held < self.capacity or (not held and bool(self._waiters))
        return wanted and not self._ended and not self._pauses and not self._stop.is_set()

    def _stir(self) -> None:
        if self._fetching or not self._has_work():
            return
        if self._thread is None:
            self._thread = threading.Thread(target=self._work, name="rayflow-data", daemon=True)
            self._thread.start()
        else:
            self._changed.notify_all()

    def _work(self) -> None:
        while self._begin_fetch():
            try:
                item: Any = self.fetch()
            except Exception as error:
                item = Future()  # So that it keeps its place among the elements that are promised.
                item.set_exception(error)
            with self._changed:
                self._fetching = False
                if self._pauses:
                    self._changed.notify_all()
                if item is None or self._ended:
                    self._ended = True
                elif isinstance(item, Future):
                    self._promised.append(item)
                else:
                    self.ready.append(item)
            if isinstance(item, Future):
                item.add_done_callback(self._deliver)
            else:
                self._deliver()

    def _begin_fetch(self) -> bool:
        with self._changed:
            self._changed.wait_for(lambda: self._has_work() or self._ended or self._stop.is_set(), _IDLE_SECONDS)
            self._fetching = self._has_work()
            if self._fetching:
                return True
            self._thread = None
            stopped = self._stop.is_set()
        if stopped:
            self.release()
        return False

    def _deliver(self, finished: object = None) -> None:
        """Make ready what has been finished in its turn, and wake those who wait."""
        with self._changed:
            while self._promised and self._promised[0].done() and not self._stop.is_set():
                promise = self._promised.popleft()
                item: Any = promise.exception() or promise.result()
                if item is None:
                    self._promised.clear()
                    self._ended = True
                else:
                    self.ready.append(item)
            if self._promised and not self.ready and not self._stop.is_set():
                return
            waiters, self._waiters = self._waiters, []
        for waiter in waiters:
            with suppress(InvalidStateError):  # Its step was cancelled.
                waiter.set_result(None)

    def save(self) -> Tree:
        with self._changed:
            self._pauses += 1
            idle = self._changed.wait_for(lambda: not self._fetching, SNAPSHOT_PATIENCE_SECONDS)
            promised = list(self._promised)
        try:
            if not idle or futures.wait(promised, SNAPSHOT_PATIENCE_SECONDS).not_done:
                raise DeadlineExceededError(
                    None,
                    None,
                    f"The iterator {self._context.iterator_name} cannot be saved in the middle of an element, and has "
                    f"been working on one for {SNAPSHOT_PATIENCE_SECONDS} s. Is its generator waiting for input?",
                )
            self._deliver()
            with self._changed:
                ready = Buffer(self.ready.items())
                ended = self._ended
            return {"ready": ready.save(), "input": self.input.save(), "ended": np.array(ended)}
        finally:
            with self._changed:
                self._pauses -= 1
                if self._waiters:
                    self._stir()

    def load(self, tree: Tree) -> None:
        super().load(tree)
        self._ended = bool(tree["ended"])

    def close(self) -> None:
        with self._changed:
            self._stop.set()
            self._changed.notify_all()
            thread = self._thread
        self._deliver()
        if thread is None:
            self.release()
        elif thread is not threading.current_thread():
            thread.join(_JOIN_SECONDS)

    def release(self) -> None:
        """The rest of closing, once the thread has left the input."""
        self.input.close()


@kernel("PrefetchDataset")
def prefetch(dataset: Dataset, buffer_size: Array) -> Dataset:
    size = integer("buffer_size", buffer_size, least=AUTOTUNE)
    return lambda context: Prefetch(dataset, context, 2 if size == AUTOTUNE else size)
