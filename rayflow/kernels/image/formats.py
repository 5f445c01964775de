"""Decoding and encoding images, with Pillow."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from rayflow.errors import UnimplementedError
from rayflow.kernels.parsing.quoting import quoted
from rayflow.kernels.registry import Array, kernel

MAX_PIXELS = 2**26

_MODES = {1: "L", 2: "LA", 3: "RGB", 4: "RGBA"}
_END_OF_JPEG = b"\xff\xd9"
_PNG_BIT_DEPTH_AT = 24


def _pillow() -> Any:
    from PIL import Image

    return Image


def _too_many_pixels(size: str) -> ValueError:
    return ValueError(f"The image has {size} pixels, and the limit is {MAX_PIXELS}. Store it smaller, or in tiles.")


@contextmanager
def _opened(contents: Array, suffix: bytes = b"") -> Iterator[Any]:
    """The image, of which only the header has been read."""
    if contents.ndim:
        raise ValueError(f"Images are decoded one at a time, not in shape {contents.shape}. Decode before batching.")
    data, pillow = contents.item(), _pillow()
    try:
        with pillow.open(io.BytesIO(data + suffix), formats=("PNG", "JPEG", "GIF", "BMP")) as image:
            if image.width * image.height > MAX_PIXELS:
                raise _too_many_pixels(f"{image.width} x {image.height}")
            yield image
    except (pillow.DecompressionBombError, pillow.DecompressionBombWarning):
        raise _too_many_pixels("too many") from None
    except pillow.UnidentifiedImageError:
        raise ValueError(
            f"The data {quoted(data[:40])} is not a PNG, JPEG, GIF or BMP image. "
            "Pass a file's contents, as tf.read_file gives them, and not its name."
        ) from None
    except (OSError, SyntaxError, EOFError) as error:
        raise ValueError(f"The image of {len(data)} bytes is damaged: {error}. Replace it or leave it out.") from None


def _pixels(image: Any, channels: int) -> np.ndarray:
    """Height x width x channels, as uint8, or as uint16 for 16-bit gray."""
    if image.mode.startswith("I"):
        gray = np.asarray(image).astype(np.uint16)
        planes = [gray] * (3 if channels > 2 else 1) + [np.full_like(gray, 0xFFFF)] * (channels in (2, 4))
        return np.stack(planes, -1)
    if not channels:
        has_alpha = image.format != "GIF" and image.has_transparency_data
        channels = (1 if image.mode in ("1", "L", "LA") and image.format != "GIF" else 3) + has_alpha
    return np.array(image.convert(_MODES[channels])).reshape(image.height, image.width, channels)


def _converted(pixels: np.ndarray, dtype: Any, image: Any, contents: Array) -> np.ndarray:
    if dtype == np.uint8:
        return pixels if pixels.dtype == np.uint8 else (pixels >> 8).astype(np.uint8)
    if pixels.dtype == np.uint8 and image.format == "PNG" and contents.item()[_PNG_BIT_DEPTH_AT] == 16:
        raise UnimplementedError(None, None, "Only gray PNGs keep their 16 bits. Decode this one as tf.uint8.")
    if dtype == np.uint16:
        return pixels if pixels.dtype == np.uint16 else pixels.astype(np.uint16) * np.uint16(0x101)
    return pixels.astype(np.float32) * np.float32(1 / np.iinfo(pixels.dtype).max)


@kernel("DecodePng")
def decode_png(contents: Array, *, channels: int, dtype: Any) -> Array:
    with _opened(contents) as image:
        return _converted(_pixels(image, channels), dtype, image, contents)


@kernel("DecodeJpeg")
def decode_jpeg(contents: Array, *, channels: int, ratio: int, try_recover_truncated: bool) -> Array:
    with _opened(contents, _END_OF_JPEG * try_recover_truncated) as image:
        size = -(-image.width // ratio), -(-image.height // ratio)
        # The decoder itself can shrink an image and drop its color, which is much quicker.
        image.draft("L" if channels == 1 else None, (max(image.width // ratio, 1), max(image.height // ratio, 1)))
        pixels = _pixels(image if image.size == size else image.resize(size), channels)
        return _converted(pixels, np.uint8, image, contents)


@kernel("DecodeImage")
def decode_image(contents: Array, *, channels: int, dtype: Any, expand_animations: bool) -> Array:
    with _opened(contents) as image:
        if image.format != "GIF" or not expand_animations:
            return _converted(_pixels(image, channels), dtype, image, contents)
        frames = []
        for at in range(image.n_frames):
            image.seek(at)
            if image.n_frames * image.width * image.height > MAX_PIXELS:
                raise _too_many_pixels(f"{image.n_frames} frames of {image.width} x {image.height}")
            frames.append(_pixels(image, channels))
        return _converted(np.stack(frames), dtype, image, contents)


def _encoded(pixels: Array, channel_counts: tuple[int, ...], file_format: str, mode: str = "", **options: Any) -> Array:
    if pixels.ndim != 3 or pixels.shape[2] not in channel_counts or not pixels.size:
        raise ValueError(
            f"A {file_format} image has shape [height, width, channels], with channels one of {channel_counts} "
            f"and at least one pixel, but this has shape {list(pixels.shape)}."
        )
    image = _pillow().fromarray(pixels[..., 0] if pixels.shape[2] == 1 else pixels)
    file = io.BytesIO()
    (image.convert(mode) if mode else image).save(file, file_format, **options)
    return np.array(file.getvalue(), object)


@kernel("EncodePng")
def encode_png(image: Array, *, compression: int) -> Array:
    if image.dtype == np.uint16 and image.shape[-1:] != (1,):
        raise UnimplementedError(None, None, "Only gray PNGs can be written with 16 bits. Convert this to tf.uint8.")
    encoded = np.empty(image.shape[:-3], object)
    for at in np.ndindex(encoded.shape):
        encoded[at] = _encoded(image[at], tuple(_MODES), "PNG", compress_level=compression).item()
    return encoded


@kernel("EncodeJpeg")
def encode_jpeg(
    image: Array,
    *,
    format: str,
    quality: int,
    progressive: bool,
    optimize_size: bool,
    chroma_downsampling: bool,
    density_unit: str,
    x_density: int,
    y_density: int,
    xmp_metadata: str,
) -> Array:
    units_per_inch = 2.54 if density_unit == "cm" else 1
    return _encoded(
        image,
        (1, 3),
        "JPEG",
        {"": "", "grayscale": "L", "rgb": "RGB"}[format],
        quality=quality,
        progressive=progressive,
        optimize=optimize_size,
        subsampling="4:2:0" if chroma_downsampling else "4:4:4",
        dpi=(x_density * units_per_inch, y_density * units_per_inch),
        xmp=xmp_metadata.encode(),
    )
