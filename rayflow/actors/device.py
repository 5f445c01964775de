"""A device: the owner of resources and the runner of programs, in whichever process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

from rayflow import errors
from rayflow.actors.allocator import give_back_freed_memory, keep_freed_memory
from rayflow.actors.failures import RunError, session_closed
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.step import Step, quietly
from rayflow.compiler.program import Program, ResourceSpec
from rayflow.kernels.device_types import CPU, keeps_variable, type_of
from rayflow.kernels.resources import Resource, State
from rayflow.kernels.variables import DeviceVariable, VariableState


@dataclass(frozen=True)
class DeviceAttributes:
    """An entry of `Session.list_devices`. `node` is Ray's id of the node or, without Ray, the host's name."""

    name: str
    device_type: str
    pid: int
    node: str


class Commons:
    """The resources that the sessions of one of a Server's devices share: Variables, and all with a `shared_name`."""

    def __init__(self) -> None:
        self.resources: dict[tuple[str, str], Resource] = {}
        self.lock = threading.RLock()

    def drop(self, containers: Sequence[str]) -> None:
        """Let go of all that is in some containers."""
        with self.lock:
            dropped = [self.resources.pop(key) for key in list(self.resources) if key[0] in containers]
        for resource in dropped:
            resource.close()


class Device:
    """One session's state on one device."""

    def __init__(
        self,
        name: str,
        seed: int,
        call_driver: Callable[..., Future[Any]],
        node: str,
        commons: Commons | None = None,
        ordinal: int = 0,
    ) -> None:
        """`seed` is the session's, for the random ops that have none. `ordinal` says which of the process's GPUs."""
        keep_freed_memory()
        self.name = name
        self.type = type_of(name)
        self._ordinal = ordinal
        # Calls a function that computes for this device.
        self.call: Callable[..., Any] = quietly if self.type is CPU else self._call_in_scope
        self.seed = seed
        self.call_driver = call_driver
        self.closed = False
        self._node = node
        self._held: dict[int, list[State]] = {}
        # The steps that run on their callers' threads, with those threads. Calls of dataset functions are among them.
        self.steps: dict[Step, int] = {}
        self._resources: dict[tuple[str, str], Resource] = {}
        self._closed_resources: WeakSet[Resource] = WeakSet()
        self._commons = commons
        self._borrowed: dict[tuple[str, str], Resource] = {}
        self._lock = commons.lock if commons else threading.RLock()

    def _call_in_scope(self, function: Callable[..., Any], *args: Any) -> Any:
        with self.type.scope(self._ordinal):
            return quietly(function, *args)

    def attributes(self) -> DeviceAttributes:
        """Its name, and where it is."""
        return DeviceAttributes(self.name, self.type.name, os.getpid(), self._node)

    def load(self, program: Program) -> LoadedProgram:
        """Make `program` ready to run, and create the resources that it is the first to use."""
        return LoadedProgram(program, self._resource, self.type)

    def find_resource(self, container: str, name: str) -> Resource | None:
        """The resource of this name, if there is one."""
        found = self._resources.get((container, name))
        return self._commons.resources.get((container, name)) if found is None and self._commons else found

    def _resource(self, spec: ResourceSpec) -> Resource:
        def create() -> Resource:
            if spec.create is VariableState and keeps_variable(self.type, spec.attrs["dtype"], spec.attrs["shape"]):
                return DeviceVariable(spec.name, spec.attrs["shape"], self.type, self._ordinal)
            options = spec.attrs | {"name": spec.name, "device": self}
            return spec.create(**{key: options[key] for key in spec.keywords})

        with self._lock:
            if self.closed:
                raise session_closed()
            key = spec.container, spec.name
            home = self._commons.resources if self._commons and spec.shared else self._resources
            if key in home:
                home[key].check_shared(create)
            else:
                home[key] = create()
            if home is not self._resources and key not in self._borrowed:
                self._borrowed[key] = home[key]
                home[key].join(self)
            return home[key]

    def hold(self, number: int, specs: Sequence[ResourceSpec]) -> None:
        """Take a snapshot of each of these resources, and keep them under `number`."""
        self._held[number] = [self._resource(spec).snapshot() for spec in specs]

    def apply(self, number: int, function: Callable[[list[State]], Any]) -> Any:
        """What `function` returns for the snapshots under `number`."""
        states = self._held.get(number)
        if states is None:
            raise RunError(errors.UNAVAILABLE, f"{self.name} has been restored or closed since the snapshot was taken.")
        return function(states)

    def release(self, number: int) -> None:
        """Drop the snapshots under `number`."""
        self._held.pop(number, None)

    def restore(self, specs: Sequence[ResourceSpec], states: Sequence[State]) -> None:
        """Return each of these resources to its state."""
        for spec, state in zip(specs, states, strict=True):
            self._resource(spec).restore(state)

    def close(self, for_good: bool = True) -> None:
        """Cancel its steps and let go of its resources. Unless `for_good`, its driver may open another session."""
        self.closed = True
        self._held.clear()
        for step in list(self.steps):
            step.cancel(session_closed())
        with self._lock:
            resources, self._resources = self._resources, {}
            borrowed, self._borrowed = self._borrowed, {}
        for resource in borrowed.values():
            resource.leave(self, for_good)
        for resource in resources.values():
            resource.close()
        self._closed_resources.update(resources.values())

    def free(self) -> None:
        """Give its memory back, once it is closed and its steps have ended.

        Programs refer to their resources in cycles, which an idle actor might not collect for a long time.
        """
        for resource in list(self._closed_resources):
            resource.free()
        give_back_freed_memory()
