"""Parsing CSV records: one at a time, or a block of them column by column."""

from __future__ import annotations

import functools
import itertools
import os
import re
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.kernels.parsing.quoting import quoted
from rayflow.kernels.registry import Array, kernel

_USUAL_SEPARATORS = (b",", b";", b"\t", b"|", b" ")
_CONVERTERS: dict[str, Callable[[bytes], Any]] = {"f": float, "i": int, "O": bytes}


class _Dialect:
    """How one op's records are written, and which of their columns it wants."""

    def __init__(self, field_delim: str, use_quote_delim: bool, na_value: str, select_cols: tuple[int, ...]) -> None:
        self.delimiter = os.fsencode(field_delim)
        self.use_quotes = use_quote_delim
        self.na_value = os.fsencode(na_value)
        self.selected = select_cols
        delimiter, special = re.escape(self.delimiter), b'"\r\n' if use_quote_delim else b"\r\n"
        self.special = [bytes([byte]) for byte in special]
        in_quotes = b'"((?:[^"]++|"")*+)"' if use_quote_delim else b"(?!)()"
        self._field = re.compile(b"(?:%s|([^%s%s]*+))(%s|\\Z)" % (in_quotes, special, delimiter, delimiter))

    def is_plain(self, text: bytes) -> bool:
        """Whether every delimiter in `text` ends a field."""
        return not any(map(text.__contains__, self.special))

    def split(self, record: bytes) -> list[bytes]:
        """The fields of any record. As in TF1, those after the last selected column may be malformed."""
        if self.is_plain(record):
            return record.split(self.delimiter) if record else []
        fields: list[bytes] = []
        at = len(record) - len(record.lstrip(b"\r\n"))
        more = at < len(record)
        while more and not (self.selected and len(fields) > self.selected[-1]):
            match = self._field.match(record, at)
            if match is None:
                raise ValueError(f"Column {len(fields)} {self._explain_malformed(record[at:])}")
            fields.append(match[2] if match[1] is None else match[1].replace(b'""', b'"'))
            at, more = match.end(), bool(match[3])
        return fields

    def _explain_malformed(self, rest: bytes) -> str:
        if not self.use_quotes or b'"' not in rest.split(self.delimiter)[0]:
            return "has a line break outside quotes. Pass one line for each record, without its line end."
        problem = "does not end with its closing quote" if rest.startswith(b'"') else "has a quote in unquoted text"
        return f"{problem}. Quote the whole field and double the quotes in it, or pass use_quote_delim=False."

    def fits(self, field_count: int, wanted: int) -> bool:
        """Whether a record of so many fields has the wanted columns."""
        return field_count > self.selected[-1] if self.selected else field_count == wanted


_dialect = functools.lru_cache(maxsize=64)(_Dialect)


@kernel("DecodeCSV", many=True)
def decode_csv(
    records: Array,
    *defaults: Array,
    field_delim: str,
    use_quote_delim: bool,
    na_value: str,
    select_cols: tuple[int, ...],
) -> list[Array]:
    dialect = _dialect(field_delim, use_quote_delim, na_value, select_cols)
    if records.ndim == 0:
        return _parse_record(records.item(), defaults, dialect)
    lines = records.ravel().tolist()
    try:
        columns = _parse_block(lines, defaults, dialect)
    except (ValueError, OverflowError):
        # One at a time, which finds the record at fault, and knows the rarer ways to write a number.
        rows = [_parse_record(line, defaults, dialect) for line in lines]
        columns = [np.array([row[at].item() for row in rows], default.dtype) for at, default in enumerate(defaults)]
    return [column.reshape(records.shape) for column in columns]


def _parse_block(lines: list[bytes], defaults: Sequence[Array], dialect: _Dialect) -> list[np.ndarray]:
    """The columns of well-formed records. Any other raises an error that is not meant for the user."""
    text = dialect.delimiter.join(lines)
    if dialect.is_plain(text) and all(lines):
        widths = {count + 1 for count in set(map(bytes.count, lines, itertools.repeat(dialect.delimiter)))}
        fields = text.split(dialect.delimiter)
    else:
        rows = list(map(dialect.split, lines))
        widths, fields = set(map(len, rows)), list(itertools.chain.from_iterable(rows))
    (width,) = widths
    if not dialect.fits(width, len(defaults)):
        raise ValueError
    columns = []
    for at, default in zip(dialect.selected or range(width), defaults, strict=True):
        column = fields[at::width]
        # Python's numbers may hold underscores.
        if default.dtype != object and b"_" in text and b"_" in b"".join(column):
            raise ValueError
        convert = _CONVERTERS[default.dtype.kind]
        values: Any = map(convert, column)
        if not all(column) or (dialect.na_value and dialect.na_value in column):
            fallback = default.item()
            values = (convert(field) if field and field != dialect.na_value else fallback for field in column)
        columns.append(np.fromiter(values, default.dtype, len(column)))
    return columns


def _parse_record(record: bytes, defaults: Sequence[Array], dialect: _Dialect) -> list[Array]:
    try:
        fields = dialect.split(record)
        if not dialect.fits(len(fields), len(defaults)):
            expected = f"at least {dialect.selected[-1] + 1}" if dialect.selected else len(defaults)
            raise ValueError(f"Expected {expected} fields, but it has {len(fields)}. Give each column one default.")
        return [
            _parse_field(fields[column], column, default, dialect.na_value)
            for column, default in zip(dialect.selected or range(len(fields)), defaults, strict=True)
        ]
    except ValueError as error:
        cause = _likely_cause(record, defaults, dialect)
        problem = f"{str(error).rpartition('. ')[0]}. {cause}" if cause else error
        raise ValueError(f"Cannot parse the CSV record {quoted(record)}. {problem}") from None


def _parse_field(field: bytes, column: int, default: Array, na_value: bytes) -> Array:
    dtype = default.dtype
    if not field or field == na_value:
        if default.size != 1:
            raise ValueError(f"Column {column} is required but missing. Give it one default in record_defaults.")
        return default.reshape(())
    if dtype.kind == "O":
        return np.array(field, object)
    try:
        return dtype.type(_number(field, dtype.kind))
    except (ValueError, OverflowError):
        raise ValueError(
            f"Column {column} is {quoted(field)}, which is not a valid {dtype}. A column's type is that of its "
            "entry in record_defaults, and na_value names the text that stands for a missing value."
        ) from None


def _number(field: bytes, kind: str) -> float:
    if b"_" in field:
        raise ValueError
    try:
        return _CONVERTERS[kind](field)
    except ValueError:
        if kind == "f" and b"0x" in field.lower():
            return float.fromhex(field.decode())
        raise


def _is_number(field: bytes) -> bool:
    try:
        _number(field, "f")
    except (ValueError, OverflowError):
        return False
    return True


def _likely_cause(record: bytes, defaults: Sequence[Array], dialect: _Dialect) -> str | None:
    """The cause and the remedy, if this is one of the usual ways in which a file differs from what was expected."""
    if not record.replace(b"\r", b"").replace(b"\n", b"").strip(b" "):
        return "This is a blank row. Delete it, or drop it with dataset.filter(lambda line: tf.not_equal(line, ''))."
    fields = record.split(dialect.delimiter)
    if not dialect.fits(len(fields), len(defaults)):
        for separator in _USUAL_SEPARATORS:
            if separator in record and dialect.fits(record.count(separator) + 1, len(defaults)):
                return f"Its separator seems to be {quoted(separator)}. Pass field_delim={quoted(separator)}."
        return None
    pairs = zip(dialect.selected or range(len(fields)), defaults, strict=True)
    numeric = [fields[column].strip(b'" \r\n') for column, default in pairs if default.dtype != object]
    names = [field for field in numeric if re.match(rb"[^\d.+-]", field) and not _is_number(field)]
    if names and len(set(names)) == len(numeric):
        return (
            "It looks like a header, with names where numbers belong. "
            "Skip it with tf.TextLineReader(skip_header_lines=1), or with skip(1) on each file's TextLineDataset."
        )
    return None
