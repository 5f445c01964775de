"""Which devices a session has, and where they live."""

from __future__ import annotations

import os
import secrets
import sys

from rayflow.actors.failures import RunError, unlocated
from rayflow.actors.host import Host, HostOptions
from rayflow.actors.local import LocalHost
from rayflow.session.config import ConfigProto

MAX_DEVICES = 1024


def device_names(config: ConfigProto) -> list[str]:
    """The devices that `config` asks for."""
    tasks = [("localhost", 0)]
    if config.cluster_def is not None:
        jobs = config.cluster_def.as_dict()
        tasks = [
            (job, task)
            for job in jobs
            for task in (jobs[job] if isinstance(jobs[job], dict) else range(len(jobs[job])))
        ]
    count = config.device_count.get("CPU", 1)
    if not 1 <= count * len(tasks) <= MAX_DEVICES:
        raise ValueError(f"A session has 1 to {MAX_DEVICES} CPU devices, and the config asks for {count * len(tasks)}.")
    return [f"/job:{job}/replica:0/task:{task}/device:CPU:{index}" for job, task in tasks for index in range(count)]


def open_host(target: str, config: ConfigProto, recovers: bool) -> Host:
    """Start the devices of a new session."""
    names, seed, threads = device_names(config), secrets.randbits(63), config.intra_op_parallelism_threads
    if len(names) == 1 and not target and not _has_cluster():
        return LocalHost(names[0], seed, threads)
    had_client_mode = "RAY_CLIENT_MODE" in os.environ
    from rayflow.actors.remote import ActorHost

    if not had_client_mode:
        os.environ.pop("RAY_CLIENT_MODE", None)  # Importing Ray sets it, to its default.
    timeouts = config.start_timeout_in_ms / 1000, config.replacement_timeout_in_ms / 1000
    try:
        return ActorHost(HostOptions(target, names, threads, *timeouts, recovers), seed)
    except RunError as failure:
        raise unlocated(failure) from failure.__cause__


def _has_cluster() -> bool:
    """Whether the user has given this process a Ray cluster. The private Ray of an earlier session is not one."""
    if os.environ.get("RAY_ADDRESS"):
        return True
    if "ray" not in sys.modules:
        return False
    from rayflow.actors.cluster import user_started_ray

    return user_started_ray()
