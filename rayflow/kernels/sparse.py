"""Kernels for sparse tensors."""

from __future__ import annotations

from typing import Any

from rayflow.kernels.array.filling import filled
from rayflow.kernels.array.gathering import flat_rows
from rayflow.kernels.registry import Array, kernel


@kernel("SparseToDense")
def to_dense(indices: Array, shape: Array, values: Array, default: Array, *, validate_indices: bool, xp: Any) -> Array:
    coordinates = indices.reshape(-1, 1) if indices.ndim < 2 else indices
    if shape.ndim != 1 or coordinates.shape[1:] != shape.shape:
        raise ValueError(f"Indices of shape {indices.shape} need a coordinate for each axis of the shape {shape}.")
    if values.shape not in ((), coordinates.shape[:1]) or default.ndim:
        raise ValueError(
            f"Expected {len(coordinates)} values or a scalar, and a scalar default, "
            f"but got shapes {values.shape} and {default.shape}."
        )
    places = flat_rows(coordinates, shape.tolist(), xp)
    if validate_indices and (disordered := (places[1:] <= places[:-1]).nonzero()[0]).size:
        at = int(disordered[0]) + 1
        raise ValueError(
            f"indices[{at}] = {coordinates[at].tolist()} is repeated or out of order. "
            "Sort the indices in row-major order, or pass validate_indices=False."
        )
    dense = filled(shape.tolist(), default, xp)
    dense.reshape(-1)[places] = values
    return dense
