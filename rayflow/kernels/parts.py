"""Kernels for a batch that is cut into parts, one for each replica or microbatch.

A span is the vector [first example, one past the last, examples in the whole batch]. A tensor may have several rows
for each example, which lie together. A part that gets no example works on a stand-in, and is not `real`.
"""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from rayflow.kernels.registry import KERNELS, Array, StepContext, kernel
from rayflow.kernels.streams import RandomStream

# One tick of Philox's counter gives this many bytes.
_BLOCK_BYTES = 32
# Every kind of element fills a whole number of ticks in this many.
_ALIGNMENT = 8


def share_of(length: int, index: int, count: int) -> tuple[int, int]:
    """The bounds of one of `count` runs that cover `length` items. The first few are one longer than the rest."""
    size, longer = divmod(length, count)
    start = index * size + min(index, longer)
    return start, start + size + (index < longer)


def _examples(length: int, index: int, count: int) -> tuple[int, int]:
    start, stop = share_of(length, index, count)
    return (start, stop) if start < stop else (0, 1)


@kernel("_Length")
def length(batch: Array) -> Array:
    return np.int32(len(batch) if batch.ndim else 0)


@kernel("_Part")
def part(batch: Array, *, index: int, count: int) -> Array:
    return batch[slice(*_examples(len(batch), index, count))] if batch.ndim else batch


@kernel("_Span")
def span(*lengths: Array, index: int, count: int, names: tuple[str, ...]) -> tuple[Array, Array, Array]:
    """The span, whether the part is real, and its share of the examples."""
    total = int(lengths[0])
    if not total or any(other != total for other in lengths):
        found = ", ".join(f"{name} has {size}" for name, size in zip(names, lengths, strict=True))
        raise ValueError(f"The batch tensors must be equally long, with at least one example, but {found}.")
    start, stop = share_of(total, index, count)
    bounds = np.array([*_examples(total, index, count), total], np.int32)
    return bounds, np.bool_(start < stop), np.float64((stop - start) / total)


def _bounds(size: int, span: Array) -> slice:
    """The part's rows among `size` rows of the whole batch."""
    start, stop, total = span.tolist()
    rows, left_over = divmod(size, total)
    if left_over:
        raise ValueError(
            f"An axis of size {size} was taken to follow the batch, but the batch has {total} examples. "
            "Give the tensor a static shape with set_shape, so that its batch axis can be told from the others."
        )
    return slice(start * rows, stop * rows)


def _key(sizes: Any, span: Array, axis: int) -> tuple[slice, ...]:
    # An axis of size 1 is broadcast over the batch.
    return (slice(None),) * axis + (slice(None) if sizes[axis] == 1 else _bounds(int(sizes[axis]), span),)


@kernel("_Rows")
def rows(whole: Array, span: Array, *, axis: int) -> Array:
    return whole[_key(whole.shape, span, axis)]


@kernel("_RowsGrad")
def among_zeros(rows: Array, span: Array, sizes: Array, *, axis: int, xp: Any) -> Array:
    whole = xp.zeros(sizes.tolist(), rows.dtype)
    whole[_key(sizes, span, axis)] = rows
    return whole


@kernel("_PartSizes")
def part_sizes(whole: Array, span: Array, *, axis: int, broadcasts: bool) -> Array:
    sizes = whole.copy()
    if sizes[axis] != -1 and not (broadcasts and sizes[axis] == 1):
        bounds = _bounds(int(sizes[axis]), span)
        sizes[axis] = bounds.stop - bounds.start
    return sizes


@kernel("_WholeSizes")
def whole_sizes(sizes: Array, span: Array, *, axis: int) -> Array:
    start, stop, total = span.tolist()
    whole = sizes.copy()
    whole[axis] = whole[axis] // (stop - start) * total
    return whole


@kernel("_Detach")
def detach() -> None:
    """It only starts a strand."""


@kernel("_DrawCount")
def draw_count(*, stream: RandomStream) -> Array:
    return stream.snapshot()["count"][()]


class _OneDraw:
    """Stands in for a stream."""

    def __init__(self, generator: np.random.Generator) -> None:
        self.next = lambda step: generator


@kernel("_Redraw")
def redraw(
    count: Array,
    span: Array,
    sizes: Array,
    *bounds: Array,
    kind: str,
    dtype: Any,
    user: str,
    only_rows: bool,
    stream: RandomStream,
    step: StepContext,
) -> Array:
    """What a random op would draw in this step, or only the part's rows of that, without drawing the rest."""
    earlier_trips = step.scratch[user, count] = step.scratch.get((user, count), -1) + 1
    generator = stream.again(int(count) + earlier_trips)
    shape, first = sizes.tolist(), 0
    if only_rows:
        taken = range(shape[0])[_key(shape, span, 0)[0]]
        shape[0], first = len(taken), taken.start * math.prod(shape[1:])
    skipped = first % _ALIGNMENT
    element_bytes = 8 if dtype == np.float64 or bounds else 4
    generator.bit_generator.advance((first - skipped) * element_bytes // _BLOCK_BYTES)  # type: ignore[attr-defined]
    draw, options = KERNELS[kind, "CPU"], {"dtype": dtype, "stream": _OneDraw(generator), "step": step, "xp": np}
    flat = np.array([skipped + math.prod(shape)])
    return draw.function(flat, *bounds, **{key: options[key] for key in draw.keywords})[skipped:].reshape(shape)
