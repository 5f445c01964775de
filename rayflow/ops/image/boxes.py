"""Boxes in images. A box is [top, left, bottom, right], mostly as fractions of the image's height and width."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Effect, OutputSpec, Sample, define_op
from rayflow.graph.tensors import Tensor, sizes_of
from rayflow.ops import array, math
from rayflow.ops.basic import same_shape
from rayflow.ops.build import convert_to_tensor, make, make_op, renamed_argument
from rayflow.ops.random import seed_attrs
from rayflow.ops.static import constant_value

__all__ = [
    "crop_and_resize", "draw_bounding_boxes", "non_max_suppression", "non_max_suppression_overlaps",
    "non_max_suppression_padded", "non_max_suppression_with_scores", "sample_distorted_bounding_box",
]  # fmt: skip

_NO_THRESHOLD = float("-inf")
# The colors that boxes get in turn, with their alpha.
_COLORS = [
    [*color, 1.0]
    for color in (
        [1, 1, 0], [0, 0, 1], [1, 0, 0], [0, 1, 0], [0.5, 0, 0.5], [0.5, 0.5, 0], [0.5, 0, 0], [0, 0, 0.5], [0, 1, 1],
        [1, 0, 1],
    )
]  # fmt: skip


def _selected(boxes: Tensor, scores: Tensor, most: Tensor, *limits: Tensor, pad_to_max_output_size: bool) -> Any:
    shapes.merge(sizes_of(boxes), (*shapes.with_rank(sizes_of(scores), 1), 4))
    count = (shapes.as_size(constant_value(most)) if pad_to_max_output_size else None,)
    return [(dtypes.int32, count), (scores.dtype, count), (dtypes.int32, ())]


def _sampled(image_size: Tensor, *others: Tensor, **attrs: Any) -> list[OutputSpec]:
    return [(image_size.dtype, (3,)), (image_size.dtype, (3,)), (dtypes.float32, (1, 1, 4))]


define_op(
    "NonMaxSuppressionV5",
    "T T int32 T T T",
    types=frozenset({dtypes.float16, dtypes.float32}),
    outputs=_selected,
    samples=[Sample((6, 4), (6,), 4, 0.1, -0.5, 0.0, pad_to_max_output_size=True)],
)
define_op(
    "NonMaxSuppressionWithOverlaps",
    "float32 float32 int32 float32 float32",
    dtype=dtypes.int32,
    shape=lambda *inputs: (None,),
    samples=[Sample((4, 4), (4,), 3, 0.1, -0.5)],
)
define_op(
    "DrawBoundingBoxesV2",
    "T float32 float32",
    types=dtypes.FLOATS,
    shape=same_shape,
    samples=[Sample((1, 5, 5, 3), [[[0.2, 0.2, 0.8, 1.0]]], _COLORS)],
)
define_op(
    "SampleDistortedBoundingBoxV2", "T float32 float32", types=dtypes.INTEGERS, outputs=_sampled, effect=Effect.RANDOM
)


def _suppress(*inputs: Any, padded: bool = False, name: str | None) -> Sequence[Tensor]:
    with name_scope(name, "non_max_suppression", inputs):
        return make_op("NonMaxSuppressionV5", *inputs, pad_to_max_output_size=bool(padded)).outputs


def non_max_suppression(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_THRESHOLD,
    name: str | None = None,
) -> Tensor:
    """The places of the best boxes, best first, without those that overlap a better one by more than the threshold."""
    return _suppress(boxes, scores, max_output_size, iou_threshold, score_threshold, 0.0, name=name)[0]


def non_max_suppression_padded(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_THRESHOLD,
    pad_to_max_output_size: bool = False,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression`, filled up with zeros if asked, and how many boxes it chose."""
    limits = max_output_size, iou_threshold, score_threshold, 0.0
    places, _, count = _suppress(boxes, scores, *limits, padded=pad_to_max_output_size, name=name)
    return places, count


def non_max_suppression_with_scores(
    boxes: Any,
    scores: Any,
    max_output_size: Any,
    iou_threshold: Any = 0.5,
    score_threshold: Any = _NO_THRESHOLD,
    soft_nms_sigma: Any = 0.0,
    name: str | None = None,
) -> tuple[Tensor, Tensor]:
    """`non_max_suppression`, and the scores. With a sigma, an overlap lowers a box's score and does not drop it."""
    limits = max_output_size, iou_threshold, score_threshold, soft_nms_sigma
    places, final, _ = _suppress(boxes, scores, *limits, name=name)
    return places, final


def non_max_suppression_overlaps(
    overlaps: Any,
    scores: Any,
    max_output_size: Any,
    overlap_threshold: Any = 0.5,
    score_threshold: Any = _NO_THRESHOLD,
    name: str | None = None,
) -> Tensor:
    """`non_max_suppression`, given how much each box overlaps each other."""
    limits = max_output_size, overlap_threshold, score_threshold
    return make("NonMaxSuppressionWithOverlaps", overlaps, scores, *limits, name=name)


def draw_bounding_boxes(images: Any, boxes: Any, name: str | None = None, colors: Any = None) -> Tensor:
    """A batch with the outlines of each image's boxes, in `colors` by turns."""
    return make("DrawBoundingBoxesV2", images, boxes, _COLORS if colors is None else colors, name=name)


class SampledBox(NamedTuple):
    """A box as `tf.slice` takes it, and as `draw_bounding_boxes` does."""

    begin: Tensor
    size: Tensor
    bboxes: Tensor


def sample_distorted_bounding_box(
    image_size: Any,
    bounding_boxes: Any,
    seed: int | None = None,
    seed2: int | None = None,
    min_object_covered: Any = 0.1,
    aspect_ratio_range: Sequence[float] | None = None,
    area_range: Sequence[float] | None = None,
    max_attempts: int | None = None,
    use_image_if_no_bounding_boxes: bool | None = None,
    name: str | None = None,
) -> SampledBox:
    """A random box that covers enough of one of the given ones, or after `max_attempts`, the whole image."""
    ratios, areas = tuple(aspect_ratio_range or (0.75, 1.33)), tuple(area_range or (0.05, 1.0))
    if not (0 < ratios[0] <= ratios[1] and 0 < areas[0] <= areas[1] <= 1):
        raise ValueError(f"Ranges must be positive and in order, and areas at most 1, but are {ratios} and {areas}.")
    with name_scope(name, "sample_distorted_bounding_box", [image_size, bounding_boxes]):
        op = make_op(
            "SampleDistortedBoundingBoxV2",
            image_size,
            bounding_boxes,
            min_object_covered,
            aspect_ratio_range=ratios,
            area_range=areas,
            max_attempts=100 if max_attempts is None else max_attempts,
            use_image_if_no_bounding_boxes=bool(use_image_if_no_bounding_boxes),
            **seed_attrs((seed or 0) + ((seed2 or 0) << 31) or None),
        )
        return SampledBox(*op.outputs)


def _places_along(start: Tensor, end: Tensor, count: Tensor, size: Tensor) -> tuple[Tensor, Tensor]:
    """For each box, where `count` even samples fall along an axis, kept within the image, and which were within it."""
    last = math.to_float(size - 1)
    steps = math.to_float(math.range(count))
    spacing = (end - start) * last / math.to_float(math.maximum(count - 1, 1))
    first = array.where(count > 1, start, (start + end) / 2) * last
    places = first[:, None] + steps * spacing[:, None]
    return math.clip_by_value(places, 0, last), (places >= 0) & (places <= last)


def crop_and_resize(
    image: Any,
    boxes: Any,
    box_ind: Any = None,
    crop_size: Any = None,
    method: str = "bilinear",
    extrapolation_value: float = 0,
    name: str | None = None,
    box_indices: Any = None,
) -> Tensor:
    """Each box of the image that `box_ind` names for it, at `crop_size`, in float32."""
    if method not in ("bilinear", "nearest"):
        raise ValueError(f"method must be 'bilinear' or 'nearest', not {method!r}.")
    with name_scope(name, "CropAndResize", [image, boxes]) as scope:
        image, size = convert_to_tensor(image), convert_to_tensor(crop_size, dtypes.int32)
        owners = convert_to_tensor(renamed_argument("box_indices", box_indices, "box_ind", box_ind), dtypes.int32)
        top, left, bottom, right = array.unstack(convert_to_tensor(boxes, dtypes.float32), 4, 1)
        _, height, width, channels = array.unstack(array.shape(image), 4)
        rows, rows_within = _places_along(top, bottom, size[0], height)
        columns, columns_within = _places_along(left, right, size[1], width)
        rows, columns, pixels = rows[:, :, None], columns[:, None], array.reshape(image, [-1, channels])

        def at(row: Tensor, column: Tensor) -> Tensor:
            places = (owners[:, None, None] * height + math.to_int32(row)) * width + math.to_int32(column)
            return math.to_float(array.gather(pixels, places))

        def between(places: Tensor, sample: Any) -> Tensor:
            before = sample(math.floor(places))
            return before + (sample(math.ceil(places)) - before) * (places - math.floor(places))[..., None]

        if method == "nearest":
            crops = at(rows + 0.5, columns + 0.5)
        else:
            crops = between(rows, lambda row: between(columns, lambda column: at(row, column)))
        within = rows_within[:, :, None, None] & columns_within[:, None, :, None]
        crops = array.where_v2(within, crops, np.float32(extrapolation_value), name=scope)
        crops.set_shape([None, *shapes.with_rank(array.shape_from_tensor(size), 2), image.shape[3]])
        return crops
