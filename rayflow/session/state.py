"""Taking the state of a session's resources, and putting it back."""

from __future__ import annotations

import contextlib
import itertools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial
from operator import itemgetter, methodcaller
from typing import Any, Self

import numpy as np

from rayflow.actors.failures import RunError, unlocated
from rayflow.actors.host import Host
from rayflow.errors import OpError
from rayflow.graph import hooks
from rayflow.graph.tensors import Operation
from rayflow.kernels.resources import State
from rayflow.session.plans import Planner

_numbers = itertools.count()


class Frozen:
    """One moment of some ops' state. It stays on the devices, copy-on-write, until it is released or dropped."""

    def __init__(self, host: Host, planner: Planner, ops: Iterable[Operation], everything: bool = False) -> None:
        """With `everything`, it holds all the other state that the session has too."""
        self.ops = list(dict.fromkeys([*ops, *(planner.stateful_ops() if everything else ())]))
        self.seed = host.seed
        # Whether no run was under way in a state that a snapshot cannot hold.
        self.settled = True
        self.ops_by_device, specs = _by_device(planner, self.ops)
        self._host, self._number = host, next(_numbers)
        # For each Variable that is cut by rows, where its runs are among the devices' snapshots.
        self._runs: list[list[tuple[int, int]]] = []
        for op, runs in planner.spread_out(self.ops)[1].items():
            home, *others = runs.devices
            self._runs.append([(home, at := self.ops_by_device[home].index(op))])
            for device in others:
                self._runs[-1].append((device, len(specs.setdefault(device, []))))
                specs[device].append(specs[home][at])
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
        own = {device: partial(_on_first, len(self.ops_by_device[device]), functions[device]) for device in functions}
        try:
            while self._runs:
                self._join(self._runs[-1])
                self._runs.pop()
            return self._apply(own)
        except RunError as failure:
            raise unlocated(failure) from failure.__cause__

    def _apply(self, functions: Mapping[int, Callable[[list[State]], Any]]) -> dict[int, Any]:
        return self._host.on_devices({d: methodcaller("apply", self._number, functions[d]) for d in functions})

    def _join(self, places: list[tuple[int, int]]) -> None:
        """Make the first run's snapshot that of the whole Variable."""
        (home, at), *others = places
        runs = self._apply({device: itemgetter(place) for device, place in others})
        self._apply({home: partial(_append_runs, at, list(runs.values()))})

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


def _on_first(count: int, function: Callable[[list[State]], Any], states: list[State]) -> Any:
    return function(states[:count])


def _append_runs(at: int, runs: list[State], states: list[State]) -> None:
    runs = [states[at], *runs]
    states[at] = {"value": np.concatenate([run["value"] for run in runs])} if all(runs) else {}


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
    mirrored, cut = planner.spread_out(states)
    shares: dict[int, list[tuple[Any, State]]] = defaultdict(list)
    for (op, state), (home, spec) in zip(states.items(), planner.locate(list(states)), strict=True):
        if op in cut:
            for device, start, stop in cut[op].each():
                shares[device].append((spec, {key: value[start:stop] for key, value in state.items()}))
        else:
            for device in mirrored.get(op, [home]):
                shares[device].append((spec, state))
    host.on_devices({device: methodcaller("restore", *zip(*share, strict=True)) for device, share in shares.items()})


def realign(host: Host, planner: Planner) -> None:
    """Make the copies of mirrored Variables equal again, after a run that may have changed only some of them."""
    mirrored, _ = planner.spread_out(planner.stateful_ops())
    # If a device is lost, a restore will see to it.
    with contextlib.suppress(RunError, OpError), Frozen(host, planner, mirrored) as frozen:
        restore(host, planner, dict(zip(frozen.ops, frozen.states(), strict=True)), None)


def unwatched() -> Callable[[Any], None]:
    """A watch that lets a run wait."""
    return lambda blocked: None
