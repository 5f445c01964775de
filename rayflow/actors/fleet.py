"""One session's actors: starting them, calling them, and replacing those that are lost."""

from __future__ import annotations

import itertools
import logging
import time
from collections.abc import Collection, Mapping
from typing import Any

import ray

from rayflow import errors
from rayflow.actors import cluster
from rayflow.actors.actor import RayTransport
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import DeviceLostError, RunError, session_closed
from rayflow.actors.heartbeat import Heartbeat
from rayflow.actors.host import HostOptions
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.step import TICK_SECONDS

_log = logging.getLogger("rayflow")
_SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED = 5
_openings = itertools.count()


class Fleet:
    """An actor for each device, which is known by its position."""

    def __init__(self, options: HostOptions) -> None:
        self._options = options
        self._connection = cluster.keeper.call(lambda: cluster.connect(options.target))
        self._private = cluster.is_private()
        self._threads = options.threads or (max(1, cluster.cores() // len(options.names)) if self._private else 1)
        self._actors: list[Any] = [None] * len(options.names)
        self._heartbeat: Heartbeat | None = None
        self._warned_of: set[int] = set()
        self.devices: list[DeviceAttributes] = []
        # A number for the last time that each actor was made a new device.
        self.openings: dict[int, int] = {}
        self.closed = False
        # How many steps the session has been asked for, for messages.
        self.step = 0
        # What became of each device that has been lost and not yet replaced.
        self.lost: dict[int, str] = {}

    # Starting and ending

    def start(self, seed: int, keep_state: Collection[int] = ()) -> None:
        """Give each device that lacks one an actor, and make all but those that `keep_state` new, empty devices."""
        self._stop_heartbeat()
        for device in self.lost:
            self._discard(device)
        missing = [device for device, actor in enumerate(self._actors) if actor is None]
        taken = cluster.keeper.call(lambda: cluster.take_actors(len(missing), self._threads))
        for device, actor in zip(missing, taken, strict=True):
            self._actors[device] = actor
        transport = RayTransport(self._options.names, list(self._actors))
        surroundings = Surroundings.here() if self._private else None
        self.openings |= {device: next(_openings) for device in range(len(self._actors)) if device not in keep_state}
        calls = [
            actor.rejoin.remote(transport)
            if device in keep_state
            else actor.open.remote(self.openings[device], device, transport, seed, self._threads, surroundings)
            for device, actor in enumerate(self._actors)
        ]
        # A survivor that freezes now must not be mistaken for a cluster that has no room.
        self._watch([device for device in range(len(self.devices)) if device not in missing])
        try:
            self._await_start(calls, missing)
            self.devices = [self._started(device, call) for device, call in enumerate(calls)]
        except BaseException:
            self._stop_heartbeat()
            for device in missing:
                self._discard(device)
            self._watch(self.survivors())
            raise
        self._stop_heartbeat()
        for device in missing:
            self.lost.pop(device, None)
        self._watch(self.survivors())

    def _await_start(self, calls: list[Any], missing: list[int]) -> None:
        replacing = bool(self.devices)
        seconds = self._options.replacement_seconds if replacing else self._options.start_seconds
        seconds = seconds or cluster.start_seconds(len(calls))
        began, said = time.monotonic(), not replacing or self._private
        while waiting := len(ray.wait(calls, num_returns=len(calls), timeout=TICK_SECONDS)[1]):
            self._check_open()
            self.check(set(self.lost) - set(missing))
            waited = time.monotonic() - began
            if waited > seconds:
                option = "replacement_timeout_in_ms" if replacing else "start_timeout_in_ms"
                raise RunError(
                    errors.RESOURCE_EXHAUSTED,
                    f"{waiting} of {len(calls)} devices did not start within {seconds:g} s. {self._needs()} Ask for "
                    f"fewer devices, close other sessions, add nodes, or raise ConfigProto({option}=...).",
                )
            if not said and waited > _SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED:
                said = True
                _log.warning("Waiting up to %g s for room for %d devices. %s", seconds, waiting, self._needs())

    def _needs(self) -> str:
        return (
            f"Each asks Ray for {0 if self._private else self._threads} CPU. The cluster has {cluster.cores()}, "
            f"of which {ray.available_resources().get('CPU', 0):g} are free."
        )

    def _started(self, device: int, call: Any) -> DeviceAttributes:
        try:
            return ray.get(call)
        except ray.exceptions.RayError as error:
            if self.devices:
                raise self._loss(device, "died") from error
            raise RunError(errors.UNAVAILABLE, f"{self._options.names[device]} could not start: {error}") from error

    def _discard(self, device: int) -> None:
        actor, self._actors[device] = self._actors[device], None
        if actor is not None and ray.is_initialized():
            ray.kill(actor)

    def give_back(self) -> None:
        """Let go of the actors. Runs on the keeper."""
        self._stop_heartbeat()
        for device in self.lost:
            self._discard(device)
        actors, self._actors = self._actors, []
        cluster.give_back([actor for actor in actors if actor is not None], self._connection)

    # Losses

    def _watch(self, devices: list[int]) -> None:
        actors, attributes = [self._actors[at] for at in devices], [self.devices[at] for at in devices]
        self._heartbeat = Heartbeat(actors, attributes, lambda at, frozen: self._report(devices[at], frozen))
        if self.closed:  # Meanwhile, by another thread.
            self._stop_heartbeat()

    def _stop_heartbeat(self) -> None:
        if self._heartbeat is not None:
            self._heartbeat.stop()

    def _report(self, device: int, frozen: bool) -> None:
        if not frozen or self._options.recovers:
            self._loss(device, "froze" if frozen else "died")
        elif device not in self._warned_of:
            # Ending it would lose state that nothing can bring back, and it may only be in a debugger.
            self._warned_of.add(device)
            _log.warning("%s is frozen. Runs that need it wait until it goes on.", self._describe(device))

    def _describe(self, device: int) -> str:
        where = self.devices[device]
        return f"Device {where.name} (process {where.pid} on node {where.node})"

    def _loss(self, device: int, how: str) -> DeviceLostError:
        self.lost.setdefault(device, f"{self._describe(device)} {how} at step {self.step} of this session")
        return DeviceLostError(errors.UNAVAILABLE, self.lost[device])

    def check(self, devices: Collection[int]) -> None:
        """Raise DeviceLostError if one of these is known to be lost."""
        for device in devices if self.lost else ():
            if device in self.lost:
                raise self._loss(device, "died")

    # Calls

    def _check_open(self) -> None:
        if self.closed:
            raise session_closed()
        # Ray would answer a call after `ray.shutdown()` by starting anew, with its default settings.
        if not ray.is_initialized():
            raise RunError(errors.UNAVAILABLE, "Ray has been shut down, and the session's devices with it.")

    def actor(self, device: int) -> Any:
        """The actor to call."""
        actors = self._actors
        self._check_open()
        self.check([device])
        return actors[device]

    def survivors(self) -> list[int]:
        """The devices that are not known to be lost."""
        return [device for device in range(len(self.devices)) if device not in self.lost]

    def outcome(self, device: int, call: Any) -> Any:
        """What a finished call returned, or its failure as a RunError."""
        try:
            outcome = ray.get(call)
        except (ray.exceptions.RayTaskError, ray.exceptions.ObjectStoreFullError) as error:
            outcome = RunError(errors.INTERNAL, f"Ray could not complete a call to {self._describe(device)}: {error}")
        except ray.exceptions.RayError as error:
            outcome = session_closed() if self.closed else self._loss(device, "died")
            outcome.__cause__ = error
        if isinstance(outcome, RunError) and outcome.remote_traceback:
            outcome.__cause__ = Exception(f"On {outcome.device}:\n{outcome.remote_traceback}")
        return outcome

    def results(self, calls: Mapping[int, Any]) -> dict[int, Any]:
        """What a call to each of some devices returns. Raises the first failure."""
        pending, results = {call: device for device, call in calls.items()}, {}
        openings = dict(self.openings)
        while pending:
            for call in ray.wait(list(pending), timeout=TICK_SECONDS)[0]:
                device = pending.pop(call)
                if self.openings[device] != openings[device]:  # Its failure would say nothing of the new actor.
                    raise RunError(errors.UNAVAILABLE, f"{self.devices[device].name} has been restored meanwhile.")
                results[device] = self.outcome(device, call)
                if isinstance(results[device], RunError):
                    raise results[device]
            if pending:
                self._check_open()
                self.check(pending.values())
        return {device: results[device] for device in calls}
