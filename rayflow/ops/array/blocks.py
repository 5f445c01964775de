"""Ops that trade blocks of a picture's positions for channels, or for places in the batch."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Size, Sizes
from rayflow.graph.tensors import Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.array.known import known_integers
from rayflow.ops.build import convert_to_tensor, make, renamed_argument
from rayflow.ops.static import constant_value, partial_value

__all__ = [
    "batch_to_space", "batch_to_space_nd", "depth_to_space", "required_space_to_batch_paddings", "space_to_batch",
    "space_to_batch_nd", "space_to_depth",
]  # fmt: skip


def _times(size: Size, factor: Size) -> Size:
    return shapes.element_count((size, factor))


def _divided(size: Size, factor: Size) -> Size:
    if size is None or factor is None:
        return None
    if size % factor:
        raise ValueError(f"An axis of size {size} does not divide into blocks of {factor}")
    return size // factor


def _define_depth_op(op_type: str, inverse: str, to_depth: bool, sample: tuple[int, ...]) -> None:
    for_space, for_depth = (_divided, _times) if to_depth else (_times, _divided)

    def shape(x: Tensor, *, block_size: int, data_format: str) -> Sizes:
        if block_size < 2 or data_format not in ("NHWC", "NCHW"):
            raise ValueError(f"block_size must be >= 2 and data_format NHWC or NCHW, not {block_size}, {data_format}")
        sizes = dict(zip(data_format, shapes.with_rank(sizes_of(x), 4), strict=True))
        sizes["H"], sizes["W"] = for_space(sizes["H"], block_size), for_space(sizes["W"], block_size)
        sizes["C"] = for_depth(sizes["C"], block_size**2)
        return tuple(sizes.values())

    define_op(
        op_type,
        "T",
        shape=shape,
        gradient=lambda op, g: [make(inverse, g, **attrs_of(op))],
        samples=[Sample(sample, block_size=2, data_format=layout) for layout in ("NHWC", "NCHW")],
    )


_define_depth_op("SpaceToDepth", "DepthToSpace", True, (1, 2, 4, 2))
_define_depth_op("DepthToSpace", "SpaceToDepth", False, (1, 4, 2, 4))


def space_to_depth(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """Each square of `block_size` by `block_size` positions as one position, with all of their channels."""
    return make("SpaceToDepth", input, block_size=int(block_size), data_format=data_format, name=name)


def depth_to_space(input: Any, block_size: int, name: str | None = None, data_format: str = "NHWC") -> Tensor:
    """The inverse of `space_to_depth`."""
    return make("DepthToSpace", input, block_size=int(block_size), data_format=data_format, name=name)


def _batched_shape(x: Tensor, block_shape: Tensor, borders: Tensor, to_batch: bool) -> Sizes:
    sizes, blocks = sizes_of(x), known_integers(block_shape)
    if sizes is None or blocks is None:
        return sizes and (None,) * len(sizes)
    shapes.merge(sizes_of(borders), (len(blocks), 2))
    if len(sizes) <= len(blocks) or any(block is not None and block < 1 for block in blocks):
        raise ValueError(f"block_shape {list(blocks)} needs a size >= 1 for each of some axes after the batch")
    known = partial_value(borders)
    pairs: Any = [[None]] * len(blocks) if known is None else known.tolist()
    result = [(_times if to_batch else _divided)(sizes[0], shapes.element_count(blocks))]
    for size, block, pair in zip(sizes[1:], blocks, pairs, strict=False):
        if size is None or block is None or None in pair:
            result.append(None)
        else:
            result.append(_divided(size + sum(pair), block) if to_batch else shapes.as_size(size * block - sum(pair)))
    return (*result, *sizes[len(result) :])


define_op(
    "SpaceToBatchND",
    "T index index",
    shape=lambda x, blocks, borders: _batched_shape(x, blocks, borders, to_batch=True),
    gradient=lambda op, g: [make("BatchToSpaceND", g, *op.inputs[1:]), None, None],
    samples=[Sample((2, 3, 3, 2), [2, 3], [[1, 0], [0, 0]])],
)
define_op(
    "BatchToSpaceND",
    "T index index",
    shape=lambda x, blocks, borders: _batched_shape(x, blocks, borders, to_batch=False),
    gradient=lambda op, g: [make("SpaceToBatchND", g, *op.inputs[1:]), None, None],
    samples=[Sample((4, 2, 3), [2], [[0, 1]])],
)


def space_to_batch_nd(input: Any, block_shape: Any, paddings: Any, name: str | None = None) -> Tensor:
    """The padded tensor, with each offset within a block of the axes after the first as a batch of its own."""
    return make("SpaceToBatchND", input, block_shape, paddings, name=name)


def batch_to_space_nd(input: Any, block_shape: Any, crops: Any, name: str | None = None) -> Tensor:
    """The inverse of `space_to_batch_nd`."""
    return make("BatchToSpaceND", input, block_shape, crops, name=name)


def space_to_batch(
    input: Any, paddings: Any, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    """`space_to_batch_nd` with square blocks."""
    size = renamed_argument("block_shape", block_shape, "block_size", block_size)
    return space_to_batch_nd(input, [size, size], paddings, name)


def batch_to_space(
    input: Any, crops: Any, block_size: Any = None, name: str | None = None, block_shape: Any = None
) -> Tensor:
    """`batch_to_space_nd` with square blocks."""
    size = renamed_argument("block_shape", block_shape, "block_size", block_size)
    return batch_to_space_nd(input, [size, size], crops, name)


def required_space_to_batch_paddings(
    input_shape: Any, block_shape: Any, base_paddings: Any = None, name: str | None = None
) -> tuple[Tensor, Tensor]:
    """The least paddings, from `base_paddings` up, that make whole blocks, and the crops that take the extra off."""
    with name_scope(name, "required_space_to_batch_paddings", [input_shape, block_shape]):
        sizes, blocks = convert_to_tensor(input_shape, dtypes.int32), convert_to_tensor(block_shape, dtypes.int32)
        none = array.zeros_like(blocks)
        before, after = (none, none) if base_paddings is None else array.unstack(base_paddings, 2, 1)
        extra = (none - sizes - before - after) % blocks
        pairs = array.stack([before, after + extra], 1), array.stack([none, extra], 1)
        known = [constant_value(pair) for pair in pairs]
        paddings, crops = (p if v is None else convert_to_tensor(v) for p, v in zip(pairs, known, strict=True))
        return paddings, crops
