"""Discrete Fourier transforms along a tensor's last one, two or three axes."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import OutputSpec, Sample, define_op
from rayflow.graph.tensors import Operation, Tensor
from rayflow.kernels.fourier import SUFFIXES
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.callables import documented

__all__ = ["fft", "fft2d", "fft3d", "ifft", "ifft2d", "ifft3d"]

_COMPLEX_OF = {dtypes.float32: dtypes.complex64, dtypes.float64: dtypes.complex128}


def _count(lengths: Tensor, like: Tensor) -> Tensor:
    return math.cast(math.reduce_prod(lengths), like.dtype)


def _complex_transform(prefix: str, rank: int) -> Callable[..., Tensor]:
    op_type, inverse = prefix + SUFFIXES[rank], ("IFFT" if prefix == "FFT" else "FFT") + SUFFIXES[rank]

    def gradient(op: Operation, g: Tensor) -> list[Tensor]:
        count = _count(array.shape(g)[-rank:], g)
        return [make(inverse, g) * (count if prefix == "FFT" else 1 / count)]

    define_op(
        op_type,
        "T",
        types=dtypes.COMPLEX,
        shape=lambda x: shapes.as_sizes(x.shape.with_rank_at_least(rank)),
        gradient=gradient,
        samples=[Sample([[[1j, 2, 0.5], [3, -1j, 1]]])],
    )
    what = "inverse " * (prefix == "IFFT") + f"Fourier transform along the last {rank} axes"
    return documented(lambda input, name=None: make(op_type, input, name=name), op_type.lower(), f"The {what}.")


fft, fft2d, fft3d = (_complex_transform("FFT", rank) for rank in SUFFIXES)
ifft, ifft2d, ifft3d = (_complex_transform("IFFT", rank) for rank in SUFFIXES)


def _fitted(x: Tensor, like: Tensor) -> Tensor:
    """`x`, cut or padded with zeros at the end of each axis to the shape of `like`."""
    missing = math.maximum(array.shape(like) - array.shape(x), 0)
    start = array.zeros_like(missing)
    return array.slice(array.pad(x, array.stack([start, missing], 1)), start, array.shape(like))


def _multiplicity(lengths: Tensor, like: Tensor) -> Tensor:
    """How many of the whole spectrum's frequencies each of the kept half stands for."""
    frequency = math.range(lengths[-1] // 2 + 1)
    return math.cast(array.where_v2(math.equal(2 * frequency % lengths[-1], 0), 1, 2), like.dtype)


def _real_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    x, lengths = op.inputs
    back = make("I" + op.type, g / _multiplicity(lengths, g), lengths)
    return [_fitted(back * _count(lengths, back), x), None]


def _real_inverse_gradient(op: Operation, g: Tensor) -> list[Tensor | None]:
    x, lengths = op.inputs
    back = make(op.type[1:], g, lengths)
    return [_fitted(back * (_multiplicity(lengths, back) / _count(lengths, back)), x), None]


def _real_transform(prefix: str, rank: int) -> Callable[..., Tensor]:
    op_type, forward = prefix + SUFFIXES[rank], prefix == "RFFT"

    def outputs(x: Tensor, fft_length: Tensor) -> list[OutputSpec]:
        dtype = _COMPLEX_OF[x.dtype] if forward else x.dtype.real_dtype
        *lengths, last = shapes.with_rank(array.shape_from_tensor(fft_length), rank)
        sizes = shapes.as_sizes(x.shape.with_rank_at_least(rank))
        return [(dtype, sizes and (*sizes[:-rank], *lengths, last // 2 + 1 if forward and last else last))]

    lengths = [[1, 3, 4][-rank:], [2, 2, 5][-rank:]]
    define_op(
        op_type,
        "T int32",
        types=frozenset(_COMPLEX_OF) if forward else dtypes.COMPLEX,
        outputs=outputs,
        gradient=_real_gradient if forward else _real_inverse_gradient,
        samples=[Sample((2, 2, 5) if forward else [[[1j, 2, 0.5], [3, -1j, 1]]], length) for length in lengths],
    )

    def function(input_tensor: Any, fft_length: Any = None, name: str | None = None) -> Tensor:
        with name_scope(name, op_type.lower(), [input_tensor, fft_length]) as scope:
            x = convert_to_tensor(input_tensor, dtype_hint=dtypes.float32 if forward else dtypes.complex64)
            if fft_length is None:
                fft_length = array.shape(x)[-rank:]
                if not forward:
                    fft_length = array.concat([fft_length[:-1], [2 * (fft_length[-1] - 1)]], 0)
            return make(op_type, x, fft_length, name=scope)

    what = "The frequencies from 0 up of a real signal" if forward else "The real signal that has these frequencies"
    return documented(function, op_type.lower(), f"{what}, along the last {rank} axes. `fft_length` cuts or pads.")


rfft, rfft2d, rfft3d = (_real_transform("RFFT", rank) for rank in SUFFIXES)
irfft, irfft2d, irfft3d = (_real_transform("IRFFT", rank) for rank in SUFFIXES)
