"""The hashes by which TF1 puts strings in buckets. A trained embedding fits only the same buckets."""

from __future__ import annotations

import functools

_MASK = (1 << 64) - 1
_K0, _K1, _K2 = 0xC3A5C85C97CB3127, 0xB492B66FBE98F273, 0x9AE16A3B2F90404F


def _word(data: bytes, at: int, size: int = 8) -> int:
    return int.from_bytes(data[at:][:size] if at < 0 else data[at : at + size], "little")


def _turned(x: int, bits: int) -> int:
    x &= _MASK
    return (x >> bits | x << (64 - bits)) & _MASK


def _folded(x: int) -> int:
    x &= _MASK
    return x ^ x >> 47


def _of_pair(u: int, v: int, factor: int) -> int:
    return _folded((v ^ _folded((u ^ v) * factor)) * factor) * factor & _MASK


def _of_block(data: bytes, at: int, a: int, b: int) -> tuple[int, int]:
    w, x, y, z = (_word(data, at + offset) for offset in (0, 8, 16, 24))
    return a + w + x + y + z, _turned(b + a + w + z, 21) + _turned(a + w + x + y, 44) + a + w


def _of_long(data: bytes) -> int:
    x, y = 81 * _K2 + _word(data, 0), 81 * _K1 + 113
    z, v, w = _folded(y * _K2 + 113) * _K2, (0, 0), (0, 0)
    starts = [*range(0, (len(data) - 1) // 64 * 64, 64), len(data) - 64]
    for count, at in enumerate(starts, 1):
        factor, weight = _K1, 1
        if count == len(starts):  # The last 64 bytes overlap the block before, and are mixed harder.
            factor, weight = _K1 + ((z & 0xFF) << 1), 9
            first = w[0] + (len(data) - 1) % 64
            v = v[0] + first, v[1]
            w = first + v[0], w[1]
        x = (_turned(x + y + v[0] + _word(data, at + 8), 37) * factor ^ w[1] * weight) & _MASK
        y = _turned(y + v[1] + _word(data, at + 48), 42) * factor + v[0] * weight + _word(data, at + 40) & _MASK
        z = _turned(z + w[0], 33) * factor & _MASK
        v = _of_block(data, at, v[1] * factor & _MASK, x + w[0] & _MASK)
        w = _of_block(data, at + 32, z + w[1] & _MASK, y + _word(data, at + 16))
        x, z = z, x
    return _of_pair(_of_pair(v[0], w[0], factor) + _folded(y) * _K0 + z, _of_pair(v[1], w[1], factor) + x, factor)


@functools.lru_cache(maxsize=1 << 16)
def fingerprint(data: bytes) -> int:
    """FarmHash's 64-bit fingerprint, by Geoff Pike and Jyrki Alakuijala."""
    size = len(data)
    factor = _K2 + 2 * size
    if size > 64:
        return _of_long(data)
    if size > 16:
        a, b = _word(data, 0) * (_K2 if size > 32 else _K1), _word(data, 8)
        c, d = _word(data, -8) * factor, _word(data, -16) * _K2
        y = _turned(a + b, 43) + _turned(c, 30) + d
        z = _of_pair(y, a + _turned(b + _K2, 18) + c, factor)
        if size <= 32:
            return z
        e, f = _word(data, 16) * factor, _word(data, 24)
        g, h = (y + _word(data, -32)) * factor, (z + _word(data, -24)) * factor
        return _of_pair(_turned(e + f, 43) + _turned(g, 30) + h, e + _turned(f + a, 18) + g, factor)
    if size >= 8:
        a, b = _word(data, 0) + _K2, _word(data, -8)
        return _of_pair(_turned(b, 37) * factor + a, (_turned(a, 25) + b) * factor, factor)
    if size >= 4:
        return _of_pair(size + (_word(data, 0, 4) << 3), _word(data, -4, 4), factor)
    if size:
        return _folded((data[0] + (data[size >> 1] << 8)) * _K2 ^ (size + (data[-1] << 2)) * _K0) * _K2 & _MASK
    return _K2


def murmur(data: bytes) -> int:
    """Austin Appleby's MurmurHash64A, with TF1's seed."""
    factor, whole = 0xC6A4A7935BD1E995, len(data) // 8 * 8
    state = 0xDECAFCAFFE ^ len(data) * factor
    for at in range(0, whole, 8):
        state = (state ^ _folded(_word(data, at) * factor) * factor) * factor & _MASK
    if whole < len(data):
        state = (state ^ _word(data, whole)) * factor
    return _folded(_folded(state) * factor)
