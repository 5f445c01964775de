"""Turning tensors into serialized `Summary` protos, which are TensorBoard's."""

from __future__ import annotations

import functools
import io
import sys
import wave
from typing import Any

import numpy as np

from rayflow.kernels.image.formats import encode_png
from rayflow.kernels.registry import Array, kernel

# TensorFlow's names for the dtypes that it does not call DT_ and NumPy's name.
_ENUM_NAMES = {"float16": "half", "float32": "float", "float64": "double", "object": "string"}
_RED = (255, 0, 0, 255)


def new_summary() -> Any:
    """An empty `Summary`. Importing protobuf is slow, so it waits until now."""
    from tensorboard.compat.proto.summary_pb2 import Summary

    return Summary()


def parse_summary(data: bytes) -> Any:
    """The `Summary` that `data` is the serialization of."""
    from google.protobuf.message import DecodeError

    try:
        return new_summary().FromString(data)
    except DecodeError:
        raise ValueError(f"Could not parse {data[:40]!r} as a summary. Pass the value of a tf.summary op.") from None


def _serialized(summary: Any) -> Array:
    return np.array(summary.SerializeToString(), object)


def _text(tag: Array) -> str:
    if tag.size != 1:
        raise ValueError(f"This summary takes one tag, but was given {tag.size}.")
    return tag.item().decode(errors="replace")


def _numbered(tag: str, at: int, limit: int) -> str:
    return f"{tag}/{at}" if limit > 1 else tag


@kernel("ScalarSummary")
def scalar_summary(tags: Array, values: Array) -> Array:
    names = [tag.decode(errors="replace") for tag in tags.flat]
    if tags.shape != values.shape:
        raise ValueError(
            f"tags and values are not the same shape: {list(tags.shape)} != {list(values.shape)} "
            f"(tag {', '.join(map(repr, names[:3]))}). Reduce the values to a scalar, or use tf.summary.histogram."
        )
    summary = new_summary()
    for name, value in zip(names, np.ravel(values).astype(np.float32).tolist(), strict=True):
        summary.value.add(tag=name, simple_value=value)
    return _serialized(summary)


@functools.cache
def _bucket_limits() -> np.ndarray:
    """Each bucket's upper end. From 1e-12 to 1e20 on either side of zero, they grow by a tenth at a time."""
    positive = np.cumprod([1e-12, *[1.1] * 800])
    positive = np.append(positive[positive < 1e20], sys.float_info.max)
    return np.concatenate([-positive[::-1], [0.0], positive])


@kernel("HistogramSummary")
def histogram_summary(tag: Array, values: Array) -> Array:
    name, limits = _text(tag), _bucket_limits()
    ordered = np.sort(values if values.dtype == np.float32 else values.astype(np.float64), None).astype(np.float64)
    low, high = (ordered[0], ordered[-1]) if ordered.size else (limits[-1], limits[0])
    if not np.isfinite([low, high]).all():
        raise ValueError(
            f"{'Nan' if np.isnan(high) else 'Infinity'} in summary histogram for: {name}. "
            "The training has probably diverged: lower the learning rate, or find the cause with tf.check_numerics."
        )
    counts = np.diff(np.searchsorted(ordered, limits[:-1]), prepend=0, append=ordered.size)
    # The last of a run of empty buckets stands for them all.
    kept = (counts > 0) | np.append(counts[1:] > 0, True)
    summary = new_summary()
    histogram = summary.value.add(tag=name).histo
    histogram.min, histogram.max, histogram.num = low, high, ordered.size
    histogram.sum, histogram.sum_squares = ordered.sum(), np.square(ordered).sum()
    histogram.bucket_limit.extend(limits[kept].tolist())
    histogram.bucket.extend(counts[kept].tolist())
    return _serialized(summary)


def _as_bytes(image: Array) -> Array:
    """Floats stretched over 0 to 255, with zero at 128 if any is negative. A pixel that is not finite is red."""
    if image.dtype == np.uint8:
        return image
    image = image.astype(np.float32)
    finite = np.isfinite(image).all(-1)
    largest = np.abs(image[finite]).max(initial=0)
    reach, zero = (127, 128) if image[finite].min(initial=0) < 0 else (255, 0)
    scale = reach / largest if largest >= 1e-6 else 0
    return np.where(finite[..., None], image * scale + zero, _RED[: image.shape[-1]]).astype(np.uint8)


@kernel("ImageSummary")
def image_summary(tag: Array, images: Array, *, max_images: int) -> Array:
    name = _text(tag)
    if images.ndim != 4 or images.shape[3] not in (1, 3, 4) or 0 in images.shape[1:]:
        raise ValueError(
            f"The images of {name!r} must have the shape [batch, height, width, channels], with 1, 3 or 4 channels, "
            f"but they have {list(images.shape)}. Reshape them."
        )
    summary = new_summary()
    for at, pixels in enumerate(images[:max_images]):
        image = summary.value.add(tag=_numbered(f"{name}/image", at, max_images)).image
        image.height, image.width, image.colorspace = pixels.shape
        image.encoded_image_string = encode_png(_as_bytes(pixels), compression=-1).item()
    return _serialized(summary)


def _as_wav(clip: Array, rate: float) -> bytes:
    file = io.BytesIO()
    with wave.open(file, "wb") as writer:
        writer.setnchannels(clip.shape[1])
        writer.setsampwidth(2)
        writer.setframerate(rate)
        writer.writeframes(np.clip(np.rint(np.nan_to_num(clip) * 32768), -32768, 32767).astype(np.int16).tobytes())
    return file.getvalue()


@kernel("AudioSummaryV2")
def audio_summary(tag: Array, clips: Array, sample_rate: Array, *, max_outputs: int) -> Array:
    name, rate = _text(tag), sample_rate.item()
    if clips.ndim not in (2, 3) or 0 in clips.shape[2:] or not 1 <= rate < 2**24:
        raise ValueError(
            f"The audio of {name!r} needs the shape [batch, frames] or [batch, frames, channels] and a sample rate in "
            f"hertz, but it has {list(clips.shape)} and {rate:g}."
        )
    summary = new_summary()
    for at, clip in enumerate(np.atleast_3d(clips[:max_outputs])):
        audio = summary.value.add(tag=_numbered(f"{name}/audio", at, max_outputs)).audio
        audio.length_frames, audio.num_channels = clip.shape
        audio.sample_rate, audio.content_type, audio.encoded_audio_string = rate, "audio/wav", _as_wav(clip, rate)
    return _serialized(summary)


@kernel("TensorSummaryV2")
def tensor_summary(tag: Array, values: Array, metadata: Array) -> Array:
    summary = new_summary()
    value = summary.value.add(tag=_text(tag))
    value.metadata.MergeFromString(metadata.item())
    tensor = value.tensor
    tensor.dtype = f"DT_{_ENUM_NAMES.get(values.dtype.name, values.dtype.name).upper()}"
    tensor.tensor_shape.SetInParent()
    for size in values.shape:
        tensor.tensor_shape.dim.add(size=size)
    if values.dtype == object:
        tensor.string_val.extend(values.flat)
    else:
        tensor.tensor_content = values.tobytes()
    return _serialized(summary)


@kernel("MergeSummary")
def merge_summary(*inputs: Array) -> Array:
    # Joining serialized protos joins their lists.
    joined = b"".join(data for strings in inputs for data in strings.flat)
    seen = set()
    for value in parse_summary(joined).value:
        if value.tag in seen:
            raise ValueError(f"Duplicate tag {value.tag} found in summary inputs. Merge each summary once.")
        if value.tag:
            seen.add(value.tag)
    return np.array(joined, object)
