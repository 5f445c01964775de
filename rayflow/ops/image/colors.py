"""Colors: their dtypes and spaces, and changes to brightness, contrast, hue and saturation."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor, is_tensor
from rayflow.ops.image.shapes import requiring
from rayflow.ops.random import random_uniform

__all__ = [
    "adjust_brightness", "adjust_contrast", "adjust_gamma", "adjust_hue", "adjust_saturation", "convert_image_dtype",
    "grayscale_to_rgb", "hsv_to_rgb", "per_image_standardization", "random_brightness", "random_contrast", "random_hue",
    "random_saturation", "rgb_to_grayscale", "rgb_to_hsv", "rgb_to_yiq", "rgb_to_yuv", "yiq_to_rgb", "yuv_to_rgb",
]  # fmt: skip

_LUMA = [0.2989, 0.5870, 0.1140]
# The rows of each give a channel from red, green and blue.
_YIQ = np.array([[0.299, 0.587, 0.114], [0.59590059, -0.27455667, -0.32134392], [0.21153661, -0.52273617, 0.31119955]])
_YUV = np.array([[0.299, 0.587, 0.114], [-0.14714119, -0.28886916, 0.43601035], [0.61497538, -0.51496512, -0.10001026]])


def convert_image_dtype(image: Any, dtype: Any, saturate: bool = False, name: str | None = None) -> Tensor:
    """The same colors in another dtype. Floats run from 0 to 1, and integers from 0 to their highest value."""
    dtype = dtypes.as_dtype(dtype)
    if dtype not in dtypes.REALS:
        raise AttributeError(f"An image's dtype is a float or an integer, not {dtype.name}.")
    with name_scope(name, "convert_image", [image]) as scope:
        image, cast = convert_to_tensor(image, name="image"), math.saturate_cast if saturate else math.cast
        old = image.dtype
        if old is dtype:
            return identity(image, name=scope)
        if old.is_floating:
            return math.cast(image, dtype, name=scope) if dtype.is_floating else cast(image * (dtype.max + 0.5), dtype)
        if dtype.is_floating:
            return math.multiply(math.cast(image, dtype), 1 / old.max, name=scope)
        if old.max > dtype.max:
            return cast(image // ((old.max + 1) // (dtype.max + 1)), dtype)
        return math.multiply(cast(image, dtype), (dtype.max + 1) // (old.max + 1), name=scope)


def _as_floats(image: Any, name: str | None, change: Callable[[Tensor], Tensor], saturate: bool = True) -> Tensor:
    """`change` applied to the image in floats, and converted back."""
    with name_scope(name, None, [image]):
        image = convert_to_tensor(image, name="image")
        floats = (
            image if image.dtype in (dtypes.float16, dtypes.float32) else convert_image_dtype(image, dtypes.float32)
        )
        return convert_image_dtype(change(floats), image.dtype, saturate)


def _like(value: Any, image: Tensor) -> Tensor:
    return math.cast(value, image.dtype) if is_tensor(value) else convert_to_tensor(value, image.dtype)


def _with_channels(images: Any, count: int) -> Tensor:
    images = convert_to_tensor(images, name="images")
    if images.shape.ndims == 0 or not images.shape[-1].is_compatible_with(count):
        raise ValueError(f"The last axis must have size {count}, but {images.name} has shape {images.shape}.")
    return images


def rgb_to_grayscale(images: Any, name: str | None = None) -> Tensor:
    """Each pixel's brightness, in one channel."""

    def gray(floats: Tensor) -> Tensor:
        return math.reduce_sum(floats * _LUMA, -1, keepdims=True)

    return _as_floats(_with_channels(images, 3), name or "rgb_to_grayscale", gray, saturate=False)


def grayscale_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """One channel, three times."""
    with name_scope(name, "grayscale_to_rgb", [images]) as scope:
        return array.concat([_with_channels(images, 1)] * 3, -1, name=scope)


def _mixed(images: Any, rows: np.ndarray) -> Tensor:
    images = _with_channels(images, 3)
    return math.tensordot(images, convert_to_tensor(rows.T, images.dtype), [[-1], [0]])


def rgb_to_yiq(images: Any) -> Tensor:
    """From RGB in [0, 1] to YIQ."""
    rows = _YIQ.copy()
    rows[2, 0] = 0.2115  # TF1 rounds this one, though not in the inverse.
    return _mixed(images, rows)


def yiq_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yiq`."""
    return _mixed(images, np.linalg.inv(_YIQ))


def rgb_to_yuv(images: Any) -> Tensor:
    """From RGB in [0, 1] to YUV."""
    return _mixed(images, _YUV)


def yuv_to_rgb(images: Any) -> Tensor:
    """The inverse of `rgb_to_yuv`."""
    return _mixed(images, np.linalg.inv(_YUV))


def _hue_chroma_value(images: Any) -> tuple[Tensor, Tensor, Tensor]:
    red, green, blue = array.unstack(_with_channels(images, 3), 3, -1)
    value = math.maximum(math.maximum(red, green), blue)
    chroma = value - math.minimum(math.minimum(red, green), blue)
    beyond_red = array.where(math.equal(green, value), blue - red + 2 * chroma, red - green + 4 * chroma)
    sixths = math.div_no_nan(array.where(math.equal(red, value), green - blue, beyond_red), chroma)
    return sixths / 6 % 1, chroma, value


def _rgb(hue: Tensor, chroma: Tensor, value: Tensor, name: str | None = None) -> Tensor:
    # Each channel is full for a third of the circle, and fades over a sixth on either side.
    away = [abs(abs(hue * 6 - 3) - 3), abs(hue * 6 - 2), abs(hue * 6 - 4)]
    return array.stack(
        [value - chroma * math.clip_by_value(sixths - 1, 0, 1) for sixths in away], -1, name=name or "rgb"
    )


def _saturation(chroma: Tensor, value: Tensor) -> Tensor:
    return math.div_no_nan(chroma, math.maximum(value, 0))


def rgb_to_hsv(images: Any, name: str | None = None) -> Tensor:
    """From RGB in [0, 1] to hue, saturation and value, each in [0, 1]."""
    with name_scope(name, "RGBToHSV", [images]) as scope:
        hue, chroma, value = _hue_chroma_value(images)
        return array.stack([hue, _saturation(chroma, value), value], -1, name=scope)


def hsv_to_rgb(images: Any, name: str | None = None) -> Tensor:
    """The inverse of `rgb_to_hsv`."""
    with name_scope(name, "HSVToRGB", [images]) as scope:
        hue, saturation, value = array.unstack(_with_channels(images, 3), 3, -1)
        return _rgb(hue, saturation * value, value, scope)


def adjust_brightness(image: Any, delta: Any) -> Tensor:
    """The image plus `delta`, on the scale on which white is 1."""
    return _as_floats(image, "adjust_brightness", lambda floats: floats + _like(delta, floats))


def adjust_contrast(images: Any, contrast_factor: Any) -> Tensor:
    """Each channel's distances from its mean over the image, times the factor."""

    def stretch(floats: Tensor) -> Tensor:
        mean = math.reduce_mean(floats, [-3, -2], keepdims=True)
        return (floats - mean) * _like(contrast_factor, floats) + mean

    return _as_floats(images, "adjust_contrast", stretch)


def adjust_gamma(image: Any, gamma: Any = 1, gain: Any = 1) -> Tensor:
    """`gain * image ** gamma`, on the scale on which white is 1."""
    image = requiring(convert_to_tensor(image), (gamma >= 0, "gamma must be >= 0."))
    return _as_floats(image, "adjust_gamma", lambda floats: _like(gain, floats) * floats ** _like(gamma, floats))


def adjust_hue(image: Any, delta: Any, name: str | None = None) -> Tensor:
    """An RGB image with its hues turned by `delta` of the full circle."""

    def turn(floats: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(floats)
        return _rgb((hue + _like(delta, floats)) % 1, chroma, value)

    return _as_floats(image, name or "adjust_hue", turn, saturate=False)


def adjust_saturation(image: Any, saturation_factor: Any, name: str | None = None) -> Tensor:
    """An RGB image with its saturation times the factor, up to 1."""

    def scale(floats: Tensor) -> Tensor:
        hue, chroma, value = _hue_chroma_value(floats)
        saturation = math.clip_by_value(_saturation(chroma, value) * _like(saturation_factor, floats), 0, 1)
        return _rgb(hue, saturation * value, value)

    return _as_floats(image, name or "adjust_saturation", scale, saturate=False)


def _factor(lower: float, upper: float, seed: int | None) -> Tensor:
    if not 0 <= lower < upper:
        raise ValueError(f"A random factor needs 0 <= lower < upper, but they are {lower} and {upper}.")
    return random_uniform([], lower, upper, seed=seed)


def random_brightness(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_brightness` by up to `max_delta` either way."""
    if max_delta < 0:
        raise ValueError(f"max_delta must be >= 0, not {max_delta}.")
    return adjust_brightness(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_contrast(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_contrast` by a factor between the two."""
    return adjust_contrast(image, _factor(lower, upper, seed))


def random_hue(image: Any, max_delta: float, seed: int | None = None) -> Tensor:
    """`adjust_hue` by up to `max_delta` either way."""
    if not 0 <= max_delta <= 0.5:
        raise ValueError(f"max_delta must be within [0, 0.5], not {max_delta}.")
    return adjust_hue(image, random_uniform([], -max_delta, max_delta, seed=seed))


def random_saturation(image: Any, lower: float, upper: float, seed: int | None = None) -> Tensor:
    """`adjust_saturation` by a factor between the two."""
    return adjust_saturation(image, _factor(lower, upper, seed))


def per_image_standardization(image: Any) -> Tensor:
    """Each image in float32, with mean 0 and deviation 1. A nearly uniform one is not stretched that far."""
    with name_scope(None, "per_image_standardization", [image]) as scope:
        image, axes = math.to_float(convert_to_tensor(image)), [-3, -2, -1]
        image.shape.with_rank_at_least(3)
        centred = image - math.reduce_mean(image, axes, keepdims=True)
        least = 1 / math.to_float(math.reduce_prod(array.shape(image)[-3:]))
        variance = math.maximum(math.reduce_mean(math.square(centred), axes, keepdims=True), least)
        return math.multiply(centred, math.rsqrt(variance), name=scope)
