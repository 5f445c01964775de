"""A device: the owner of resources and the runner of programs, in whichever process."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from rayflow import errors
from rayflow.actors.allocator import keep_freed_memory
from rayflow.actors.failures import RunError, session_closed
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.step import Step
from rayflow.compiler.program import Program, ResourceSpec
from rayflow.kernels.resources import Resource, State


@dataclass(frozen=True)
class DeviceAttributes:
    """An entry of `Session.list_devices`. `node` is Ray's id of the node or, without Ray, the host's name."""

    name: str
    device_type: str
    pid: int
    node: str


class Device:
    """One session's state on one device."""

    def __init__(self, name: str, seed: int, call_driver: Callable[..., Future[Any]], node: str) -> None:
        """`seed` is the session's, for the random ops that have none."""
        keep_freed_memory()
        self.name = name
        self.seed = seed
        self.call_driver = call_driver
        self.closed = False
        self._node = node
        self._held: dict[int, list[State]] = {}
        # The steps that run on their callers' threads, with those threads. Calls of dataset functions are among them.
        self.steps: dict[Step, int] = {}
        self._resources: dict[tuple[str, str], Resource] = {}
        self._lock = threading.RLock()

    def attributes(self) -> DeviceAttributes:
        """Its name, and where it is."""
        return DeviceAttributes(self.name, "CPU", os.getpid(), self._node)

    def load(self, program: Program) -> LoadedProgram:
        """Make `program` ready to run, and create the resources that it is the first to use."""
        return LoadedProgram(program, self._resource)

    def find_resource(self, container: str, name: str) -> Resource | None:
        """The resource of this name, if there is one."""
        return self._resources.get((container, name))

    def _resource(self, spec: ResourceSpec) -> Resource:
        def create() -> Resource:
            options = spec.attrs | {"name": spec.name, "device": self}
            return spec.create(**{key: options[key] for key in spec.keywords})

        with self._lock:
            if self.closed:
                raise session_closed()
            found = self.find_resource(spec.container, spec.name)
            if found is None:
                found = self._resources[spec.container, spec.name] = create()
            else:
                found.check_shared(create)
            return found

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

    def close(self) -> None:
        """Cancel its steps and let go of its resources."""
        self.closed = True
        self._held.clear()
        for step in list(self.steps):
            step.cancel(session_closed())
        with self._lock:
            resources, self._resources = self._resources, {}
        for resource in resources.values():
            resource.close()
