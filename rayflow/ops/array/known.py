"""What the array ops know of sizes, axes and other small tensors while the graph is being built."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.graph import shapes
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels.registry import KERNELS
from rayflow.ops.build import convert_index
from rayflow.ops.static import constant_value, partial_value

# Larger values are left for the run to compute.
_MAX_STATIC_ELEMENTS = 1 << 16


def convert_shape(shape: Any) -> Tensor:
    """A tensor for the sizes of an op's result."""
    if isinstance(shape, (list, tuple)) and any(size is None for size in shape):
        raise TypeError(
            f"The shape {shape} has a None. For a size that is known only at run time use tf.shape(x)[i], "
            "or -1 in a reshape."
        )
    return convert_index(shape)


def static_rank(tensor: Tensor) -> int | None:
    """The number of axes, if it is known."""
    sizes = sizes_of(tensor)
    return None if sizes is None else len(sizes)


def static_axis(axis: Tensor, rank: int) -> int | None:
    """A scalar tensor's value as an axis counted from the front, if it is known."""
    shapes.with_rank(sizes_of(axis), 0)
    value = constant_value(axis)
    return None if value is None else shapes.normalize_axis(int(value), rank)


def known_integers(vector: Tensor) -> tuple[int | None, ...] | None:
    """The elements of a vector with one for each axis, and None for those unknown. None if its length is."""
    (length,) = shapes.with_rank(sizes_of(vector), 1)
    if length is not None and length > shapes.MAX_RANK:
        raise ValueError(f"{vector.name} describes {length} axes, and the limit is {shapes.MAX_RANK}")
    value = partial_value(vector)
    if value is None:
        return None if length is None else (None,) * length
    return tuple(None if item is None else int(item) for item in value.tolist())


def shape_from_tensor(tensor: Tensor) -> Sizes:
    """All that is known of the shape that an integer vector holds."""
    sizes = known_integers(tensor)
    if sizes is not None and any(size is not None and size < 0 for size in sizes):
        raise ValueError(f"The sizes in a shape must be >= 0, but are {list(sizes)}")
    return sizes


def _elements(tensor: Tensor) -> np.ndarray | None:
    """A small tensor's elements, with None for the integers that are unknown."""
    count = shapes.element_count(sizes_of(tensor))
    if count is None or count > _MAX_STATIC_ELEMENTS:
        return None
    value = partial_value(tensor)
    if value is None and tensor.dtype.is_integer:
        return np.full(sizes_of(tensor), None, object)  # type: ignore[arg-type]
    return value


def rearranged(op_type: str, data: slice = slice(1)) -> Callable[..., Any]:
    """The `static_value` rule of an op that only moves the elements of its `data` inputs: run its kernel.

    Unknown elements move like the rest, so `tf.shape(x)[1:]` is known even where the batch size is not.
    """

    def rule(*inputs: Tensor, **attrs: Any) -> Any:
        moved = range(len(inputs))[data]
        values: list[Any] = []
        for at, tensor in enumerate(inputs):
            values.append(_elements(tensor) if at in moved else constant_value(tensor))
            if values[-1] is None:
                return None
        if any(values[at].dtype == object for at in moved):
            values[data] = [value.astype(object) for value in values[data]]
        kernel, offered = KERNELS[op_type, "CPU"], attrs | {"xp": np}
        try:
            result = kernel.function(*values, **{key: offered[key] for key in kernel.keywords})
        except (ValueError, IndexError):  # The run reports it, if it gets that far.
            return None
        return np.array(result, object) if isinstance(result, bytes) else result

    return rule


def row_shape(data: Tensor, labels: Tensor) -> Sizes:
    """The shape of the part of `data` that each element of `labels` stands for."""
    sizes, leading = sizes_of(data), sizes_of(labels)
    if sizes is None or leading is None:
        return None
    shapes.merge(sizes[: len(leading)], leading)
    return sizes[len(leading) :]
