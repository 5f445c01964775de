"""Dilating any op that slides a window, by moving interleaved grids of its input to the batch."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any

from rayflow.graph.tensors import Operand, Tensor
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.nn import windows
from rayflow.ops.static import constant_value

__all__ = ["with_space_to_batch"]


def _known(vector: Any) -> Any:
    """A vector as a list where its value is known, so that shapes follow from it."""
    value = constant_value(convert_to_tensor(vector))
    return vector if value is None else value.tolist()


def with_space_to_batch(
    input: Any,
    dilation_rate: Any,
    padding: str,
    op: Callable[[Tensor, int, str], Tensor],
    filter_shape: Any = None,
    spatial_dims: Sequence[int] | None = None,
    data_format: str | None = None,
) -> Tensor:
    """`op(input, number of spatial axes, padding)`, as if the elements of its window were `dilation_rate` apart.

    SAME padding needs `filter_shape`, which starts with the window's sizes.
    """
    input, padding, rates = (
        convert_to_tensor(input, name="input"),
        windows.named_padding(padding),
        _known(dilation_rate),
    )
    count = convert_to_tensor(rates).shape.with_rank(1).num_elements()
    if count is None:
        raise ValueError("The length of dilation_rate must be known.")
    first = 2 if (data_format or "").startswith("NC") else 1
    axes = list(range(first, first + count) if spatial_dims is None else spatial_dims)
    if axes != sorted(set(axes)) or len(axes) != count or axes[0] < 1:
        raise ValueError(f"spatial_dims must be {count} increasing positive integers, not {spatial_dims!r}.")
    input.shape.with_rank_at_least(axes[-1] + 1)
    if not isinstance(rates, Operand) and min(rates) < 1:
        raise ValueError(f"dilation_rate must be positive, not {rates}.")
    if not isinstance(rates, Operand) and max(rates) == 1:
        return op(input, count, padding)
    if padding == "SAME" and filter_shape is None:
        raise ValueError("SAME padding needs filter_shape.")

    blocks: list[Any] = [1] * axes[-1]
    paddings: list[Any] = [[0, 0]] * axes[-1]
    crops = list(paddings)
    for at, axis in enumerate(axes):
        size, rate = input.shape[axis].value or array.shape(input)[axis], rates[at]
        margin = (_known(filter_shape)[at] - 1) * rate if padding == "SAME" else 0
        to_fill_the_block = -(size + margin) % rate
        blocks[axis - 1], crops[axis - 1] = rate, [0, to_fill_the_block]
        paddings[axis - 1] = [margin // 2, margin - margin // 2 + to_fill_the_block]
    return array.batch_to_space_nd(op(array.space_to_batch_nd(input, blocks, paddings), count, "VALID"), blocks, crops)
