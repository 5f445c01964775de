"""What programs ask about the machine before they make a session."""

from dataclasses import dataclass
from typing import Any


@dataclass(frozen=True)
class LocalDevice:
    """An entry of `list_local_devices`."""

    name: str
    device_type: str
    memory_limit: int
    physical_device_desc: str = ""


def list_local_devices(session_config: Any = None) -> list[LocalDevice]:
    """The devices that a session with this config has in each task."""
    import psutil

    count = 1 if session_config is None else session_config.device_count.get("CPU", 1)
    return [LocalDevice(f"/device:CPU:{index}", "CPU", psutil.virtual_memory().total) for index in range(count)]


def list_physical_devices(device_type: str | None = None) -> list[LocalDevice]:
    """This machine's devices of a type such as "GPU", or all of them."""
    return [device for device in list_local_devices() if device_type in (None, device.device_type)]


def set_memory_growth(device: LocalDevice, enable: bool) -> None:
    """A device always takes memory as it needs it."""


def gpu_device_name() -> str:
    """The first GPU's name, or "" if there is none."""
    return next((device.name for device in list_local_devices() if device.device_type == "GPU"), "")


def is_gpu_available(cuda_only: bool = False, min_cuda_compute_capability: Any = None) -> bool:
    """Whether a session would have a GPU."""
    return bool(gpu_device_name())


def is_built_with_cuda() -> bool:
    """False: rayflow has no compiled code of its own."""
    return False
