"""Choosing among a model's predictions, and handing their batches out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np


def chosen(predictions: Any, keys: Iterable[str] | None) -> Any:
    """Those of a model's predictions that have these keys, or with None all."""
    if keys is None:
        return predictions
    keys = [keys] if isinstance(keys, str) else list(keys)
    if not isinstance(predictions, Mapping):
        raise ValueError(f"The predictions are not a dict, so they have no {keys}.")
    if not any(key in predictions for key in keys):
        raise ValueError(f"The predictions have none of {keys}. They have {list(predictions)}.")
    return {key: value for key, value in predictions.items() if key in keys}


def examples(batches: Iterable[Any]) -> Iterator[Any]:
    """The rows of batches of predictions."""
    for batch in batches:
        if not isinstance(batch, Mapping):
            yield from batch
            continue
        lengths = {key: len(value) if np.ndim(value) else None for key, value in batch.items()}
        if None in lengths.values() or len(set(lengths.values())) > 1:
            raise ValueError(f"Each prediction must have a row for each example, but their lengths are {lengths}.")
        yield from (dict(zip(batch, row, strict=True)) for row in zip(*batch.values(), strict=True))


def joined(batches: Iterable[Any]) -> Any:
    """Batches of predictions as one array, or one dict of arrays."""
    batches = list(batches)
    if not batches:
        raise ValueError("The input has no examples.")
    if isinstance(batches[0], Mapping):
        return {key: np.concatenate([batch[key] for batch in batches]) for key in batches[0]}
    return np.concatenate(batches)
