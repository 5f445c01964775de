"""Which devices a session has, and where they live."""

from __future__ import annotations

import os
import secrets
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from rayflow.actors.failures import RunError, unlocated
from rayflow.actors.host import Host, HostOptions
from rayflow.actors.local import LocalHost
from rayflow.graph.graph import Graph
from rayflow.placement.layouts import layouts_of
from rayflow.session.accelerators import with_accelerators
from rayflow.session.config import ConfigProto

MAX_DEVICES = 1024


def device_names(graph: Graph, config: ConfigProto) -> list[str]:
    """The devices that `config` asks for, or else those that the graph's parallel strategy needs."""
    tasks, count = [("localhost", 0)], config.device_count.get("CPU", 1)
    if config.cluster_def is not None:
        jobs = config.cluster_def.as_dict()
        tasks = [
            (job, task)
            for job in jobs
            for task in (jobs[job] if isinstance(jobs[job], dict) else range(len(jobs[job])))
        ]
    elif layouts_of(graph).tasks:
        tasks, count = layouts_of(graph).tasks, 1
    if not 1 <= count * len(tasks) <= MAX_DEVICES:
        raise ValueError(f"A session has 1 to {MAX_DEVICES} CPU devices, and this one asks for {count * len(tasks)}.")
    return [f"/job:{job}/replica:0/task:{task}/device:CPU:{index}" for job, task in tasks for index in range(count)]


def is_shared(target: str) -> bool:
    """Whether a target is a Server's."""
    return target.startswith("grpc://")


@contextmanager
def importing_ray() -> Iterator[None]:
    """For a block that may be the first to import Ray, which adds a variable to the environment."""
    had_client_mode = "RAY_CLIENT_MODE" in os.environ
    yield
    if not had_client_mode:
        os.environ.pop("RAY_CLIENT_MODE", None)


def open_host(target: str, graph: Graph, config: ConfigProto, recovers: bool) -> Host:
    """Start the devices of a new session."""
    names, seed, threads = device_names(graph, config), secrets.randbits(63), config.intra_op_parallelism_threads
    if len(names) == 1 and not target and not _has_cluster():
        return LocalHost(with_accelerators(names, graph, config, None), seed, threads)
    with importing_ray():
        from rayflow.actors import cluster, fleet, remote, servers

    timeouts = config.start_timeout_in_ms / 1000, config.replacement_timeout_in_ms / 1000
    try:
        if not is_shared(target):
            ordinals = with_accelerators(names, graph, config, cluster.resources_of(target))
            options = HostOptions(target, list(ordinals), threads, *timeouts, recovers, seed, ordinals)
            return remote.ActorHost(fleet.Fleet(options))
        master = servers.master_of(target, timeouts[0])
        actors = servers.devices_of(master, config.device_filters)
        options = HostOptions(target, list(actors), master.threads or threads, *timeouts, recovers, seed)
        return remote.ActorHost(servers.SharedFleet(options, list(actors.values()), not config.isolate_session_state))
    except RunError as failure:
        raise unlocated(failure) from failure.__cause__


def reset_containers(target: str, containers: Sequence[str]) -> None:
    """See `Session.reset`."""
    if is_shared(target):
        with importing_ray():
            from rayflow.actors import servers

        servers.reset(servers.master_of(target, 0), containers)


def _has_cluster() -> bool:
    """Whether the user has given this process a Ray cluster. The private Ray of an earlier session is not one."""
    if os.environ.get("RAY_ADDRESS"):
        return True
    if "ray" not in sys.modules:
        return False
    from rayflow.actors.cluster import user_started_ray

    return user_started_ray()
