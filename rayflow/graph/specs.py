"""Descriptions of values that are not there yet."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.shapes import TensorShape


@dataclass(frozen=True, init=False)
class TensorSpec:
    """A tensor's shape and dtype."""

    shape: TensorShape
    dtype: dtypes.DType
    name: str | None

    def __init__(self, shape: Any, dtype: Any = dtypes.float32, name: str | None = None) -> None:
        vars(self).update(shape=TensorShape(shape), dtype=dtypes.as_dtype(dtype), name=name)

    @classmethod
    def from_tensor(cls, tensor: Any, name: str | None = None) -> TensorSpec:
        """What describes `tensor`."""
        return cls(tensor.shape, tensor.dtype, name or tensor.op.name)

    @classmethod
    def from_spec(cls, spec: TensorSpec, name: str | None = None) -> TensorSpec:
        """A copy, with another name if one is given."""
        return cls(spec.shape, spec.dtype, name or spec.name)

    def is_compatible_with(self, spec_or_tensor: Any) -> bool:
        """Whether both could describe one value."""
        return self.dtype == spec_or_tensor.dtype and self.shape.is_compatible_with(spec_or_tensor.shape)


@dataclass(frozen=True, init=False)
class SparseTensorSpec:
    """A SparseTensor's dense shape and dtype."""

    shape: TensorShape
    dtype: dtypes.DType

    def __init__(self, shape: Any = None, dtype: Any = dtypes.float32) -> None:
        vars(self).update(shape=TensorShape(shape), dtype=dtypes.as_dtype(dtype))
