"""The code of a matrix product, in tiles that stay in registers.

The left matrix is read through tables of offsets, one for its rows and one for its columns, so it may be transposed,
or be the overlapping windows of a convolution, without a copy. Each element of the result is a chain of fused
multiply-adds along each block of the inner axis, and the blocks' sums are added in their order.
"""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from rayflow.kernels.native.assembly import ELEMENT_TYPES, Vectors, Word
from rayflow.kernels.native.launching import Part

# The operands, which are the first arguments of `math.products.multiply`.
_LEFT, _RIGHT, _RESULT = range(3)
_ROWS_AHEAD = 12


class Tile(NamedTuple):
    """All that the code depends on."""

    dtype: np.dtype
    lanes: int
    rows: int
    vectors: int
    # The right matrix's columns lie along memory, and not its rows.
    transposed: bool

    @property
    def columns(self) -> int:
        """The width of a tile, and of a panel of the right matrix."""
        return self.lanes * self.vectors


class Settings(NamedTuple):
    """The numbers that the code is run with. A task is one panel, for one run of rows, of one product of a batch."""

    tasks: int
    blocks: int
    # The bits of the zero, 0 or -0, that the first block's sum is added to.
    zero: int
    rows: int
    columns: int
    panels: int
    runs: int
    rows_in_a_run: int
    right_stride: int
    room_for_a_panel: int
    # Where each table starts among the settings. Those of the batch have an offset for each product.
    row_offsets: int
    inner_offsets: int
    left_offsets: int
    right_offsets: int
    block_bounds: int


@functools.cache
def product_text(tile: Tile) -> str:
    """The loop. Its settings are `Settings`, and then the tables."""
    return _Writer(tile).code.text()


class _Writer:
    def __init__(self, tile: Tile) -> None:
        self.code = code = Part()
        self._tile, self._vectors = tile, Vectors(code, tile.lanes)
        self._element, self._size = ELEMENT_TYPES[tile.dtype], tile.dtype.itemsize
        self._given = given = Settings(*map(code.setting, range(len(Settings._fields))))  # type: ignore[arg-type]
        # On the stack, it stays in its own core's cache from one product to the next.
        self._panel = code.let(f"alloca i8, i64 {given.room_for_a_panel}, align 64")
        with code.loop(*code.share(given.tasks)) as task:
            self._task(task)

    def _table(self, start: Word, at: Word = 0) -> str:
        return self.code.settings_from(self.code.integer("add", start, at))

    def _task(self, task: str) -> None:
        code, given, tile, integer = self.code, self._given, self._tile, self.code.integer
        column = integer("mul", integer("urem", task, given.panels), tile.columns)
        run = integer("udiv", task, given.panels)
        product = integer("udiv", run, given.runs)
        first_row = integer("mul", integer("urem", run, given.runs), given.rows_in_a_run)
        end_row = code.least(integer("add", first_row, given.rows_in_a_run), given.rows)
        left = code.moved(code.operand(_LEFT), code.word(self._table(given.left_offsets), product))
        right = code.moved(code.operand(_RIGHT), code.word(self._table(given.right_offsets), product))
        row_bytes = integer("mul", given.columns, self._size)
        result = code.moved(code.operand(_RESULT), integer("mul", product, given.rows), row_bytes)
        result = code.moved(result, column, self._size)
        width = integer("sub", given.columns, column)
        masks = [self._vectors.first_lanes(integer("sub", width, at * tile.lanes)) for at in range(tile.vectors)]
        with code.loop(0, given.blocks) as block:
            start, end = (code.word(self._table(given.block_bounds, block), later) for later in (0, 1))
            depth = integer("sub", end, start)
            if tile.transposed:
                corner = code.moved(code.moved(right, column, given.right_stride), start, self._size)
                self._pack_columns(corner, depth, width)
            else:
                corner = code.moved(code.moved(right, start, given.right_stride), column, self._size)
            with code.loop(first_row, end_row, tile.rows) as row:
                offsets = self._table(given.row_offsets, row)
                rows = [code.moved(left, code.word(offsets, at)) for at in range(tile.rows)]
                sums, inner_offsets = self._zeros(), self._table(given.inner_offsets, start)
                # Rows are copied to the panel as the first tile uses them, which then costs next to nothing.
                packs = "false" if tile.transposed else integer("icmp eq", row, first_row)
                if not tile.transposed:
                    with code.when(packs), code.loop(0, depth) as inner:
                        factors = self._pack_row(code.moved(corner, inner, given.right_stride), inner, masks)
                        self._add_products(sums, rows, code.word(inner_offsets, inner), factors)
                with code.when(code.let(f"xor i1 {packs}, true")), code.loop(0, depth) as inner:
                    factors = [self._vectors.load(self._element, self._in_panel(inner, at)) for at in range(len(masks))]
                    self._add_products(sums, rows, code.word(inner_offsets, inner), factors)
                for at, row_sums in enumerate(sums):
                    this_row = integer("add", row, at)
                    with code.when(integer("icmp slt", this_row, end_row)):
                        target = code.moved(result, this_row, row_bytes)
                        # A masked store is many times slower on some processors, and only the last panel needs one.
                        with code.when(integer("icmp sge", width, tile.columns)):
                            self._add_to(target, row_sums, [None] * tile.vectors, block)
                        with code.when(integer("icmp slt", width, tile.columns)):
                            self._add_to(target, row_sums, masks, block)

    def _in_panel(self, row: Word, vector: Word) -> str:
        tile = self._tile
        start = self.code.moved(self._panel, row, tile.columns * self._size)
        return self.code.moved(start, vector, tile.lanes * self._size)

    def _pack_row(self, source: str, row: str, masks: list[str]) -> list[str]:
        code, vectors, values = self.code, self._vectors, []
        for at, mask in enumerate(masks):
            address = code.moved(source, at, self._tile.lanes * self._size)
            code.prefetch(code.moved(address, _ROWS_AHEAD, self._given.right_stride))
            values.append(vectors.load(self._element, address, mask))
            vectors.store(self._element, self._in_panel(row, at), values[-1])
        return values

    def _pack_columns(self, corner: str, depth: str, width: str) -> None:
        """Transpose squares of a vector's length. Past the matrix's edge, its last column is repeated."""
        code, vectors, lanes = self.code, self._vectors, self._tile.lanes
        with code.loop(0, self._tile.vectors) as vector:
            first, last = code.integer("mul", vector, lanes), code.integer("sub", width, 1)
            columns = [code.least(code.integer("add", first, at), last) for at in range(lanes)]
            sources = [code.moved(corner, column, self._given.right_stride) for column in columns]
            with code.loop(0, depth, lanes) as row:
                mask = vectors.first_lanes(code.integer("sub", depth, row))
                square = [vectors.load(self._element, code.moved(at, row, self._size), mask) for at in sources]
                for at, value in enumerate(vectors.transposed(self._element, square)):
                    vectors.store(self._element, self._in_panel(code.integer("add", row, at), vector), value)

    def _zeros(self) -> list[list[str]]:
        """Variables for one tile's sums."""
        kind = self._vectors.type(self._element)
        sums = [[self.code.variable(kind) for _ in range(self._tile.vectors)] for _ in range(self._tile.rows)]
        for total in (total for row_sums in sums for total in row_sums):
            self._vectors.store(self._element, total, "zeroinitializer")
        return sums

    def _add_products(self, sums: list[list[str]], rows: list[str], offset: str, factors: list[str]) -> None:
        code, vectors, element = self.code, self._vectors, self._element
        kind = vectors.type(element)
        for row, row_sums in zip(rows, sums, strict=True):
            scale = vectors.load_repeated(element, code.moved(row, offset))
            for factor, total in zip(factors, row_sums, strict=True):
                terms = (kind, scale), (kind, factor), (kind, vectors.load(element, total))
                vectors.store(element, total, code.intrinsic(kind, f"fma.{vectors.suffix(element)}", *terms))

    def _add_to(self, row: str, sums: list[str], masks: Sequence[str | None], block: str) -> None:
        code, vectors, element = self.code, self._vectors, self._element
        zero = vectors.repeated(element, code.setting(Settings._fields.index("zero"), element))
        for is_first in (True, False):
            with code.when(code.integer("icmp eq" if is_first else "icmp ne", block, 0)):
                for at, (total, mask) in enumerate(zip(sums, masks, strict=True)):
                    target = code.moved(row, at, self._tile.lanes * self._size)
                    before = zero if is_first else vectors.load(element, target, mask)
                    value = code.let(f"fadd {vectors.type(element)} {before}, {vectors.load(element, total)}")
                    vectors.store(element, target, value, mask)
