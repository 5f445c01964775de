"""This process's connection to Ray, and the actors that sessions take from it and give back."""

from __future__ import annotations

import atexit
import contextlib
import logging
import os
import queue
import threading
from collections import Counter
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from dataclasses import dataclass
from typing import Any

import ray
from ray._private import services, utils
from ray.util.scheduling_strategies import PlacementGroupSchedulingStrategy

from rayflow import errors
from rayflow.actors import private_ray, shipping
from rayflow.actors.step import TICK_SECONDS
from rayflow.actors.transport import Seat
from rayflow.kernels.device_types import type_of

START_SECONDS = 30
# The private Ray never lacks room, so only a busy machine makes it slow.
PRIVATE_START_SECONDS = 120
AUTOSCALED_START_SECONDS = 600
_MAX_IDLE_ACTORS = 8
_WIPE_SECONDS = 3


@dataclass(frozen=True)
class Connection:
    """One `ray.init()`. Actors are of no use after it ends."""

    address: str
    job: str

    @classmethod
    def current(cls) -> Connection | None:
        """This process's, if it has one."""
        if not ray.is_initialized():
            return None
        context = ray.get_runtime_context()
        return cls(str(context.gcs_address), context.get_job_id())


class _Keeper:
    """A thread that does all the starting and giving back, in order.

    It outlives every session, which the private Ray needs, and it lets a garbage collection close a session
    without calling Ray from wherever it happens to interrupt.
    """

    def __init__(self) -> None:
        self._jobs: queue.SimpleQueue[tuple[Future[Any], Callable[[], Any]]] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._work, daemon=True, name="rayflow keeper")
        self._thread.start()

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        self._jobs.put((future, job))
        return future

    def call(self, job: Callable[[], Any]) -> Any:
        if not self._thread.is_alive():
            raise RuntimeError("A forked process cannot use its parent's Ray. Start it with the 'spawn' method.")
        future = self.submit(job)
        while not wait([future], TICK_SECONDS).done:
            pass
        return future.result()

    def catch_up(self) -> None:
        """Give it a few seconds to finish the jobs that it has."""
        if self._thread.is_alive():
            wait([self.submit(lambda: None)], 2 * _WIPE_SECONDS)

    def _work(self) -> None:
        while True:
            future, job = self._jobs.get()
            try:
                future.set_result(job())
            except Exception as error:
                future.set_exception(error)
            del future, job


keeper = _Keeper()
# For each session that is open, the function that closes it.
open_sessions: set[Callable[[], None]] = set()
_private: Connection | None = None
_idle: list[Any] = []


def is_private() -> bool:
    """Whether this process is connected to a Ray of its own."""
    return _private is not None and _private == Connection.current()


def user_started_ray() -> bool:
    """Whether this process is connected to a Ray that is not the private one."""
    return keeper.call(lambda: ray.is_initialized() and not is_private())


def connect(target: str) -> Connection:
    """Join the cluster that `target` means, starting a private one if it means none. Runs on the keeper."""
    global _private
    address = None if target in ("", "ray") else target
    connection = Connection.current()
    if connection is None:
        address = address or os.environ.get("RAY_ADDRESS") or (_started_here() if target else None)
        if address:
            _join(address)
        else:
            private_ray.start()
            _private = Connection.current()
            _idle.clear()
        connection = Connection.current()
    elif address and address not in ("auto", connection.address) and not _same_address(address, connection.address):
        raise ValueError(
            f"This process is connected to the Ray at {connection.address}, so it cannot use {address!r}. "
            "Close its sessions and call ray.shutdown() first."
        )
    assert connection is not None
    # Registered last, so that it runs before Ray's own shutdown.
    atexit.unregister(_close_all)
    atexit.register(_close_all)
    return connection


def _started_here() -> str | None:
    """The address of the cluster that `ray start` has made on this machine, if it is still running."""
    address = utils.read_ray_address()
    return address if address in services.find_gcs_addresses() else None


def _same_address(given: str, connected: str) -> bool:
    return "://" not in given and services.canonicalize_bootstrap_address(given) == connected


def _join(address: str) -> None:
    if "://" in address:
        raise errors.InvalidArgumentError(
            None, None, f"Cannot use {address!r}. A target is '', 'ray', 'auto', a Ray's 'host:port' or a Server's."
        )
    try:
        ray.init(address=address, logging_level=logging.ERROR)
    except (ConnectionError, ValueError) as error:
        raise errors.UnavailableError(None, None, f"Cannot join a Ray cluster at {address!r}: {error}") from error


def _close_all() -> None:
    for close in list(open_sessions):
        close()
    keeper.catch_up()


class Room:
    """Where one session's actors go. Its methods run on the keeper.

    On a cluster that is a placement group, spread over the nodes, with a bundle for each task. If a node is lost,
    Ray finds its bundles a new place. The devices of a session that names no tasks have a bundle each.
    """

    def __init__(self, names: Sequence[str], cpus: int) -> None:
        self._cpus = cpus
        self._tasks = [name if name.startswith("/job:localhost/") else name.rpartition("/")[0] for name in names]
        self._sizes = Counter(self._tasks)
        self._asked = [_request(name, cpus) for name in names]
        self._group: Any = None

    def take_actors(self, devices: Sequence[int]) -> list[Any]:
        """An actor for each of these devices, which may not have started yet."""
        if is_private():
            # They ask for no CPU, so that devices may outnumber the cores.
            reused = _that_answer([Seat(_idle.pop(), 0) for _ in range(min(len(devices), len(_idle)))], "ping")
            return reused + [shipping.new_actor(False, num_cpus=0) for _ in devices[len(reused) :]]
        if self._group is None:
            totals = {task: Counter[str]() for task in self._sizes}
            for task, asked in zip(self._tasks, self._asked, strict=True):
                totals[task].update(asked)
            self._group = ray.util.placement_group([dict(total) for total in totals.values()], "SPREAD")
        bundles = {task: PlacementGroupSchedulingStrategy(self._group, at) for at, task in enumerate(self._sizes)}
        return [
            shipping.new_actor(True, **_options(self._asked[device]), scheduling_strategy=bundles[self._tasks[device]])
            for device in devices
        ]

    def needs(self) -> str:
        """What the devices ask for, and what there is."""
        largest = max(self._sizes.values())
        together = f", and a task's {largest} devices share a node" if largest > 1 else ""
        others = (
            ""
            if is_private()
            else "".join(
                f" They also need {count} {name}, and {ray.available_resources().get(name, 0):g} are free."
                for name, count in sum(self._asked, Counter[str]()).items()
                if name != "CPU"
            )
        )
        return (
            f"Each asks Ray for {0 if is_private() else self._cpus} CPU{together}. The cluster has {cores()}, "
            f"of which {ray.available_resources().get('CPU', 0):g} are free.{others}"
        )

    def give_back(self, seats: list[Seat]) -> None:
        """Wipe the actors, and keep them for the next session if they hold nothing that others want."""
        wiped = _that_answer(seats, "leave", True)
        kept = wiped[: _MAX_IDLE_ACTORS - len(_idle)] if is_private() else []
        _idle.extend(reversed(kept))
        for actor in wiped[len(kept) :]:
            ray.kill(actor)
        if self._group is not None and ray.is_initialized():
            ray.util.remove_placement_group(self._group)


def _request(device: str, cpus: int) -> Counter[str]:
    """What a device's actor holds of a cluster."""
    resource = type_of(device).ray_resource
    return Counter({"CPU": cpus} | ({resource: 1} if resource else {}))


def _options(request: Counter[str]) -> dict[str, Any]:
    others = dict(request)
    return {"num_cpus": others.pop("CPU"), "num_gpus": others.pop("GPU", 0), "resources": others}


def resources_of(target: str) -> dict[str, float] | None:
    """Join the cluster that `target` means, and say what it has. None for the private one, which is this machine."""
    keeper.call(lambda: connect(target))
    return None if is_private() else ray.cluster_resources()


def _that_answer(seats: list[Seat], method: str, *args: Any) -> list[Any]:
    """The actors whose `method` returns in time. The others are killed."""
    calls = [seat.call(method, *args) for seat in seats]
    if calls:
        ray.wait(calls, num_returns=len(calls), timeout=_WIPE_SECONDS)
    if not ray.is_initialized():  # Shut down meanwhile. One more call would start it anew.
        return []
    answered = []
    for seat, call in zip(seats, calls, strict=True):
        with contextlib.suppress(ray.exceptions.RayError):
            ray.get(call, timeout=0)
            answered.append(seat.actor)
            continue
        ray.kill(seat.actor)
    return answered


def cores() -> int:
    """The CPUs of the whole cluster."""
    return int(ray.cluster_resources().get("CPU", 0))


def start_seconds(count: int) -> float:
    """How long `count` actors may take to start."""
    # An autoscaler labels the nodes that it makes, and may be making more.
    if any("ray.io/node-group" in node.get("Labels", {}) for node in ray.nodes()):
        return AUTOSCALED_START_SECONDS
    return PRIVATE_START_SECONDS + 2 * count if is_private() else START_SECONDS
