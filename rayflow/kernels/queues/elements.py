"""Turning a queue's tensors into the rows that it stores, and back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.kernels.queues.stores import Rows
from rayflow.kernels.ragged import flattened, unflattened
from rayflow.kernels.registry import Array
from rayflow.kernels.resources import State

Shape = tuple[int | None, ...] | None


def fits(shape: tuple[int, ...], wanted: Shape) -> bool:
    """Whether an array's shape is one that a partly known shape allows."""
    if wanted is None:
        return True
    return len(shape) == len(wanted) and all(size in (None, given) for given, size in zip(shape, wanted, strict=True))


class Elements:
    """The dtype and shape of each component of a queue's elements.

    A component whose shape is not fully known is stored in an array of objects, each the array of one element.
    """

    def __init__(self, queue: str, dtypes: Sequence[Any], shapes: Sequence[Shape]) -> None:
        self.queue = queue
        self.dtypes = [np.dtype(dtype) for dtype in dtypes]
        self.shapes = list(shapes)
        self.ragged = [at for at, shape in enumerate(shapes) if shape is None or None in shape]

    def no_rows(self) -> Rows:
        """Rows that hold no element."""
        return [
            np.empty(0, object) if at in self.ragged else np.empty((0, *shape), dtype)  # type: ignore[misc, arg-type]
            for at, (dtype, shape) in enumerate(zip(self.dtypes, self.shapes, strict=True))
        ]

    def from_element(self, values: Sequence[Array]) -> Rows:
        """One row, which may be a view of the values."""
        if [value.shape for value in values] != self.shapes:
            self._check_shapes([value.shape for value in values])
        return self._boxed([value[None] for value in values])

    def from_batch(self, values: Sequence[Array]) -> Rows:
        """A row for each index of the values' first axis. They may be views of the values."""
        if any(value.ndim == 0 or len(value) != len(values[0]) for value in values):
            raise ValueError(
                f"enqueue_many on {self.queue} needs components that have the same size on their first axis, "
                f"but their shapes are {[value.shape for value in values]}."
            )
        self._check_shapes([value.shape[1:] for value in values])
        return self._boxed(list(values))

    def _check_shapes(self, given: Sequence[tuple[int, ...]]) -> None:
        for at, (shape, wanted) in enumerate(zip(given, self.shapes, strict=True)):
            if wanted is not None and not fits(shape, wanted):
                raise ValueError(
                    f"Shape mismatch in component {at} of an element for {self.queue}: expected {list(wanted)}, "
                    f"but got {list(shape)}. Resize it, or batch with dynamic_pad=True or a PaddingFIFOQueue."
                )

    def _boxed(self, columns: list[Array]) -> Rows:
        for at in self.ragged:
            column = columns[at]
            columns[at] = _boxes([column[row, ...] for row in range(len(column))])
        return columns

    def to_element(self, rows: Rows) -> list[Array]:
        """The values of one row."""
        values = [column[0, ...] for column in rows]
        for at in self.ragged:
            values[at] = np.asarray(rows[at][0], self.dtypes[at])
        return values

    def check_batches(self) -> None:
        """Raise ValueError unless several elements can be dequeued together."""
        if None in self.shapes:
            raise ValueError(
                f"dequeue_many and dequeue_up_to need to know the shapes of the elements. Give {self.queue} `shapes`."
            )

    def to_batch(self, rows: Rows) -> list[Array]:
        """The rows as one tensor for each component, padded where sizes differ."""
        values = list(rows)
        for at in self.ragged:
            dtype, cells = self.dtypes[at], rows[at]
            smallest = [size or 0 for size in self.shapes[at] or ()]
            sizes = np.max([smallest, *(cell.shape for cell in cells)], axis=0)
            values[at] = batch = np.full((len(cells), *sizes), b"" if dtype.hasobject else 0, dtype)
            for row, cell in enumerate(cells):
                batch[row][tuple(map(slice, cell.shape))] = cell
        return values

    def to_state(self, rows: Rows) -> State:
        """The rows as plain arrays: a ragged component is flattened, with its elements' ranks and sizes beside it."""
        state = {f"component_{at}": column for at, column in enumerate(rows)}
        for at in self.ragged:
            cells = [np.asarray(cell, self.dtypes[at]) for cell in rows[at]]
            state[f"component_{at}"], state[f"ranks_{at}"], state[f"sizes_{at}"] = flattened(cells, self.dtypes[at])
        return state

    def from_state(self, state: State) -> Rows:
        """The inverse of `to_state`."""
        rows = [state[f"component_{at}"] for at in range(len(self.dtypes))]
        for at in self.ragged:
            rows[at] = _boxes(unflattened(rows[at], state[f"ranks_{at}"], state[f"sizes_{at}"]))
        return rows


def _boxes(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """An array of objects that holds a copy of each array."""
    return np.fromiter(map(np.array, arrays), object, len(arrays))
