"""What programs ask about the machine before they make a session."""

from dataclasses import dataclass
from typing import Any

import psutil

from rayflow.graph.devices import DeviceSpec
from rayflow.graph.graph import Graph
from rayflow.kernels.gpu.device import GPU
from rayflow.session.accelerators import with_accelerators
from rayflow.session.config import ConfigProto


@dataclass(frozen=True)
class LocalDevice:
    """An entry of `list_local_devices`."""

    name: str
    device_type: str
    memory_limit: int
    physical_device_desc: str = ""


def list_local_devices(session_config: Any = None) -> list[LocalDevice]:
    """The devices that a session with this config has on this machine. Only a CPU's `memory_limit` is known."""
    config = session_config or ConfigProto()
    cpus = [f"/device:CPU:{index}" for index in range(config.device_count.get("CPU", 1))]
    memory = dict.fromkeys(cpus, psutil.virtual_memory().total)
    return [
        LocalDevice(name, str(DeviceSpec.from_string(name).device_type), memory.get(name, 0))
        for name in with_accelerators(cpus, Graph(), config, None)
    ]


def list_physical_devices(device_type: str | None = None) -> list[LocalDevice]:
    """This machine's devices of a type such as "GPU", or all of them."""
    return [device for device in list_local_devices() if device_type in (None, device.device_type)]


def set_memory_growth(device: LocalDevice, enable: bool) -> None:
    """A device always takes memory as it needs it."""


def gpu_device_name() -> str:
    """The first GPU's name, or "" if there is none."""
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether a session would have a GPU, of at least this compute capability (major, minor)."""
    cards = [GPU.xp.cuda.runtime.getDeviceProperties(ordinal) for ordinal in range(GPU.count())]
    return any((card["major"], card["minor"]) >= tuple(min_cuda_compute_capability or ()) for card in cards)


def is_built_with_cuda() -> bool:
    """Whether CuPy is installed and finds a GPU."""
    return GPU.count() > 0
