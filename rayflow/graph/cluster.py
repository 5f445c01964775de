"""The jobs and tasks of a cluster, and the device function that spreads Variables over them."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Mapping
from typing import Any

from rayflow.graph.devices import DeviceSpec, merged_name
from rayflow.graph.tensors import Operation

__all__ = ["ClusterSpec", "replica_device_setter"]

# Starts the addresses of a cluster whose Servers are all in one process, which a private Ray can serve.
THIS_PROCESS = "this-process-"


class ClusterSpec:
    """The tasks of each job: from a job's name to a list of addresses, or to a dict from task index to address."""

    def __init__(self, cluster: Mapping[str, Any] | ClusterSpec) -> None:
        jobs = cluster.as_dict() if isinstance(cluster, ClusterSpec) else cluster
        if not isinstance(jobs, Mapping):
            raise TypeError(f"A cluster is a dict such as {{'worker': ['host:2222']}}, not {cluster!r}.")
        self._jobs = {job: _numbered(job, tasks) for job, tasks in jobs.items()}

    @property
    def jobs(self) -> list[str]:
        """The names of the jobs."""
        return list(self._jobs)

    def _tasks(self, job_name: str) -> dict[int, str]:
        if job_name not in self._jobs:
            raise ValueError(f"The cluster has no job {job_name!r}. Its jobs are {self.jobs}.")
        return self._jobs[job_name]

    def num_tasks(self, job_name: str) -> int:
        """How many tasks a job has."""
        return len(self._tasks(job_name))

    def task_indices(self, job_name: str) -> list[int]:
        """The indices of a job's tasks, in order."""
        return list(self._tasks(job_name))

    def task_address(self, job_name: str, task_index: int) -> str:
        """The address of one task."""
        tasks = self._tasks(job_name)
        if task_index not in tasks:
            raise ValueError(f"Job {job_name!r} has no task {task_index}. Its tasks are {list(tasks)}.")
        return tasks[task_index]

    def job_tasks(self, job_name: str) -> list[str | None]:
        """The addresses of a job's tasks by index, with None where there is no task."""
        tasks = self._tasks(job_name)
        return [tasks.get(index) for index in range(max(tasks, default=-1) + 1)]

    def as_dict(self) -> dict[str, Any]:
        """The jobs, each as a list of addresses, or as a dict if its indices have gaps."""
        return {
            job: list(tasks.values()) if max(tasks, default=0) == len(tasks) - 1 else dict(tasks)
            for job, tasks in self._jobs.items()
        }

    def as_cluster_def(self) -> ClusterSpec:
        """The cluster in the form that `ConfigProto(cluster_def=...)` takes."""
        return self

    def __bool__(self) -> bool:
        return bool(self._jobs)

    def __eq__(self, other: object) -> bool:
        return self._jobs == (other._jobs if isinstance(other, ClusterSpec) else other)

    def __repr__(self) -> str:
        return f"ClusterSpec({dict(sorted(self.as_dict().items()))})"


def _numbered(job: Any, tasks: Any) -> dict[int, str]:
    if not isinstance(job, str) or not isinstance(tasks, (list, tuple, Mapping)):
        raise TypeError(f"A job is a name with a list or dict of addresses, not {job!r} with {tasks!r}.")
    numbered = tasks if isinstance(tasks, Mapping) else dict(enumerate(tasks))
    for address in numbered.values():
        if not isinstance(address, (str, bytes)):
            raise TypeError(f"The address of a task is a string such as 'host:2222', but job {job!r} has {address!r}.")
    return dict(sorted((int(index), address) for index, address in numbered.items()))


def replica_device_setter(
    ps_tasks: int = 0,
    ps_device: str = "/job:ps",
    worker_device: str = "/job:worker",
    merge_devices: bool = True,
    cluster: Any = None,
    ps_ops: Iterable[str] | None = None,
    ps_strategy: Callable[[Operation], int] | None = None,
) -> Callable[[Operation], str] | None:
    """A function for `tf.device` that puts Variables on parameter servers, and other ops on `worker_device`.

    Args:
        ps_tasks: The number of parameter servers, unless `cluster` gives it. With none, the result is None.
        merge_devices: If false, an op that asks for any device is left as it is.
        ps_ops: The types of op that go to the servers.
        ps_strategy: Chooses the task for such an op. By default they take turns.
    """
    ps_spec = DeviceSpec.from_string(ps_device or "")
    if cluster is not None:
        ps_tasks = len(ClusterSpec(cluster).as_dict().get(ps_spec.job or "", ()))
    if not ps_tasks:
        return None
    if ps_strategy is not None and not callable(ps_strategy):
        raise TypeError(f"ps_strategy must be a function from an op to a task index, not {ps_strategy!r}.")
    turns = itertools.cycle(range(ps_tasks))
    choose_task = ps_strategy or (lambda op: next(turns))
    op_types = {"VariableV2"} if ps_ops is None else set(ps_ops)
    if op_types & {"Variable", "VarHandleOp"}:  # TensorFlow's other names for the same op.
        op_types.add("VariableV2")

    def choose_device(op: Operation) -> str:
        if op.device and not merge_devices:
            return op.device
        if not ps_device or op.type not in op_types:
            return merged_name(worker_device or "", op.device)
        on_ps_job = ps_spec.job and DeviceSpec.from_string(op.device).job in (None, ps_spec.job)
        return merged_name((ps_spec.replace(task=choose_task(op)) if on_ps_job else ps_spec).to_string(), op.device)

    return choose_device
