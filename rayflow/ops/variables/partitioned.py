"""Variables that are held in parts, and the functions that choose the parts."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple, TypeAlias

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.ops import array
from rayflow.ops.basic import identity
from rayflow.ops.build import register_tensor_conversion_function
from rayflow.ops.variables.variable import Variable

__all__ = ["fixed_size_partitioner", "min_max_variable_partitioner", "variable_axis_size_partitioner"]

# From a shape and a dtype to the number of parts along each axis.
Partitioner: TypeAlias = Callable[..., Sequence[int]]


class PartitionInfo(NamedTuple):
    """Tells an initializer which part of a Variable it is making."""

    full_shape: list[int]
    var_offset: list[int]


class PartitionedVariable:
    """Variables that are consecutive slices of one value. It iterates over them, and ops take it as the whole."""

    def __init__(
        self, name: str, shape: Any, dtype: dtypes.DType, variable_list: Sequence[Variable], partitions: Sequence[int]
    ) -> None:
        self.name = name
        self.shape = TensorShape(shape)
        self.dtype = dtype
        self._variable_list = list(variable_list)
        self._partitions = list(partitions)
        self._axis = _split_axis(partitions)

    def __iter__(self) -> Iterator[Variable]:
        return iter(self._variable_list)

    def __len__(self) -> int:
        return len(self._variable_list)

    def get_shape(self) -> TensorShape:
        """The same as `shape`."""
        return self.shape

    def as_tensor(self) -> Tensor:
        """The parts, joined."""
        with name_scope(None, "", self._variable_list):
            return identity(array.concat(self._variable_list, self._axis, name=f"{self.name}/concat"), name=self.name)

    def assign(self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True) -> Any:
        """Assign each part its share of `value`, or its item of a list."""
        return self._update_parts(Variable.assign, value, name, read_value)

    def assign_add(
        self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Add to each part its share of `value`, or its item of a list."""
        return self._update_parts(Variable.assign_add, value, name, read_value)

    def assign_sub(
        self, value: Any, use_locking: bool = False, name: str | None = None, read_value: bool = True
    ) -> Any:
        """Subtract from each part its share of `value`, or its item of a list."""
        return self._update_parts(Variable.assign_sub, value, name, read_value)

    def _update_parts(self, update: Callable[..., Any], value: Any, name: str | None, read_value: bool) -> list[Any]:
        if not isinstance(value, (list, PartitionedVariable)):
            value = array.split(value, [part.shape.as_list()[self._axis] for part in self], self._axis)
        if len(value) != len(self):
            raise ValueError(f"{self.name} has {len(self)} parts, but was given {len(value)} values for them.")
        return [
            update(part, share, name=name and f"{name}_{at}", read_value=read_value)
            for at, (part, share) in enumerate(zip(self, value, strict=True))
        ]

    def _get_variable_list(self) -> list[Variable]:
        return self._variable_list

    def _get_partitions(self) -> list[int]:
        return self._partitions


register_tensor_conversion_function(PartitionedVariable, lambda whole, **options: whole.as_tensor())


def _split_axis(partitions: Sequence[int]) -> int:
    """The one axis along which there are several parts."""
    axes = [axis for axis, count in enumerate(partitions) if count > 1]
    if len(axes) > 1:
        raise ValueError(f"A Variable can be partitioned along one axis only, but the parts are {list(partitions)}.")
    return axes[0] if axes else 0


def extents(sizes: Sequence[int], partitions: Sequence[int]) -> Iterator[tuple[list[int], list[int]]]:
    """The offset and shape of each part. The first parts take what does not divide evenly."""
    if len(partitions) != len(sizes) or any(count < 1 for count in partitions):
        raise ValueError(f"A partitioner must give a count of 1 or more for each axis of {sizes}, not {partitions}.")
    axis = _split_axis(partitions)
    size, larger = divmod(sizes[axis], partitions[axis])
    for part in range(partitions[axis]):
        offset, shape = [0] * len(sizes), list(sizes)
        offset[axis], shape[axis] = part * size + min(part, larger), size + (part < larger)
        yield offset, shape


def _along(axis: int, count_parts: Callable[[int, TensorShape, dtypes.DType], int]) -> Partitioner:
    def partitioner(shape: Any, dtype: Any = dtypes.float32) -> list[int]:
        shape = TensorShape(shape)
        shape.assert_is_fully_defined()
        if not -len(shape) <= axis < len(shape):
            raise ValueError(f"A Variable of shape {shape} cannot be partitioned along axis {axis}.")
        size = int(shape[axis])
        partitions = [1] * len(shape)
        partitions[axis] = max(1, min(size, count_parts(size, shape, dtypes.as_dtype(dtype))))
        return partitions

    return partitioner


def _bytes(shape: TensorShape, dtype: dtypes.DType, bytes_per_string: int) -> int:
    return (shape.num_elements() or 0) * (bytes_per_string if dtype is dtypes.string else dtype.size)


def fixed_size_partitioner(num_shards: int, axis: int = 0) -> Partitioner:
    """A partitioner that makes `num_shards` parts."""
    return _along(axis, lambda size, shape, dtype: num_shards)


def variable_axis_size_partitioner(
    max_shard_bytes: int, axis: int = 0, bytes_per_string_element: int = 16, max_shards: int | None = None
) -> Partitioner:
    """A partitioner that keeps each part within `max_shard_bytes`, as far as it can."""
    if max_shard_bytes < 1 or (max_shards or 1) < 1:
        raise ValueError(f"max_shard_bytes and max_shards must be positive, not {max_shard_bytes} and {max_shards}.")

    def count_parts(size: int, shape: TensorShape, dtype: dtypes.DType) -> int:
        total = _bytes(shape, dtype, bytes_per_string_element)
        rows_per_part = max(1, int(max_shard_bytes * size // max(1, total)))
        return min(-(-size // rows_per_part), max_shards or size)

    return _along(axis, count_parts)


def min_max_variable_partitioner(
    max_partitions: int = 1, axis: int = 0, min_slice_size: int = 256 << 10, bytes_per_string_element: int = 16
) -> Partitioner:
    """A partitioner that makes a part for each `min_slice_size` bytes, up to `max_partitions`."""

    def count_parts(size: int, shape: TensorShape, dtype: dtypes.DType) -> int:
        return min(max_partitions, int(-(-_bytes(shape, dtype, bytes_per_string_element) // min_slice_size)))

    return _along(axis, count_parts)
