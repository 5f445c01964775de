"""Frames, windows and spectra of signals, along their last axis. These load on first use."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.linalg.fourier import irfft, rfft

__all__ = [
    "dct", "fftshift", "frame", "hamming_window", "hann_window", "idct", "ifftshift", "inverse_stft",
    "inverse_stft_window_fn", "linear_to_mel_weight_matrix", "mfccs_from_log_mel_spectrograms", "overlap_and_add",
    "stft",
]  # fmt: skip


def _padded_at_end(x: Tensor, axis: Any, amount: Any, value: Any = 0) -> Tensor:
    rank = array.rank(x)
    after = array.one_hot(axis % rank, rank, dtype=dtypes.int32) * amount
    return array.pad(x, array.stack([array.zeros_like(after), after], 1), constant_values=value)


def frame(
    signal: Any,
    frame_length: Any,
    frame_step: Any,
    pad_end: bool = False,
    pad_value: Any = 0,
    axis: int = -1,
    name: str | None = None,
) -> Tensor:
    """The signal with `axis` as two: frames that start `frame_step` apart, and the samples of each."""
    with name_scope(name, "frame", [signal]):
        signal = convert_to_tensor(signal)
        size = array.size_along(signal, axis)
        count = -(-size // frame_step) if pad_end else 1 + (size - frame_length) // frame_step
        count = max(count, 0) if isinstance(count, int) else math.maximum(count, 0)
        shape = signal.shape
        if pad_end:
            signal = _padded_at_end(signal, axis, frame_length, pad_value)
        frames = array.gather(signal, math.range(count)[:, None] * frame_step + math.range(frame_length), axis=axis)
        if shape.ndims is not None:
            at, known = axis % len(shape), [n if isinstance(n, int) else None for n in (count, frame_length)]
            frames.set_shape(shape[:at].concatenate(known).concatenate(shape[at + 1 :]))
        return frames


def overlap_and_add(signal: Any, frame_step: Any, name: str | None = None) -> Tensor:
    """The sum of frames, [..., frames, samples], that start `frame_step` apart."""
    with name_scope(name, "overlap_and_add", [signal]):
        signal = convert_to_tensor(signal)
        count, length = array.size_along(signal, -2), array.size_along(signal, -1)
        places, total = math.range(count)[:, None] * frame_step + math.range(length), (count - 1) * frame_step + length
        samples_first = array.transpose(array.reshape(signal, [-1, count, length]), [1, 2, 0])
        sums = array.transpose(math.unsorted_segment_sum(samples_first, places, total))
        return array.reshape(sums, array.concat([array.shape(signal)[:-2], [total]], 0))


def _raised_cosine(length: Any, periodic: Any, dtype: Any, name: str, base: float) -> Tensor:
    with name_scope(name, None, [length]):
        length = convert_to_tensor(length, dtypes.int32)
        # As in TF1, a window of odd length is never periodic.
        period = math.cast(math.maximum(length + math.to_int32(periodic) * (1 - length % 2) - 1, 1), dtype)
        window = base - (1 - base) * math.cos(2 * np.pi * math.cast(math.range(length), dtype) / period)
        return array.where_v2(length > 1, window, array.ones_like(window))


def hann_window(window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: Any = None) -> Tensor:
    """A Hann window."""
    return _raised_cosine(window_length, periodic, dtype, name or "hann_window", 0.5)


def hamming_window(window_length: Any, periodic: Any = True, dtype: Any = dtypes.float32, name: Any = None) -> Tensor:
    """A Hamming window."""
    return _raised_cosine(window_length, periodic, dtype, name or "hamming_window", 0.54)


def _transform_length(fft_length: Any, frame_length: Any) -> Any:
    """By default, the least power of two that holds a frame."""
    if fft_length is not None:
        return [fft_length]
    if isinstance(frame_length, (int, np.integer)):
        return [1 << (int(frame_length) - 1).bit_length()]
    return [math.to_int32(2 ** math.ceil(math.log(math.to_double(frame_length) - 0.5) / np.log(2)))]


def stft(
    signals: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    pad_end: bool = False,
    name: str | None = None,
) -> Tensor:
    """The short-time Fourier transform: the spectrum of each frame, under a window."""
    with name_scope(name, "stft", [signals]):
        frames = frame(signals, frame_length, frame_step, pad_end)
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return rfft(frames, _transform_length(fft_length, frame_length))


def inverse_stft(
    stfts: Any,
    frame_length: Any,
    frame_step: Any,
    fft_length: Any = None,
    window_fn: Callable[..., Tensor] | None = hann_window,
    name: str | None = None,
) -> Tensor:
    """The signal whose frames have these spectra. With `inverse_stft_window_fn` it undoes `stft`."""
    with name_scope(name, "inverse_stft", [stfts]):
        whole = irfft(stfts, _transform_length(fft_length, frame_length))
        frames = _padded_at_end(whole, -1, frame_length)[..., :frame_length]
        frames.set_shape(whole.shape[:-1].concatenate([frame_length if isinstance(frame_length, int) else None]))
        if window_fn is not None:
            frames *= window_fn(frame_length, dtype=frames.dtype)
        return overlap_and_add(frames, frame_step)


def inverse_stft_window_fn(
    frame_step: Any, forward_window_fn: Callable[..., Tensor] = hann_window, name: str | None = None
) -> Callable[..., Tensor]:
    """The `window_fn` for `inverse_stft` that makes up for the one that `stft` had."""

    def window(frame_length: Any, dtype: Any) -> Tensor:
        with name_scope(name, "inverse_stft_window_fn"):
            forward, phases = forward_window_fn(frame_length, dtype=dtype), math.range(frame_length) % frame_step
            return forward / array.gather(math.unsorted_segment_sum(math.square(forward), phases, frame_step), phases)

    return window


def linear_to_mel_weight_matrix(
    num_mel_bins: Any = 20,
    num_spectrogram_bins: Any = 129,
    sample_rate: Any = 8000,
    lower_edge_hertz: float = 125.0,
    upper_edge_hertz: float = 3800.0,
    dtype: Any = dtypes.float32,
    name: str | None = None,
) -> Tensor:
    """The triangular filters, [frequencies, bands], that turn a spectrum into bands of the mel scale."""
    if not 0 <= lower_edge_hertz < upper_edge_hertz:
        raise ValueError(f"The edges must be in order, from 0 up, but are {lower_edge_hertz} and {upper_edge_hertz}.")

    def mel(hertz: Any) -> Tensor:
        return 1127 * math.log1p(math.to_double(hertz) / 700)

    with name_scope(name, "linear_to_mel_weight_matrix") as scope:
        mels = mel(math.linspace(np.float64(0), math.to_double(sample_rate) / 2, num_spectrogram_bins))[:, None]
        edges = math.linspace(mel(lower_edge_hertz), mel(upper_edge_hertz), num_mel_bins + 2)
        return math.cast(math.maximum(1 - abs(mels - edges[1:-1]) / (edges[1] - edges[0]), 0), dtype, name=scope)


def dct(input: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: Any = None, name: Any = None) -> Tensor:
    """The discrete cosine transform of type 1, 2, 3 or 4, as SciPy defines it, along the last axis."""
    if axis != -1 or type not in (1, 2, 3, 4) or norm not in (None, "ortho") or (type == 1 and norm):
        raise ValueError("dct takes the last axis, a type from 1 to 4, and but for type 1, norm='ortho'.")
    with name_scope(name, "dct", [input]):
        x = convert_to_tensor(input)
        if n is not None:
            leading, x = x.shape[:-1], _padded_at_end(x, -1, n)[..., :n]
            x.set_shape(leading.concatenate([n]))
        places = math.to_double(math.range(array.size_along(x, -1)))
        size, is_first = math.to_double(array.size_along(x, -1)), math.to_double(math.equal(places, 0))
        samples, frequencies = places[:, None] + 0.5 * (type in (2, 4)), places + 0.5 * (type in (3, 4))
        basis = 2 * math.cos(np.pi * samples * frequencies / (size - int(type == 1)))
        if type in (1, 3):  # A sample at the very end has no mirror image, and counts half.
            at_end = is_first + is_first[::-1] * int(type == 1)
            basis *= (1 - at_end * (1 - 0.5**0.5 if norm else 0.5))[:, None]
        if norm:
            basis *= math.rsqrt(2 * size * (1 + is_first * int(type == 2)))
        return math.tensordot(x, math.cast(basis, x.dtype), [[-1], [0]])


def idct(input: Any, type: int = 2, n: int | None = None, axis: int = -1, norm: Any = None, name: Any = None) -> Tensor:
    """The inverse of `dct` with `norm="ortho"`, and otherwise a multiple of it."""
    return dct(input, {2: 3, 3: 2}.get(type, type), n, axis, norm, name or "idct")


def mfccs_from_log_mel_spectrograms(log_mel_spectrograms: Any, name: str | None = None) -> Tensor:
    """Mel-frequency cepstral coefficients, scaled as HTK's are."""
    with name_scope(name, "mfccs_from_log_mel_spectrograms", [log_mel_spectrograms]):
        bands = convert_to_tensor(log_mel_spectrograms)
        return dct(bands) * math.rsqrt(2 * math.cast(array.size_along(bands, -1), bands.dtype))


def _shifted(x: Any, axes: Any, sign: int, name: str) -> Tensor:
    x = convert_to_tensor(x)
    axes = (
        list(range(len(x.shape))) if axes is None else [shapes.normalize_axis(a, len(x.shape)) for a in np.ravel(axes)]
    )
    return array.roll(x, sign * (array.gather(array.shape(x), axes) // 2), axes, name=name)


def fftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """A spectrum with the frequency 0 in the middle."""
    return _shifted(x, axes, 1, name or "fftshift")


def ifftshift(x: Any, axes: Any = None, name: str | None = None) -> Tensor:
    """The inverse of `fftshift`."""
    return _shifted(x, axes, -1, name or "ifftshift")
