"""Some rows of a tensor: the form of a gather's gradient."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

from rayflow.graph.composites import Composite
from rayflow.graph.dtypes import DType
from rayflow.graph.graph import Graph
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Operation, Tensor
from rayflow.ops.build import convert_to_tensor, make, register_tensor_conversion_function
from rayflow.ops.static import partial_value

__all__ = ["IndexedSlices", "convert_to_tensor_or_indexed_slices"]


class IndexedSlicesValue(NamedTuple):
    """What a fetch of IndexedSlices returns."""

    values: Any
    indices: Any
    dense_shape: Any


class IndexedSlices(Composite):
    """A tensor that is zero but for the rows `indices`, which hold `values`. Repeated rows add up."""

    def __init__(self, values: Any, indices: Any, dense_shape: Any = None) -> None:
        self.values = convert_to_tensor(values)
        self.indices = convert_to_tensor(indices)
        self.dense_shape = None if dense_shape is None else convert_to_tensor(dense_shape)

    @property
    def name(self) -> str:
        """The name of its values."""
        return self.values.name

    @property
    def dtype(self) -> DType:
        """The dtype of its values."""
        return self.values.dtype

    @property
    def device(self) -> str:
        """The device that its values ask for."""
        return self.values.device

    @property
    def op(self) -> Operation:
        """The op that makes its values."""
        return self.values.op

    @property
    def graph(self) -> Graph:
        """The graph that holds it."""
        return self.values.graph

    @property
    def shape(self) -> TensorShape:
        """What is known of the whole tensor's shape."""
        sizes = None if self.dense_shape is None else partial_value(self.dense_shape)
        return TensorShape(None if sizes is None else sizes.tolist())

    def __neg__(self) -> IndexedSlices:
        return IndexedSlices(-self.values, self.indices, self.dense_shape)

    def _components(self) -> list[Tensor]:
        return [self.values, self.indices] + ([] if self.dense_shape is None else [self.dense_shape])

    def _with_components(self, components: Sequence[Tensor]) -> IndexedSlices:
        return IndexedSlices(*components)

    def _fetched(self, values: Sequence[Any]) -> IndexedSlicesValue:
        return IndexedSlicesValue(*[*values, None][:3])

    def __repr__(self) -> str:
        return f"IndexedSlices(indices={self.indices}, values={self.values}, dense_shape={self.dense_shape})"


def _to_dense(slices: IndexedSlices, dtype: Any = None, name: str | None = None, as_ref: bool = False) -> Tensor:
    if slices.dense_shape is None:
        raise ValueError(f"{slices} has no dense_shape, so it cannot become a tensor.")
    dense = make("UnsortedSegmentSum", slices.values, slices.indices, slices.dense_shape[0], name=name)
    dense.set_shape(slices.shape)
    return dense


register_tensor_conversion_function(IndexedSlices, _to_dense)


def convert_to_tensor_or_indexed_slices(value: Any, dtype: Any = None, name: str | None = None) -> Any:
    """Like `convert_to_tensor`, but IndexedSlices stay as they are."""
    if isinstance(value, IndexedSlices):
        convert_to_tensor(value.values, dtype)
        return value
    return convert_to_tensor(value, dtype, name)
