"""Kernels that clean, match, hash and encode strings, and that turn tensors into text."""

from __future__ import annotations

import base64
import codecs
import gzip
import re
import sys
import time
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.kernels import hashes, records
from rayflow.kernels.registry import Array, kernel
from rayflow.kernels.strings import each

# RE2, whose patterns TF1 takes, has these classes, and Python has not.
_CLASSES = {
    "[:alnum:]": "0-9A-Za-z",
    "[:alpha:]": "A-Za-z",
    "[:digit:]": "0-9",
    "[:lower:]": "a-z",
    "[:punct:]": r"!-/:-@\[-`{-~",
    "[:space:]": r"\s",
    "[:upper:]": "A-Z",
}
_DECOMPRESSORS: dict[str, Callable[[bytes], bytes]] = {"": bytes, "GZIP": gzip.decompress, "ZLIB": zlib.decompress}


def _text(data: bytes) -> str:
    return data.decode(errors="surrogateescape")


def _data(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def _compiled(pattern: Array) -> re.Pattern[str]:
    text = _text(pattern.item())
    for name, letters in _CLASSES.items():
        text = text.replace(name, letters)
    try:
        return re.compile(text, re.ASCII)
    except re.error as error:
        raise ValueError(f"The pattern {text!r} is not one of Python's regular expressions: {error}.") from None


@kernel("RegexFullMatch")
def full_match(strings: Array, pattern: Array) -> Array:
    matches = _compiled(pattern).fullmatch
    return each(lambda item: matches(_text(item)) is not None, strings, dtype=bool)


@kernel("RegexReplace")
def replace(strings: Array, pattern: Array, rewrite: Array, *, replace_global: bool) -> Array:
    substitute, template = _compiled(pattern).sub, re.sub(r"\\(\d)", r"\\g<\1>", _text(rewrite.item()))
    return each(lambda item: _data(substitute(template, _text(item), 0 if replace_global else 1)), strings)


def _in_case(method: str) -> Callable[..., Array]:
    def change(strings: Array, *, encoding: str) -> Array:
        if encoding:
            return each(lambda item: _data(getattr(_text(item), method)()), strings)
        return each(getattr(bytes, method), strings)

    return change


def _bucket_by(hash_of: Callable[[bytes], int]) -> Callable[..., Array]:
    return lambda strings, *, num_buckets: each(lambda item: hash_of(item) % num_buckets, strings, dtype=np.int64)


kernel("StringLower")(_in_case("lower"))
kernel("StringUpper")(_in_case("upper"))
kernel("StringStrip")(lambda strings: each(bytes.strip, strings))
kernel("StringToHashBucket")(_bucket_by(hashes.murmur))
kernel("StringToHashBucketFast")(_bucket_by(hashes.fingerprint))
kernel("DecodeBase64")(
    lambda strings: each(lambda item: base64.b64decode(item + b"=" * (-len(item) % 4), b"-_", True), strings)
)
kernel("Timestamp")(lambda: np.float64(time.time()))


@kernel("EncodeBase64")
def encode_base64(strings: Array, *, pad: bool) -> Array:
    return each(lambda item: base64.urlsafe_b64encode(item).rstrip(b"" if pad else b"="), strings)


@kernel("DecodeCompressed")
def decompress(strings: Array, *, compression_type: str) -> Array:
    try:
        return each(_DECOMPRESSORS[compression_type], strings)
    except (EOFError, OSError, zlib.error) as error:
        raise ValueError(f"A string is not {compression_type} data: {error}.") from None


def _shown(x: Array, edge: int, depth: int = 1) -> str:
    """A tensor in brackets, with `edge` elements at either end of each axis, or all if that is negative."""
    if not x.ndim:
        item = x.item()
        if isinstance(item, bytes):
            return _text(item) if depth == 1 else f'"{_text(item)}"'
        if isinstance(item, float):
            return f"{item:g}" if x.dtype.type(float(f"{item:g}")) == x else f"{item:.{9 if x.itemsize < 8 else 17}g}"
        return str(int(item) if isinstance(item, bool) else item)
    places = [*range(edge), None, *range(-edge, 0)] if 0 <= 2 * edge < len(x) else range(len(x))
    parts = ["..." if at is None else _shown(x[at, ...], edge, depth + 1) for at in places]
    return "[" + ("\n" * (x.ndim - 1) + " " * (depth if x.ndim > 1 else 1)).join(parts) + "]"


@kernel("StringFormat")
def fill_in(*tensors: Array, template: str, placeholder: str, summarize: int) -> bytes:
    first, *rest = template.split(placeholder)
    return _data(
        first + "".join(_shown(np.asarray(x), summarize) + text for x, text in zip(tensors, rest, strict=True))
    )


@kernel("PrintV2")
def show(text: Array, *, output_stream: str, end: str) -> None:
    line = text.item() + end.encode()
    if output_stream.startswith("file://"):
        with records.open_file(output_stream.removeprefix("file://"), "ab") as file:
            file.write(line)
    else:
        stream: Any = sys.stdout if output_stream == "stdout" else sys.stderr
        print(line.decode(errors="backslashreplace"), end="", file=stream, flush=True)


def _only(string: Array) -> bytes:
    if string.ndim:
        raise ValueError(f"Expected one string, but got shape {string.shape}.")
    return string.item()


@kernel("_SplitBytes")
def split_bytes(string: Array) -> Array:
    return np.array([bytes([byte]) for byte in _only(string)], object)


# Valid text never decodes to a lone surrogate, so one can stand for bytes that are not valid.
_INVALID = 0xD800
codecs.register_error("rayflow.mark", lambda error: (chr(_INVALID), error.end))  # type: ignore[attr-defined]


@kernel("_CodePoints")
def code_points(string: Array, *, encoding: str, errors: str, replacement: int, replace_controls: bool) -> Array:
    points = np.fromiter(map(ord, _only(string).decode(encoding, "rayflow.mark")), np.int32)
    invalid = points == _INVALID
    if errors == "strict" and invalid.any():
        raise ValueError(f"The string {string.item()!r:.100} is not valid {encoding}. Pass errors='replace'.")
    unwanted = invalid | (replace_controls & (points < 0x20))
    return points[~unwanted] if errors == "ignore" else np.where(unwanted, np.int32(replacement), points)
