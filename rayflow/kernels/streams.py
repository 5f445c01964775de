"""Where random ops get their bits."""

from __future__ import annotations

import hashlib
import threading

import numpy as np

from rayflow.kernels.registry import DeviceContext, StepContext
from rayflow.kernels.resources import Resource, State


class RandomStream(Resource):
    """One random op's seeds, and how often it has run.

    Each run draws from its own stretch of a Philox counter, so its values depend on the seeds and the count
    and on nothing else: not on the device, and not on how much earlier runs drew.
    """

    def __init__(self, *, name: str, seed: int | None, seed2: int | None, device: DeviceContext) -> None:
        """`seed` is the graph's and `seed2` the op's. The op's name stands in for a missing op seed."""
        digest = hashlib.blake2b(repr((seed, name if seed2 is None else seed2)).encode(), digest_size=16).digest()
        self._key = int.from_bytes(digest, "little")
        self._seeded = seed is not None or seed2 is not None
        self._device = device
        self._lock = threading.Lock()
        self._count = 0

    def next(self, step: StepContext) -> np.random.Generator:
        """The generator for one run of the op."""
        if step.element is not None:
            # A loop in a dataset's function runs the op several times for one element.
            draw = step.scratch[self] = step.scratch.get(self, 0) + 1
            return self.at(step.element, draw)
        with self._lock:
            count = self._count
            self._count += 1
        return self.at(count)

    def again(self, count: int) -> np.random.Generator:
        """The generator for a run that several copies of the op make, and that counts once."""
        with self._lock:
            self._count = max(self._count, count + 1)
        return self.at(count)

    def at(self, count: int, draw: int = 0) -> np.random.Generator:
        """The generator for a given count, for state that keeps its own."""
        key = self._key if self._seeded else self._key ^ self._device.seed
        return np.random.Generator(np.random.Philox(key=key, counter=(count << 192) | (draw << 128)))

    def snapshot(self) -> State:
        return {"count": np.array(self._count, np.int64)}

    def restore(self, state: State) -> None:
        with self._lock:
            self._count = int(state["count"])
