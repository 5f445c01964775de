"""The shuffle buffer, which works on a block at a time and gives what one element at a time would."""

from __future__ import annotations

import numpy as np

from rayflow.kernels.datasets.blocks import MAX_BLOCK_ROWS, Block, Buffer, Tree, rows_of, shapes_of
from rayflow.kernels.datasets.stages import BufferedStage, Context, Dataset, Stage, integer
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.streams import RandomStream

_DRAWS_AT_ONCE = 4096


class _Pool:
    """Elements in numbered slots: in an array for each component while their shapes agree, and else one by one."""

    def __init__(self, blocks: list[Block]) -> None:
        self._shapes = shapes_of(blocks[0])
        self._is_uniform = all(shapes_of(block) == self._shapes for block in blocks)
        parts = blocks if self._is_uniform else list(map(_boxed, blocks))
        self._columns = [np.concatenate(columns) for columns in zip(*parts, strict=True)]

    def __len__(self) -> int:
        return len(self._columns[0])

    def exchange(self, slots: np.ndarray, block: Block) -> list[Block]:
        """Put each element in its slot, in turn, and give those that leave. The slot after the last lets one pass."""
        if self._is_uniform and shapes_of(block) != self._shapes:
            self._columns, self._is_uniform = _boxed(self._columns), False
        incoming = block if self._is_uniform else _boxed(block)
        (rows,) = np.nonzero(slots < len(self))
        slots = slots[rows]
        # Where a slot is drawn twice, the element that leaves is the one that has just come.
        order = slots.argsort(kind="stable")
        (repeats,) = np.nonzero(slots[order[1:]] == slots[order[:-1]])
        later, earlier = rows[order[repeats + 1]], rows[order[repeats]]
        leaving = [np.array(column) for column in incoming]
        for stored, new, out in zip(self._columns, incoming, leaving, strict=True):
            out[rows] = stored[slots]
            out[later] = new[earlier]
            stored[slots] = new[rows]
        return self._unboxed(leaving)

    def blocks(self, slots: np.ndarray | slice = slice(None)) -> list[Block]:
        """The elements in these slots."""
        return self._unboxed(rows_of(self._columns, slots))

    def _unboxed(self, columns: Block) -> list[Block]:
        return [columns] if self._is_uniform else columns[0].tolist()


def _boxed(block: Block) -> Block:
    """One column, whose items are blocks of one element."""
    rows = len(block[0])
    # Copies, since a view would keep its whole block alive.
    singles = [block] if rows == 1 else (rows_of(block, [row]) for row in range(rows))
    return [np.fromiter(singles, object, rows)]


class _Shuffle(BufferedStage):
    """Each element that comes takes the place of a random one, which leaves. At the end, the rest leave."""

    saved = ("ready", "filling", "drawn", "input")

    def __init__(self, input: Stage, size: int, stream: RandomStream, epoch: int) -> None:
        super().__init__()
        self.input, self._size, self._stream, self._epoch = input, size, stream, epoch
        self.filling = Buffer()
        self.drawn = 0
        # It holds one element less than `size`: the one that is coming is the last candidate.
        self._pool: _Pool | None = None
        self._draws = (-1, np.zeros(0, np.int64))

    def refill(self) -> bool:
        if self._pool is None:
            if not self._fill():
                return False
            self._pool = _Pool(self.filling.blocks())
            self.filling = Buffer()
        block = self.input.next(min(MAX_BLOCK_ROWS, _DRAWS_AT_ONCE - self.drawn % _DRAWS_AT_ONCE))
        if block is None:
            leaving = self._pool.blocks(self._stream.at(self._epoch).permutation(len(self._pool)))
            self._pool = None
        else:
            leaving = self._pool.exchange(self._draw(len(block[0])), block)
        self.ready = Buffer(leaving)
        return True

    def _fill(self) -> bool:
        while (missing := self._size - 1 - len(self.filling)) and (block := self.input.next(missing)):
            self.filling.append(block)
        return bool(self.filling)

    def _draw(self, count: int) -> np.ndarray:
        chunk, start = divmod(self.drawn, _DRAWS_AT_ONCE)
        if self._draws[0] != chunk:
            self._draws = chunk, self._stream.at(self._epoch, chunk + 1).integers(self._size, size=_DRAWS_AT_ONCE)
        self.drawn += count
        return self._draws[1][start : start + count]

    def save(self) -> Tree:
        return super().save() | ({} if self._pool is None else {"filling": Buffer(self._pool.blocks()).save()})


@kernel("ShuffleDataset")
def shuffle(
    dataset: Dataset, buffer_size: Array, *op_seed: Array, seed: int | None, key: str, reshuffle_each_iteration: bool
) -> Dataset:
    size = integer("buffer_size", buffer_size, least=1)
    seed2 = integer("seed", op_seed[0]) if op_seed else None

    def open_pass(context: Context) -> Stage:
        # As in TF1, a seeded shuffle starts over when its iterator is initialized again, and an unseeded one does not.
        if seed is None and seed2 is None:
            epoch = context.pass_id if reshuffle_each_iteration else context.initializations
        else:
            epoch = context.epoch if reshuffle_each_iteration else 0
        stream = RandomStream(name=key, seed=seed, seed2=seed2, device=context.device)
        return _Shuffle(dataset(context), size, stream, epoch)

    return dataset if size == 1 else open_pass
