"""What the elements of a dataset are like: tuples and dicts of components. A list is a value, as in TF1."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

from rayflow.graph import dtypes, nest, shapes
from rayflow.graph.dtypes import DType
from rayflow.graph.registry import OutputSpec
from rayflow.graph.shapes import Sizes, TensorShape
from rayflow.graph.specs import SparseTensorSpec, TensorSpec
from rayflow.graph.tensors import Tensor, is_variable, sizes_of
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.sparse import SparseTensor, SparseTensorValue

# Components, nested in tuples and dicts.
Structure: TypeAlias = Any


@dataclass(frozen=True, repr=False)
class Component:
    """A tensor or SparseTensor of each element."""

    dtype: DType
    sizes: Sizes
    is_sparse: bool = False

    def specs(self) -> list[OutputSpec]:
        """The tensors that it travels as."""
        if not self.is_sparse:
            return [(self.dtype, self.sizes)]
        rank = None if self.sizes is None else len(self.sizes)
        return [(dtypes.int64, (None, rank)), (self.dtype, (None,)), (dtypes.int64, (rank,))]

    def value(self, tensors: Iterator[Tensor]) -> Any:
        """The value that the next of these tensors make."""
        if not self.is_sparse:
            return next(tensors)
        value = SparseTensor(next(tensors), next(tensors), next(tensors))
        value._sizes = self.sizes
        return value

    def public_spec(self) -> Any:
        """What `element_spec` has for it."""
        return (SparseTensorSpec if self.is_sparse else TensorSpec)(self.sizes, self.dtype)

    def __repr__(self) -> str:
        return f"{'sparse ' * self.is_sparse}{self.dtype.name} of shape {shapes.show(self.sizes)}"


def taken_apart(element: Any) -> tuple[Structure, list[Tensor]]:
    """The structure of an element, and its tensors."""
    tensors: list[Tensor] = []

    def visit(value: Any) -> Structure:
        if isinstance(value, (SparseTensor, SparseTensorValue)):
            value = value if isinstance(value, SparseTensor) else SparseTensor.from_value(value)
            tensors.extend(value._components())
            return Component(value.dtype, shapes.as_sizes(value.shape), is_sparse=True)
        if isinstance(value, HasElements):
            if value._packed is None:
                raise TypeError("A dataset cannot be an element of another. Use flat_map or interleave, not map.")
            tensors.extend(value._packed[1])
            return value._packed[0]
        if isinstance(value, (tuple, Mapping)):
            return nest.rebuild(value, [visit(child) for child in nest.children(value)])
        tensor = convert_to_tensor(value, name=f"component_{len(tensors)}")
        if is_variable(tensor):
            tensor = identity(tensor)
        if tensor.dtype not in dtypes.VALUES:
            raise TypeError(f"The elements of a dataset are tensors of numbers, bools or strings, not {tensor}.")
        tensors.append(tensor)
        return Component(tensor.dtype, sizes_of(tensor))

    structure = visit(element)
    if not tensors:
        raise ValueError(f"An element of a dataset needs at least one tensor, but this is {element!r}.")
    return structure, tensors


def assembled(structure: Structure, tensors: Sequence[Tensor]) -> Any:
    """The element that these tensors make."""
    remaining = iter(tensors)
    return nest.map_structure(lambda component: component.value(remaining), structure)


def specs_of(structure: Structure) -> list[OutputSpec]:
    """The dtype and shape of each tensor of an element."""
    return [spec for component in nest.flatten(structure) for spec in component.specs()]


def sparse_places(structure: Structure) -> tuple[int, ...]:
    """Where each sparse component starts among an element's tensors."""
    kinds = [(part.is_sparse, at) for part in nest.flatten(structure) for at in range(len(part.specs()))]
    return tuple(place for place, kind in enumerate(kinds) if kind == (True, 0))


def reshaped(structure: Structure, rule: Callable[[tuple[int | None, ...]], Sizes]) -> Structure:
    """The structure with each shape of known rank changed by `rule`."""
    refuse_windows(structure)
    return nest.map_structure(
        lambda part: part if part.sizes is None else replace(part, sizes=rule(part.sizes)), structure
    )


def refuse_windows(structure: Structure) -> None:
    """Raise if a component is itself a dataset."""
    if any(part.dtype is dtypes.variant for part in nest.flatten(structure)):
        raise TypeError("These elements are windows. Turn them into tensors first: flat_map(lambda w: w.batch(size)).")


def described(output_types: Any, output_shapes: Any = None, output_classes: Any = None) -> Structure:
    """The structure for TF1's three descriptions of an element."""
    types = list(map(dtypes.as_dtype, nest.flatten(output_types)))
    sizes, classes = (per_component(output_types, values) for values in (output_shapes, output_classes))
    components = [
        Component(dtype, shapes.as_sizes(shape), kind is SparseTensor)
        for dtype, shape, kind in zip(types, sizes, classes, strict=True)
    ]
    return nest.pack_sequence_as(output_types, components)


def per_component(structure: Any, values: Any) -> list[Any]:
    """One of `values` for each leaf of `structure`. None stands for a None for each."""
    if values is None:
        return [None] * len(nest.flatten(structure))
    if isinstance(structure, Mapping) and not (isinstance(values, Mapping) and set(values) == set(structure)):
        raise ValueError(f"Expected a dict with the keys {list(structure)}, but got {values!r:.200}.")
    return nest.flatten_up_to(structure, values)


def pairs_of(first: Structure, second: Structure, purpose: str) -> list[tuple[Component, Component]]:
    """The corresponding components of two structures that may differ in their shapes alone."""
    problem = f"{purpose}, but one has {first} and the other {second}. Make them agree with Dataset.map."
    try:
        nest.assert_same_structure(first, second, check_types=False)
    except ValueError:
        raise MismatchError(problem) from None
    pairs = list(zip(nest.flatten(first), nest.flatten(second), strict=True))
    if any((a.dtype, a.is_sparse) != (b.dtype, b.is_sparse) for a, b in pairs):
        raise TypeError(problem)
    return pairs


def common(first: Structure, second: Structure, purpose: str) -> Structure:
    """The most exact structure that holds for the elements of both."""
    parts = [replace(a, sizes=shapes.common(a.sizes, b.sizes)) for a, b in pairs_of(first, second, purpose)]
    return nest.pack_sequence_as(first, parts)


class MismatchError(TypeError, ValueError):
    """Two structures nest differently. TF1 raises one base class for this in some places, and the other elsewhere."""


class HasElements:
    """The base of datasets and iterators, which describe their elements in the same way."""

    _structure: Structure
    # For a window, the component that it is and the tensors that it came as.
    _packed: tuple[Component, list[Tensor]] | None = None

    @property
    def element_spec(self) -> Any:
        """A `tf.TensorSpec`, or the like, for each component."""
        return nest.map_structure(lambda part: part.public_spec(), self._structure)

    @property
    def output_types(self) -> Any:
        """The dtype of each component."""
        return nest.map_structure(lambda part: part.dtype, self._structure)

    @property
    def output_shapes(self) -> Any:
        """The static shape of each component."""
        return nest.map_structure(lambda part: TensorShape(part.sizes), self._structure)

    @property
    def output_classes(self) -> Any:
        """`tf.Tensor` or `tf.SparseTensor` for each component."""
        return nest.map_structure(lambda part: SparseTensor if part.is_sparse else Tensor, self._structure)


def get_structure(dataset_or_iterator: HasElements) -> Any:
    """Its `element_spec`."""
    return dataset_or_iterator.element_spec


def get_output_types(dataset_or_iterator: HasElements) -> Any:
    """The dtype of each component of its elements."""
    return dataset_or_iterator.output_types


def get_output_shapes(dataset_or_iterator: HasElements) -> Any:
    """The static shape of each component of its elements."""
    return dataset_or_iterator.output_shapes


def get_output_classes(dataset_or_iterator: HasElements) -> Any:
    """The class of each component of its elements."""
    return dataset_or_iterator.output_classes
