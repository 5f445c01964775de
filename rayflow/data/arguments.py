"""The arguments of datasets, checked and turned into tensors."""

from __future__ import annotations

import os
from collections.abc import Iterable
from typing import Any

import numpy as np

from rayflow.data.structure import Component
from rayflow.graph import dtypes, nest, shapes
from rayflow.graph.dtypes import DType
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operand, Tensor, is_variable
from rayflow.ops import array, math
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.static import constant_value, get_static_value


def scalar(name: str, value: Any, dtype: DType = dtypes.int64) -> Tensor:
    """An argument of a dataset as a tensor."""
    tensor = convert_to_tensor(value, None if isinstance(value, Operand) else dtype, name=name)
    if tensor.dtype is not dtype and tensor.dtype.is_integer and dtype.is_integer:
        tensor = math.cast(tensor, dtype)
    if tensor.dtype is not dtype or not tensor.shape.is_compatible_with([]):
        raise ValueError(f"{name} must be one {dtype.name}, but is {tensor}.")
    return identity(tensor) if is_variable(tensor) else tensor


def paths(name: str, value: Any) -> Tensor:
    """One file name or several, which may be path objects, as a tensor."""
    value = nest.map_structure(lambda item: os.fspath(item) if isinstance(item, os.PathLike) else item, value)
    return convert_to_tensor(value, dtypes.string, name=name)


def batch_arguments(batch_size: Any, drop_remainder: Any) -> tuple[Tensor, Tensor, int | None]:
    """The two as tensors, and the size of every batch if it is known."""
    size, drop = scalar("batch_size", batch_size), scalar("drop_remainder", drop_remainder, dtypes.bool)
    rows = get_static_value(size) if constant_value(drop) else None
    return size, drop, int(rows) if rows is not None and rows > 0 else None


def padded_shape(part: Component, shape: Any) -> tuple[Tensor, shapes.Sizes]:
    """A component's padded shape, as a tensor with -1 for the largest, and as far as it is known."""
    if part.is_sparse:
        raise TypeError("padded_batch cannot pad a SparseTensor. Use batch, or make it dense in map.")
    shape = TensorShape(part.sizes) if shape is None else shape
    if isinstance(shape, TensorShape) and not shape:
        raise ValueError("padded_batch needs padded_shapes for a component whose rank is not known.")
    if not isinstance(shape, Operand):
        items = shape if isinstance(shape, Iterable) else [shape]
        items = [item.value if isinstance(item, shapes.Dimension) else item for item in items]
        shape = [scalar("size", -1 if item is None else item) for item in items] or np.zeros(0, np.int64)
    tensor = convert_to_tensor(shape, name="padded_shape")
    known = array.known_integers(tensor)
    sizes = known and tuple(None if size == -1 else size for size in known)
    if not shapes.compatible(sizes, part.sizes):
        raise ValueError(f"The padded shape {shapes.show(sizes)} does not fit a component that is {part}.")
    return tensor, sizes


def padding(part: Component, value: Any) -> Tensor:
    """What a component is padded with: by default zero, or the empty string."""
    if value is None:
        value = b"" if part.dtype is dtypes.string else np.zeros((), part.dtype.as_numpy_dtype)
    tensor = convert_to_tensor(value, None if isinstance(value, Operand) else part.dtype, name="padding_value")
    if tensor.dtype is not part.dtype:
        raise TypeError(f"The padding value {tensor} does not have its component's dtype, {part.dtype.name}.")
    return scalar("padding_value", tensor, part.dtype)
