"""Conditional accumulators, which sum the gradients that are not stale until enough have come."""

from __future__ import annotations

import threading
from typing import Any

import numpy as np

from rayflow.kernels.queues.elements import fits
from rayflow.kernels.queues.state import Waiting, wake
from rayflow.kernels.registry import Array, Wait, kernel
from rayflow.kernels.resources import Resource, State


@kernel("_GradientSum")
class GradientSum(Resource):
    """The gradients since the last were taken: the sum of dense ones, or all the indices and rows of sparse ones."""

    def __init__(self, *, name: str, shape: Any, reduction_type: str) -> None:
        self.name, self.shape, self.averages = name, shape, reduction_type == "MEAN"
        self.lock = threading.RLock()
        self.step = self.count = 0
        self.parts: list[Array] = []
        self._waits: list[Wait] = []

    def check_shape(self, shape: tuple[int, ...]) -> None:
        """Raise unless a dense gradient fits the declared shape and the earlier gradients."""
        wanted = self.parts[0].shape if self.parts else self.shape
        if not fits(shape, wanted):
            raise ValueError(f"The accumulator {self.name} takes gradients of shape {wanted}, not {shape}.")

    def check_rows(self, shape: tuple[int, ...]) -> None:
        """The same for the rows of a sparse one. As in TF1, the declared shape may leave out the last axes."""
        declared = self.shape or ()
        wanted = self.parts[1].shape[1:] if self.parts else (*declared[1:], *shape[len(declared[1:]) :])
        if not fits(shape, wanted):
            raise ValueError(f"The accumulator {self.name} takes rows of shape {wanted}, not {shape}.")

    def accept(self, parts: list[Array]) -> None:
        """Count one more gradient, with which the parts are these."""
        self.parts, self.count = parts, self.count + 1
        self._wake()

    def _wake(self) -> None:
        waits, self._waits = self._waits, []
        wake(waits)

    def take(self, required: Array) -> Waiting[tuple[list[Array], int]]:
        """Wait for so many gradients, and give the parts and the count."""
        if required < 1:
            raise ValueError(f"num_required must be positive, but is {required}.")
        while True:
            with self.lock:
                if self.count >= required:
                    taken = self.parts, self.count
                    self.parts, self.count, self.step = [], 0, self.step + 1
                    return taken
                wait = Wait(lambda: f"has {self.count} of {required} gradients in the accumulator {self.name}")
                self._waits.append(wait)
            yield wait

    def snapshot(self) -> State:
        with self.lock:
            parts = {f"part_{at}": np.asarray(part) for at, part in enumerate(self.parts)}
            return parts | {"numbers": np.array([self.step, self.count], np.int64)}

    def restore(self, state: State) -> None:
        with self.lock:
            self.step, self.count = state["numbers"].tolist() if state else (0, 0)
            self.parts = [np.array(state[f"part_{at}"]) for at in range(len(state) - 1)]
            self._wake()


@kernel("_GradientSumCount")
def count(sums: GradientSum) -> Array:
    return np.int32(sums.count)


@kernel("_GradientSumSetStep")
def set_step(sums: GradientSum, step: Array) -> None:
    with sums.lock:
        sums.step = int(step)


@kernel("_GradientSumAdd")
def add(sums: GradientSum, local_step: Array, gradient: Array) -> None:
    with sums.lock:
        if local_step >= sums.step:
            sums.check_shape(gradient.shape)
            sums.accept([sums.parts[0] + gradient if sums.parts else gradient.copy()])


@kernel("_GradientSumTake")
def take(sums: GradientSum, required: Array) -> Waiting[Array]:
    (total,), number = yield from sums.take(required)
    return total / number if sums.averages else total.copy()


@kernel("_GradientSumAddRows")
def add_rows(sums: GradientSum, local_step: Array, indices: Array, rows: Array, *dense_shape: Array) -> None:
    if indices.ndim != 1 or rows.shape[:1] != indices.shape:
        raise ValueError(f"A sparse gradient needs a row for each index, not {rows.shape} for {indices.shape}.")
    with sums.lock:
        if local_step >= sums.step:
            sums.check_rows(rows.shape[1:])
            height = sums.shape[0] if sums.shape else None
            if height is not None and (indices.max(initial=0) >= height or any(s[0] != height for s in dense_shape)):
                raise ValueError(f"The gradient does not fit the {height} rows of the accumulator {sums.name}.")
            earlier = sums.parts or [indices[:0], rows[:0]]
            sums.accept([np.concatenate(pair) for pair in zip(earlier, (indices, rows), strict=True)])


@kernel("_GradientSumTakeRows", many=True)
def take_rows(sums: GradientSum, required: Array) -> Waiting[list[Array]]:
    """A row's mean is over the gradients that had that row."""
    (indices, rows), _ = yield from sums.take(required)
    distinct, places, counts = np.unique(indices, return_inverse=True, return_counts=True)
    totals = np.zeros((len(distinct), *rows.shape[1:]), rows.dtype)
    np.add.at(totals, places, rows)
    if sums.averages:
        totals /= counts.astype(rows.dtype).reshape(-1, *[1] * (rows.ndim - 1))
    height = sums.shape[0] if sums.shape else None
    return [distinct, totals, np.array([-1 if height is None else height, *rows.shape[1:]], np.int64)]
