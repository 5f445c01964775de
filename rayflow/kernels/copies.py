"""Kernels that move a value between the host's memory and a device's."""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels.device_types import DeviceType
from rayflow.kernels.registry import Array, kernel

_NUMPY_VALUES = (np.ndarray, np.generic)


def _each_array(convert: Callable[..., Any], value: Any, device_type: DeviceType) -> Any:
    """A tape, a TensorArray or its gradient, with the arrays in it converted.

    Some of them change in place, so one that needs no converting must stay itself.
    """
    if isinstance(value, list):
        items = [convert(item, device_type=device_type) for item in value]
        return value if all(map(operator.is_, items, value)) else items
    if hasattr(value, "converted") and (not hasattr(value, "dtype") or device_type.supports(value.dtype)):
        return value.converted(lambda item: convert(item, device_type=device_type))
    return value


@kernel("_ToDevice")
def to_device(value: Any, *, device_type: DeviceType) -> Any:
    """What is there already, or cannot be, stays as it is."""
    if not isinstance(value, _NUMPY_VALUES):
        return _each_array(to_device, value, device_type)
    return device_type.to_device(value) if device_type.supports(value.dtype) else value


@kernel("_ToHost")
def to_host(value: Any, *, device_type: DeviceType) -> Any:
    if isinstance(value, _NUMPY_VALUES):
        return value
    if not hasattr(value, "ndim"):
        return _each_array(to_host, value, device_type)
    array = device_type.to_host(value)
    return array if array.ndim else array[()]


class Resident:
    """A constant of one program, which goes to the device once."""

    def __init__(self, value: Array) -> None:
        self.value = value
        self.copy: Array = None


@kernel("_DeviceConst")
def device_constant(*, constant: Resident, device_type: DeviceType) -> Array:
    if constant.copy is None:
        constant.copy = to_device(constant.value, device_type=device_type)
    return constant.copy
