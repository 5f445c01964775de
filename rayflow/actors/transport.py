"""How a device's tensors reach the others: by a pipe within a node, and otherwise, or when that is full, by Ray."""

from __future__ import annotations

import contextlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from rayflow.actors.exchange import Use
from rayflow.actors.pipes import Link
from rayflow.actors.segments import Address


@dataclass(frozen=True)
class Seat:
    """One session's place on an actor."""

    actor: Any
    session: int

    def call(self, method: str, *args: Any) -> Any:
        """Begin a call of the session's `Tenant` there."""
        return self.actor.call.remote(self.session, method, *args)


@dataclass(frozen=True)
class Peer:
    """The ways to a device. It has a pipe for ordinary steps and one for those of the express lane, or none."""

    seat: Seat
    node: str
    pipes: tuple[Address, ...]


def in_one_layout(value: Any) -> Any:
    """A tensor as a pipe would give it. Sums follow the layout, so the way that it took must not show."""
    return value.copy() if type(value) is np.ndarray and not value.flags.c_contiguous else value


def link_to(peer: Peer, node: str, express: bool) -> Link | None:
    """A link from a process on `node`, if there can be one."""
    if peer.pipes and peer.node == node:
        with contextlib.suppress(OSError):
            return Link(peer.pipes[express])
    return None


class Peers:
    """One device's `Transport`."""

    def __init__(self, names: Sequence[str], node: str) -> None:
        self.names = names
        self._node = node
        self._peers: Mapping[int, Peer] = {}
        self._links: dict[tuple[int, bool], Link | None] = {}
        # The bytes of the tensors that it has sent, by the way that they took.
        self.sent: Counter[str] = Counter()

    def meet(self, peers: Mapping[int, Peer]) -> None:
        """Learn where the devices now are."""
        unchanged = {at for at, peer in self._peers.items() if at in peers and peers[at].pipes == peer.pipes}
        self._peers = peers
        self._links = {key: link for key, link in dict(self._links).items() if key[0] in unchanged}

    def send(self, target: int, step: int, express: bool, uses: list[Use], values: list[Any]) -> None:
        try:
            link = self._links[target, express]
        except KeyError:
            link = self._links.setdefault((target, express), link_to(self._peers[target], self._node, express))
        way = "pipe"
        if link is None or not link.send((step, uses), values):
            way = "ray"
            self._peers[target].seat.call("deliver", step, uses, [in_one_layout(value) for value in values])
        for value in values:
            if type(value) is np.ndarray:
                self.sent[way] += value.nbytes
