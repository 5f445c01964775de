"""The driver's end of the express lane: one step at a time, through pipes, to devices on the driver's own node."""

from __future__ import annotations

import threading
from collections.abc import Callable, Collection, Sequence

import ray

from rayflow.actors.pipes import Inbox, Link
from rayflow.actors.transport import Peer, in_one_layout
from rayflow.kernels.registry import Array


class Lane:
    """It lasts for as long as the session's actors stay the same."""

    def __init__(self, on_gone: Callable[[int, Peer], None]) -> None:
        """`on_gone` is told of a device whose process has ended."""
        self._on_gone = on_gone
        self._inbox = Inbox()
        self.address = self._inbox.address
        self._links: dict[int, tuple[Link, Peer]] = {}
        self._lock = threading.Lock()
        # The step that was begun last, and the devices that have not answered. After a timeout they may be busy still.
        self._number = -1
        self._busy: set[int] = set()

    def connect(self, device: int, link: Link, peer: Peer) -> None:
        """Let steps go to a device."""
        self._links[device] = link, peer
        self._inbox.watch(link)

    def enter(self, devices: Collection[int]) -> bool:
        """Take the lane for a step on these devices, if it is free and leads to them all."""
        if not self._links.keys() >= set(devices) or not self._lock.acquire(blocking=False):
            return False
        try:
            if self._busy:
                self.outcomes(0)
        finally:
            if self._busy:
                self._lock.release()
        return not self._busy

    def leave(self) -> None:
        """Let another step have it."""
        self._lock.release()

    def begin(self, number: int, program: int, device: int, feeds: Sequence[Array]) -> None:
        """Have a device run its part of a step."""
        self._number = number
        self._busy.add(device)
        link, peer = self._links[device]
        if not link.send((number, program, device), feeds) and ray.is_initialized():
            peer.seat.call("run_express", number, program, device, [in_one_layout(feed) for feed in feeds])

    def outcomes(self, seconds: float) -> list[tuple[int, list[Array] | None]]:
        """The devices that have answered, after a wait of up to `seconds` for the first.

        With each comes what it fetched, or None if its outcome has to be collected through Ray.
        """
        found = []
        for (number, device, piped), values in self._inbox.read(seconds):
            if number == self._number:
                self._busy.discard(device)
                found.append((device, values if piped else None))
        while self._inbox.broken:
            broken = self._inbox.broken.pop()
            for device, (link, peer) in self._links.items():
                if link.descriptor == broken:
                    self._busy.discard(device)
                    self._on_gone(device, peer)
        return found
