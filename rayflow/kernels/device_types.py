"""Types of device: where their arrays live, and how many of them a machine has."""

from __future__ import annotations

import contextlib
import re
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array


class DeviceType:
    """The base class of a type of device. As it stands, it describes one device that computes on NumPy's arrays.

    An instance travels to the actors by cloudpickle, so it imports its library inside its methods.

    Attributes:
        name: As in `/device:NAME:0`.
        preference: An op that may go to several devices takes the highest that has a kernel for it. The CPU has 0.
        xp: What a kernel gets for its keyword `xp`.
        holds_variables: Whether Variables are its own arrays, which takes an `xp` with NumPy's `array` and `ndarray`.
            Otherwise they stay in the host's memory.
        ray_resource: The resource of Ray's, if any, of which each device's actor holds one unit on a cluster.
    """

    name: str
    preference: int = -1
    xp: Any = np
    holds_variables: bool = False
    ray_resource: str | None = None

    def count(self) -> int:
        """How many of them this process can use."""
        return 1

    def why_absent(self) -> str:
        """If there are none, the cause and the remedy."""
        return f"This machine has no {self.name} device."

    def supports(self, dtype: np.dtype) -> bool:
        """Whether its arrays can have this dtype. Ops on other dtypes run on the host."""
        return dtype.kind in "biufc"

    def to_device(self, array: Array) -> Array:
        """One of its arrays, for an array or a scalar of NumPy's. It has `shape`, `dtype`, `ndim` and `size`."""
        return array

    def to_host(self, array: Array) -> Array:
        """NumPy's array for one of its own."""
        return array

    def scope(self, ordinal: int) -> contextlib.AbstractContextManager[Any]:
        """What a thread is inside while it works for the device that has this number in its process."""
        return contextlib.nullcontext()

    def load_kernels(self) -> None:
        """Register the kernels that were put off until a session has such a device. It is called many times."""


class _Cpu(DeviceType):
    name = "CPU"
    preference = 0

    def supports(self, dtype: np.dtype) -> bool:
        return True


DEVICE_TYPES: dict[str, DeviceType] = {}


def register_device_type(device_type: DeviceType) -> None:
    """Give the sessions that open from now on devices of this type. It replaces an earlier one of its name."""
    if not isinstance(device_type, DeviceType):
        raise TypeError(f"Expected an instance of a subclass of tf.extend.DeviceType, but got {device_type!r}.")
    name = getattr(device_type, "name", None)
    if not isinstance(name, str) or not re.fullmatch(r"[A-Z][A-Z0-9_]*", name):
        raise ValueError(f"A device type needs a `name` of capitals, digits and underscores, but has {name!r}.")
    if name == "CPU" and name in DEVICE_TYPES:
        raise ValueError("The CPU cannot be replaced. Give the device type another name.")
    DEVICE_TYPES[name] = device_type


def type_of(device: str) -> DeviceType:
    """The type of the device that has this full name."""
    return DEVICE_TYPES[device.rsplit(":", 2)[1]]


def is_bookkeeping(dtype: np.dtype, sizes: tuple[int | None, ...] | None) -> bool:
    """Whether a tensor is like a shape, a counter or a predicate, which the host needs more often than the device."""
    return dtype in (np.int32, np.int64, np.bool_) and sizes is not None and len(sizes) <= 1


def belongs_on(device_type: DeviceType, dtype: np.dtype, sizes: tuple[int | None, ...] | None) -> bool:
    """Whether a tensor that outlasts a branch or a loop's trip is kept in the device's memory."""
    return device_type.supports(dtype) and not is_bookkeeping(dtype, sizes)


def keeps_variable(device_type: DeviceType, dtype: np.dtype, sizes: tuple[int | None, ...] | None) -> bool:
    """Whether a Variable on such a device is one of the device's own arrays."""
    return device_type.holds_variables and belongs_on(device_type, dtype, sizes)


register_device_type(CPU := _Cpu())
