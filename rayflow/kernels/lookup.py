"""Lookup tables, which are filled once."""

from __future__ import annotations

import os
from collections.abc import Iterator
from typing import Any

import numpy as np

from rayflow.errors import FailedPreconditionError
from rayflow.kernels import records
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.resources import Resource, State

WHOLE_LINE, LINE_NUMBER = -2, -1


@kernel("HashTableV2")
class Table(Resource):
    """Keys and their values."""

    def __init__(self, *, name: str, key_dtype: Any, value_dtype: Any) -> None:
        self.name, self.dtypes = name, (np.dtype(key_dtype), np.dtype(value_dtype))
        self.entries: dict[Any, Any] | None = None

    def fill(self, keys: list[Any], values: list[Any]) -> None:
        """Take these entries, in place of any earlier ones: a job that resumes initializes its tables again."""
        entries: dict[Any, Any] = {}
        for key, value in zip(keys, values, strict=True):
            if entries.setdefault(key, value) != value:
                problem = f"The table {self.name} is given two values for the key {key!r}: {entries[key]!r}, {value!r}."
                raise FailedPreconditionError(None, None, f"{problem} Remove one of them.")
        self.entries = entries

    def filled(self) -> dict[Any, Any]:
        """The entries, which must have been given."""
        if self.entries is None:
            message = f"Table not initialized: {self.name}. Run tf.tables_initializer() first."
            raise FailedPreconditionError(None, None, message)
        return self.entries

    def snapshot(self) -> State:
        return {} if self.entries is None else dict(zip(("keys", "values"), export(self), strict=True))

    def restore(self, state: State) -> None:
        self.entries = dict(zip(state["keys"].tolist(), state["values"].tolist(), strict=True)) if state else None


@kernel("InitializeTableV2", "LookupTableImportV2")
def initialize(table: Table, keys: Array, values: Array) -> None:
    if keys.ndim != 1 or keys.shape != values.shape:
        raise ValueError(f"Keys and values must be vectors of one length, not {keys.shape} and {values.shape}.")
    table.fill(keys.tolist(), values.tolist())


def _column(lines: list[bytes], index: int, delimiter: bytes, dtype: np.dtype, path: str) -> Iterator[Any]:
    convert = {"O": bytes, "f": float}.get(dtype.kind, int)
    for number, line in enumerate(lines):
        try:
            if not line:
                raise ValueError("it is empty")
            yield (
                number
                if index == LINE_NUMBER
                else convert(line if index == WHOLE_LINE else line.split(delimiter)[index])
            )
        except (IndexError, ValueError) as error:
            cause = f"it has no column {index}" if isinstance(error, IndexError) else error
            raise ValueError(f"Invalid content in line {number + 1} of {path}: {cause}.") from None


def vocabulary_lines(path: str, vocab_size: int) -> list[bytes]:
    """The first `vocab_size` lines of a file, or all for -1."""
    lines = records.read_file(path).replace(b"\r", b"").removesuffix(b"\n").split(b"\n")
    if len(lines) < vocab_size:
        raise ValueError(f"Invalid vocab_size: it is {vocab_size}, but {path} has only {len(lines)} lines.")
    return lines[:vocab_size] if vocab_size >= 0 else lines


@kernel("InitializeTableFromTextFileV2")
def initialize_from_file(
    table: Table, filename: Array, *, key_index: int, value_index: int, vocab_size: int, delimiter: str
) -> None:
    path = os.fsdecode(filename.item())
    lines = vocabulary_lines(path, vocab_size)
    columns = zip((key_index, value_index), table.dtypes, strict=True)
    table.fill(*[list(_column(lines, index, delimiter.encode(), dtype, path)) for index, dtype in columns])


@kernel("LookupTableFindV2")
def find(table: Table, keys: Array, default: Array) -> Array:
    entries, missing = table.filled(), default.item()
    found = (entries.get(key, missing) for key in keys.reshape(-1).tolist())
    return np.fromiter(found, table.dtypes[1], keys.size).reshape(keys.shape)


@kernel("LookupTableSizeV2")
def size(table: Table) -> Array:
    return np.int64(len(table.entries or ()))


@kernel("LookupTableExportV2")
def export(table: Table) -> tuple[Array, Array]:
    entries = table.filled()
    return np.array(list(entries), table.dtypes[0]), np.array(list(entries.values()), table.dtypes[1])
