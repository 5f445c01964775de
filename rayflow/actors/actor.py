"""The Ray actor that hosts a device: for one session after another or, as part of a Server, for several at once.

Its calls share one event loop and only pass messages on, so no number of blocked steps keeps it from answering.
"""

from __future__ import annotations

import asyncio
import contextlib
import os
import sys
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import ray

from rayflow import errors
from rayflow.actors.device import Commons, Device, DeviceAttributes
from rayflow.actors.driver_calls import Line
from rayflow.actors.failures import RunError, session_closed
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.segments import Address
from rayflow.actors.tenant import Tenant
from rayflow.actors.transport import Peers

_MAX_RUNNING_STEPS = 256


@dataclass(frozen=True)
class Opening:
    """What a session tells each of its devices."""

    names: Sequence[str]
    seed: int
    threads: int
    piped: bool
    surroundings: Surroundings | None
    setup: Sequence[Callable[[], Any]]
    # Whether it uses the state that a Server's sessions share.
    shares: bool = False


class DeviceActor:
    """Keeps a `Tenant` for each session."""

    def __init__(self, task: Any) -> None:
        # A loop in pure Python would otherwise hold up each message for 5 ms.
        sys.setswitchinterval(0.0005)
        self._task = task
        self._pool = ThreadPoolExecutor(_MAX_RUNNING_STEPS, "rayflow step")
        self._tenants: dict[int, Tenant] = {}
        self._commons = Commons()
        self._leases: dict[int, asyncio.Event] = {}

    async def call(self, session: int, method: str, *args: Any) -> Any:
        """What the method of that name returns: one of those below, or else one of the session's `Tenant`."""
        if hasattr(self, method):
            return await getattr(self, method)(session, *args)
        tenant = self._tenants.get(session)
        return session_closed() if tenant is None else await getattr(tenant, method)(*args)

    async def ping(self, session: int) -> Any:
        """Show that it is alive. The actor of a Server says which task it is."""
        return self._task

    async def open(
        self, session: int, index: int, opening: Opening, ordinal: int
    ) -> tuple[DeviceAttributes, tuple[Address, ...]]:
        """Give a session a new, empty device. Returns where it is, and its pipes."""
        from threadpoolctl import threadpool_limits  # Not in the driver, whose environment it would add to.

        if self._task is None:
            for earlier in list(self._tenants):
                await self.leave(earlier, False)
        if opening.surroundings is not None:
            opening.surroundings.adopt()
        for set_up in opening.setup:
            set_up()
        # The variables are for the libraries that have not been loaded yet.
        os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = str(opening.threads)
        threadpool_limits(opening.threads)
        line, node = Line(), ray.get_runtime_context().get_node_id()
        commons = self._commons if opening.shares else None
        device = Device(opening.names[index], opening.seed, line.call, node, commons, ordinal)
        if ordinal >= device.type.count():
            raise RuntimeError(device.type.why_absent())
        tenant = self._tenants[session] = Tenant(device, line, Peers(opening.names, node), self._pool, opening.piped)
        return device.attributes(), tenant.pipes

    async def leave(self, session: int, for_good: bool) -> None:
        """End a session, and free all that was its own."""
        if (tenant := self._tenants.pop(session, None)) is not None:
            await tenant.wipe(for_good=for_good)
            tenant.evict()
        if (lease := self._leases.pop(session, None)) is not None:
            lease.set()

    # For the actors of a Server

    async def lease(self, session: int) -> None:
        """Return when the session has left."""
        if session in self._tenants:
            await self._leases.setdefault(session, asyncio.Event()).wait()

    async def outlive(self, session: int, lease: list[Any]) -> None:
        """End a session whose driver dies. Ray says so by failing the result of `lease`, which that driver owns."""
        with contextlib.suppress(ray.exceptions.RayError):
            return await lease[0]
        await self.leave(session, False)

    async def reset(self, session: int, containers: Sequence[str]) -> None:
        """Abort every session, and drop the shared state of some containers."""
        aborted = RunError(errors.ABORTED, "Session.reset has ended this session. Open a new one.")
        await asyncio.gather(*(tenant.wipe(aborted) for tenant in list(self._tenants.values())))
        self._commons.drop(containers)
