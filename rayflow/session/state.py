"""Taking the state of a session's resources, and putting it back."""

from __future__ import annotations

import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import methodcaller
from typing import Any, Self

import numpy as np

from rayflow.actors.failures import RunError, unlocated
from rayflow.actors.host import Host
from rayflow.graph import hooks
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State
from rayflow.session.plans import Planner

_numbers = itertools.count()


class Frozen:
    """One moment of some ops' state. It stays on the devices, copy-on-write, until it is released or dropped."""

    def __init__(self, host: Host, planner: Planner, ops: Iterable[Operation]) -> None:
        self.ops = list(dict.fromkeys(ops))
        self.seed = host.seed
        # Whether no run was under way in a state that a snapshot cannot hold.
        self.settled = True
        self.ops_by_device, specs = _by_device(planner, self.ops)
        self._host, self._number = host, next(_numbers)
        self.release = weakref.finalize(
            self, host.tell_devices, dict.fromkeys(specs, methodcaller("release", self._number))
        )
        self.release.atexit = False
        try:
            host.on_devices({device: methodcaller("hold", self._number, specs[device]) for device in specs})
        except BaseException:
            self.release()
            raise

    def apply(self, functions: Mapping[int, Callable[[list[State]], Any]]) -> dict[int, Any]:
        """What each function returns on its device, given the states of `ops_by_device[device]`."""
        calls = {device: methodcaller("apply", self._number, function) for device, function in functions.items()}
        try:
            return self._host.on_devices(calls)
        except RunError as failure:
            raise unlocated(failure) from failure.__cause__

    def states(self) -> list[State]:
        """The state of each of `ops`, in this process."""
        found: dict[Operation, State] = {}
        for device, states in self.apply(dict.fromkeys(self.ops_by_device, list)).items():
            found.update(zip(self.ops_by_device[device], states, strict=True))
        return [found[op] for op in self.ops]

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.release()


def _by_device(planner: Planner, ops: Sequence[Operation]) -> tuple[dict[int, list[Operation]], dict[int, list[Any]]]:
    placed, specs = defaultdict(list), defaultdict(list)
    for op, (device, spec) in zip(ops, planner.locate(ops), strict=True):
        placed[device].append(op)
        specs[device].append(spec)
    return dict(placed), dict(specs)


def copied(state: State) -> State:
    """A state that shares no memory with its source, which may be the caller's, or Ray's object store."""
    return {key: np.array(value) for key, value in state.items()}


def restore(host: Host, planner: Planner, states: Mapping[Operation, State], seed: int | None) -> None:
    """Return resource ops and random ops to these states, and the session to this seed."""
    if seed is not None:
        host.reseed(seed)
    for op, state in states.items():
        if op.type in hooks.rebuilders and (rebuilding := hooks.rebuilders[op.type](op, state)):
            target, feeds = rebuilding
            plan = planner.plan([target], tuple(feeds))
            host.run(plan.loaded, plan.feeds.convert(feeds.values()), None, unwatched)
    placed, specs = _by_device(planner, list(states))
    host.on_devices({d: methodcaller("restore", specs[d], [states[op] for op in placed[d]]) for d in placed})


def unwatched() -> Callable[[Any], None]:
    """A watch that lets a run wait."""
    return lambda blocked: None
