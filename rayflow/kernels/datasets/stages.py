"""What all the stages of a running pipeline have in common."""

from __future__ import annotations

import dataclasses
import hashlib
import threading
from collections.abc import Callable
from typing import ClassVar, TypeAlias

import numpy as np

from rayflow.errors import CancelledError
from rayflow.kernels.datasets.blocks import MAX_BLOCK_ROWS, Block, Buffer, Tree
from rayflow.kernels.registry import Array, DeviceContext


def mixed(first: int, second: int) -> int:
    """A number below 2**62 that stands for the pair."""
    digest = hashlib.blake2b(b"%d %d" % (first, second), digest_size=8).digest()
    return int.from_bytes(digest, "little") >> 2


@dataclasses.dataclass(frozen=True)
class Context:
    """Where a stage stands in its iterator's work.

    Random values follow from these numbers, and not from counters that go on from one pass to the next,
    since those would depend on how far a thread had read ahead when a pass was cut short.
    """

    device: DeviceContext
    iterator_name: str
    # How often the iterator had been initialized before.
    initializations: int
    # Differs for each pass that the iterator makes over anything.
    pass_id: int
    # Differs for each repetition of one dataset.
    epoch: int = 0
    # The contents of the `cache`s that have been filled.
    caches: dict[str, list[Block]] = dataclasses.field(default_factory=dict)
    # Set when a thread that this stage works for is no longer wanted.
    stops: tuple[threading.Event, ...] = ()
    # Set when the iterator goes on from a snapshot, in stages that take the place of these.
    superseded: threading.Event = dataclasses.field(default_factory=threading.Event)

    def branch(self, index: int) -> Context:
        """The context of one of several inputs."""
        return dataclasses.replace(self, pass_id=mixed(self.pass_id, index))

    def repetition(self, index: int) -> Context:
        """The context of one epoch."""
        epoch = mixed(self.epoch, index) if index else self.epoch
        return dataclasses.replace(self, epoch=epoch, pass_id=mixed(self.pass_id, index))

    def check_wanted(self) -> None:
        """Raise if the work has been called off. Sources ask, which ends every loop that pulls from them."""
        for stop in self.stops:
            if stop.is_set():
                raise CancelledError(None, None, "The iterator was closed or initialized again.")


class Stage:
    """One pass over a dataset. One thread uses it at a time, and it does no work until it is asked."""

    # The attributes that make up its state: integers, buffers and other stages.
    saved: ClassVar[tuple[str, ...]] = ()

    def next(self, limit: int) -> Block | None:
        """From 1 to `limit` elements, or None from the end on. After an error, it goes on with the next element.

        It gives several only where they cost nothing that the user could notice: a function with effects runs
        for one element in each call. What it gives, in order, never depends on the limits.
        """
        raise NotImplementedError

    def save(self) -> Tree:
        """Its state."""
        values = {name: getattr(self, name) for name in self.saved}
        return {name: np.array(v, np.int64) if isinstance(v, int) else v.save() for name, v in values.items()}

    def load(self, tree: Tree) -> None:
        """Take the state that `save` gave, before any `next`."""
        for name in self.saved:
            if isinstance(getattr(self, name), int):
                setattr(self, name, int(tree[name]))
            else:
                getattr(self, name).load(tree.get(name, {}))

    def close(self) -> None:
        """Give up threads and files."""
        for name in self.saved:
            if isinstance(value := getattr(self, name), Stage):
                value.close()


Dataset: TypeAlias = Callable[[Context], Stage]


class BufferedStage(Stage):
    """A stage that makes elements in amounts of its own choosing."""

    def __init__(self) -> None:
        self.ready = Buffer()

    def next(self, limit: int) -> Block | None:
        while not self.ready:
            if not self.refill():
                return None
        return self.ready.take(limit)

    def refill(self) -> bool:
        """Make progress towards adding to `ready`. False at the end."""
        raise NotImplementedError


class HeldInput(Stage):
    """An input, with the part of its last block that has not been used yet."""

    saved = ("held", "input")

    def __init__(self, input: Stage) -> None:
        self.input = input
        self.held = Buffer()

    def fill(self, limit: int = MAX_BLOCK_ROWS) -> bool:
        """Hold at least one element, or the error in its place. False at the end."""
        if not self.held:
            try:
                block = self.input.next(limit)
            except Exception as error:
                self.held.append(error)
            else:
                if block is None:
                    return False
                self.held.append(block)
        return True


class Pipeline(Stage):
    """All the stages of one dataset, with the caches that outlast their passes."""

    saved = ("input",)

    def __init__(self, dataset: Dataset, context: Context) -> None:
        self._caches: dict[str, list[Block]] = {}
        self.input = dataset(dataclasses.replace(context, epoch=0, caches=self._caches))

    def next(self, limit: int) -> Block | None:
        return self.input.next(limit)

    def save(self) -> Tree:
        tree = super().save()
        caches = list(self._caches.items())
        return tree | {"caches": {key: Buffer(blocks).save() | {"filled": np.array(True)} for key, blocks in caches}}

    def load(self, tree: Tree) -> None:
        for key, saved in tree.get("caches", {}).items():
            self._caches[key] = loaded_blocks(saved)
        super().load(tree)


def loaded_blocks(tree: Tree) -> list[Block]:
    """The blocks of a buffer that was saved."""
    buffer = Buffer()
    buffer.load(tree)
    return buffer.blocks()


def integer(name: str, value: Array, least: int | None = None) -> int:
    """An argument of a dataset, checked."""
    if value.ndim:
        raise ValueError(f"{name} must be one number, but has shape {value.shape}.")
    if least is not None and value < least:
        raise ValueError(f"{name} must be at least {least}, but is {value}.")
    return int(value)
