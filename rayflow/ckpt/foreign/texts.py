"""Messages in protobuf's text format, which people edit."""

from __future__ import annotations

import codecs
from typing import Any

from google.protobuf import text_format


def encoding_of(content: bytes) -> str:
    """The encoding of a text file that starts with these bytes."""
    return "utf-16" if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"


def parse_text(content: bytes, message: Any) -> Any:
    """`message`, filled in. A ValueError says where the text is wrong."""
    try:
        return text_format.MergeLines(content.decode(encoding_of(content)).replace("\r\n", "\n").replace("\r", "\n").split("\n"), message)
    except (text_format.ParseError, RecursionError) as error:
        raise ValueError(f"{error!s:.300}") from None
