"""The driver's side of `Dataset.from_generator`."""

from __future__ import annotations

import itertools
import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from rayflow.data.structure import Component, Structure, per_component
from rayflow.graph import arrays, dtypes, nest, shapes


@dataclass
class _Pass:
    values: Iterator[Any] | None = None
    position: int = 0
    lock: threading.Lock = field(default_factory=threading.Lock)


class GeneratorSource:
    """Runs a generator once for each pass over its dataset, and gives the element at the position that is asked for."""

    def __init__(self, generator: Callable[..., Iterable[Any]], structure: Structure) -> None:
        self._generator, self._structure = generator, structure
        self._components = nest.flatten(structure)
        self._passes: dict[str, _Pass] = {}

    def __call__(self, key: str, position: int | None, *args: Any) -> list[np.ndarray] | None:
        """The element's arrays, or None at the end. A position of None says that the pass has been given up."""
        if position is None:
            self._passes.pop(key, None)
            return None
        current = self._passes.get(key) or self._passes.setdefault(key, _Pass())
        with current.lock:
            is_elsewhere, current.position = current.position != position, position + 1
            if current.values is None or is_elsewhere:
                # A restored iterator finds its place by running the generator again.
                current.values = iter(())  # If it fails to start, the pass ends after that error.
                current.values = itertools.islice(self._generator(*[arg[()] for arg in args]), position, None)
            for value in current.values:
                return self._arrays(value)
        self._passes.pop(key, None)
        return None

    def _arrays(self, value: Any) -> list[np.ndarray]:
        try:
            if value is None:
                raise TypeError("It is None.")
            return list(map(_array, per_component(self._structure, value), self._components))
        except (TypeError, ValueError, OverflowError) as error:
            raise ValueError(
                f"The generator yielded {value!r:.200} where {self._structure} was expected. "
                f"{str(error).rstrip('.')}. Check output_types and output_shapes."
            ) from None


def _array(value: Any, component: Component) -> np.ndarray:
    # Always a copy, since a generator may fill the same buffer again.
    is_string = component.dtype is dtypes.string
    array = arrays.as_strings(value) if is_string else np.array(value, component.dtype.as_numpy_dtype)
    if not shapes.compatible(array.shape, component.sizes):
        raise ValueError(f"A component has shape {array.shape}.")
    return array
