"""Messages between the processes of one Linux machine: a pipe wakes the reader, and large arrays lie in shared memory.

A message is a header of plain values and a list of tensors. It is one atomic write, so a pipe can have many writers.
"""

from __future__ import annotations

import marshal
import math
import os
import pickle
import select
import sys
import time
import weakref
from collections.abc import Sequence
from functools import cached_property
from typing import Any, TypeAlias

import cloudpickle
import numpy as np

from rayflow.actors.segments import Address, SegmentFullError, SegmentReader, SegmentWriter, address_of, open_address

Message: TypeAlias = tuple[Any, list[Any]]

_ATOMIC_BYTES = 4096
_LENGTH_BYTES = 2
_PIPE_BYTES = 65536
_MAX_INLINE_BYTES = 512
# Waking a sleeping process takes longer than most answers do, so a reader first looks for this long.
_SPIN_SECONDS = 100e-6

_CODES = {np.dtype(code): code for code in "?bBhHiIlLefdFD"}
_SCALAR_CODES = {dtype.type: code for dtype, code in _CODES.items()}
_SCALAR_TYPES = {code: kind for kind, code in _SCALAR_CODES.items()}


def pipes_are_on() -> bool:
    """Whether this system has what they need, and the user has not turned them off."""
    choice = os.environ.get("RAYFLOW_TRANSPORT", "")
    if choice not in ("", "ray"):
        raise ValueError(f"RAYFLOW_TRANSPORT is {choice!r}. Set it to 'ray', or unset it to use shared memory.")
    return sys.platform == "linux" and not choice


class Link:
    """The way into another process's `Inbox`. Raises OSError if that is out of reach."""

    def __init__(self, address: Address, waits: bool = False) -> None:
        """With `waits`, a send waits for room in the pipe."""
        self.descriptor = open_address(address, os.O_WRONLY | os.O_NONBLOCK)
        weakref.finalize(self, os.close, self.descriptor).atexit = False
        os.set_blocking(self.descriptor, waits)

    @cached_property
    def _segment(self) -> SegmentWriter:
        return SegmentWriter()

    def send(self, header: Any, values: Sequence[Any]) -> bool:
        """False if there is no room, or no reader."""
        blocks: list[int] = []
        try:
            packed = [self._packed(value, blocks) for value in values]
            data = marshal.dumps((self._segment.address if blocks else None, header, packed))
            if len(data) > _ATOMIC_BYTES - _LENGTH_BYTES:
                blocks.append(self._segment.put(np.frombuffer(data, np.uint8)))
                data = marshal.dumps((self._segment.address, blocks[-1], len(data)))
            os.write(self.descriptor, len(data).to_bytes(_LENGTH_BYTES) + data)
        except (OSError, SegmentFullError):
            for block in blocks:
                self._segment.release(block)
            return False
        return True

    def _packed(self, value: Any, blocks: list[int]) -> Any:
        kind = type(value)
        if kind in _SCALAR_CODES:
            return _SCALAR_CODES[kind], None, value.item()
        if kind is not np.ndarray or value.dtype not in _CODES:
            return None if value is None else cloudpickle.dumps(value)
        if value.nbytes <= _MAX_INLINE_BYTES:
            return _CODES[value.dtype], value.shape, value.tobytes()
        blocks.append(self._segment.put(value))
        return _CODES[value.dtype], value.shape, blocks[-1]


class Inbox:
    """A pipe that one thread at a time reads."""

    def __init__(self) -> None:
        # Holding the writing end keeps the pipe from ever reading as ended.
        self._reading, writing = os.pipe()
        for descriptor in (self._reading, writing):
            weakref.finalize(self, os.close, descriptor).atexit = False
        self.address = address_of(writing)
        self._poll = select.poll()
        self._poll.register(self._reading, select.POLLIN)
        self._segments: dict[Address, SegmentReader] = {}
        # The descriptors of the watched links whose readers have ended.
        self.broken: list[int] = []

    def watch(self, link: Link) -> None:
        """Have `read` return, and note the link in `broken`, when its reader ends."""
        self._poll.register(link.descriptor, 0)

    def read(self, seconds: float | None) -> list[Message]:
        """The messages that have come, after a wait of up to `seconds` for the first."""
        events = self._poll.poll(0)
        if not events:
            deadline = time.perf_counter() + _SPIN_SECONDS
            while not events and time.perf_counter() < deadline:
                os.sched_yield()
                events = self._poll.poll(0)
            if not events and seconds != 0:
                events = self._poll.poll(seconds and seconds * 1000)
        messages = []
        for descriptor, _ in events:
            if descriptor == self._reading:
                messages = self._messages(os.read(descriptor, _PIPE_BYTES))
            else:
                self._poll.unregister(descriptor)
                self.broken.append(descriptor)
        return messages

    def _messages(self, data: bytes) -> list[Message]:
        messages, at = [], 0
        while at < len(data):
            start = at + _LENGTH_BYTES
            at = start + int.from_bytes(data[start - _LENGTH_BYTES : start])
            address, header, packed = marshal.loads(data[start:at])
            try:
                segment = address and (self._segments.get(address) or self._open(address))
            except FileNotFoundError:  # Its sender has died, and that ends the step.
                continue
            if type(packed) is int:
                _, header, packed = marshal.loads(segment.take(header, "B", packed).data)
            messages.append((header, [_unpacked(item, segment) for item in packed]))
        return messages

    def _open(self, address: Address) -> SegmentReader:
        self._segments = {
            known: self._segments[known] for known in self._segments if os.path.exists(f"/proc/{known[0]}")
        }
        return self._segments.setdefault(address, SegmentReader(address))


def _unpacked(item: Any, segment: SegmentReader) -> Any:
    if type(item) is not tuple:
        return item and pickle.loads(item)
    code, shape, content = item
    if shape is None:
        return _SCALAR_TYPES[code](content)
    if type(content) is bytes:
        return np.frombuffer(content, code).reshape(shape)
    return segment.take(content, code, math.prod(shape)).reshape(shape)
