"""Compiled steps, and the cache that keeps them."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

from rayflow.actors.host import Host
from rayflow.compiler.ir import Block, Node, nodes_within
from rayflow.compiler.lower import lower
from rayflow.compiler.pipeline import Options, compile_step
from rayflow.compiler.probes import add_finite_checks
from rayflow.compiler.program import Program, ResourceSpec, resource_spec
from rayflow.graph import dtypes
from rayflow.graph.collector import collector_paused
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operation
from rayflow.placement.costs import Costs
from rayflow.placement.placer import Placer, Runs
from rayflow.session.config import ConfigProto
from rayflow.session.effects import Effects
from rayflow.session.estimates import costs_for
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.session.misuse import GrowthWatch, check_parallel_step
from rayflow.session.tracing import Tracer

MAX_PLANS = 256


@dataclass
class Plan:
    """Everything that a run needs besides its feeds' values."""

    graph: Graph
    fetches: Fetches
    feeds: Feeds
    programs: dict[int, Program]
    loaded: Any
    # What its ops were placed by.
    costs: Costs
    last_used: int = 0
    tracer: Tracer | None = None

    @cached_property
    def effects(self) -> Effects:
        """What it changes, which only recovery asks."""
        return Effects([*self.fetches.tensors, *self.fetches.targets], set(self.feeds.tensors))


def options_for(config: ConfigProto, shared: bool) -> Options:
    """What a session's config means for the compiler. A Server's other devices have their own drivers' work to do."""
    dtype = None if config.transfer_dtype is None else dtypes.as_dtype(config.transfer_dtype)
    if dtype not in (None, dtypes.bfloat16, dtypes.float16):
        raise ValueError(f"transfer_dtype must be tf.bfloat16, tf.float16 or None, not {config.transfer_dtype!r}.")
    return Options(spreads=not shared, transfer_dtype=dtype)


class Planner:
    """Compiles one session's steps, and keeps the most recently used."""

    def __init__(self, graph: Graph, host: Host, config: ConfigProto, shared: bool) -> None:
        self._graph = graph
        self._host = host
        self.placer = Placer(graph, host.names, config.allow_soft_placement)
        self.options = options_for(config, shared)
        if len(host.names) > 1:
            import psutil  # Only now, since it is slow to import.

            self.options.costs.memory_bytes = psutil.virtual_memory().total  # The other nodes are taken to be alike.
        self._lock = threading.RLock()
        self._logs_placement = config.log_device_placement
        self._checks_numerics = config.check_numerics
        # The name of the device that each op was first compiled for.
        self._placed: dict[Operation, str] = {}
        self._growth = GrowthWatch(graph)
        # By (the leaves of the fetches, the keys of the feeds). Runs look here first, without the lock.
        self.plans: dict[Hashable, Plan] = {}
        self.clock = itertools.count(1)

    def plan(
        self, leaves: Sequence[Any], feed_keys: tuple[Any, ...], values: Iterable[Any] = (), traced: bool = False
    ) -> Plan:
        """The plan for these fetches and feeds, whose `values` tell the likely sizes. A traced run has its own."""
        key = (tuple(leaves), feed_keys, "traced") if traced else (tuple(leaves), feed_keys)
        try:
            return self.plans[key]
        except (KeyError, TypeError):  # Why a fetch cannot be hashed is for `Fetches` to say.
            fetches, feeds = Fetches(self._graph, leaves), Feeds(self._graph, feed_keys)
        with self._lock, collector_paused():
            if key not in self.plans:
                step = self.lower(fetches, feeds)
                if self._checks_numerics:
                    add_finite_checks(step, feeds.tensors)
                tracer = Tracer(step) if traced else None
                costs = costs_for(step, self.options.costs, values)
                programs = self.compile(step, tracer, costs)
                if len(self.plans) >= MAX_PLANS:
                    del self.plans[min(self.plans, key=lambda old: self.plans[old].last_used)]
                self.plans[key] = Plan(
                    self._graph, fetches, feeds, programs, self._host.load(programs), costs, next(self.clock), tracer
                )
                self._growth.note([*fetches.targets, *(tensor.op for tensor in fetches.tensors)])
            return self.plans[key]

    def lower(self, fetches: Fetches, feeds: Feeds) -> Block:
        """The step for these, if the session can run it."""
        step = lower(fetches.tensors, fetches.targets, feeds.tensors)
        check_parallel_step(step, feeds.tensors, self.placer)
        return step

    def compile(
        self, step: Block, on_share: Callable[[int, Block], None] | None = None, costs: Costs | None = None
    ) -> dict[int, Program]:
        """The programs of a lowered step."""
        nodes = nodes_within(step)
        options = replace(self.options, costs=costs or self.options.costs)
        with self._lock:
            programs = compile_step(step, self.placer, options, on_share)
            self._note_placement(nodes)
            return programs

    def measure(self, seconds: Mapping[str, float]) -> None:
        """Have later compilations count on these times for ops, by name."""
        with self._lock:
            costs = self.options.costs
            self.options = replace(self.options, costs=replace(costs, measured={**costs.measured, **seconds}))

    def locate(self, ops: Sequence[Operation]) -> list[tuple[int, ResourceSpec]]:
        """The device and the name of each op's state."""
        with self._lock:
            self.placer.catch_up()
            return [(self.placer.device_of(op), resource_spec(op)) for op in ops]

    def spread_out(self, ops: Iterable[Operation]) -> tuple[dict[Operation, tuple[int, ...]], dict[Operation, Runs]]:
        """Those of `ops` that are mirrored, with their devices, and those that are cut by rows, with their runs."""
        ops = list(ops) if self.placer.lays_out else []
        with self._lock:
            self.placer.catch_up()
            mirrored = {op: devices for op in ops if (devices := self.placer.mirrors(op))}
            return mirrored, {op: runs for op in ops if (runs := self.placer.runs(op))}

    def stateful_ops(self) -> list[Operation]:
        """The ops that can have state."""
        with self._lock:
            return self.placer.stateful_ops()

    def placed_devices(self) -> dict[Operation, str]:
        """The name of the device of each op that a step has needed."""
        with self._lock:
            return dict(self._placed)

    def _note_placement(self, nodes: list[Node]) -> None:
        for node in nodes:
            for op in [*(value.resource for value in node.inputs if value.resource), node.op]:
                if op not in self._placed:
                    self._placed[op] = self.placer.devices[node.device]
                    if self._logs_placement:
                        print(f"{op.name}: ({op.type}): {self._placed[op]}", flush=True)
