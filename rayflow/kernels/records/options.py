"""How a TFRecord file is compressed."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, ClassVar


class TFRecordCompressionType:
    """The kinds of compression. The strings "", "ZLIB" and "GZIP" mean the same."""

    NONE = 0
    ZLIB = 1
    GZIP = 2


@dataclass
class TFRecordOptions:
    """The kind of compression, and zlib's settings for writing. The buffer sizes have no effect."""

    compression_type_map: ClassVar[dict[int, str]] = {
        TFRecordCompressionType.NONE: "",
        TFRecordCompressionType.ZLIB: "ZLIB",
        TFRecordCompressionType.GZIP: "GZIP",
    }

    compression_type: int | str | None = None
    flush_mode: int | None = None
    input_buffer_size: int | None = None
    output_buffer_size: int | None = None
    window_bits: int | None = None
    compression_level: int | None = None
    compression_method: int | None = None
    mem_level: int | None = None
    compression_strategy: int | None = None

    def __post_init__(self) -> None:
        self.get_compression_type_string(self.compression_type)

    @classmethod
    def get_compression_type_string(cls, options: Any) -> str:
        """The name ("GZIP", "ZLIB" or "") of the compression that options, a kind or None ask for."""
        kind: Any = options.compression_type if isinstance(options, TFRecordOptions) else options
        name = cls.compression_type_map.get(kind or TFRecordCompressionType.NONE, kind)
        if name not in cls.compression_type_map.values():
            raise ValueError(f"The compression type {kind!r} is not known. Use 'GZIP', 'ZLIB' or None.")
        return name
