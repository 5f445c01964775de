"""Playing a scheduled step through on estimated costs: to predict it, and to place the ops that ask for no device."""

from __future__ import annotations

from collections import Counter, defaultdict
from functools import partial

from rayflow.compiler.ir import Block, Node, Value, is_movable, values_used, within
from rayflow.graph import dtypes
from rayflow.graph.tensors import Operation
from rayflow.placement.costs import LIKELY_TRIPS, Costs, is_view
from rayflow.placement.placer import Placer

# Estimates are rough, so ops move only for a clear gain.
_MIN_GAIN = 1.1
_MIN_SECONDS = 1e-3


def node_seconds(node: Node, costs: Costs) -> float:
    """How long a node is likely to keep its device busy."""
    if node.blocks:
        inside = [sum(node_seconds(inner, costs) for inner in block.nodes) for block in node.blocks]
        return sum(inside) * LIKELY_TRIPS if node.type == "While" else max(inside)
    if node.type == node.op.type and node.op.name in costs.measured:
        return costs.measured[node.op.name]
    return costs.op_seconds(node.type, [x.sizes for x in node.inputs], [y.sizes for y in node.outputs], node.attrs)


def value_bytes(value: Value, costs: Costs) -> int:
    """How much memory a value is likely to take."""
    return costs.elements(value.sizes) * value.dtype.size if value.dtype in dtypes.NUMBERS else 0


class Simulation:
    """Each device runs its nodes in the step's order. A cond or a loop counts as one node, on its own device."""

    def __init__(self, step: Block, costs: Costs) -> None:
        self._costs = costs
        self._inputs = {node: _taken_from_outside(node) for node in step.nodes}
        self._uses_left = Counter([*step.results, *(value for values in self._inputs.values() for value in values)])
        self._ends: dict[Node, float] = {}
        self._made: dict[Value, tuple[int, float]] = {}
        self._held: dict[Value, set[int]] = defaultdict(set)
        self._bytes: Counter[int] = Counter()
        # When each device has run the nodes that it has been given so far, and the most memory that those held.
        self.free_at: dict[int, float] = defaultdict(float)
        self.peak_bytes: Counter[int] = Counter()

    @property
    def seconds(self) -> float:
        """When the last device is done."""
        return max(self.free_at.values(), default=0.0)

    def _fetched(self, node: Node, device: int) -> list[Value]:
        return [value for value in self._inputs[node] if value in self._made and device not in self._held[value]]

    def _copy_seconds(self, value: Value) -> float:
        return value_bytes(value, self._costs) / self._costs.bytes_per_second

    def end_on(self, node: Node, device: int) -> float:
        """When `node` would end, if it were run next on `device`."""
        start = max([self.free_at[device], *(self._ends.get(other, 0) for other in node.control)])
        for value in self._fetched(node, device):
            sent = self._made[value][1] + self._copy_seconds(value) + self._costs.latency_seconds
            start = max(start, sent) + self._copy_seconds(value)
        return start + node_seconds(node, self._costs)

    def fits_on(self, node: Node, device: int) -> bool:
        """Whether the device has the memory for `node`."""
        needed = sum(value_bytes(value, self._costs) for value in [*self._fetched(node, device), *node.outputs])
        return self._bytes[device] + needed <= self._costs.memory_bytes

    def run(self, node: Node, device: int) -> None:
        """Run `node` next on `device`."""
        self.free_at[device] = self._ends[node] = self.end_on(node, device)
        for value in self._fetched(node, device):
            self.free_at[self._made[value][0]] += self._copy_seconds(value)
            self._hold(value, device, 1)
        for value in node.outputs:
            self._made[value] = device, self._ends[node]
            self._hold(value, device, 1)
        self.peak_bytes[device] = max(self.peak_bytes[device], self._bytes[device])
        self._uses_left.subtract(self._inputs[node])
        for value in [*self._inputs[node], *node.outputs]:
            for holder in list(self._held[value]) if self._uses_left[value] <= 0 else ():
                self._hold(value, holder, -1)

    def _hold(self, value: Value, device: int, sign: int) -> None:
        self._held[value] ^= {device}
        if not (value.node and is_view(value.node.type) and self._made[value][0] == device):
            self._bytes[device] += sign * value_bytes(value, self._costs)


def _taken_from_outside(node: Node) -> list[Value]:
    inner = set(within(node))
    return [value for value in dict.fromkeys(values_used(node)) if value.node is not None and value.node not in inner]


def simulate(step: Block, costs: Costs) -> Simulation:
    """The step as it is placed."""
    simulation = Simulation(step, costs)
    for node in step.nodes:
        simulation.run(node, node.device)
    return simulation


def spread(step: Block, costs: Costs, placer: Placer) -> None:
    """Move the ops that ask for no device to where each would end first, if that makes the step faster."""
    if sum(node_seconds(node, costs) for node in step.nodes) < _MIN_SECONDS:
        return
    simulation = Simulation(step, costs)
    # Ops that are colocated with each other move together, and only if all of them can.
    held = {placer.group_of(inner.op) for node in step.nodes if not is_movable(node) for inner in within(node)}
    homes: dict[Operation, int] = {}
    chosen: dict[Node, int] = {}
    for node in step.nodes:
        group = placer.group_of(node.op)
        if group not in held and group not in homes:
            devices = [d for d in placer.alternatives(node.op, node.device) if simulation.fits_on(node, d)]
            if not node.op._def.costly:
                # A cheap op stays with an input. On an idle device it would end sooner, only to be fetched back.
                inputs = sorted(node.inputs, key=lambda value: -value_bytes(value, costs))
                before = [chosen[other] for other in [*(x.node for x in inputs), *node.control] if other in chosen]
                devices = [device for device in before[:1] if device in devices]
            homes[group] = min(devices or [node.device], key=partial(simulation.end_on, node))
        chosen[node] = homes.get(group, node.device)
        simulation.run(node, chosen[node])
    if simulation.seconds * _MIN_GAIN < simulate(step, costs).seconds:
        for node, device in chosen.items():
            if device != node.device:
                node.device = device
                for value in node.outputs:
                    value.device = device
