"""Sums of products along any axes: `einsum` and `tensordot`."""

from __future__ import annotations

import re
import string
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.kernels.math.contractions import spell_out, split_equation
from rayflow.ops import array
from rayflow.ops.build import convert_index, convert_together, make
from rayflow.ops.math import ranges
from rayflow.ops.math.casts import cast
from rayflow.ops.math.families import conjugate
from rayflow.ops.math.products import matmul
from rayflow.ops.math.reductions import reduce_prod
from rayflow.ops.static import constant_value

__all__ = ["einsum", "tensordot"]

_LABELS = r"[a-zA-Z]*(?:\.\.\.[a-zA-Z]*)?"


def _einsum_shape(*inputs: Tensor, equation: str) -> Sizes:
    terms = zip(inputs, split_equation(equation)[0], strict=True)
    given: list[Any] = [
        sizes_of(x) if "..." in labels else shapes.with_rank(sizes_of(x), len(labels)) for x, labels in terms
    ]
    if None in given:
        return None
    spelled, output, stretchy = spell_out(equation, tuple(map(len, given)))
    known: dict[str, Any] = {}
    for labels, sizes in zip(spelled, given, strict=True):
        for label, size in zip(labels, sizes, strict=True):
            combine = shapes.broadcast if label in stretchy else shapes.merge
            known[label] = combine(known.get(label, (size,)), (size,))
    return tuple(known[label][0] for label in output)


def _letters(labels: str) -> str:
    """Each letter once."""
    return "".join(dict.fromkeys(labels.replace("...", "")))


def _einsum_gradient(op: Operation, g: Tensor) -> list[Tensor]:
    inputs, output = split_equation(attrs_of(op)["equation"])
    gradients = []
    for at, (x, labels) in enumerate(zip(op.inputs, inputs, strict=True)):
        others = [conjugate(other) for place, other in enumerate(op.inputs) if place != at]
        other_labels = inputs[:at] + inputs[at + 1 :]
        sources = ",".join([output, *other_labels])
        kept = "".join(letter for letter in _letters(labels) if letter in sources)
        stretched = "..." in labels and any("..." in other for other in other_labels)
        if kept == labels.replace("...", "") and not stretched:
            gradient = make("Einsum", g, *others, equation=f"{sources}->{labels}")
        else:
            kept = "..." * ("..." in labels) + kept
            part = make("Einsum", g, *others, equation=f"{sources}->{kept}")
            gradient = make("_EinsumGrad", part, array.shape(x), equation=f"{labels}->{kept}")
        gradient.set_shape(x.shape)
        gradients.append(gradient)
    return gradients


define_op(
    "Einsum",
    "T*",
    types=dtypes.NUMBERS,
    shape=_einsum_shape,
    gradient=_einsum_gradient,
    costly=True,
    samples=[
        Sample((2, 3, 2), (2, 4, 2), equation="bij,bkj->kbi"),
        Sample((2, 3, 2), (4, 2), equation="...j,kj->...k"),
        Sample((2, 1, 3), (2, 2, 3, 2), equation="i...j,...jl->...i"),
        Sample((2, 2, 3), equation="iij->i"),
        Sample((), (2,), equation=",i->i"),
    ],
)
define_op(
    "_EinsumGrad",
    "T index",
    types=dtypes.NUMBERS,
    shape=lambda dy, shape, *, equation: array.shape_from_tensor(shape),
    gradient=lambda op, g: [array.broadcast_to(make("Einsum", g, **attrs_of(op)), array.shape(op.inputs[0])), None],
    samples=[Sample((3, 2), [2, 2, 1, 2], equation="ii...j->...i")],
)


def _parsed(equation: str, count: int) -> tuple[list[str], str]:
    """The labels of the inputs and of the output. That is by default the letters which occur once, sorted."""
    text = "".join(equation.split())
    if not re.fullmatch(f"{_LABELS}(,{_LABELS})*(->{_LABELS})?", text):
        raise ValueError(
            f"{equation!r} is not an einsum equation. Write one such as 'ij,jk->ik', in letters and '...'."
        )
    if "->" not in text:
        once = sorted(letter for letter in text if letter.isalpha() and text.count(letter) == 1)
        text += "->" + "..." * ("..." in text) + "".join(once)
    inputs, output = split_equation(text)
    if len(inputs) != count:
        raise ValueError(f"The equation {equation!r} has {len(inputs)} inputs, but {count} tensors were given.")
    if _letters(output) != output.replace("...", "") or not set(_letters(output)) <= set("".join(inputs)):
        raise ValueError(f"Each letter in the output of {equation!r} must be there once, and be in an input.")
    return inputs, output


def einsum(equation: str, *inputs: Any, name: str | None = None, optimize: Any = None) -> Tensor:
    """The sum of products that an equation such as "bij,jk->bik" describes. Inputs are taken from left to right."""
    labels, output = _parsed(equation, len(inputs))
    with name_scope(name, "einsum", list(inputs)):
        tensors = convert_together(*inputs)
        for x, own in zip(tensors, labels, strict=True):
            if "..." in own and "..." not in output and x.shape.ndims != len(own) - 3:
                raise ValueError(f"The output of {equation!r} needs '...', for the axes that it stands for in {own!r}.")
        while len(tensors) > 2:
            pair, needed = ",".join(labels[:2]), "".join([output, *labels[2:]])
            kept = "..." * ("..." in pair) + "".join(c for c in _letters(labels[0] + labels[1]) if c in needed)
            tensors[:2], labels[:2] = [make("Einsum", *tensors[:2], equation=f"{pair}->{kept}")], [kept]
        return make("Einsum", *tensors, equation=f"{','.join(labels)}->{output}")


def _paired_axes(a: Tensor, axes: Any) -> list[Tensor]:
    """The axes to sum over, as a vector for each of the two tensors."""
    if isinstance(axes, (list, tuple)):
        if len(axes) != 2:
            raise ValueError(f"axes must be a number, or a pair with the axes of each tensor, not {axes!r}.")
        return [array.reshape(convert_index(side), [-1]) for side in axes]
    axes = cast(axes, dtypes.int32)
    if sizes_of(axes) != ():
        return _paired_axes(a, [axes[0], axes[1]])
    count = constant_value(axes)
    if count is not None and not 0 <= count <= (shapes.MAX_RANK if a.shape.ndims is None else a.shape.ndims):
        raise ValueError(f"axes must be between 0 and the rank of {a}, not {count}.")
    return [ranges.range(array.rank(a) - axes, array.rank(a)), ranges.range(axes)]


def _as_matrix(x: Tensor, axes: Tensor) -> tuple[Tensor, Tensor]:
    """`x` with `axes` merged into columns and the others into rows, and the sizes of those others."""
    axes = cast(axes, dtypes.int32) % array.rank(x)
    free = array.setdiff1d(ranges.range(array.rank(x)), axes).out
    sizes = [array.gather(array.shape(x), group) for group in (free, axes)]
    ordered = array.transpose(x, array.concat([free, axes], 0))
    return array.reshape(ordered, [reduce_prod(group) for group in sizes]), sizes[0]


def tensordot(a: Any, b: Any, axes: Any, name: str | None = None) -> Tensor:
    """The sum of products along pairs of axes: two lists of them, or N for the last N of `a` and the first of `b`."""
    with name_scope(name, "Tensordot", [a, b, axes]) as scope:
        a, b = convert_together(a, b)
        vectors = _paired_axes(a, axes)
        mine, theirs = map(constant_value, vectors)
        if mine is not None and theirs is not None and len(mine) != len(theirs):
            raise ValueError(f"Each axis of `a` needs one of `b`, but the axes are {mine} and {theirs}.")
        if mine is None or theirs is None or a.shape.ndims is None or b.shape.ndims is None:
            (rows, a_sizes), (columns, b_sizes) = map(_as_matrix, (a, b), vectors)
            return array.reshape(matmul(rows, columns, transpose_b=True), array.concat([a_sizes, b_sizes], 0), scope)
        first, second = string.ascii_lowercase[: len(a.shape)], list(string.ascii_uppercase[: len(b.shape)])
        for own, other in zip(mine, theirs, strict=True):
            second[shapes.normalize_axis(other, len(second))] = first[shapes.normalize_axis(own, len(first))]
        output = "".join(label for label in [*first, *second] if (label in first) != (label in second))
        return make("Einsum", a, b, equation=f"{first},{''.join(second)}->{output}", name=scope)
