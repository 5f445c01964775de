"""`tf.train.Server`."""

from __future__ import annotations

import secrets
import threading
from typing import Any

from rayflow.graph.cluster import ClusterSpec
from rayflow.kernels.gpu.device import GPU
from rayflow.session.config import ConfigProto
from rayflow.session.hosts import importing_ray


class Server:
    """One task of a cluster, whose devices are named actors on this process's node, for as long as the process lives.

    The processes of a cluster meet on the Ray that `RAY_ADDRESS` names. The addresses in the `ClusterSpec` only tell
    the tasks apart, and nothing listens on them.

    Args:
        server_or_cluster_def: A `ClusterSpec`, or the dict for one.
        job_name: This task's job. It may be left out if there is only one.
        task_index: This task's index in the job. It may be left out if there is only one.
        protocol: Not used.
        config: Its `device_count` and `intra_op_parallelism_threads` are this task's.
        start: Whether to start it now.
    """

    def __init__(
        self,
        server_or_cluster_def: Any,
        job_name: str | None = None,
        task_index: int | None = None,
        protocol: str | None = None,
        config: ConfigProto | None = None,
        start: bool = True,
    ) -> None:
        cluster, config = ClusterSpec(server_or_cluster_def), config or ConfigProto()
        job = _the_only(cluster.jobs, "job_name") if job_name is None else job_name
        index = _the_only(cluster.task_indices(job), "task_index") if task_index is None else task_index
        address = cluster.task_address(job, index)
        with importing_ray():
            from rayflow.actors import servers

        # As in TF1, port 0 stands for one that nothing else has.
        token = secrets.token_hex(6) if address.endswith(":0") else ""
        devices, threads = config.device_count.get("CPU", 1), config.intra_op_parallelism_threads
        gpus = min(asked, GPU.count()) if (asked := config.device_count.get("GPU")) else 0
        self._task = servers.Task(cluster._jobs, job, index, devices, threads, token, gpus)
        self._host = servers.host
        self._started = False
        if start:
            self.start()

    @staticmethod
    def create_local_server(config: ConfigProto | None = None, start: bool = True) -> Server:
        """A cluster of one task, whose sessions in this process share their Variables and queues."""
        return Server({"localhost": ["localhost:0"]}, config=config, start=start)

    @property
    def target(self) -> str:
        """What to give `tf.Session`, or a monitored session as its `master`."""
        return f"grpc://{self._task.address}"

    def start(self) -> None:
        """Start its devices, unless they have been."""
        if not self._started:
            self._host(self._task)
            self._started = True

    def join(self) -> None:
        """Serve until the process is ended."""
        self.start()
        forever = threading.Event()
        while not forever.wait(1):  # In steps, so that Windows delivers Ctrl-C.
            pass


def _the_only(choices: list[Any], argument: str) -> Any:
    if len(choices) != 1:
        raise ValueError(f"Must specify an explicit `{argument}`, which is one of {choices}.")
    return choices[0]
