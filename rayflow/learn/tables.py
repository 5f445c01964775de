"""Checking arrays and data frames, with errors that name the column."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np


def is_frame(table: Any) -> bool:
    """Whether it is a data frame, of pandas or of a library like it."""
    return hasattr(table, "columns")


def _columns(table: Any, name: str) -> Iterator[tuple[str, np.ndarray]]:
    if is_frame(table):
        for column in table.columns:
            yield f"The column {column!r} of {name}", np.asarray(table[column])
        return
    # Objects, or NumPy would make text of a whole list in which one item is text.
    array = table if isinstance(table, np.ndarray) else np.asarray(table, object)
    if array.ndim == 2:
        for index in range(array.shape[1]):
            yield f"Column {index} of {name}", array[:, index]
    elif array.ndim:
        yield name, array


def _fault(value: Any) -> tuple[str, str] | None:
    """What is wrong with a value that should be a finite number, and the remedy."""
    if value is None or type(value).__name__ == "NAType":
        value = math.nan
    if isinstance(value, np.datetime64 | np.timedelta64):
        return f"a time ({value})", "Turn it into a number first."
    try:
        number = float(value)
    except (TypeError, ValueError):
        if isinstance(value, str | bytes):
            return f"text ({value!r:.50})", "Encode it as numbers first, or leave the column out."
        return None
    if math.isfinite(number):
        return None
    return "NaN" if math.isnan(number) else "infinity", "Fill in or drop such values first."


def check_numbers(table: Any, name: str) -> None:
    """Raise a ValueError for the first column that has text, or a value that is missing or not finite."""
    for column, values in _columns(table, name):
        if values.dtype.kind in "biuc" or (values.dtype.kind == "f" and np.isfinite(values).all()):
            continue
        for place, value in np.ndenumerate(values):
            if fault := _fault(value.item() if isinstance(value, np.character) else value):
                raise ValueError(f"{column} has {fault[0]} in row {place[0]}. {fault[1]}")


def as_arrays(data: Any, name: str, allow_text: bool = False) -> Any:
    """An array of finite numbers, with float32 for float64, or a dict of such arrays, in which text is allowed."""
    if isinstance(data, Mapping):
        return {key: as_arrays(part, f"{name}[{key!r}]", allow_text=True) for key, part in data.items()}
    array = np.asarray(data)
    if not array.ndim or not len(array):
        raise ValueError(f"{name} must be an array or a data frame with a row for each example, not {data!r:.100}.")
    if allow_text and all(isinstance(value, str | bytes) for value in array.flat):
        return array.astype(object)
    if array.dtype.kind not in "biufc" or not np.isfinite(array).all():
        check_numbers(data, name)
    return array.astype(np.float32) if array.dtype.kind in "OSU" or array.dtype == np.float64 else array


def layout(features: Any) -> Any:
    """What must be the same in all data for one model: the columns' names, or the shape of an example."""
    if isinstance(features, Mapping):
        return {key: layout(part) for key, part in features.items()}
    return list(features.columns) if is_frame(features) else np.shape(features)[1:]


def check_layout(found: Any, fitted: Any, name: str = "x") -> None:
    """Raise a ValueError unless data of the layout `found` suits a model that was fitted on the other."""
    if isinstance(found, dict) and isinstance(fitted, dict):
        for key in found.keys() & fitted.keys():
            check_layout(found[key], fitted[key], f"{name}[{key!r}]")
        return
    if type(found) is list and type(fitted) is list and found != fitted:
        raise ValueError(f"{name} has the columns {found}, but the model was fitted on {fitted}.")
    has, had = ((len(each),) if type(each) is list else each for each in (found, fitted))
    if type(has) is not type(had):
        raise ValueError(f"{name} must be {'a dict' if isinstance(had, dict) else 'an array'}, as it was for `fit`.")
    if len(has) != len(had):
        raise ValueError(f"An example of {name} has the shape {has}, but the model was fitted on {had}.")
    # A model of sequences or images may take any length, so only the last axis counts.
    if has[-1:] != had[-1:]:
        raise ValueError(f"{name} has {has[-1]} features, but the model was fitted on {had[-1]}.")
