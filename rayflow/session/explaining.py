"""What a step will do on each device, found by compiling it."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from rayflow.compiler.ir import Block, Node, nodes_within
from rayflow.compiler.program import Program
from rayflow.compiler.simulate import simulate, value_bytes
from rayflow.graph.collector import collector_paused
from rayflow.graph.registry import Effect
from rayflow.placement.costs import Costs
from rayflow.session.estimates import costs_for, this_machine, whole_step_seconds
from rayflow.session.explanation import DeviceUse, Explanation, Transfer
from rayflow.session.feeds import Feeds
from rayflow.session.fetches import Fetches
from rayflow.session.plans import Planner

_MAX_SCOPES = 24
# These never were any work, so their removal is not worth a line.
_BOOKKEEPING = frozenset({"Const", "Identity", "NoOp", "PlaceholderWithDefault", "ReadVariableOp", "StopGradient"})


def explain(
    planner: Planner, graph: Any, leaves: Sequence[Any], keys: tuple[Any, ...], values: Sequence[Any], source: bool
) -> Explanation:
    """The explanation of the step that a run with these fetches and feeds would take."""
    fetches, feeds = Fetches(graph, leaves), Feeds(graph, keys)
    with collector_paused():
        step = planner.lower(fetches, feeds)
        lowered = nodes_within(step)
        shares: dict[int, Block] = {}
        expected = costs_for(step, replace(this_machine(), measured=planner.options.costs.measured), values)
        # A step that has run keeps its placement, whatever has been measured since.
        cached = planner.plans.get((tuple(leaves), keys))
        placing = cached.costs if cached else costs_for(step, planner.options.costs, values)
        programs = planner.compile(step, shares.__setitem__, placing)
        names = list(planner.placer.devices)
        found = _explanation(step, lowered, shares, programs, names, expected)
    if source:
        found.sources = {names[device]: program.source for device, program in programs.items()}
    return found


def _explanation(
    step: Block,
    lowered: list[Node],
    shares: dict[int, Block],
    programs: dict[int, Program],
    names: list[str],
    costs: Costs,
) -> Explanation:
    kept = [node for node in nodes_within(step) if node.type != "NoOp"]
    scope_of = _scopes([node.op.name for node in kept])
    simulation = simulate(step, costs)
    found = Explanation(whole_step_seconds(simulation, costs, len(names)))
    found.is_measured = any(node.op.name in costs.measured for node in kept)
    if any(value.sizes is None or None in value.sizes for node in kept for value in node.outputs):
        found.open_size = costs.likely_size
    found.has_loops = any(node.type == "While" for node in kept)

    for device, share in shares.items():
        nodes = nodes_within(share)
        state = {value.resource: value for node in nodes for value in node.inputs if value.resource is not None}
        constants = [bound for bound in programs[device].bindings.values() if isinstance(bound, np.ndarray)]
        found.devices[names[device]] = DeviceUse(
            scopes=Counter(scope_of[node.op.name] for node in kept if node.device == device),
            variable_bytes=sum(value_bytes(value, costs) for value in state.values()),
            constant_bytes=sum(array.nbytes for array in constants),
            peak_bytes=simulation.peak_bytes[device],
        )
        at_top = set(share.nodes)
        for node in nodes:
            if node.type == "_Fused":
                found.fused.append([inner.op.name for inner in node.attrs["body"].nodes])
            elif node.type == "_Send":
                size = sum(value_bytes(value, costs) for value in node.inputs)
                ends = names[device], names[node.attrs["target"]]
                found.transfers.append(Transfer(node.op.name, *ends, size, node not in at_top))

    found.scopes = list(dict.fromkeys(scope_of.values()))
    found.edges = _edges(kept, lambda node: (names[node.device], scope_of[node.op.name]), costs)
    _sort_removed(found, lowered, kept)
    return found


def _scopes(names: Iterable[str]) -> dict[str, str]:
    """For each name, the finest of its scopes at which there are few enough to list."""
    names = list(dict.fromkeys(names))

    def outer(depth: int) -> Callable[[str], str]:
        return lambda name: "/".join(name.split("/")[:depth])

    def unnumbered(depth: int) -> Callable[[str], str]:
        return lambda name: re.sub(r"_?\d+(?=/|$)", "", outer(depth)(name)) + "*"

    def count(scopes: dict[str, str]) -> int:
        return len(set(scopes.values()))

    ways = (str, outer(3), outer(2), outer(1), unnumbered(3), unnumbered(2), unnumbered(1))
    groupings = [{name: coarsen(name) for name in names} for coarsen in ways]
    if short_enough := [scopes for scopes in groupings if count(scopes) <= _MAX_SCOPES]:
        return max(short_enough, key=count)
    scopes = groupings[-1]
    largest = dict(Counter(scopes.values()).most_common(_MAX_SCOPES - 1))
    return {name: scope if scope in largest else "(others)" for name, scope in scopes.items()}


def _edges(nodes: list[Node], box_of: Callable[[Node], tuple[str, str]], costs: Costs) -> dict[Any, int]:
    """The bytes that go from each (device, scope) to each other."""
    carried, kept = defaultdict(set), set(nodes)
    for node in nodes:
        for value in node.inputs:
            if value.node in kept and (source := box_of(value.node)) != box_of(node):
                carried[source, box_of(node)].add(value)
    return {ends: sum(value_bytes(value, costs) for value in values) for ends, values in carried.items()}


def _sort_removed(found: Explanation, lowered: list[Node], kept: list[Node]) -> None:
    """Say what became of each op that will not run. Simplifying has left its inputs as they were when it went."""
    staying = {node.op for node in kept}
    twins = {(node.type, *node.inputs) for node in kept if node.effect is Effect.PURE}
    for node in lowered:
        if node.op in staying or node.type in _BOOKKEEPING:
            continue
        if (node.type, *node.inputs) in twins:
            found.shared.append(node.op.name)
        elif all(value.constant is not None for value in node.inputs):
            found.folded.append(node.op.name)
        else:
            found.rewritten.append(node.op.name)
