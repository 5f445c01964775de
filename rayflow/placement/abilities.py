"""What a type of device can run."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import Effect
from rayflow.graph.tensors import Operation, sizes_of
from rayflow.kernels.device_types import DeviceType, is_bookkeeping
from rayflow.kernels.registry import KERNELS

# These compute nothing, or nothing that needs a device's kernel.
_ANYWHERE = frozenset({
    "Case", "Const", "Identity", "If", "IsVariableInitialized", "NoOp", "Placeholder", "PlaceholderWithDefault", "Rank",
    "Shape", "Size", "StopGradient", "While", "_Length", "_Parameter", "_TensorArraySize",
})  # fmt: skip


def _supports(device_type: DeviceType, used: Iterable[DType]) -> bool:
    return all(dtype is dtypes.variant or device_type.supports(np.dtype(dtype.as_numpy_dtype)) for dtype in used)


def has_kernel(op_type: str, used: Iterable[DType], device_type: DeviceType) -> bool:
    """Whether the device has a kernel for an op whose inputs and outputs have the dtypes `used`."""
    return (op_type, device_type.name) in KERNELS and _supports(device_type, used)


def _only_counts(op: Operation) -> bool:
    """Whether it is arithmetic on shapes, which the host does for any device."""
    return all(is_bookkeeping(np.dtype(x.dtype.as_numpy_dtype), sizes_of(x)) for x in (*op.inputs, *op.outputs))


def suits(op: Operation, device_type: DeviceType) -> bool:
    """Whether the op has any business on such a device."""
    used = [tensor.dtype for tensor in (*op.inputs, *op.outputs)]
    if op.type == "VariableV2":
        return _supports(device_type, used) and (device_type.holds_variables or device_type.name == "CPU")
    if op._def.effect is Effect.PURE and (op.type, "CPU") in KERNELS and _only_counts(op):
        return True
    return _supports(device_type, used) if op.type in _ANYWHERE else has_kernel(op.type, used, device_type)
