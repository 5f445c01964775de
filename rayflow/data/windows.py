"""Windows: short datasets that are elements of another. One travels as its padded values and their true shapes."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from rayflow.data import structure
from rayflow.data.structure import Component, Structure
from rayflow.graph import dtypes
from rayflow.graph.registry import OutputSpec
from rayflow.graph.tensors import Tensor
from rayflow.ops import array


class DatasetSpec(NamedTuple):
    """What `element_spec` has for a window."""

    element_spec: Any


def packed_specs(element: Structure) -> list[OutputSpec]:
    """The tensors that a window of such elements travels as."""
    specs: list[OutputSpec] = []
    for dtype, sizes in structure.specs_of(element):
        rank = None if sizes is None else len(sizes)
        specs += [(dtype, None if sizes is None else (None, *sizes)), (dtypes.int64, (None, rank))]
    return specs


def unpadded(element: Structure, pairs: Sequence[Tensor]) -> Any:
    """The element in one row of a window's tensors."""
    tensors = []
    for values, shape, (_, sizes) in zip(pairs[::2], pairs[1::2], structure.specs_of(element), strict=True):
        is_fixed = sizes is not None and None not in sizes
        tensors.append(values if is_fixed else array.slice(values, array.zeros_like(shape), shape))
        tensors[-1].set_shape(sizes)
    return structure.assembled(element, tensors)


@dataclass(frozen=True, repr=False, kw_only=True)
class Window(Component):
    """A component that is a dataset of `item`s, which `unpack(item, tensors)` makes."""

    item: Component
    unpack: Callable[[Structure, Sequence[Tensor]], Any] = field(compare=False)

    def specs(self) -> list[OutputSpec]:
        return packed_specs(self.item)

    def value(self, tensors: Iterator[Tensor]) -> Any:
        packed = [next(tensors) for _ in self.specs()]
        dataset = self.unpack(self.item, packed)
        dataset._packed = self, packed
        return dataset

    def public_spec(self) -> DatasetSpec:
        return DatasetSpec(self.item.public_spec())

    def __repr__(self) -> str:
        return f"window of {self.item}"
