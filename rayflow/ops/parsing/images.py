"""Images, to and from the contents of their files."""

from __future__ import annotations

from collections.abc import Container
from typing import Any

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.kernels.image import formats as _kernels  # noqa: F401
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.strings import substr

__all__ = [
    "decode_and_crop_jpeg", "decode_bmp", "decode_gif", "decode_image", "decode_jpeg", "decode_png", "encode_jpeg",
    "encode_png", "extract_jpeg_shape", "is_jpeg",
]  # fmt: skip


def _image_shape(contents: Tensor, *, channels: int, expand_animations: bool = False, **attrs: Any) -> shapes.Sizes:
    contents.shape.assert_has_rank(0)
    return None if expand_animations else (None, None, channels or None)


def _png_shape(image: Tensor, **attrs: Any) -> shapes.Sizes:
    image.shape.with_rank_at_least(3)
    sizes = sizes_of(image)
    return sizes and sizes[:-3]


def _jpeg_shape(image: Tensor, **attrs: Any) -> shapes.Sizes:
    image.shape.assert_has_rank(3)
    return ()


define_op("DecodePng", "string", dtype="dtype", shape=_image_shape, costly=True)
define_op("DecodeImage", "string", dtype="dtype", shape=_image_shape, costly=True)
define_op("DecodeJpeg", "string", dtype=dtypes.uint8, shape=_image_shape, costly=True)
define_op(
    "EncodePng",
    "T",
    types=frozenset({dtypes.uint8, dtypes.uint16}),
    dtype=dtypes.string,
    shape=_png_shape,
    costly=True,
    samples=[Sample(np.zeros((2, 1, 1, 3), np.uint8), compression=-1)],
)
define_op("EncodeJpeg", "uint8", dtype=dtypes.string, shape=_jpeg_shape, costly=True)


def _one_of(allowed: Container[Any], name: str, value: Any, error: type[Exception] = ValueError) -> Any:
    if value not in allowed:
        raise error(f"{name} must be in {allowed}, but is {value!r}.")
    return value


def decode_png(contents: Any, channels: int = 0, dtype: Any = dtypes.uint8, name: str | None = None) -> Tensor:
    """A PNG as height x width x channels. `channels=0` keeps the file's own. It takes a JPEG, GIF or BMP too."""
    dtype = _one_of((dtypes.uint8, dtypes.uint16), "dtype", dtypes.as_dtype(dtype), TypeError)
    return make("DecodePng", contents, channels=_one_of(range(5), "channels", channels or 0), dtype=dtype, name=name)


def decode_jpeg(
    contents: Any,
    channels: int = 0,
    ratio: int = 1,
    fancy_upscaling: bool = True,
    try_recover_truncated: bool = False,
    acceptable_fraction: float = 1,
    dct_method: str = "",
    name: str | None = None,
) -> Tensor:
    """A JPEG as height x width x channels, shrunk by `ratio`. It takes a PNG, GIF or BMP too.

    `dct_method` is a hint, as in TF1: the accurate method is always used.
    """
    _one_of(("", "INTEGER_FAST", "INTEGER_ACCURATE"), "dct_method", dct_method)
    if not fancy_upscaling:
        raise ValueError("JPEGs are always decoded with fancy upscaling. Leave fancy_upscaling out.")
    if acceptable_fraction < 1 and not try_recover_truncated:
        raise ValueError("To accept part of a JPEG, pass try_recover_truncated=True, which fills the rest with gray.")
    return make(
        "DecodeJpeg",
        contents,
        channels=_one_of((0, 1, 3, 4), "channels", channels or 0),
        ratio=_one_of((1, 2, 4, 8), "ratio", ratio),
        try_recover_truncated=bool(try_recover_truncated),
        name=name,
    )


def decode_image(
    contents: Any,
    channels: int | None = None,
    dtype: Any = dtypes.uint8,
    name: str | None = None,
    expand_animations: bool = True,
) -> Tensor:
    """A PNG, JPEG, BMP or GIF. Floats run from 0 to 1, and with `expand_animations` a GIF has an axis of frames."""
    with name_scope(name, "decode_image", [contents]):
        return make(
            "DecodeImage",
            contents,
            channels=_one_of((0, 1, 3, 4), "channels", channels or 0),
            dtype=_one_of((dtypes.uint8, dtypes.uint16, dtypes.float32), "dtype", dtypes.as_dtype(dtype), TypeError),
            expand_animations=bool(expand_animations),
        )


def decode_bmp(contents: Any, channels: int = 0, name: str | None = None) -> Tensor:
    """A BMP as height x width x channels."""
    return decode_image(contents, channels, name=name or "DecodeBmp", expand_animations=False)


def decode_gif(contents: Any, name: str | None = None) -> Tensor:
    """A GIF as frames x height x width x 3."""
    return array.ensure_shape(decode_image(contents, 3), [None, None, None, 3], name or "DecodeGif")


def decode_and_crop_jpeg(
    contents: Any, crop_window: Any, *args: Any, name: str | None = None, **options: Any
) -> Tensor:
    """The part [top, left, height, width] of what `decode_jpeg` gives with the other arguments."""
    with name_scope(name, "DecodeAndCropJpeg", [contents, crop_window]) as scope:
        top, left, height, width = array.unstack(convert_to_tensor(crop_window, dtypes.int32), 4)
        return array.slice(decode_jpeg(contents, *args, **options), [top, left, 0], [height, width, -1], scope)


def extract_jpeg_shape(contents: Any, output_type: Any = dtypes.int32, name: str | None = None) -> Tensor:
    """A JPEG's [height, width, channels]."""
    return array.shape(decode_jpeg(contents), name or "ExtractJpegShape", output_type)


def is_jpeg(contents: Any, name: str | None = None) -> Tensor:
    """Whether the data starts as a JPEG does."""
    return math.equal(substr(contents, 0, 3), b"\xff\xd8\xff", name=name or "is_jpeg")


def encode_png(image: Any, compression: int = -1, name: str | None = None) -> Tensor:
    """The PNG file for each image of height x width x channels. `compression` is zlib's level."""
    return make("EncodePng", image, compression=_one_of(range(-1, 10), "compression", compression), name=name)


def encode_jpeg(
    image: Any,
    format: str = "",
    quality: int = 95,
    progressive: bool = False,
    optimize_size: bool = False,
    chroma_downsampling: bool = True,
    density_unit: str = "in",
    x_density: int = 300,
    y_density: int = 300,
    xmp_metadata: str = "",
    name: str | None = None,
) -> Tensor:
    """The JPEG file for an image of height x width x channels."""
    return make(
        "EncodeJpeg",
        image,
        format=_one_of(("", "grayscale", "rgb"), "format", format),
        quality=_one_of(range(101), "quality", quality),
        progressive=bool(progressive),
        optimize_size=bool(optimize_size),
        chroma_downsampling=bool(chroma_downsampling),
        density_unit=_one_of(("in", "cm"), "density_unit", density_unit),
        x_density=x_density,
        y_density=y_density,
        xmp_metadata=xmp_metadata,
        name=name,
    )
