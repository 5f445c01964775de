"""The keys and values of a `feed_dict`."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from rayflow.graph import arrays, dtypes, nest, shapes
from rayflow.graph.composites import Composite
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operand, Tensor, describe, sizes_of
from rayflow.kernels.registry import Array


class Feeds:
    """Turns the values for some keys into an array for each tensor. A key may be a nested tuple or a composite."""

    def __init__(self, graph: Graph, keys: Sequence[Any]) -> None:
        self._keys = keys
        leaves = nest.flatten(keys)
        self._flat = not any(nest.is_nested(key) or isinstance(key, Composite) for key in keys)
        parts = [part for leaf in leaves for part in (leaf._components() if isinstance(leaf, Composite) else [leaf])]
        self._feeds = [_Feed(_fed_tensor(graph, part)) for part in parts]
        self.tensors = [feed.tensor for feed in self._feeds]
        if len(set(self.tensors)) < len(self.tensors):
            twice = next(tensor for tensor in self.tensors if self.tensors.count(tensor) > 1)
            raise ValueError(f"{twice.name} is fed twice, under two keys. Keep one of them.")

    def convert(self, values: Iterable[Any]) -> list[Array]:
        """The arrays, for values in the order of the keys."""
        if not self._flat:
            values = [part for key, value in zip(self._keys, values, strict=True) for part in _split(key, value)]
        return [feed.convert(value) for feed, value in zip(self._feeds, values, strict=True)]


def _split(key: Any, value: Any) -> list[Any]:
    parts = []
    for leaf, item in zip(nest.flatten(key), nest.flatten_up_to(key, value), strict=True):
        if not isinstance(leaf, Composite):
            parts.append(item)
            continue
        count = len(leaf._components())
        if not isinstance(item, (list, tuple)) or len(item) < count:
            raise TypeError(f"A {type(leaf).__name__} is fed a tuple of {count} arrays, not {item!r:.200}.")
        parts += item[:count]
    return parts


def _fed_tensor(graph: Graph, key: Any) -> Tensor:
    try:
        tensor = graph.as_graph_element(key, allow_operation=False)
    except (KeyError, TypeError, ValueError) as error:
        raise TypeError(f"Cannot interpret feed_dict key as Tensor: {error.args[0]}") from None
    if not graph.is_feedable(tensor) or tensor.dtype not in dtypes.VALUES:
        raise ValueError(
            f"Tensor {tensor.name} may not be fed: it is inside a cond or a loop, is not an array, or the graph was "
            f"built on its value. Feed a placeholder in its place.\n  {describe(tensor.op)}"
        )
    return tensor


class _Feed:
    """The conversion for one tensor."""

    def __init__(self, tensor: Tensor) -> None:
        self.tensor = tensor
        self._dtype = np.dtype(tensor.dtype.as_numpy_dtype)
        self._is_string = tensor.dtype is dtypes.string
        self._checked_shape: tuple[int, ...] | None = None

    def convert(self, value: Any) -> Array:
        if type(value) is not np.ndarray or value.dtype != self._dtype or self._is_string:
            value = self._as_array(value)
        if value.shape != self._checked_shape:
            self._check_shape(value.shape)
        return value if value.ndim or self._is_string else value[()]

    def _as_array(self, value: Any) -> np.ndarray:
        if isinstance(value, (Operand, Composite)):
            raise TypeError(self._about("a feed must be a value, not a tensor. Run the tensor first, and feed that"))
        if value is None:
            raise TypeError(self._about("the value is None"))
        try:
            return arrays.as_strings(value) if self._is_string else np.asarray(value, self._dtype)
        except (OverflowError, TypeError, ValueError) as error:
            kind = ValueError if isinstance(error, ValueError) else TypeError
            raise kind(self._about(f"the value is not an array of {self.tensor.dtype.name} ({error})")) from None

    def _check_shape(self, shape: tuple[int, ...]) -> None:
        if len(shape) > shapes.MAX_RANK:
            raise ValueError(self._about(f"the value has rank {len(shape)}, and the limit is {shapes.MAX_RANK}"))
        if not shapes.compatible(shape, sizes_of(self.tensor)):
            raise ValueError(
                f"Cannot feed value of shape {shape} for Tensor {self.tensor.name!r}, which has shape "
                f"'{self.tensor.shape}'. Reshape the value, or give the placeholder None for sizes that vary.\n"
                f"  {describe(self.tensor.op)}"
            )
        self._checked_shape = shape

    def _about(self, problem: str) -> str:
        return f"Cannot feed {self.tensor.name!r}: {problem}.\n  {describe(self.tensor.op)}"
