"""Kernels for arrays of bytes objects."""

from __future__ import annotations

import math
import re
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from rayflow.kernels.registry import Array, kernel


def each(function: Callable[..., Any], *arrays: Array, dtype: Any = object) -> np.ndarray:
    """`function` of the elements of the broadcast arrays, as Python values."""
    arrays = tuple(np.broadcast_arrays(*arrays))
    results = map(function, *[array.reshape(-1).tolist() for array in arrays])
    return np.fromiter(results, dtype, arrays[0].size).reshape(arrays[0].shape)


@kernel("AsString")
def as_string(x: Array, *, precision: int, scientific: bool, shortest: bool, width: int, fill: str) -> Array:
    kind = x.dtype.kind
    if kind == "b":
        return each(lambda item: b"true" if item else b"false", x)
    if kind == "O":
        return each(lambda item: item.rjust(width), x)
    conversion = "d" if kind in "iu" else "g" if shortest else "e" if scientific else "f"
    template = f"%{fill}{width if width > 0 else ''}{f'.{precision}' if precision >= 0 else ''}{conversion}".encode()
    if kind == "c":
        return each(lambda item: b"(%b,%b)" % (template % item.real, template % item.imag), x)
    return each(template.__mod__, x)


@kernel("StringToNumber")
def to_number(strings: Array, *, out_type: Any) -> Array:
    dtype = np.dtype(out_type)

    def parse(text: bytes) -> Any:
        try:
            if b"_" not in text:  # Python's own numbers may have underscores.
                if dtype.kind != "f":
                    return dtype.type(int(text))
                return float.fromhex(text.decode()) if b"x" in text.lower() else float(text)
        except (ValueError, OverflowError):
            pass
        raise ValueError(f"Could not convert the string {text!r:.200} to a number of dtype {dtype.name}.")

    return each(parse, strings, dtype=dtype)


@kernel("StringJoin")
def join(*inputs: Array, separator: bytes) -> Array:
    given = {strings.shape for strings in inputs} - {()}
    if len(given) > 1:
        raise ValueError(f"The tensors to join must have one shape, or be scalars, but have shapes {sorted(given)}.")
    return each(lambda *parts: separator.join(parts), *inputs)


@kernel("ReduceJoin")
def reduce_join(strings: Array, axis: Array, *, keep_dims: bool, separator: bytes) -> Array:
    axes = normalize_axis_tuple(axis.tolist(), strings.ndim)
    kept = [at for at in range(strings.ndim) if at not in axes]
    sizes = [1 if at in axes else size for at, size in enumerate(strings.shape) if keep_dims or at not in axes]
    # The first axis that is named varies fastest.
    rows = strings.transpose(*kept, *axes[::-1]).reshape(math.prod(sizes), math.prod(strings.shape[at] for at in axes))
    return np.fromiter(map(separator.join, rows.tolist()), object, len(rows)).reshape(sizes)


def _characters(text: bytes) -> str:
    return text.decode(errors="surrogateescape")


@kernel("StringLength")
def length(strings: Array, *, unit: str) -> Array:
    return each(len if unit == "BYTE" else lambda text: len(_characters(text)), strings, dtype=np.int32)


@kernel("Substr")
def substr(strings: Array, positions: Array, lengths: Array, *, unit: str) -> Array:
    def part(text: bytes, position: int, count: int) -> bytes:
        units = text if unit == "BYTE" else _characters(text)
        if abs(position) > len(units):
            raise ValueError(f"pos {position} is out of range for the string {text!r:.200} of length {len(units)}.")
        piece = units[position:] if count < 0 else units[position:][:count]
        return piece if isinstance(piece, bytes) else piece.encode(errors="surrogateescape")

    return each(part, strings, positions, lengths)


def _split_each(strings: Array, split: Callable[[bytes], list[bytes]]) -> tuple[Array, Array, Array]:
    """The indices, values and shape of a sparse matrix with each string's pieces in a row."""
    if strings.ndim != 1:
        raise ValueError(f"Splitting takes a vector of strings, not shape {strings.shape}. Put one string in a list.")
    rows = [split(text) for text in strings.tolist()]
    indices = [(row, column) for row, pieces in enumerate(rows) for column in range(len(pieces))]
    values = np.fromiter((piece for pieces in rows for piece in pieces), object, len(indices))
    shape = [len(rows), max(map(len, rows), default=0)]
    return np.array(indices, np.int64).reshape(-1, 2), values, np.array(shape, np.int64)


@kernel("StringSplit")
def split_at_bytes(strings: Array, delimiter: Array, *, skip_empty: bool) -> tuple[Array, Array, Array]:
    if not delimiter.item():
        return _split_each(strings, lambda text: [bytes([byte]) for byte in text])
    pattern = re.compile(b"[%b]" % re.escape(delimiter.item()))
    return _split_each(strings, lambda text: [p for p in pattern.split(text) if p or (text and not skip_empty)])


@kernel("StringSplitV2")
def split_at_separator(strings: Array, sep: Array, *, maxsplit: int) -> tuple[Array, Array, Array]:
    return _split_each(strings, lambda text: text.split(sep.item() or None, maxsplit or -1))
