"""Turning requests into devices."""

from __future__ import annotations

from collections.abc import Sequence

from rayflow.errors import InvalidArgumentError
from rayflow.graph.devices import DeviceSpec, agree
from rayflow.graph.graph import Graph
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, describe
from rayflow.kernels.device_types import DEVICE_TYPES, type_of
from rayflow.placement.abilities import suits
from rayflow.placement.groups import Groups, function_owner, handles_of


class Placer:
    """Gives each op of one graph the index of a device. State keeps the device that it first got."""

    def __init__(self, graph: Graph, devices: Sequence[str], soft: bool) -> None:
        self.devices = list(devices)
        self._specs = [DeviceSpec.from_string(name) for name in devices]
        self.types = [type_of(name) for name in devices]
        self._is_mixed = len(set(self.types)) > 1
        self._soft = soft
        self._groups = Groups(graph)
        self._homes: dict[Operation, int] = {}
        self._by_group: dict[Operation, int] = {}
        self._by_request: dict[str, list[int]] = {}

    def catch_up(self) -> None:
        """Take in the ops that the graph has gained. Call it before asking about them."""
        self._groups.catch_up()
        self._by_group.clear()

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

    def _choose(self, members: list[Operation]) -> int:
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
            matching = self._matching(op)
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

    def _matching(self, op: Operation) -> list[int]:
        """The devices that answer to `op`'s request or, under soft placement, to as much of it as any does."""
        if op.device not in self._by_request:
            request = DeviceSpec.from_string(op.device)
            wishes = [request]
            if self._soft:
                wishes += [request.replace(device_type=None, device_index=None), DeviceSpec()]
            matches = ([at for at, spec in enumerate(self._specs) if agree(wish, spec)] for wish in wishes)
            self._by_request[op.device] = next(filter(None, matches), [])
        if not self._by_request[op.device]:
            wanted = DEVICE_TYPES.get(DeviceSpec.from_string(op.device).device_type or "")
            why = f". {wanted.why_absent().rstrip('.')}" if wanted and not wanted.count() else ""
            raise self._refusal(op, f"the session has no such device{why}")
        return self._by_request[op.device]

    def _refusal(self, op: Operation, reason: str) -> InvalidArgumentError:
        return InvalidArgumentError(
            None,
            op,
            f"Cannot assign a device for {describe(op)}. It asks for {op.device or 'no device'}, but {reason}. "
            f"The devices are: {', '.join(self.devices)}. Change the request, ask for more devices with "
            "ConfigProto(device_count={'CPU': n}), or set ConfigProto(allow_soft_placement=True).",
        )
