"""Einstein sums. Each is one matrix product, between transposes that are worked out once for an equation."""

from __future__ import annotations

import functools
import math
import string
from typing import Any

from rayflow.kernels.math.reductions import total
from rayflow.kernels.precision import widened
from rayflow.kernels.registry import Array, kernel


def split_equation(equation: str) -> tuple[list[str], str]:
    """The labels of each input, and of the output."""
    inputs, output = equation.split("->")
    return inputs.split(","), output


@functools.lru_cache(maxsize=1024)
def spell_out(equation: str, ranks: tuple[int, ...]) -> tuple[list[str], str, str]:
    """`split_equation` with a new letter for each axis that `...` stands for, and those letters."""
    inputs, output = split_equation(equation)
    extra = [rank - len(labels.replace("...", "")) for labels, rank in zip(inputs, ranks, strict=True)]
    for labels, rank, count in zip(inputs, ranks, extra, strict=True):
        if count < 0 or (count and "..." not in labels):
            raise ValueError(f"In {equation!r}, {labels!r} does not fit a tensor of rank {rank}. Label each axis")
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(extra)]
    spelled = [labels.replace("...", spare[len(spare) - count :]) for labels, count in zip(inputs, extra, strict=True)]
    return spelled, output.replace("...", spare), spare


def _relabel(x: Array, labels: str, wanted: str, xp: Any) -> Array:
    return x if labels == wanted else xp.einsum(f"{labels}->{wanted}", x)


@functools.lru_cache(maxsize=1024)
def _roles(first: str, second: str, output: str) -> tuple[str, str, str, str]:
    """The labels of a product's batch, rows, summed axis and columns."""
    mine, theirs = dict.fromkeys(first), dict.fromkeys(second)
    return (
        "".join(label for label in output if label in mine and label in theirs),
        "".join(label for label in mine if label in output and label not in theirs),
        "".join(label for label in mine if label in theirs and label not in output),
        "".join(label for label in theirs if label in output and label not in mine),
    )


@kernel("Einsum")
@widened
def einsum(*inputs: Array, equation: str, xp: Any) -> Array:
    labels, output, stretchy = spell_out(equation, tuple([x.ndim for x in inputs]))
    if len(inputs) == 1:
        return _relabel(inputs[0], labels[0], output, xp)
    batch, rows, inner, columns = _roles(labels[0], labels[1], output)
    a = _relabel(inputs[0], labels[0], batch + rows + inner, xp)
    b = _relabel(inputs[1], labels[1], batch + inner + columns, xp)
    a_sizes, b_sizes = dict(zip(batch + rows + inner, a.shape, strict=True)), b.shape
    for label, size in zip(batch + inner, b_sizes, strict=False):
        if a_sizes[label] != size and not (label in stretchy and label in batch):
            raise ValueError(f"In {equation!r}, the axis {label!r} has size {a_sizes[label]} and also {size}.")
    row_sizes, column_sizes = a.shape[len(batch) : len(batch + rows)], b_sizes[len(batch + inner) :]
    depth = math.prod(a.shape[len(batch + rows) :])
    a = a.reshape(*a.shape[: len(batch)], math.prod(row_sizes), depth)
    b = b.reshape(*b_sizes[: len(batch)], depth, math.prod(column_sizes))
    product = a @ b if inner else a * b
    return _relabel(product.reshape(product.shape[:-2] + row_sizes + column_sizes), batch + rows + columns, output, xp)


@kernel("_EinsumGrad")
def einsum_grad(dy: Array, shape: Array, *, equation: str, xp: Any) -> Array:
    """The gradient of a sum of one input, such as `iij->i`. Along `...`, `dy` may be larger than that sum."""
    dx = xp.zeros(shape.tolist(), dy.dtype)
    (labels,), kept, _ = spell_out(equation, (dx.ndim,))
    summed = "".join(label for label in dict.fromkeys(labels) if label not in kept)
    view = _relabel(dx, labels, summed + kept, xp)
    sizes = view.shape[len(summed) :]
    added = dy.ndim - len(sizes)
    stretched = [added + axis for axis, size in enumerate(sizes) if size != dy.shape[added + axis]]
    view[...] = total(dy, (*range(added), *stretched)).reshape(sizes)
    return dx
