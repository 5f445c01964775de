"""The devices that a session has beside its CPUs: GPUs, and the types that users register."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from rayflow.graph.devices import DeviceSpec
from rayflow.graph.graph import Graph
from rayflow.kernels.device_types import CPU, DEVICE_TYPES, DeviceType
from rayflow.kernels.gpu.device import GPU
from rayflow.session.config import ConfigProto


def with_accelerators(
    cpus: Sequence[str], graph: Graph, config: ConfigProto, cluster: Mapping[str, float] | None
) -> dict[str, int]:
    """The names of all of a session's devices, each with its number among those that its process sees.

    `cluster` has the resources of the user's Ray, or is None if the session has just this machine. One task on this
    machine gets all that there is. Otherwise each task gets what `config` or the graph asks for, while that lasts.
    """
    ordinals = dict.fromkeys(cpus, 0)
    tasks = list(dict.fromkeys(name.rpartition("/")[0] for name in cpus))
    for device_type in DEVICE_TYPES.values():
        asked = config.device_count.get(device_type.name)
        if device_type is CPU or asked == 0 or not (free := _available(device_type, config, cluster, len(tasks))):
            continue
        alone = cluster is None and len(tasks) == 1
        requests = [] if alone or asked else [DeviceSpec.from_string(name) for name in {op.device for op in graph._ops}]
        for task in tasks:
            count = asked or (len(free) if alone else _named(requests, task, device_type))
            ordinals |= {f"{task}/device:{device_type.name}:{at}": ordinal for at, ordinal in enumerate(free[:count])}
            del free[:count]
    return ordinals


def _available(
    device_type: DeviceType, config: ConfigProto, cluster: Mapping[str, float] | None, tasks: int
) -> list[int]:
    if cluster is not None and device_type.ray_resource:
        # Ray shows an actor only what it holds.
        return [0] * int(cluster.get(device_type.ray_resource, 0))
    present = list(range(device_type.count()))
    if cluster is not None:
        return present * tasks
    listed = config.gpu_options.visible_device_list
    if device_type is not GPU or not listed or not present:
        return present
    words = [word.strip() for word in listed.split(",")]
    if len(set(words)) < len(words) or not set(words) <= set(map(str, present)):
        raise ValueError(f"visible_device_list is {listed!r}, but must name some of the GPUs {present}, each once.")
    return list(map(int, words))


def _named(requests: Sequence[DeviceSpec], task: str, device_type: DeviceType) -> int:
    """How many devices of a type a task needs for every op to get what it asks for."""
    own = DeviceSpec.from_string(task)
    return max(
        (
            (request.device_index or 0) + 1
            for request in requests
            if request.device_type == device_type.name
            and request.job in (None, own.job)
            and request.task in (None, own.task)
        ),
        default=0,
    )
