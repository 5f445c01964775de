"""One session's actors: starting them, calling them, and replacing those that are lost."""

from __future__ import annotations

import logging
import secrets
import time
from collections.abc import Collection, Mapping
from typing import Any

import ray

from rayflow import errors
from rayflow.actors import cluster, loading, shipping
from rayflow.actors.actor import Opening
from rayflow.actors.device import DeviceAttributes
from rayflow.actors.failures import DeviceLostError, RunError, session_closed
from rayflow.actors.heartbeat import Heartbeat
from rayflow.actors.host import HostOptions
from rayflow.actors.lane import Lane
from rayflow.actors.pipes import pipes_are_on
from rayflow.actors.private_ray import Surroundings
from rayflow.actors.step import TICK_SECONDS
from rayflow.actors.transport import Peer, Seat, link_to

_log = logging.getLogger("rayflow")
SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED = 5


class Fleet:
    """An actor for each device, which is known by its position."""

    # Whether its devices use the state that the sessions of a Server share.
    _shares = False

    def __init__(self, options: HostOptions) -> None:
        self._options = options
        self.names, self.seed = options.names, options.seed
        self._piped = pipes_are_on()
        self._connection = cluster.keeper.call(lambda: cluster.connect(options.target))
        self.private = cluster.is_private()
        self._threads = options.threads or (max(1, cluster.cores() // len(options.names)) if self.private else 1)
        self._room = cluster.Room(options.names, self._threads)
        self._session = 0
        self._seats: dict[int, Seat] = {}
        self._peers: dict[int, Peer] = {}
        self._heartbeat: Heartbeat | None = None
        self._warned_of: set[int] = set()
        # The devices that have started at some time.
        self.devices: dict[int, DeviceAttributes] = {}
        self.lane: Lane | None = None
        self.closed = False
        # How many steps the session has been asked for, for messages.
        self.step = 0
        # What became of each device that has been lost and not yet replaced.
        self.lost: dict[int, str] = {}

    # Starting and ending

    def start(self, keep_state: Collection[int] = ()) -> None:
        """Give each device that lacks one an actor, and make all but those that `keep_state` new, empty devices."""
        self._stop_heartbeat()
        for device in self.lost:
            self._discard(device)
        everyone = range(len(self.names))
        missing = [device for device in everyone if device not in self._seats]
        actors = {device: seat.actor for device, seat in self._seats.items()}
        actors.update(zip(missing, cluster.keeper.call(lambda: self._room.take_actors(missing)), strict=True))
        self._session = self._session if keep_state else secrets.randbits(63)
        # A survivor that freezes now must not be mistaken for a cluster that has no room.
        self._watch(self.survivors())
        try:
            calls = self._open({device: actors[device] for device in everyone if device not in keep_state})
            self._await_start(list(calls.values()), missing)
            self._introduce(calls)
        except BaseException:
            self._stop_heartbeat()
            for device in missing:
                self._discard(device)
                if device in self.devices:
                    self._loss(device, "died")
            raise
        finally:
            self._watch(self.survivors())

    def reach(self, devices: Collection[int]) -> None:
        """See that these devices have started. All of a session's own have."""

    def _open(self, actors: Mapping[int, Any]) -> dict[int, Any]:
        surroundings = Surroundings.here() if self.private else None
        setup = list(loading.ACTOR_SETUP)
        opening = Opening(self.names, self.seed, self._threads, self._piped, surroundings, setup, self._shares)
        self._seats |= {device: Seat(actor, self._session) for device, actor in actors.items()}
        return {device: self._seats[device].call("open", device, opening, self._ordinal(device)) for device in actors}

    def _ordinal(self, device: int) -> int:
        return self._options.ordinals.get(self.names[device], 0)

    def _await_start(self, calls: list[Any], missing: list[int]) -> None:
        replacing = bool(self.devices)
        seconds = self._options.replacement_seconds if replacing else self._options.start_seconds
        seconds = seconds or cluster.start_seconds(len(calls))
        began, said = time.monotonic(), not replacing or self.private
        while waiting := len(ray.wait(calls, num_returns=len(calls), timeout=TICK_SECONDS)[1]):
            self._check_open()
            self.check(set(self.lost) - set(missing))
            waited = time.monotonic() - began
            if waited > seconds:
                option = "replacement_timeout_in_ms" if replacing else "start_timeout_in_ms"
                raise RunError(
                    errors.RESOURCE_EXHAUSTED,
                    f"{waiting} of {len(self.names)} devices did not start within {seconds:g} s. "
                    f"{self._room.needs()} Ask for fewer devices, close other sessions, add nodes, or raise "
                    f"ConfigProto({option}=...).",
                )
            if not said and waited > SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED:
                said = True
                _log.warning("Waiting up to %g s for room for %d devices. %s", seconds, waiting, self._room.needs())

    def _introduce(self, openings: Mapping[int, Any]) -> None:
        """Tell all the devices, and the driver's lane, where those are that have just opened."""
        opened = {device: self._started(device, call) for device, call in openings.items()}
        for device, (attributes, pipes) in opened.items():
            self.devices[device] = attributes
            if device in self.lost and self._peers[device].seat.actor is not self._seats[device].actor:
                del self.lost[device]
            self._peers[device] = Peer(self._seats[device], attributes.node, pipes)
        self._watch(self.survivors())
        peers = {device: self._peers[device] for device in self.survivors()}
        lane, node = Lane(self._gone) if self._piped else None, ray.get_runtime_context().get_node_id()
        links = {device: link for device, peer in peers.items() if lane and (link := link_to(peer, node, True))}
        calls = {
            at: peer.seat.call("meet", peers, lane.address if lane and at in links else None)
            for at, peer in peers.items()
        }
        for device, answers_by_pipe in self.results(calls).items():
            if lane and answers_by_pipe:
                lane.connect(device, links[device], peers[device])
        self.lane = lane

    def _started(self, device: int, call: Any) -> Any:
        try:
            return ray.get(call)
        except ray.exceptions.RayError as error:
            if device in self.devices:
                raise self._loss(device, "died") from error
            why = shipping.why_not_started(error)
            raise RunError(errors.UNAVAILABLE, f"{self.names[device]} could not start: {why}") from error

    def _discard(self, device: int) -> None:
        if (seat := self._seats.pop(device, None)) and ray.is_initialized():
            ray.kill(seat.actor)

    def give_back(self) -> None:
        """Let go of the actors. Runs on the keeper."""
        self._stop_heartbeat()
        for device in self.lost:
            self._discard(device)
        seats, self._seats, self._peers, self.lane = self._seats, {}, {}, None
        if self._connection == cluster.Connection.current():
            self._room.give_back([seats[device] for device in sorted(seats)])

    # Losses

    def _watch(self, devices: list[int]) -> None:
        self._stop_heartbeat()
        seats, attributes = [self._seats[at] for at in devices], [self.devices[at] for at in devices]
        self._heartbeat = Heartbeat(seats, attributes, lambda at, frozen: self._report(devices[at], frozen))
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

    def _gone(self, device: int, peer: Peer) -> None:
        if self._seats.get(device) is peer.seat:
            self._loss(device, "died")

    def _describe(self, device: int) -> str:
        where = self.devices[device]
        return f"Device {where.name} (process {where.pid} on node {where.node})"

    def _loss(self, device: int, how: str) -> RunError:
        self.lost.setdefault(device, f"{self._describe(device)} {how} at step {self.step} of this session")
        return DeviceLostError(errors.UNAVAILABLE, self.lost[device])

    def check(self, devices: Collection[int]) -> None:
        """Raise if the session is over, or DeviceLostError if one of these is known to be lost."""
        if self.closed:
            raise session_closed()
        for device in devices if self.lost else ():
            if device in self.lost:
                raise self._loss(device, "died")

    # Calls

    def _check_open(self) -> None:
        self.check(())
        # Ray would answer a call after `ray.shutdown()` by starting anew, with its default settings.
        if not ray.is_initialized():
            raise RunError(errors.UNAVAILABLE, "Ray has been shut down, and the session's devices with it.")

    def seat(self, device: int) -> Seat:
        """What to call."""
        seats = self._seats
        self._check_open()
        self.check([device])
        return seats[device]

    def survivors(self) -> list[int]:
        """The devices that have started, and are not known to be lost."""
        return [device for device in sorted(self.devices) if device not in self.lost and device in self._seats]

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
        seats = dict(self._seats)
        while pending:
            for call in ray.wait(list(pending), timeout=TICK_SECONDS)[0]:
                device = pending.pop(call)
                if self._seats.get(device) is not seats.get(device):  # Its failure would say nothing of the new actor.
                    self.check([device])
                    raise RunError(errors.UNAVAILABLE, f"{self.devices[device].name} has been restored meanwhile.")
                results[device] = self.outcome(device, call)
                if isinstance(results[device], RunError):
                    raise results[device]
            if pending:
                self._check_open()
                self.check(pending.values())
        return {device: results[device] for device in calls}
