"""Ops that move or repeat a tensor's elements along its axes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from rayflow.graph import shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, attrs_of, sizes_of
from rayflow.ops import array
from rayflow.ops.array.known import static_rank
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_index, convert_to_tensor, make, renamed_argument
from rayflow.ops.static import constant_value

__all__ = ["meshgrid", "parallel_stack", "repeat", "reverse_sequence", "roll"]


def _sequences_shape(x: Tensor, lengths: Tensor, *, seq_dim: int, batch_dim: int) -> Sizes:
    sizes, count = sizes_of(x), shapes.with_rank(sizes_of(lengths), 1)
    if sizes is None:
        return None
    batch = shapes.normalize_axis(batch_dim, len(sizes))
    if batch == shapes.normalize_axis(seq_dim, len(sizes)):
        raise ValueError(f"seq_axis and batch_axis must differ, but both are {batch}")
    return shapes.merge(sizes, (None,) * batch + count + sizes[batch + 1 :])


define_op(
    "ReverseSequence",
    "T index",
    shape=_sequences_shape,
    gradient=lambda op, g: [make("ReverseSequence", g, op.inputs[1], **attrs_of(op)), None],
    samples=[Sample((2, 3, 2), [2, 3], seq_dim=1, batch_dim=0), Sample((3, 2, 2), [0, 2], seq_dim=0, batch_dim=2)],
)


def reverse_sequence(
    input: Any,
    seq_lengths: Any,
    seq_axis: int | None = None,
    batch_axis: int | None = None,
    name: str | None = None,
    seq_dim: int | None = None,
    batch_dim: int | None = None,
) -> Tensor:
    """Each sequence of a batch with its first `seq_lengths[i]` steps reversed, and the rest left in place."""
    steps = renamed_argument("seq_axis", seq_axis, "seq_dim", seq_dim)
    batch = renamed_argument("batch_axis", batch_axis, "batch_dim", batch_dim)
    if steps is None:
        raise TypeError("tf.reverse_sequence needs seq_axis, the axis along which the sequences run.")
    return make("ReverseSequence", input, seq_lengths, seq_dim=int(steps), batch_dim=int(batch or 0), name=name)


define_op(
    "Roll",
    "T index index",
    shape=same_shape,
    gradient=lambda op, g: [roll(g, -op.inputs[1], op.inputs[2]), None, None],
    samples=[Sample((2, 3), [1, -1], [0, 1]), Sample((3,), 4, -1)],
)


def roll(input: Any, shift: Any, axis: Any, name: str | None = None) -> Tensor:
    """The elements moved `shift` places on along an axis, or along several. Those that fall off come in again."""
    return make("Roll", input, shift, axis, name=name)


def repeat(input: Any, repeats: Any, axis: int | None = None, name: str | None = None) -> Tensor:
    """Each slice along `axis`, or each element of the flat tensor, `repeats` times: one count, or one for each."""
    with name_scope(name, "Repeat", [input, repeats]):
        x, counts = convert_to_tensor(input), convert_index(repeats)
        if axis is None:
            x, axis = array.reshape(x, [-1]), 0
        elif static_rank(x) == 0:
            x = array.expand_dims(x, 0)
        return array.gather(x, make("_RepeatedRange", array.shape(x)[axis], counts), axis=axis)


def _repeated_length(size: Tensor, counts: Tensor) -> Sizes:
    counts.shape.with_rank_at_most(1)
    length, known = constant_value(size), constant_value(counts)
    return (None if length is None or known is None or known.size != 1 else shapes.as_size(known.item() * length),)


define_op("_RepeatedRange", "index index", shape=_repeated_length, samples=[Sample(3, [2, 0, 1]), Sample(2, 3)])


def meshgrid(*args: Any, indexing: str = "xy", name: str | None = "meshgrid") -> list[Tensor]:
    """For each of N vectors, a grid of N axes over which it is repeated. "xy" swaps the first two axes of "ij"."""
    if indexing not in ("xy", "ij"):
        raise ValueError(f"indexing must be 'xy' or 'ij', not {indexing!r}.")
    with name_scope(name, "meshgrid", list(args)):
        vectors = [convert_to_tensor(vector) for vector in args]
        axes = list(range(len(vectors)))
        if indexing == "xy":
            axes[:2] = axes[:2][::-1]
        sizes = [array.size(vectors[at]) for at in axes]
        return [
            array.broadcast_to(array.reshape(vector, [sizes[at] if at == axis else 1 for at in sorted(axes)]), sizes)
            for vector, axis in zip(vectors, axes, strict=True)
        ]


def parallel_stack(values: Sequence[Any], name: str | None = "parallel_stack") -> Tensor:
    """`stack` along the first axis."""
    return array.stack(values, name=name)
