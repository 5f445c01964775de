"""A device: the owner of resources and the runner of programs, in whichever process."""

from __future__ import annotations

import os
import socket
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from dataclasses import dataclass
from typing import Any

from rayflow.actors.failures import session_closed
from rayflow.actors.loading import LoadedProgram
from rayflow.actors.step import Step
from rayflow.compiler.program import Program, ResourceSpec
from rayflow.kernels.resources import Resource, State


@dataclass(frozen=True)
class DeviceAttributes:
    """An entry of `Session.list_devices`. `pid` and `node` say which process holds the device."""

    name: str
    device_type: str
    pid: int
    node: str


class Device:
    """One session's state on one device."""

    def __init__(self, name: str, seed: int, call_driver: Callable[..., Future[Any]]) -> None:
        """`seed` is the session's, for the random ops that have none."""
        self.name = name
        self.seed = seed
        self.call_driver = call_driver
        self.closed = False
        # The steps in progress, and the calls of dataset functions.
        self.steps: set[Step] = set()
        self.calls: set[Step] = set()
        self._resources: dict[tuple[str, str], Resource] = {}
        self._lock = threading.RLock()

    def attributes(self) -> DeviceAttributes:
        """Its name, and where it is."""
        return DeviceAttributes(self.name, "CPU", os.getpid(), socket.gethostname())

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
            found = self.find_resource(spec.container, spec.name)
            if found is None:
                found = self._resources[spec.container, spec.name] = create()
            else:
                found.check_shared(create)
            return found

    def snapshot(self, specs: Sequence[ResourceSpec]) -> list[State]:
        """The state of each of these resources."""
        return [self._resource(spec).snapshot() for spec in specs]

    def restore(self, specs: Sequence[ResourceSpec], states: Sequence[State]) -> None:
        """Return each of these resources to its state."""
        for spec, state in zip(specs, states, strict=True):
            self._resource(spec).restore(state)

    def close(self) -> None:
        """Cancel its steps and let go of its resources."""
        self.closed = True
        for step in [*self.steps, *self.calls]:
            step.cancel(session_closed())
        with self._lock:
            resources, self._resources = self._resources, {}
        for resource in resources.values():
            resource.close()
