"""Input functions over arrays. The batches come from a dataset, so a job that is resumed finds its place."""

from __future__ import annotations

import math
import numbers
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from rayflow.data import Dataset
from rayflow.graph import nest
from rayflow.graph.defaults import get_collection_ref
from rayflow.graph.tensors import attrs_of
from rayflow.ops.array import gather
from rayflow.ops.build import constant

# The collection of the arrays as their constants hold them, and as a one-shot iterator's copies of those do.
EXAMPLES = ("examples",)


def check_count(name: str, value: Any) -> None:
    """Raise a ValueError unless it is None or a positive integer."""
    if value is not None and not (isinstance(value, numbers.Real) and value > 0 and value % 1 == 0):  # type: ignore[operator]
        raise ValueError(f"Must specify {name} > 0, as a whole number, but it is {value!r}.")


class Batches:
    """An input function for `x`, and `y` unless that is None. Each is an array, or a dict of them.

    A `batch_size` of None takes all the rows at once, and `epochs` of None goes on for ever.
    """

    def __init__(self, x: Any, y: Any, batch_size: int | None, epochs: int | None = 1, shuffle: bool = False) -> None:
        check_count("batch_size", batch_size)
        check_count("epochs", epochs)
        self._data = x if y is None else (x, y)
        lengths = {**_lengths(x, "x"), **({} if y is None else _lengths(y, "y"))}
        if len(set(lengths.values())) != 1:
            raise ValueError(f"All the arrays must have a row for each example, but their lengths are {lengths}.")
        (self._rows,) = set(lengths.values())
        self._batch_size, self._epochs, self._shuffle = int(batch_size or self._rows), epochs, shuffle
        self.steps = epochs and int(epochs) * math.ceil(self._rows / self._batch_size)

    def __call__(self) -> Dataset:
        """The batches. The last of each epoch may be smaller."""
        return self._gathered(self._order().batch(self._batch_size).repeat(self._epochs and int(self._epochs)))

    def across_epochs(self) -> Any:
        """The tensors of the next batch, which the next epoch fills up where one ends, as in TF1."""
        rows = self._order().repeat(self._epochs and int(self._epochs)).batch(self._batch_size)
        return self._gathered(rows).make_one_shot_iterator().get_next()

    def _order(self) -> Dataset:
        rows = Dataset.range(self._rows)
        return rows.shuffle(max(self._rows, 1)) if self._shuffle else rows

    def _gathered(self, batches_of_rows: Dataset) -> Dataset:
        tensors = [constant(array) for array in nest.flatten(self._data)]
        get_collection_ref(EXAMPLES).extend(attrs_of(tensor.op)["value"] for tensor in tensors)
        return batches_of_rows.map(lambda rows: nest.fill(self._data, (gather(tensor, rows) for tensor in tensors)))


def _lengths(data: Any, name: str) -> dict[str, int]:
    parts = {f"{name}[{key!r}]": part for key, part in data.items()} if isinstance(data, Mapping) else {name: data}
    for label, part in parts.items():
        if not isinstance(part, np.ndarray) or not part.ndim:
            raise TypeError(f"{label} must be a NumPy array with a row for each example, not {part!r:.100}.")
    if not parts:
        raise ValueError(f"{name} cannot be an empty dict.")
    return {label: len(part) for label, part in parts.items()}


def numpy_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
) -> Callable[[], Any]:
    """An input function that gives batches of `x`, or of `x` and `y`. Each is an array, or a dict of them.

    `shuffle` must be given, and shuffles all the rows. `queue_capacity` and `num_threads` cannot change a result.
    """
    if not isinstance(shuffle, bool):
        raise ValueError(f"shuffle must be given as True, for training, or as False, not {shuffle!r}.")
    return Batches(x, y, batch_size, num_epochs, shuffle).across_epochs


def pandas_input_fn(
    x: Any,
    y: Any = None,
    batch_size: int = 128,
    num_epochs: int | None = 1,
    shuffle: bool | None = None,
    queue_capacity: int = 1000,
    num_threads: int = 1,
    target_column: str = "target",
) -> Callable[[], Any]:
    """`numpy_input_fn` for a data frame, and for labels in a series or a data frame. A frame gives a dict."""

    def arrays(table: Any) -> Any:
        return {name: table[name].to_numpy() for name in table.columns} if table.ndim == 2 else table.to_numpy()

    if y is not None and not np.array_equal(x.index, y.index):
        raise ValueError("The indexes of x and y differ, so their rows may not belong together.")
    return numpy_input_fn(arrays(x), None if y is None else arrays(y), batch_size, num_epochs, shuffle)
