"""The named actors of `tf.train.Server`s, and the fleet of a session that shares them with other drivers."""

from __future__ import annotations

import contextlib
import hashlib
import json
import logging
import os
import re
import secrets
import threading
import time
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

import ray
from ray.util.scheduling_strategies import NodeAffinitySchedulingStrategy

from rayflow import errors
from rayflow.actors import cluster, shipping
from rayflow.actors.failures import RunError
from rayflow.actors.fleet import SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED, Fleet
from rayflow.actors.heartbeat import BEAT_SECONDS
from rayflow.actors.host import HostOptions
from rayflow.actors.step import TICK_SECONDS
from rayflow.actors.transport import Seat
from rayflow.graph.cluster import THIS_PROCESS
from rayflow.graph.devices import DeviceSpec, agree

_log = logging.getLogger("rayflow")
_NAMESPACE = "rayflow"
_SECONDS_FOR_A_PREDECESSOR_TO_GO = 10
_SECONDS_FOR_A_TASK_TO_COME = 600
_SECONDS_TO_LEAVE = 3
_HOW_TO_START = (
    "The processes of a cluster meet on Ray. Start it with `ray start --head`, and on each other machine with "
    "`ray start --address=HOST:PORT`. Then set RAY_ADDRESS=HOST:PORT for every process."
)


@dataclass(frozen=True)
class Task:
    """One Server. Those with equal `jobs` and `token` form a cluster."""

    # For each job, the address of each task. An address is only a name: nothing listens there.
    jobs: dict[str, dict[int, str]]
    job: str
    index: int
    devices: int
    threads: int
    # Empty, unless the cluster is one process's own.
    token: str = ""
    gpus: int = 0

    @property
    def device_names(self) -> list[str]:
        """Its CPUs and then its GPUs. A device is known by its position."""
        counts = {"CPU": self.devices, "GPU": self.gpus}
        return [f"{self.name}/device:{kind}:{index}" for kind, count in counts.items() for index in range(count)]

    @property
    def address(self) -> str:
        """What follows `grpc://` in its target."""
        return self.jobs[self.job][self.index] + self.token

    @property
    def name(self) -> str:
        """The start of its devices' names."""
        return f"/job:{self.job}/replica:0/task:{self.index}"

    def actor_name(self, device: int) -> str:
        """The name that Ray knows one of its devices by."""
        digest = hashlib.sha256(json.dumps([self.jobs, self.token], sort_keys=True).encode()).hexdigest()[:16]
        return f"{self.address} {digest} {self.job} {self.index} {device}"

    def everyone(self) -> list[Task]:
        """The cluster's tasks, this one first. Those that are not up yet are taken to be like it.

        Only those of its own job are taken to have its GPUs.
        """
        tasks = [
            replace(self, job=job, index=index, gpus=self.gpus if job == self.job else 0)
            for job in self.jobs
            for index in self.jobs[job]
        ]
        return [self, *(_running(task.actor_name(0)) or task for task in tasks if task != self)]


def _find(name: str) -> Any:
    with contextlib.suppress(ValueError):
        return ray.get_actor(name, _NAMESPACE)
    return None


def _running(name: str) -> Task | None:
    if (actor := _find(name)) is not None:
        with contextlib.suppress(ray.exceptions.RayError):
            return ray.get(Seat(actor, 0).call("ping"), timeout=cluster.START_SECONDS)
    return None


# The Servers of this process, by address.
_hosted: dict[str, Task] = {}


def _has_cluster() -> bool:
    return bool(os.environ.get("RAY_ADDRESS")) or cluster.user_started_ray()


def host(task: Task) -> None:
    """Start a task's actors on this node. They last as long as this process, and one that dies is replaced."""
    has_peers = sum(map(len, task.jobs.values())) > 1 and not task.address.startswith(THIS_PROCESS)
    if has_peers and not _has_cluster():
        raise errors.FailedPreconditionError(None, None, f"{task.name} cannot reach the other tasks. {_HOW_TO_START}")
    connection = cluster.keeper.call(lambda: cluster.connect(""))
    actors = [_start(task, device) for device in range(len(task.device_names))]
    try:
        ray.get([Seat(actor, 0).call("ping") for actor in actors], timeout=cluster.start_seconds(len(actors)))
    except ray.exceptions.RayError as error:
        why = shipping.why_not_started(error)
        raise errors.UnavailableError(None, None, f"The devices of {task.name} could not start: {why}") from error
    _hosted[task.address] = task

    def keep_alive() -> None:
        while connection == cluster.Connection.current():
            for device, actor in enumerate(actors):
                try:
                    ray.get(Seat(actor, 0).call("ping"))
                except ray.exceptions.ActorDiedError:
                    if not threading.main_thread().is_alive():
                        return
                    _log.warning("Device %d of %s died. An empty one takes its place.", device, task.name)
                    ray.kill(actor)  # Until then, Ray keeps its name.
                    actors[device] = _start(task, device)
                except ray.exceptions.RayError:
                    continue
            time.sleep(BEAT_SECONDS)

    threading.Thread(target=keep_alive, daemon=True, name="rayflow server").start()


def _start(task: Task, device: int) -> Any:
    here = NodeAffinitySchedulingStrategy(ray.get_runtime_context().get_node_id(), soft=False)
    options = {"name": task.actor_name(device), "namespace": _NAMESPACE, "scheduling_strategy": here}
    deadline = time.monotonic() + _SECONDS_FOR_A_PREDECESSOR_TO_GO
    while _find(options["name"]) is not None:  # type: ignore[arg-type]
        if time.monotonic() > deadline:
            message = f"{task.name} of this cluster already has a Server. Stop it, or give this one another task_index."
            raise errors.AlreadyExistsError(None, None, message)
        time.sleep(TICK_SECONDS)
    # The user has chosen the node, so it asks Ray for CPUs only if they have said how many it uses.
    gpus = int(device >= task.devices and not cluster.is_private())
    return shipping.new_actor(not cluster.is_private(), task, num_cpus=task.threads, num_gpus=gpus, **options)


def master_of(target: str, seconds: float) -> Task:
    """The Server that a target such as `grpc://host:2222` names."""
    address = target.removeprefix("grpc://")
    if address in _hosted:
        return _hosted[address]
    if not _has_cluster():
        raise errors.UnavailableError(None, None, f"This process has no Server for {target}. {_HOW_TO_START}")
    cluster.keeper.call(lambda: cluster.connect(""))
    first_devices = re.compile(re.escape(address) + r" \w+ .* 0")
    deadline = time.monotonic() + (seconds or cluster.START_SECONDS)
    while time.monotonic() < deadline:
        named = ray.util.list_named_actors(all_namespaces=True)
        names = [it["name"] for it in named if it["namespace"] == _NAMESPACE and first_devices.fullmatch(it["name"])]
        if len(names) > 1:
            message = f"Servers of {len(names)} clusters on this Ray have the address {address}. Give each its own."
            raise errors.InvalidArgumentError(None, None, message)
        if names and (task := _running(names[0])):
            return task
        time.sleep(TICK_SECONDS)
    raise errors.UnavailableError(None, None, f"No tf.train.Server on this Ray has the address {address}. Start it.")


def reset(master: Task, containers: Sequence[str]) -> None:
    """Abort the sessions of a cluster, and drop the state in some of its containers."""
    actors = [_find(task.actor_name(device)) for task in master.everyone() for device in range(len(task.device_names))]
    ray.get([Seat(actor, 0).call("reset", containers) for actor in actors if actor is not None])


def devices_of(master: Task, filters: Sequence[str]) -> dict[str, str]:
    """The name of each device that a session on `master` sees, with its actor's."""
    wanted = [DeviceSpec.from_string(name) for name in filters] or [DeviceSpec()]
    return {
        name: task.actor_name(device)
        for task in master.everyone()
        for device, name in enumerate(task.device_names)
        if task is master or any(agree(spec, DeviceSpec.from_string(name)) for spec in wanted)
    }


class SharedFleet(Fleet):
    """It joins a device when a step first needs it, so tasks that a session does not use may come and go."""

    def __init__(self, options: HostOptions, actor_names: Sequence[str], shares: bool) -> None:
        super().__init__(replace(options, target=""))
        self._actor_names, self._shares = actor_names, shares
        self._session = secrets.randbits(63)
        self._joining = threading.RLock()

    def start(self, keep_state: Collection[int] = ()) -> None:
        self._stop_heartbeat()
        for device in list(self.lost):
            del self._seats[device], self.devices[device], self.lost[device]
        self._watch(self.survivors())
        self.reach([0])

    def _ordinal(self, device: int) -> int:
        # On a cluster, Ray shows an actor only the GPU that it holds.
        spec = DeviceSpec.from_string(self.names[device])
        return spec.device_index or 0 if self.private and spec.device_type == "GPU" else 0

    def reach(self, devices: Collection[int]) -> None:
        with self._joining:
            actors = {device: self._wait_for(device) for device in devices if device not in self.devices}
            if actors:
                self._introduce(self._open(actors))
                for device in actors:
                    self._seats[device].call("outlive", [self._seats[device].call("lease")])

    def _wait_for(self, device: int) -> Any:
        name, seconds = self.names[device], self._options.start_seconds or _SECONDS_FOR_A_TASK_TO_COME
        began, said = time.monotonic(), False
        while not (_running(self._actor_names[device]) and (actor := _find(self._actor_names[device]))):
            self._check_open()
            if time.monotonic() - began > seconds:
                raise RunError(
                    errors.UNAVAILABLE,
                    f"No Server has started {name} within {seconds:g} s. Start that task with the same ClusterSpec "
                    "and RAY_ADDRESS, or raise ConfigProto(start_timeout_in_ms=...).",
                )
            if not said and time.monotonic() - began > SECONDS_BEFORE_SAYING_WHAT_IS_NEEDED:
                said = True
                _log.warning("Waiting up to %g s for the Server of %s.", seconds, name)
            time.sleep(TICK_SECONDS)
        return actor

    def _loss(self, device: int, how: str) -> RunError:
        failure = super()._loss(device, how)
        if not self._options.recovers:
            return failure
        # Other drivers have changed the state too, so no replay can bring it back. A monitored session restores.
        return RunError(errors.ABORTED, f"{failure.message}, and its state is lost.")

    def give_back(self) -> None:
        self._stop_heartbeat()
        if self._connection == cluster.Connection.current():
            calls = [self._seats[device].call("leave", not self.lost) for device in self.survivors()]
            if calls:
                ray.wait(calls, num_returns=len(calls), timeout=_SECONDS_TO_LEAVE)
        self._seats, self._peers, self.lane = {}, {}, None
