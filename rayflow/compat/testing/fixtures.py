"""The parts of `tf.test` that programs use outside tests too."""

import atexit
import functools
import secrets
import shutil
import tempfile
from typing import Any

import rayflow as tf
from rayflow.graph.cluster import THIS_PROCESS


@functools.cache
def get_temp_dir() -> str:
    """A folder for this process's tests, which is deleted when it exits."""
    folder = tempfile.mkdtemp(prefix="rayflow-test-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return folder


def create_local_cluster(
    num_workers: int, num_ps: int, protocol: str = "grpc", worker_config: Any = None, ps_config: Any = None
) -> tuple[list[Any], list[Any]]:
    """The workers' and the parameter servers' `tf.train.Server`s, for a new cluster on this machine."""
    # The addresses only name the cluster. Nothing listens on them.
    host = THIS_PROCESS + secrets.token_hex(8)
    jobs = {"worker": range(num_workers), "ps": range(num_workers, num_workers + num_ps)}
    cluster = tf.train.ClusterSpec({job: [f"{host}:{port + 1}" for port in jobs[job]] for job in jobs if jobs[job]})
    workers, servers = (
        [tf.train.Server(cluster, job, index, protocol, config) for index in range(len(jobs[job]))]
        for job, config in (("worker", worker_config), ("ps", ps_config))
    )
    return workers, servers
