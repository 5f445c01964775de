"""The bytes of records as numbers."""

from __future__ import annotations

from typing import Any

import numpy as np

from rayflow.kernels.parsing.quoting import quoted
from rayflow.kernels.registry import Array, kernel


@kernel("DecodeRaw")
def decode_raw(strings: Array, *, out_type: Any, little_endian: bool) -> Array:
    dtype, items = np.dtype(out_type), strings.ravel().tolist()
    lengths = sorted(set(map(len, items))) or [0]
    if len(lengths) > 1:
        raise ValueError(
            f"decode_raw needs strings of one length, but these have from {lengths[0]} to {lengths[-1]} bytes. "
            "Decode them one at a time, before batching."
        )
    if lengths[0] % dtype.itemsize:
        raise ValueError(
            f"The record {quoted(items[0])} has {lengths[0]} bytes, which is not a multiple of {dtype.itemsize}, "
            f"the size of {dtype}. Pass the out_type that it was written with."
        )
    values = np.frombuffer(bytearray().join(items), dtype).reshape(*strings.shape, lengths[0] // dtype.itemsize)
    return values if little_endian == np.little_endian else values.byteswap()
