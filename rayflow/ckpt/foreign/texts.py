"""Messages in protobuf's text format, which people edit."""

from __future__ import annotations

import codecs
import io
from typing import Any

from google.protobuf import text_format

_SNIFFED = 4096


def encoding_of(content: bytes) -> str:
    """The encoding of a text file that starts with these bytes."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def parse_text(content: bytes, message: Any) -> Any:
    """`message`, filled in. A ValueError says where the text is wrong."""
    try:
        # Line by line, so that a large file of another kind is given up at its start.
        text = io.TextIOWrapper(io.BytesIO(content), encoding_of(content))
        if "\0" in text.read(_SNIFFED):
            raise ValueError("it is not text")
        text.seek(0)
        return text_format.MergeLines(text, message)
    except (text_format.ParseError, RecursionError) as error:
        raise ValueError(f"{error!s:.300}") from None
