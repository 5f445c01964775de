"""How a window slides along the axes of an image, for convolution and pooling."""

from __future__ import annotations

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from rayflow.kernels.hot import copy
from rayflow.kernels.registry import Array


class Slide(NamedTuple):
    """A window's way along one axis."""

    size: int
    window: int
    stride: int
    dilation: int
    before: int
    after: int
    stops: int

    def taps(self) -> Iterator[tuple[int, slice, slice]]:
        """For each place in the window: the stops at which it is not over padding, and the inputs under it then."""
        for place in range(self.window):
            offset = place * self.dilation - self.before
            first = max(0, -(offset // self.stride))
            end = min(self.stops, (self.size - 1 - offset) // self.stride + 1)
            if first < end:
                inputs = slice(first * self.stride + offset, (end - 1) * self.stride + offset + 1, self.stride)
                yield place, slice(first, end), inputs

    def tiles(self) -> bool:
        """Whether each input is under the window at one stop exactly, and no padding ever is."""
        return self.window == self.stride and self.stops * self.window == self.size and not self.before

    def reversed_phases(self) -> Iterator[tuple[slice, slice, Slide]]:
        """The way back, from stops to inputs, for each set of inputs that are a stride apart and under some window.

        Gives those inputs, the places that ever lie over them from last to first, and the way of such a window
        over the stops. Its padding is negative where it leaves stops out.
        """
        common = math.gcd(self.stride, self.dilation)
        step, dilation = self.stride // common, self.dilation // common
        for first in range(min(self.stride, self.size)):
            reach = [place * self.dilation - self.before - first for place in range(self.window)]
            if places := [place for place in range(self.window) if reach[place] % self.stride == 0]:
                inputs, before = len(range(first, self.size, self.stride)), reach[places[-1]] // self.stride
                after = inputs + (len(places) - 1) * dilation - before - self.stops
                way = Slide(self.stops, len(places), 1, dilation, before, after, inputs)
                yield slice(first, None, self.stride), slice(places[-1], None, -step), way


def slide(size: int, window: int, stride: int, dilation: int, padding: str | tuple[int, int]) -> Slide:
    """The way along an axis, with "SAME" or "VALID" padding or given amounts. SAME puts an odd unit at the end."""
    extent = (window - 1) * dilation + 1
    if padding == "SAME":
        needed = max(0, (-(-size // stride) - 1) * stride + extent - size)
        before, after = needed // 2, needed - needed // 2
    else:
        before, after = (0, 0) if isinstance(padding, str) else padding
    stops = (size + before + after - extent) // stride + 1
    if stops < 0:
        raise ValueError(f"A window that spans {extent} does not fit in {size}. Use SAME padding or a smaller window.")
    return Slide(size, window, stride, dilation, before, after, stops)


def padding_of(axis: int, padding: str, explicit_paddings: Sequence[int]) -> str | tuple[int, int]:
    """One axis's padding, from an op's attributes."""
    return (explicit_paddings[2 * axis], explicit_paddings[2 * axis + 1]) if padding == "EXPLICIT" else padding


class Geometry:
    """The sizes and layout of one 2-D convolution. Its methods take and give images with their channels last."""

    filter_form = "[height, width, the images' channels, output channels]"

    def __init__(
        self,
        image_shape: Sequence[int],
        filter_shape: Sequence[int],
        strides: Sequence[int],
        padding: str,
        explicit_paddings: Sequence[int],
        data_format: str,
        dilations: Sequence[int],
    ) -> None:
        self.order = [data_format.index(letter) for letter in "NHWC"]
        self.inverse_order = ["NHWC".index(letter) for letter in data_format]
        if len(image_shape) != 4 or len(filter_shape) != 4 or image_shape[self.order[3]] != filter_shape[2]:
            raise ValueError(
                f"{data_format} images of shape {tuple(image_shape)} do not fit a filter of shape "
                f"{tuple(filter_shape)}, which must be {self.filter_form}."
            )
        self.slides = [
            slide(image_shape[axis], window, strides[axis], dilations[axis], amounts)
            for axis, window in zip(self.order[1:3], filter_shape[:2], strict=True)
            for amounts in [padding_of(axis, padding, explicit_paddings)]
        ]
        self.filter_shape = filter_shape
        self.output_shape = (image_shape[0], *[way.stops for way in self.slides], self.features)

    @property
    def features(self) -> int:
        """The number of output channels."""
        return self.filter_shape[3]

    def output_gradient(self, gradient: Array) -> Array:
        expected = tuple(self.output_shape[axis] for axis in self.inverse_order)
        if gradient.shape != expected:
            raise ValueError(
                f"With these sizes, strides and padding a convolution gives shape {expected}, not {gradient.shape}. "
                "For conv2d_transpose, change output_shape."
            )
        return gradient.transpose(self.order)


def taps(slides: Sequence[Slide]) -> Iterator[tuple[tuple[int, ...], tuple[slice, ...], tuple[slice, ...]]]:
    """`Slide.taps` over several axes, in row-major order."""
    for along_each_axis in itertools.product(*[way.taps() for way in slides]):
        places, stops, inputs = zip(*along_each_axis, strict=True)
        yield places, stops, inputs


def patches(images: Array, slides: Sequence[Slide], xp: Any) -> Array:
    """What is under the window, by image, stop down, stop across, place down, place across and channel."""
    down, across = slides
    images = images[:, *[slice(max(0, -way.before), max(0, way.size + min(0, way.after))) for way in slides]]
    if any(way.before > 0 or way.after > 0 for way in slides):
        sizes = [way.before + way.size + way.after for way in slides]
        padded = xp.empty((len(images), *sizes, images.shape[3]), images.dtype)
        top, left = max(0, down.before), max(0, across.before)
        bottom, right = top + images.shape[1], left + images.shape[2]
        padded[:, :top] = padded[:, bottom:] = padded[:, :, :left] = padded[:, :, right:] = 0
        copy(padded[:, top:bottom, left:right], images)
        images = padded
    image, row, column, channel = images.strides
    return xp.lib.stride_tricks.as_strided(
        images,
        (len(images), down.stops, across.stops, down.window, across.window, images.shape[3]),
        (image, row * down.stride, column * across.stride, row * down.dilation, column * across.dilation, channel),
    )
