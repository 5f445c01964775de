"""TensorArrays, and their gradients.

A tensor maps onto elements in one of three layouts, which says what the input `where` is:
"one" element and its index; "rows" and their indices; or "pieces" along the first axis and their lengths.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.variants import ElementGradients

_CLEARED = Ellipsis  # Still itself after pickling.


@kernel("_TensorArray")
class Elements:
    """One TensorArray, which lasts for one step. Each element is written once, so it changes in place."""

    def __init__(
        self,
        size: Array,
        *,
        dtype: np.dtype,
        element_shape: tuple[int | None, ...] | None,
        dynamic_size: bool,
        clear_after_read: bool,
        identical_element_shapes: bool,
    ) -> None:
        if size.ndim or size < 0:
            raise ValueError(f"The size of a TensorArray must be a scalar that is not negative, but is {size}.")
        self.items: list[Any] = [None] * int(size)
        self.dtype = dtype
        self.shape = element_shape
        self.dynamic = dynamic_size
        self._clears = clear_after_read
        self._identical = identical_element_shapes

    def converted(self, convert: Callable[[Array], Array]) -> Elements:
        """A copy with each array converted, for another memory."""
        other = copy.copy(self)
        other.items = list(map(convert, self.items))
        return other

    def write(self, index: int, value: Array) -> None:
        if self.dynamic and index >= len(self.items):
            self.items += [None] * (index + 1 - len(self.items))
        if not 0 <= index < len(self.items):
            raise IndexError(
                f"Cannot write element {index} of a TensorArray of size {len(self.items)}. "
                "Make it larger, or pass dynamic_size=True."
            )
        if self.items[index] is not None:
            raise ValueError(f"Element {index} of the TensorArray has already been written. Each is written once.")
        if value.shape != self.shape:
            self._check_shape(index, value.shape)
        self.items[index] = value

    def _check_shape(self, index: int, shape: tuple[int, ...]) -> None:
        known = self.shape
        if known is not None and (
            len(known) != len(shape) or any(size not in (None, got) for size, got in zip(known, shape, strict=True))
        ):
            raise ValueError(
                f"Element {index} has shape {shape}, but the TensorArray's elements have shape {known}. "
                "Pass infer_shape=False if they are meant to differ."
            )
        if self._identical:
            self.shape = shape

    def read(self, index: int) -> Array:
        if not 0 <= index < len(self.items):
            raise IndexError(f"Cannot read element {index} of a TensorArray of size {len(self.items)}.")
        value = self.items[index]
        if value is _CLEARED:
            raise ValueError(f"Element {index} of the TensorArray was read before. Pass clear_after_read=False.")
        if value is None:
            return self.zeros(ValueError, f"Element {index} was never written")
        if self._clears:
            self.items[index] = _CLEARED
        return value

    def zeros(self, error: type[Exception], why: str, *rows: int) -> Array:
        if self.shape is None or None in self.shape:
            raise error(f"{why}, and the TensorArray's element shape is not known. Pass element_shape=.")
        return np.full((*rows, *self.shape), b"" if self.dtype == object else 0, self.dtype)  # type: ignore[arg-type]


def _cut(layout: str, where: Array, value: Array) -> Iterable[tuple[int, Array]]:
    """The elements that `value` holds, with their indices."""
    if layout == "one":
        return [(int(where), value)]
    if not value.ndim or len(value) != (len(where) if layout == "rows" else where.sum()):
        raise ValueError(f"A value of shape {value.shape} does not have the rows that {where} asks for.")
    if layout == "rows":
        return ((index, value[row, ...]) for row, index in enumerate(where.tolist()))
    ends = np.cumsum(where).tolist()
    return enumerate(value[start:end] for start, end in zip([0, *ends], ends, strict=False))


@kernel("_TensorArrayPut")
def put(elements: Elements, where: Array, value: Array, *, layout: str) -> Elements:
    if layout == "pieces" and not elements.dynamic and len(where) != len(elements.items):
        raise ValueError(f"A TensorArray of size {len(elements.items)} needs that many lengths, not {len(where)}.")
    for index, element in _cut(layout, where, value):
        elements.write(index, element)
    if layout == "rows" and not len(where):
        elements.shape = value.shape[1:]
    return elements


@kernel("_TensorArrayGet")
def get(elements: Elements, where: Array, *, layout: str, element_shape: Any, xp: Any) -> Array:
    if layout == "one":
        return elements.read(int(where))
    if elements.shape is None or None in elements.shape:
        # The graph may have learned the shape from a write that this run never reached.
        elements.shape = element_shape if layout == "rows" and element_shape is not None else elements.shape
    if not len(where):
        if layout == "pieces":
            return np.zeros((0, *(size or 0 for size in (element_shape or ())[1:])), elements.dtype)
        return elements.zeros(NotImplementedError, "No element is asked for", 0)
    if layout == "rows":
        return xp.stack([elements.read(index) for index in where.tolist()])
    return xp.concatenate([elements.read(index) for index in range(len(where))])


@kernel("_TensorArraySize")
def size(elements: Elements) -> Array:
    return np.int32(len(elements.items))


@kernel("_TensorArrayLengths")
def lengths(elements: Elements) -> Array:
    unread = (elements.read(at) if item is None or item is _CLEARED else item for at, item in enumerate(elements.items))
    shapes = [item.shape for item in unread]
    if () in shapes:
        raise ValueError("The TensorArray holds scalars, which cannot be concatenated. Use stack().")
    return np.array([shape[0] for shape in shapes], np.int64)


@kernel("_ToElementGradients")
def to_element_gradients(where: Array, gradient: Array, *, layout: str) -> ElementGradients:
    if layout == "rows":  # An element may be gathered more than once.
        return ElementGradients(None, tuple(ElementGradients({at: row}) for at, row in _cut(layout, where, gradient)))
    return ElementGradients(dict(_cut(layout, where, gradient)))


@kernel("_FromElementGradients")
def from_element_gradients(
    gradients: ElementGradients | None, where: Array, like: Array, *, layout: str, xp: Any
) -> Array:
    by_index = gradients.by_index() if gradients else {}
    if layout == "one" and int(where) in by_index:
        return by_index[int(where)]
    result = xp.zeros(like.shape, like.dtype)
    for index, part in _cut(layout, where, result):
        if index in by_index:
            part[...] = by_index[index]
    return result
