"""Turning requests into devices."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from rayflow.errors import InvalidArgumentError
from rayflow.graph.devices import DeviceSpec, agree
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, describe, sizes_of
from rayflow.kernels.device_types import DEVICE_TYPES, type_of
from rayflow.kernels.parts import share_of
from rayflow.placement.abilities import suits
from rayflow.placement.groups import Groups, function_owner, handles_of
from rayflow.placement.layouts import Layout, layouts_of


class Runs(NamedTuple):
    """The devices of a Variable that is cut by rows, each one's first row, and then the number of rows."""

    devices: tuple[int, ...]
    bounds: tuple[int, ...]

    def each(self) -> list[tuple[int, int, int]]:
        """Each run's device, its first row, and one past its last."""
        return list(zip(self.devices, self.bounds, self.bounds[1:], strict=False))


class Placer:
    """Gives each op of one graph the index of a device. State keeps the device that it first got."""

    def __init__(self, graph: Graph, devices: Sequence[str], soft: bool) -> None:
        self.devices = list(devices)
        self._specs = [DeviceSpec.from_string(name) for name in devices]
        self.types = [type_of(name) for name in devices]
        for device_type in set(self.types):
            device_type.load_kernels()
        self._is_mixed = len(set(self.types)) > 1
        self._soft = soft
        self._groups = Groups(graph)
        # A strategy that is made later finds the state where it is.
        self._layouts = dict(layouts_of(graph).state)
        self.lays_out = bool(self._layouts)
        self._homes: dict[Operation, int] = {}
        self._by_group: dict[Operation, int] = {}
        self._layout_owners: dict[Operation, Operation | None] = {}
        self._by_request: dict[str, list[int]] = {}

    def catch_up(self) -> None:
        """Take in the ops that the graph has gained. Call it before asking about them."""
        self._groups.catch_up()
        self._by_group.clear()
        self._layout_owners.clear()

    def stateful_ops(self) -> list[Operation]:
        """The resource ops and random ops that have been given a device, which are all that can have state."""
        return list(self._homes)

    def is_free(self, op: Operation) -> bool:
        """Whether nothing says where `op` has to be."""
        return not op.device and len(self._groups.members(op)) == 1

    def device_of(self, op: Operation) -> int:
        """The device for `op`: the first that its group's requests allow, or a better one in the same task."""
        members = self._groups.members(function_owner(op))
        if len(members) == 1:
            device = self._choose(members)
        elif (device := self._by_group.get(members[0], -1)) < 0:
            device = self._by_group[members[0]] = self._choose(members)
        if op._def.effect in (Effect.RESOURCE, Effect.RANDOM):
            return self._homes.setdefault(op, device)
        return device

    def asks_for_a_task(self, op: Operation) -> bool:
        """Whether `op` is tied to one task."""
        return DeviceSpec.from_string(op.device).task is not None

    def group_of(self, op: Operation) -> Operation:
        """The op that stands for all that are colocated with `op`."""
        return self._groups.members(op)[0]

    def alternatives(self, op: Operation, device: int) -> list[int]:
        """The devices that an op on `device` might as well run on."""
        if any(member.device or member._def.effect is Effect.RESOURCE for member in self._groups.members(op)):
            return [device]
        return [at for at, spec in enumerate(self._specs) if spec.device_type == self._specs[device].device_type]

    def mirrors(self, variable: Operation) -> tuple[int, ...]:
        """The devices that have a copy of a Variable, its home first. Empty if it is not mirrored."""
        owner, layout = self._layout(variable)
        is_mirrored = layout and not layout.cut and len(layout.devices) > 1 and variable.type == "VariableV2"
        return tuple(self._named(owner, name) for name in layout.devices) if layout and is_mirrored else ()

    def runs(self, variable: Operation) -> Runs | None:
        """How a Variable is cut by rows, if it is."""
        owner, layout = self._layout(variable)
        sizes = sizes_of(variable.outputs[0])
        if not (layout and layout.cut and variable.type == "VariableV2" and sizes == sizes_of(owner.outputs[0])):
            return None
        rows, count = int(variable.outputs[0].shape[0]), len(layout.devices)
        starts = [share_of(rows, at, count)[0] for at in range(count)]
        return Runs(tuple(self._named(owner, name) for name in layout.devices), (*starts, rows))

    def _layout(self, op: Operation) -> tuple[Operation, Layout | None]:
        """The layout of an op's group, and the member that it was given for."""
        if not self._layouts:
            return op, None
        members = self._groups.members(op)
        if members[0] not in self._layout_owners:
            laid_out = (member for member in members if member in self._layouts)
            self._layout_owners[members[0]] = min(laid_out, key=lambda it: it._id, default=None)
        owner = self._layout_owners[members[0]] or op
        return owner, self._layouts.get(owner)

    def _named(self, op: Operation, request: str) -> int:
        """The device of a layout. A table that is cut stays on the CPUs, which have the most memory."""
        matching = self._matching(op, request)
        return self._best(matching, [op]) if self._is_mixed and not self._layouts[op].cut else matching[0]

    def _choose(self, members: list[Operation]) -> int:
        owner, layout = self._layout(members[0])
        if layout:
            return self._named(owner, layout.devices[0])
        settled = [op for op in members if op in self._homes and op._def.effect is Effect.RESOURCE]
        for op in settled:
            if self._homes[op] != self._homes[settled[0]]:
                raise self._refusal(op, f"an op uses it together with {describe(settled[0])}, which is elsewhere")
        if settled:
            return self._homes[settled[0]]
        allowed, deciding = list(range(len(self.devices))), members[0]
        # State goes first, and an op that uses state goes where the state is, whatever it asked for.
        for op in sorted(members, key=lambda op: (op._def.effect is not Effect.RESOURCE, op._id)):
            if not op.device or handles_of(op):
                continue
            matching = self._matching(op, op.device)
            narrowed = [device for device in allowed if device in matching]
            if narrowed:
                allowed, deciding = narrowed, op
            elif not self._soft:
                raise self._refusal(op, f"it must be beside {describe(deciding)}, which asks for {deciding.device}")
        return self._best(allowed, members) if self._is_mixed else allowed[0]

    def _best(self, allowed: list[int], members: list[Operation]) -> int:
        """In the task of the first, the most preferred device that can run all of the group."""
        task = self._specs[allowed[0]].replace(device_type=None, device_index=None)
        return max(
            (at for at in allowed if agree(task, self._specs[at])),
            key=lambda at: (all(suits(op, self.types[at]) for op in members), self.types[at].preference),
        )

    def _matching(self, op: Operation, name: str) -> list[int]:
        """The devices that answer to a request for `op` or, under soft placement, to as much of it as any does."""
        if name not in self._by_request:
            request = DeviceSpec.from_string(name)
            wishes = [request]
            # A strategy has its own devices, in place of those that the model was written for.
            if self._soft or (self.lays_out and request.job is None):
                wishes += [request.replace(device_type=None, device_index=None), DeviceSpec()]
            matches = ([at for at, spec in enumerate(self._specs) if agree(wish, spec)] for wish in wishes)
            self._by_request[name] = next(filter(None, matches), [])
        if not self._by_request[name]:
            wanted = DEVICE_TYPES.get(DeviceSpec.from_string(name).device_type or "")
            why = f". {wanted.why_absent().rstrip('.')}" if wanted and not wanted.count() else ""
            raise self._refusal(op, f"the session has no {'such device' if name == op.device else name}{why}")
        return self._by_request[name]

    def _refusal(self, op: Operation, reason: str) -> InvalidArgumentError:
        kind = DeviceSpec.from_string(op.device).device_type or "CPU"
        return InvalidArgumentError(
            None,
            op,
            f"Cannot assign a device for {describe(op)}. It asks for {op.device or 'no device'}, but {reason}. "
            f"The devices are: {', '.join(self.devices)}. Change the request, ask for more devices with "
            f"ConfigProto(device_count={{{kind!r}: n}}), or set ConfigProto(allow_soft_placement=True).",
        )
