"""Ops on tensors of strings, which are bytes."""

from __future__ import annotations

import functools
from collections.abc import Iterable
from typing import Any

import numpy as np

from rayflow.graph import arrays, dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels import strings as _kernels  # noqa: F401
from rayflow.ops import array, math, sparse
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make, make_op, renamed_argument
from rayflow.ops.math.reductions import reduced_shape

__all__ = ["as_string", "reduce_join", "string_join", "string_split", "string_to_number", "substr"]

_WORDS = [["a b", "cd"], ["é", "f"]]


def _as_bytes(text: str | bytes) -> bytes:
    return arrays.as_strings(text).item()


def _checked_unit(unit: str) -> str:
    if unit not in ("BYTE", "UTF8_CHAR"):
        raise ValueError(f"unit must be 'BYTE' or 'UTF8_CHAR', not {unit!r}.")
    return unit


define_op(
    "AsString",
    "T",
    types=dtypes.VALUES,
    dtype=dtypes.string,
    shape=same_shape,
    samples=[Sample([1, -20], precision=-1, scientific=False, shortest=False, width=4, fill="0")],
)


def as_string(
    input: Any,
    precision: int = -1,
    scientific: bool = False,
    shortest: bool = False,
    width: int = -1,
    fill: str = "",
    name: str | None = None,
) -> Tensor:
    """Each element as C's printf writes it: floats by %f, by %e if `scientific`, or by %g if `shortest`."""
    input = convert_to_tensor(input)
    if fill not in ("", " ", "+", "-", "0", "#"):
        raise ValueError(f"fill must be one of printf's flags, such as '0' or ' ', not {fill!r}.")
    if scientific and shortest:
        raise ValueError("Choose scientific or shortest, not both.")
    if (precision >= 0 or scientific or shortest) and input.dtype not in dtypes.INEXACT:
        raise ValueError(f"precision, scientific and shortest are for floats, not {input.dtype.name}.")
    attrs = {"precision": int(precision), "scientific": scientific, "shortest": shortest, "width": int(width)}
    return make("AsString", input, name=name, fill=fill, **attrs)


define_op(
    "StringToNumber",
    "string",
    dtype="out_type",
    shape=same_shape,
    samples=[Sample(["1.5", "-2e1"], out_type=dtypes.float32), Sample("7", out_type=dtypes.int64)],
)


def string_to_number(
    string_tensor: Any = None, out_type: Any = dtypes.float32, name: str | None = None, input: Any = None
) -> Tensor:
    """The number that each string spells."""
    dtype = dtypes.as_dtype(out_type)
    if dtype not in dtypes.WIDE_FLOATS | dtypes.INDICES | {dtypes.uint32, dtypes.uint64}:
        raise TypeError(f"Strings convert to floats and integers of 32 or 64 bits, not to {dtype.name}.")
    strings = renamed_argument("input", input, "string_tensor", string_tensor)
    return make("StringToNumber", strings, out_type=dtype, name=name)


def _joined_shape(*inputs: Tensor, separator: bytes) -> Sizes:
    # A tensor of unknown rank may be a scalar, and merging with it changes nothing.
    others = [sizes for sizes in map(sizes_of, inputs) if sizes != ()]
    return functools.reduce(shapes.merge, others) if others else ()


define_op(
    "StringJoin", "string*", dtype=dtypes.string, shape=_joined_shape, samples=[Sample(_WORDS, "x", separator=b"-")]
)


def string_join(inputs: Iterable[Any], separator: str | bytes = "", name: str | None = None) -> Tensor:
    """The corresponding strings of tensors of one shape, joined. A scalar goes with every element."""
    parts = list(inputs)
    return make("StringJoin", *(parts or [""]), separator=_as_bytes(separator), name=name)


define_op(
    "ReduceJoin",
    "string index",
    shape=lambda strings, axis, *, keep_dims, separator: reduced_shape(strings, axis, keep_dims=keep_dims),
    samples=[Sample(_WORDS, [0], keep_dims=True, separator=b" ")],
)


def reduce_join(
    inputs: Any,
    axis: Any = None,
    keep_dims: bool | None = None,
    separator: str | bytes = "",
    name: str | None = None,
    reduction_indices: Any = None,
    keepdims: bool | None = None,
) -> Tensor:
    """The strings along each of some axes in turn, joined. By default all of them, in row-major order."""
    axis = renamed_argument("axis", axis, "reduction_indices", reduction_indices)
    keep = bool(renamed_argument("keepdims", keepdims, "keep_dims", keep_dims))
    with name_scope(name, "ReduceJoin", [inputs, axis]):
        inputs = convert_to_tensor(inputs, dtypes.string)
        if axis is None:
            rank = inputs.shape.ndims
            axis = math.range(array.rank(inputs) - 1, -1, -1) if rank is None else np.arange(rank)[::-1]
        return make("ReduceJoin", inputs, axis, keep_dims=keep, separator=_as_bytes(separator))


define_op("StringLength", "string", dtype=dtypes.int32, shape=same_shape, samples=[Sample(_WORDS, unit="UTF8_CHAR")])


def length(input: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """The number of bytes in each string, or with `unit="UTF8_CHAR"`, of characters."""
    return make("StringLength", input, unit=_checked_unit(unit), name=name)


def _substr_shape(strings: Tensor, pos: Tensor, len: Tensor, *, unit: str) -> Sizes:
    return shapes.broadcast(sizes_of(strings), shapes.merge(sizes_of(pos), sizes_of(len)))


define_op("Substr", "string index index", shape=_substr_shape, samples=[Sample(_WORDS, [1, -1], [2, 1], unit="BYTE")])


def substr(input: Any, pos: Any, len: Any, name: str | None = None, unit: str = "BYTE") -> Tensor:
    """Up to `len` units of each string, from `pos` on. A negative `pos` counts from the end."""
    return make("Substr", input, pos, len, unit=_checked_unit(unit), name=name)


def _split_outputs(strings: Tensor, separator: Tensor, **attrs: Any) -> list[OutputSpec]:
    shapes.with_rank(sizes_of(strings), 1)
    shapes.with_rank(sizes_of(separator), 0)
    return [(dtypes.int64, (None, 2)), (dtypes.string, (None,)), (dtypes.int64, (2,))]


define_op("StringSplit", "string string", outputs=_split_outputs, samples=[Sample(_WORDS[0], " ", skip_empty=True)])
define_op("StringSplitV2", "string string", outputs=_split_outputs, samples=[Sample(_WORDS[0], " ", maxsplit=-1)])


def _split(op_type: str, strings: Any, separator: Any, result_type: str, **attrs: Any) -> sparse.SparseTensor:
    if result_type != "SparseTensor":
        raise ValueError(f"result_type must be 'SparseTensor', not {result_type!r}. There are no ragged tensors.")
    return sparse.SparseTensor(*make_op(op_type, strings, separator, **attrs).outputs)


def string_split(
    source: Any,
    sep: Any = None,
    skip_empty: bool = True,
    delimiter: Any = None,
    result_type: str = "SparseTensor",
    name: str | None = None,
) -> sparse.SparseTensor:
    """A row of pieces for each string, cut at any of the bytes in `sep`: a space by default, and if empty, anywhere."""
    sep = renamed_argument("sep", sep, "delimiter", delimiter)
    with name_scope(name, "StringSplit", [source]):
        return _split("StringSplit", source, " " if sep is None else sep, result_type, skip_empty=bool(skip_empty))


def split(
    input: Any = None,
    sep: Any = None,
    maxsplit: int = -1,
    result_type: str = "SparseTensor",
    source: Any = None,
    name: str | None = None,
) -> sparse.SparseTensor:
    """A row of pieces for each string, cut as Python's `bytes.split` does. A `maxsplit` below 1 sets no limit."""
    strings = renamed_argument("input", input, "source", source)
    with name_scope(name, "StringSplit", [strings]):
        strings = convert_to_tensor(strings, dtypes.string)
        strings = array.expand_dims(strings, 0) if sizes_of(strings) == () else strings
        return _split("StringSplitV2", strings, "" if sep is None else sep, result_type, maxsplit=int(maxsplit))
