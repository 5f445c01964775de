"""Kernels for boxes in images. A box is [top, left, bottom, right]."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence

import numpy as np

from rayflow.kernels.registry import Array, StepContext, kernel
from rayflow.kernels.streams import RandomStream


def _intersections(boxes: Array, box: Array) -> Array:
    return np.maximum(np.minimum(boxes[:, 2:], box[2:]) - np.maximum(boxes[:, :2], box[:2]), 0).prod(1)


def _areas(boxes: Array) -> Array:
    return (boxes[:, 2:] - boxes[:, :2]).prod(1)


def _select(
    overlaps_with: Callable[[int], Array], scores: Array, most: Array, limit: Array, lowest: Array, sigma: Array
) -> tuple[Array, Array]:
    """Take the best box, drop or mark down those that overlap it, and so on. Returns their places and scores."""
    scores = scores.astype(np.float32)
    left = scores > lowest
    chosen: list[int] = []
    while len(chosen) < most and left.any():
        places = np.flatnonzero(left)
        best = places[scores[places].argmax()]
        chosen.append(best)
        left[best] = False
        overlaps = overlaps_with(best)
        if sigma > 0:
            scores[left] *= np.exp(-0.5 / sigma * overlaps[left] ** 2)
        left &= scores > lowest if sigma > 0 else overlaps <= limit
    return np.array(chosen, np.int32), scores[chosen]


@kernel("NonMaxSuppressionV5")
def suppress(
    boxes: Array, scores: Array, most: Array, limit: Array, lowest: Array, sigma: Array, *, pad_to_max_output_size: bool
) -> Sequence[Array]:
    if boxes.shape != (scores.size, 4) or scores.ndim != 1 or not 0 <= limit <= 1 or sigma < 0:
        raise ValueError(
            "Suppression takes boxes of shape [n, 4], n scores, an iou_threshold in [0, 1] and a sigma >= 0, but got "
            f"shapes {list(boxes.shape)} and {list(scores.shape)}, {limit} and {sigma}."
        )
    corners = np.sort(boxes.astype(np.float32).reshape(-1, 2, 2), 1).reshape(-1, 4)
    areas = _areas(corners)

    def overlaps_with(best: int) -> Array:
        shared = _intersections(corners, corners[best])
        return np.divide(shared, areas + areas[best] - shared, out=np.zeros_like(shared), where=shared > 0)

    chosen, final = _select(overlaps_with, scores, most, limit, lowest, sigma)
    border = (0, max(int(most) - len(chosen), 0) * pad_to_max_output_size)
    return np.pad(chosen, border), np.pad(final, border).astype(scores.dtype), np.int32(len(chosen))


@kernel("NonMaxSuppressionWithOverlaps")
def suppress_by_overlaps(overlaps: Array, scores: Array, most: Array, limit: Array, lowest: Array) -> Array:
    if overlaps.shape != scores.shape * 2:
        raise ValueError(f"Scores of shape {scores.shape} need a square of overlaps, not shape {overlaps.shape}.")
    return _select(lambda best: overlaps[:, best], scores, most, limit, lowest, 0)[0]


@kernel("DrawBoundingBoxesV2")
def draw(images: Array, boxes: Array, colors: Array) -> Array:
    if images.ndim != 4 or boxes.ndim != 3 or boxes.shape[::2] != (len(images), 4):
        raise ValueError(f"Images of shape {images.shape} need boxes of shape [batch, n, 4], not {boxes.shape}.")
    drawn = images.copy()
    _, height, width, channels = images.shape
    for image, own in zip(drawn, (boxes * np.array([height - 1, width - 1] * 2, np.float32)).astype(int), strict=True):
        for number, (top, left, bottom, right) in enumerate(own):
            if top > bottom or left > right or bottom < 0 or right < 0:
                continue
            color = colors[number % len(colors), :channels]
            image[[row for row in (top, bottom) if 0 <= row < height], max(left, 0) : right + 1] = color
            image[max(top, 0) : bottom + 1, [column for column in (left, right) if 0 <= column < width]] = color
    return drawn


@kernel("SampleDistortedBoundingBoxV2")
def sample_box(
    image_size: Array,
    boxes: Array,
    min_object_covered: Array,
    *,
    aspect_ratio_range: Sequence[float],
    area_range: Sequence[float],
    max_attempts: int,
    use_image_if_no_bounding_boxes: bool,
    stream: RandomStream,
    step: StepContext,
) -> Sequence[Array]:
    if image_size.shape != (3,) or image_size[:2].min() < 1 or boxes.shape[2:] != (4,):
        raise ValueError(f"Expected an image's shape and boxes [batch, n, 4], not {image_size} and {boxes.shape}.")
    if not boxes.size and not use_image_if_no_bounding_boxes:
        raise ValueError("There are no boxes. To take the whole image for one, pass use_image_if_no_bounding_boxes.")
    if ((boxes < 0) | (boxes > 1)).any():
        raise ValueError("A box's coordinates must be within [0, 1]. Divide them by the image's height and width.")
    height, width = map(int, image_size[:2])
    whole = np.array([height, width] * 2)
    objects = (boxes.reshape(-1, 4) * whole).astype(int) if boxes.size else np.array([[0, 0, height, width]])
    objects = objects[_areas(objects) > 0]
    least, most = (fraction * height * width for fraction in area_range)

    generator, chosen = stream.next(step), np.array([0, 0, height, width])
    for _ in range(max_attempts):
        ratio = generator.uniform(aspect_ratio_range[0], aspect_ratio_range[1])
        tallest = min(round(math.sqrt(most / ratio)), int((width + 0.5 - 1e-7) / ratio), height)
        rows = int(generator.integers(min(round(math.sqrt(least / ratio)), tallest), tallest + 1))
        columns = round(rows * ratio)
        if not least <= rows * columns <= most:
            continue
        top, left = generator.integers([height - rows + 1, width - columns + 1])
        box = np.array([top, left, top + rows, left + columns])
        if (_intersections(objects, box) >= min_object_covered * _areas(objects)).any():
            chosen = box
            break
    begin, size = np.array([[*chosen[:2], 0], [*(chosen[2:] - chosen[:2]), -1]]).astype(image_size.dtype)
    return begin, size, (chosen / whole).astype(np.float32).reshape(1, 1, 4)
