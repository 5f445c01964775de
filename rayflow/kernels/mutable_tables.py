"""Tables that change. One is two resources, its keys and its values, so that a checkpoint holds each as a Variable."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.resources import Resource, State


@kernel("_TableColumn")
class Column(Resource):
    """The keys or the values of a table, in the order of its entries. The keys' lock guards both."""

    def __init__(self, *, dtype: Any, shape: tuple[Any, ...]) -> None:
        self.dtype, self.item_shape = np.dtype(dtype), tuple(shape[1:])
        self.lock = threading.Lock()
        self.items: list[Any] = []
        self._places: dict[Any, int] | None = None

    @property
    def places(self) -> dict[Any, int]:
        """Where each key is. Whoever changes the keys keeps it true."""
        if self._places is None:
            self._places = {key: at for at, key in enumerate(self.items)}
        return self._places

    def as_array(self, items: list[Any], shape: tuple[int, ...]) -> np.ndarray:
        """An array with one of `items` at each place of `shape`."""
        return np.array(items, self.dtype).reshape(shape + self.item_shape)

    def snapshot(self) -> State:
        items = list(self.items)
        return {"value": self.as_array(items, (len(items),))}

    def restore(self, state: State) -> None:
        with self.lock:
            self.items, self._places = state["value"].tolist() if state else [], None


@kernel("_TableInsert")
def insert(keys: Column, values: Column, new_keys: Array, new_values: Array) -> None:
    if new_values.shape != (wanted := new_keys.shape + values.item_shape):
        raise ValueError(f"Keys of shape {new_keys.shape} need values of shape {wanted}, not {new_values.shape}.")
    rows = new_values.reshape(new_keys.size, *values.item_shape).tolist()
    with keys.lock:
        for key, row in zip(new_keys.ravel().tolist(), rows, strict=True):
            at = keys.places.setdefault(key, len(keys.items))
            keys.items[at : at + 1], values.items[at : at + 1] = [key], [row]


@kernel("_TableRemove")
def remove(keys: Column, values: Column, unwanted: Array) -> None:
    with keys.lock:
        for key in unwanted.ravel().tolist():
            if (at := keys.places.get(key)) is not None:
                # The last entry takes its place.
                keys.places[keys.items[-1]] = at
                del keys.places[key]
                for column in keys, values:
                    column.items[at] = column.items[-1]
                    column.items.pop()


@kernel("_TableFind")
def find(keys: Column, values: Column, wanted: Array, default: Array) -> Array:
    missing = default.tolist()
    with keys.lock:
        found = [missing if at is None else values.items[at] for at in map(keys.places.get, wanted.ravel().tolist())]
    return values.as_array(found, wanted.shape)


@kernel("_TableSize")
def size(keys: Column) -> Array:
    return np.int64(len(keys.items))


@kernel("_TableExport")
def export(keys: Column, values: Column) -> tuple[Array, Array]:
    with keys.lock:
        return keys.snapshot()["value"], values.snapshot()["value"]
