"""Records of text columns, and of raw bytes."""

from __future__ import annotations

import itertools
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels.parsing import csv, raw  # noqa: F401
from rayflow.ops.build import make, make_op, renamed_argument

_CSV_DTYPES = (dtypes.float32, dtypes.float64, dtypes.int32, dtypes.int64, dtypes.string)


def _columns(records: Tensor, *defaults: Tensor, **attrs: Any) -> list[OutputSpec]:
    for at, default in enumerate(defaults):
        if default.dtype not in _CSV_DTYPES:
            raise TypeError(f"A CSV column is one of {_CSV_DTYPES}, but record_defaults[{at}] is {default.dtype!r}.")
        if len(sizes_of(default) or ()) > 1 or (shapes.element_count(sizes_of(default)) or 0) > 1:
            raise ValueError(f"record_defaults[{at}] must hold one value, or none for a required column")
    return [(default.dtype, sizes_of(records)) for default in defaults]


def _raw_shape(strings: Tensor, **attrs: Any) -> shapes.Sizes:
    sizes = sizes_of(strings)
    return None if sizes is None else (*sizes, None)


define_op(
    "DecodeCSV",
    "string any*",
    outputs=_columns,
    samples=[Sample([b"1,a", b',"b"'], [7], [b""], field_delim=",", use_quote_delim=True, na_value="", select_cols=())],
)
define_op(
    "DecodeRaw",
    "string",
    dtype="out_type",
    shape=_raw_shape,
    samples=[Sample([b"abcd", b"efgh"], out_type=dtypes.int16, little_endian=False)],
)


def decode_csv(
    records: Any,
    record_defaults: Sequence[Any],
    field_delim: str = ",",
    use_quote_delim: bool = True,
    name: str | None = None,
    na_value: str = "",
    select_cols: Sequence[int] | None = None,
) -> list[Tensor]:
    """A tensor for each column of CSV records, with the shape of `records`.

    Each of `record_defaults` gives a column's dtype and the value of an empty field. An empty one makes it required.
    """
    if not isinstance(record_defaults, (list, tuple, np.ndarray)) or not len(record_defaults):
        raise TypeError(f"record_defaults must be a list with an entry for each column, not {record_defaults!r}.")
    if len(os.fsencode(field_delim)) != 1:
        raise ValueError(f"field_delim must be one ASCII character, not {field_delim!r}.")
    selected = () if select_cols is None else tuple(map(int, select_cols))
    if select_cols is not None and len(selected) != len(record_defaults):
        raise ValueError(f"There are {len(selected)} select_cols, but {len(record_defaults)} record_defaults.")
    if any(before >= after for before, after in itertools.pairwise((-1, *selected))):
        raise ValueError(f"select_cols must be increasing and not negative, but is {list(selected)}.")
    op = make_op(
        "DecodeCSV",
        records,
        *record_defaults,
        field_delim=os.fsdecode(field_delim),
        use_quote_delim=bool(use_quote_delim),
        na_value=os.fsdecode(na_value),
        select_cols=selected,
        name=name,
    )
    return list(op.outputs)


def decode_raw(
    input_bytes: Any = None,
    out_type: Any = None,
    little_endian: bool = True,
    name: str | None = None,
    bytes: Any = None,
) -> Tensor:
    """The bytes of equally long strings as numbers, along a new last axis."""
    strings, dtype = renamed_argument("input_bytes", input_bytes, "bytes", bytes), dtypes.as_dtype(out_type)
    if dtype not in dtypes.NUMBERS | {dtypes.bool}:
        raise TypeError(f"decode_raw gives numbers, so out_type cannot be {dtype!r}.")
    return make("DecodeRaw", strings, out_type=dtype, little_endian=bool(little_endian), name=name)
