"""Ops on the diagonals of matrices, which are a tensor's last two axes.

`k` counts diagonals upwards from the main one. A pair (lowest, highest) stands for a band, whose diagonals are rows,
from the highest down. `align` says to which side the shorter ones are pushed: first those above, then those below.
"""

from __future__ import annotations

from typing import Any

from rayflow.graph import shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Size, Sizes
from rayflow.graph.tensors import Operation, Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import convert_index, convert_to_tensor, convert_together, make
from rayflow.ops.static import constant_value

__all__ = [
    "diag", "diag_part", "matrix_band_part", "matrix_diag", "matrix_diag_part", "matrix_set_diag", "matrix_transpose",
    "trace",
]  # fmt: skip


def matrix_sizes(x: Tensor) -> Sizes:
    """The static shape of a matrix or a batch of them."""
    return shapes.as_sizes(x.shape.with_rank_at_least(2))


def shorter_side(rows: Size, columns: Size) -> Size:
    """The length of a matrix's main diagonal."""
    return None if rows is None or columns is None else min(rows, columns)


def matrix_transpose(a: Any, name: str | None = "matrix_transpose", conjugate: bool = False) -> Tensor:
    """The tensor with its last two axes swapped."""
    with name_scope(name, "matrix_transpose", [a]):
        a = convert_to_tensor(a, name="a")
        sizes = matrix_sizes(a)
        if sizes is not None:
            return array.transpose(a, [*range(len(sizes) - 2), len(sizes) - 1, len(sizes) - 2], conjugate=conjugate)
        rank = array.rank(a)
        return array.transpose(a, array.concat([math.range(rank - 2), [rank - 1, rank - 2]], 0), conjugate=conjugate)


def _doubled(diagonal: Tensor) -> Sizes:
    sizes = shapes.as_sizes(diagonal.shape.with_rank_at_least(1))
    return sizes and sizes * 2


def _halved(x: Tensor) -> Sizes:
    sizes = matrix_sizes(x)
    return sizes and shapes.merge(sizes[: len(sizes) // 2], sizes[len(sizes) // 2 :])


define_op("Diag", "T", shape=_doubled, gradient=lambda op, g: [diag_part(g)], samples=[Sample((3,)), Sample((2, 3))])
define_op("DiagPart", "T", shape=_halved, gradient=lambda op, g: [diag(g)], samples=[Sample((2, 3, 2, 3))])


def diag(diagonal: Any, name: str | None = None) -> Tensor:
    """A tensor of twice the rank, with `diagonal[i, ..., k]` at `[i, ..., k, i, ..., k]` and zeros elsewhere."""
    return make("Diag", diagonal, name=name)


def diag_part(input: Any, name: str | None = None) -> Tensor:
    """The inverse of `diag`."""
    return make("DiagPart", input, name=name)


def _square_shape(diagonal: Tensor) -> Sizes:
    sizes = shapes.as_sizes(diagonal.shape.with_rank_at_least(1))
    return sizes and sizes + sizes[-1:]


def _diagonal_shape(x: Tensor) -> Sizes:
    sizes = matrix_sizes(x)
    return sizes and (*sizes[:-2], shorter_side(*sizes[-2:]))


def _replaced_shape(x: Tensor, diagonal: Tensor) -> Sizes:
    shapes.merge(_diagonal_shape(x), sizes_of(diagonal))
    return sizes_of(x)


def _set_diagonal_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    for_diagonal = matrix_diag_part(g)
    return [matrix_set_diag(g, array.zeros_like(for_diagonal)), for_diagonal]


define_op(
    "MatrixDiag", "T", shape=_square_shape, gradient=lambda op, g: [matrix_diag_part(g)], samples=[Sample((2, 3))]
)
define_op(
    "MatrixDiagPart",
    "T",
    shape=_diagonal_shape,
    gradient=lambda op, g: [matrix_set_diag(array.zeros_like(op.inputs[0]), g)],
    samples=[Sample((2, 3, 2))],
)
define_op(
    "MatrixSetDiag", "T T", shape=_replaced_shape, gradient=_set_diagonal_gradient, samples=[Sample((2, 2, 3), (2, 2))]
)
define_op(
    "MatrixBandPart",
    "T index index",
    shape=lambda x, lower, upper: matrix_sizes(x),
    gradient=lambda op, g: [matrix_band_part(g, *op.inputs[1:]), None, None],
    samples=[Sample((2, 3, 4), -1, 0), Sample((3, 3), 1, 1)],
)


def matrix_band_part(input: Any, num_lower: Any, num_upper: Any, name: str | None = None) -> Tensor:
    """Zeros but for the main diagonal and so many below and above it. A negative number keeps that whole triangle."""
    return make("MatrixBandPart", input, num_lower, num_upper, name=name)


def _band(k: Any) -> tuple[int, int]:
    known = k if isinstance(k, int) else constant_value(convert_index(k))
    bounds = [] if known is None else [known] if isinstance(known, int) else known.reshape(-1).tolist()
    if len(bounds) not in (1, 2) or bounds[0] > bounds[-1]:
        raise ValueError(f"k must be a constant integer, or a pair (lowest, highest) of them, not {k!r}.")
    return bounds[0], bounds[-1]


def _layout(x: Tensor, low: int, high: int, align: str) -> tuple[Tensor, Tensor, Tensor]:
    """The length of the band's rows; and for each element of a matrix, its place in them and whether it has one."""
    if align not in ("LEFT_LEFT", "LEFT_RIGHT", "RIGHT_LEFT", "RIGHT_RIGHT"):
        raise ValueError(f"align must be two of LEFT and RIGHT, such as 'RIGHT_LEFT', not {align!r}.")
    rows, columns = array.shape(x)[-2], array.shape(x)[-1]
    row, column = math.range(rows)[:, None], math.range(columns)
    k = column - row
    longest = math.minimum(rows + min(high, 0), columns - max(low, 0))
    spare = longest - math.minimum(rows + math.minimum(k, 0), columns - math.maximum(k, 0))
    pushed = ((k >= 0) & align.startswith("RIGHT")) | ((k <= 0) & align.endswith("RIGHT"))
    places = (high - k) * longest + math.minimum(row, column) + array.where_v2(pushed, spare, 0)
    inside = (k >= low) & (k <= high)
    return longest, array.where_v2(inside, places, 0), inside


def _merge_last(x: Tensor, count: int) -> Tensor:
    shape = array.shape(x)
    return array.reshape(x, array.concat([shape[:-count], [math.reduce_prod(shape[-count:])]], 0))


def matrix_set_diag(
    input: Any, diagonal: Any, name: str | None = "set_diag", k: Any = 0, align: str = "LEFT_LEFT"
) -> Tensor:
    """The matrices with other values on a diagonal, or on a band of them."""
    low, high = _band(k)
    with name_scope(name, "set_diag", [input, diagonal]) as scope:
        x, diagonal = convert_together(input, diagonal)
        if low == high == 0:
            return make("MatrixSetDiag", x, diagonal, name=scope)
        _, places, inside = _layout(x, low, high, align)
        values = array.gather(diagonal if low == high else _merge_last(diagonal, 2), places, axis=-1)
        return array.where_v2(inside, values, x, scope)


def matrix_diag_part(
    input: Any, name: str | None = "diag_part", k: Any = 0, padding_value: Any = 0, align: str = "LEFT_LEFT"
) -> Tensor:
    """A diagonal of each matrix, or a band of them, whose shorter ones are filled up with `padding_value`."""
    low, high = _band(k)
    with name_scope(name, "diag_part", [input]) as scope:
        x = convert_to_tensor(input)
        if low == high == 0:
            return make("MatrixDiagPart", x, name=scope)
        longest, places, inside = _layout(x, low, high, align)
        elements = array.reshape(math.range(array.size(places)), array.shape(places))
        sources = math.unsorted_segment_max(elements, array.where_v2(inside, places, -1), (high - low + 1) * longest)
        sources = array.reshape(sources, [longest] if low == high else [high - low + 1, longest])
        values = array.gather(_merge_last(x, 2), math.maximum(sources, 0), axis=-1)
        return array.where_v2(sources >= 0, values, math.cast(padding_value, x.dtype), scope)


def matrix_diag(
    diagonal: Any,
    name: str | None = "diag",
    k: Any = 0,
    num_rows: Any = -1,
    num_cols: Any = -1,
    padding_value: Any = 0,
    align: str = "LEFT_LEFT",
) -> Tensor:
    """Matrices that hold a diagonal, or a band of them, and `padding_value` elsewhere. By default they are square."""
    low, high = _band(k)
    free_rows, free_columns = (isinstance(size, int) and size == -1 for size in (num_rows, num_cols))
    with name_scope(name, "diag", [diagonal]) as scope:
        diagonal = convert_to_tensor(diagonal)
        if low == high == 0 and free_rows and free_columns and isinstance(padding_value, int) and not padding_value:
            return make("MatrixDiag", diagonal, name=scope)
        shape = array.shape(diagonal)
        rows = shape[-1] - min(high, 0) if free_rows else num_rows
        columns = shape[-1] + max(low, 0) if free_columns else num_cols
        if free_rows and free_columns:
            rows = columns = math.maximum(rows, columns)
        sizes = array.concat([shape[: -1 if low == high else -2], [rows, columns]], 0)
        return matrix_set_diag(array.fill(sizes, math.cast(padding_value, diagonal.dtype)), diagonal, scope, k, align)


def trace(x: Any, name: str | None = None) -> Tensor:
    """The sum of each matrix's main diagonal."""
    with name_scope(name, "Trace", [x]) as scope:
        return math.reduce_sum(matrix_diag_part(x), -1, name=scope)
