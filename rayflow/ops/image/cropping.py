"""Cutting images down, and padding them out."""

from __future__ import annotations

from typing import Any

from rayflow.graph.defaults import name_scope
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor, is_tensor
from rayflow.ops.image.shapes import as_image, height_and_width, requiring
from rayflow.ops.random import random_normal, random_uniform

__all__ = [
    "central_crop", "crop_to_bounding_box", "extract_glimpse", "pad_to_bounding_box",
    "resize_image_with_crop_or_pad", "resize_with_crop_or_pad",
]  # fmt: skip


def _sized(result: Tensor, image: Tensor, height: Any, width: Any) -> Tensor:
    """`result`, known to be like `image` but for its height and width."""
    known = [None if is_tensor(side) else side for side in (height, width)]
    result.set_shape(image.shape[:-3].concatenate(TensorShape(known)).concatenate(image.shape[-1:]))
    return result


def crop_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """The part of an image, or of each in a batch, that has the target's size and starts at the offsets."""
    with name_scope(None, "crop_to_bounding_box", [image]):
        image = as_image(image)
        height, width = height_and_width(image)
        image = requiring(
            image,
            (offset_height >= 0, "offset_height must be >= 0."),
            (offset_width >= 0, "offset_width must be >= 0."),
            (target_height > 0, "target_height must be > 0."),
            (target_width > 0, "target_width must be > 0."),
            (height >= target_height + offset_height, "The image's height must be >= target + offset."),
            (width >= target_width + offset_width, "The image's width must be >= target + offset."),
        )
        batch = len(image.shape) - 3
        begin, size = [0] * batch + [offset_height, offset_width, 0], [-1] * batch + [target_height, target_width, -1]
        return _sized(array.slice(image, begin, size), image, target_height, target_width)


def pad_to_bounding_box(
    image: Any, offset_height: Any, offset_width: Any, target_height: Any, target_width: Any
) -> Tensor:
    """An image, or each in a batch, at the offsets within a black one of the target's size."""
    with name_scope(None, "pad_to_bounding_box", [image]):
        image = as_image(image)
        height, width = height_and_width(image)
        below, right = target_height - offset_height - height, target_width - offset_width - width
        image = requiring(
            image,
            (offset_height >= 0, "offset_height must be >= 0."),
            (offset_width >= 0, "offset_width must be >= 0."),
            (below >= 0, "The image's height must be <= target - offset."),
            (right >= 0, "The image's width must be <= target - offset."),
        )
        borders = [[0, 0]] * (len(image.shape) - 3) + [[offset_height, below], [offset_width, right], [0, 0]]
        return _sized(array.pad(image, borders), image, target_height, target_width)


def _positive_part(value: Any) -> Any:
    return math.maximum(value, 0) if is_tensor(value) else max(value, 0)


def resize_image_with_crop_or_pad(image: Any, target_height: Any, target_width: Any) -> Tensor:
    """An image or a batch, cut or padded with black evenly on both sides, to the target's size."""
    with name_scope(None, "resize_image_with_crop_or_pad", [image]):
        image = as_image(image)
        sides = list(zip(height_and_width(image), (target_height, target_width), strict=True))
        cut, added = (
            [_positive_part(old - new) for old, new in sides],
            [_positive_part(new - old) for old, new in sides],
        )
        kept = crop_to_bounding_box(image, cut[0] // 2, cut[1] // 2, sides[0][0] - cut[0], sides[1][0] - cut[1])
        return pad_to_bounding_box(kept, added[0] // 2, added[1] // 2, target_height, target_width)


resize_with_crop_or_pad = resize_image_with_crop_or_pad


def central_crop(image: Any, central_fraction: Any) -> Tensor:
    """The middle of an image, or of each in a batch: that fraction of its height and of its width."""
    with name_scope(None, "central_crop", [image]):
        in_range = (central_fraction > 0) & (central_fraction <= 1)
        image = requiring(as_image(image), (in_range, "central_fraction must be within (0, 1]."))

        def margin(side: Any) -> Any:
            if not is_tensor(side) and not is_tensor(central_fraction):
                return int((side - side * central_fraction) / 2)
            side = math.to_double(side)
            fraction = math.to_double(central_fraction) if is_tensor(central_fraction) else central_fraction
            return math.to_int32((side - side * fraction) / 2)

        height, width = height_and_width(image)
        top, left = margin(height), margin(width)
        return crop_to_bounding_box(image, top, left, height - 2 * top, width - 2 * left)


def extract_glimpse(
    input: Any,
    size: Any,
    offsets: Any,
    centered: bool = True,
    normalized: bool = True,
    uniform_noise: bool = True,
    name: str | None = None,
) -> Tensor:
    """From each image of a batch, a window of `size` around its point [y, x]. Beyond the edges there is noise.

    Points are in pixels, or if `normalized`, in sizes of the image. If `centered`, they count half, from its middle.
    """
    with name_scope(name, "ExtractGlimpse", [input, offsets]):
        images, size, points = convert_to_tensor(input), convert_to_tensor(size), math.to_float(offsets)
        whole = array.shape(images)[1:3]
        points = points * math.to_float(whole) if normalized else points
        points = (points + math.to_float(whole)) / 2 if centered else points
        corners, glimpses, within = math.to_int32(points - math.to_float(size) / 2), images, []
        for axis in (0, 1):
            places = corners[:, axis, None] + math.range(size[axis])
            kept = math.clip_by_value(places, 0, whole[axis] - 1)
            glimpses = array.gather(glimpses, kept, axis=axis + 1, batch_dims=1)
            within.append(math.equal(places, kept))
        low, high = (extreme(images, [1, 2, 3], keepdims=True) for extreme in (math.reduce_min, math.reduce_max))
        if uniform_noise:
            noise = random_uniform(array.shape(glimpses)) * (high - low) + low
        else:
            mean = math.reduce_mean(images, [1, 2], keepdims=True)
            deviation = math.sqrt(math.reduce_mean(math.square(images - mean), [1, 2], keepdims=True))
            noise = math.clip_by_value(random_normal(array.shape(glimpses)) * deviation + mean, low, high)
        glimpses = array.where_v2(within[0][:, :, None, None] & within[1][:, None, :, None], glimpses, noise)
        # As in TF1, it has no gradient.
        return _sized(stop_gradient(glimpses), images, *(array.known_integers(size) or [None, None]))
