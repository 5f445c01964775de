"""Kernels for a table whose rows lie in runs on several devices. `bounds` are each run's start, and the last's end."""

from __future__ import annotations

from itertools import pairwise
from typing import Any

from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.variables import VariableState


@kernel("_RouteIds", many=True)
def route_ids(ids: Array, *, bounds: tuple[int, ...], xp: Any) -> list[Array]:
    """For each run, the rows that are wanted of it. Then for each run, the places of those among the flat `ids`."""
    ids = ids.reshape(-1)
    if ids.size and not 0 <= ids.min() <= ids.max() < bounds[-1]:
        raise IndexError(f"The index {ids.min() if ids.min() < 0 else ids.max()} is not in [0, {bounds[-1]}).")
    places = [xp.flatnonzero((start <= ids) & (ids < stop)) for start, stop in pairwise(bounds)]
    return [*(ids[own] - start for own, start in zip(places, bounds, strict=False)), *places]


@kernel("_PickRows")
def pick_rows(updates: Array, ids: Array, places: Array) -> Array:
    return updates.reshape(ids.size, *updates.shape[ids.ndim :])[places] if updates.ndim else updates


@kernel("_StitchRows")
def stitch_rows(ids: Array, *places_and_rows: Array, xp: Any) -> Array:
    places, rows = places_and_rows[: len(places_and_rows) // 2], places_and_rows[len(places_and_rows) // 2 :]
    stitched = xp.empty((ids.size, *rows[0].shape[1:]), rows[0].dtype)
    for own_places, own_rows in zip(places, rows, strict=True):
        stitched[own_places] = own_rows
    return stitched.reshape((*ids.shape, *stitched.shape[1:]))


@kernel("_CutRun")
def cut_run(whole: Array, *, start: int, stop: int, shape: tuple[int, ...]) -> Array:
    if whole.shape != shape:
        raise ValueError(f"The Variable has shape {shape}, but the value for it has shape {whole.shape}.")
    return whole[start:stop]


@kernel("_JoinRuns")
def join_runs(*runs: Array, xp: Any) -> Array:
    return xp.concatenate(runs)


@kernel("_ScratchVariable")
def scratch_variable(value: Array, *, label: str) -> VariableState:
    variable = VariableState(name=label, shape=None)
    variable.replace(value)
    return variable
