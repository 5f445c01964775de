"""Resizing images. Every method is a weighted sum of nearby pixels, down the columns and then along the rows."""

from __future__ import annotations

import functools
import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from rayflow.kernels.registry import Array, kernel

# For each new pixel along an axis, some old pixels and their weights: two arrays of shape [taps, new pixels].
Taps: TypeAlias = tuple[np.ndarray, np.ndarray]

# TF1 looks its cubic weights up in a table of this many steps.
_CUBIC_STEPS = 1024


def _scale(old: int, new: int, align_corners: bool) -> np.float32:
    # In float32, as in TF1, where its rounding decides which pixel is the nearest.
    return np.float32(old - 1) / np.float32(new - 1) if align_corners and new > 1 else np.float32(old) / np.float32(new)


def _places(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> np.ndarray:
    """Where each new pixel lies among the old ones."""
    offset = np.float32(0.5 * half_pixel_centers)
    return (np.arange(new, dtype=np.float32) + offset) * _scale(old, new, align_corners) - offset


def _nearest(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    places = _places(old, new, align_corners, half_pixel_centers) + np.float32(align_corners or half_pixel_centers) / 2
    return np.floor(places)[None], np.ones((1, new))


def _linear(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    places = _places(old, new, align_corners, half_pixel_centers)
    below = np.floor(places)
    return np.stack([below, np.ceil(places)]), np.stack([1 - (places - below), places - below])


def _cubic(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    places = _places(old, new, align_corners, half_pixel_centers)
    below, offsets = np.floor(places), np.arange(-1, 3)[:, None]
    away = np.abs(np.rint((places - below) * _CUBIC_STEPS) / _CUBIC_STEPS - offsets)
    slope = -0.5 if half_pixel_centers else -0.75
    near, far = ((slope + 2) * away - slope - 3) * away**2 + 1, slope * (away - 1) * (away - 2) ** 2
    pixels, weights = below + offsets, np.where(away <= 1, near, far)
    if half_pixel_centers:  # What lies beyond the edge is left out, where the older way repeats the edge.
        weights *= (pixels >= 0) & (pixels < old)
        weights /= weights.sum(0)
    return pixels, weights


def _area(old: int, new: int, align_corners: bool, half_pixel_centers: bool) -> Taps:
    scale = float(_scale(old, new, align_corners))
    starts = np.arange(new) * scale
    pixels = np.floor(starts) + np.arange(int(np.ceil(scale)) + 1)[:, None]
    return pixels, np.maximum(np.minimum(pixels + 1, starts + scale) - np.maximum(pixels, starts), 0) / scale


@functools.lru_cache(maxsize=256)
def _taps(method: Callable[..., Taps], old: int, new: int, *options: bool) -> Taps:
    pixels, weights = method(old, new, *options)
    return np.clip(pixels, 0, old - 1).astype(np.intp), weights.astype(np.float32)


def _new_size(images: Array, size: Array) -> list[int]:
    if images.ndim != 4 or 0 in images.shape[1:3] or size.shape != (2,) or size.min() <= 0:
        raise ValueError(
            "Resizing takes images of shape [batch, height, width, channels] with at least one pixel, and a positive "
            f"[height, width], but got shape {list(images.shape)} and {size.tolist()}."
        )
    return size.tolist()


def _resize(method: Callable[..., Taps], images: Array, size: Array, *options: bool) -> Array:
    new_size = _new_size(images, size)
    images = images.astype(np.float32, copy=False)
    for axis, new in enumerate(new_size, 1):
        pixels, weights = (np.asarray(x, like=images) for x in _taps(method, images.shape[axis], new, *options))
        weights = weights.reshape(*weights.shape, *[1] * (3 - axis))
        terms = (images.take(some, axis) * weight for some, weight in zip(pixels, weights, strict=True))
        images = functools.reduce(operator.iadd, terms)
    return images


def _spread(method: Callable[..., Taps], gradient: Array, old_size: Any, *options: bool) -> Array:
    """The transpose of `_resize`, as two products with its weights."""
    batch, *new_size, channels = gradient.shape
    dtype = np.float64 if gradient.dtype == np.float64 else np.float32
    matrices = [np.zeros(sizes, dtype) for sizes in zip(old_size, new_size, strict=True)]
    for matrix in matrices:
        pixels, weights = _taps(method, *matrix.shape, *options)
        np.add.at(matrix, (pixels, np.arange(matrix.shape[1])), weights)
    down, across = (np.asarray(matrix, like=gradient) for matrix in matrices)
    rows = down @ gradient.astype(dtype, copy=False).reshape(batch, new_size[0], new_size[1] * channels)
    return across @ rows.reshape(batch, len(down), new_size[1], channels)


def _register_smooth(op_type: str, method: Callable[..., Taps]) -> None:
    @kernel(op_type)
    def resize(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
        return _resize(method, images, size, align_corners, half_pixel_centers)

    @kernel(f"{op_type}Grad")
    def spread(gradient: Array, images: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
        spread = _spread(method, gradient, images.shape[1:3], align_corners, half_pixel_centers)
        return spread.astype(images.dtype, copy=False)


_register_smooth("ResizeBilinear", _linear)
_register_smooth("ResizeBicubic", _cubic)


@kernel("ResizeArea")
def resize_area(images: Array, size: Array, *, align_corners: bool) -> Array:
    return _resize(_area, images, size, align_corners, False)


@kernel("ResizeNearestNeighbor")
def resize_nearest(images: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    for axis, new in enumerate(_new_size(images, size), 1):
        pixels, _ = _taps(_nearest, images.shape[axis], new, align_corners, half_pixel_centers)
        images = images.take(np.asarray(pixels[0], like=images), axis)
    return images


@kernel("ResizeNearestNeighborGrad")
def spread_nearest(gradient: Array, size: Array, *, align_corners: bool, half_pixel_centers: bool) -> Array:
    spread = _spread(_nearest, gradient, _new_size(gradient, size), align_corners, half_pixel_centers)
    return spread.astype(gradient.dtype, copy=False)
