"""The rest of tf.image, and the ops on patches."""

import numpy as np
from kit import case, rand
from probe import batch, floats, ints, op, rejected, values

IMAGES = batch(rand(2, 3, 4, 1, seed=1))
COLORS = rand(1, 2, 3, 3, seed=2, low=0)
BYTES = (COLORS[0] * 255).astype(np.uint8)
CORNERS = floats([[0, 0], [1, 1], [0.1, 0], [5, 5], [0.9, 1.2], [5.5, 5]])
BOXES = np.concatenate([CORNERS, CORNERS + 2], 1)
SCORES = floats([0.9, 0.75, 0.6, 0.95, 0.5, 0.3])

for name in ("bilinear", "bicubic", "nearest_neighbor"):
    for way in ("plain", "align_corners", "half_pixel_centers"):
        options = {} if way == "plain" else {way: True}
        op(
            f"resize_{name}_{way}",
            lambda tf, x, n=name, o=options: getattr(tf.image, "resize_" + n)(x, [5, 3], **o),
            IMAGES,
        )
values("resize_area", lambda tf, x: [tf.image.resize_area(x, [2, 5], align) for align in (False, True)], IMAGES)
op("resize_to_a_fed_size", lambda tf, x, size: tf.image.resize_images(x, size, 2), IMAGES, ints([1, 2]))
op(
    "resize_keeping_proportions",
    lambda tf, x: [
        tf.image.resize_images(x, [5, 5], preserve_aspect_ratio=True),
        tf.image.resize_image_with_pad(x, 2, 5),
        tf.image.resize_images(x, [3, 4]),
    ],
    IMAGES,
)
op(
    "crops_and_pads",
    lambda tf, x, n: [
        tf.image.crop_to_bounding_box(x, 1, 1, 2, 2),
        tf.image.pad_to_bounding_box(x[0], n, 0, 5, 4),
        tf.image.central_crop(x, 0.4),
        tf.image.resize_image_with_crop_or_pad(x, 4, 1),
    ],
    IMAGES,
    ints(1),
)
rejected(
    "crops_and_pads_must_fit",
    ValueError,
    lambda tf: tf.image.crop_to_bounding_box(BYTES, 1, 0, 2, 2),
    lambda tf: tf.image.pad_to_bounding_box(BYTES, 1, 0, 2, 3),
    lambda tf: tf.image.central_crop(BYTES, 0),
    lambda tf: tf.image.flip_left_right(BYTES[0]),
    lambda tf: tf.image.resize_images(BYTES, [2.0, 2.0]),
)
values(
    "turns",
    lambda tf, x, k: [tf.image.transpose(x), tf.image.rot90(x, k), *[tf.image.rot90(x[0], n) for n in (1, 2, -1)]],
    IMAGES,
    ints(3),
)


def recolored(tf, x):
    return [
        tf.image.adjust_brightness(x, 0.25),
        tf.image.adjust_contrast(x, 1.7),
        tf.image.adjust_gamma(x, 2, 0.9),
        tf.image.adjust_hue(x, -0.3),
        tf.image.adjust_saturation(x, 1.4),
        tf.image.grayscale_to_rgb(tf.image.rgb_to_grayscale(x)),
        tf.image.per_image_standardization(x),
    ]


values("adjusting_floats", recolored, COLORS)
values("adjusting_bytes", recolored, BYTES)
values(
    "color_spaces",
    lambda tf, x: [
        getattr(tf.image, name)(x)
        for name in ("rgb_to_hsv", "hsv_to_rgb", "rgb_to_yiq", "yiq_to_rgb", "rgb_to_yuv", "yuv_to_rgb")
    ],
    np.concatenate([COLORS[0, 0], floats([[0, 0, 0], [0.5, 0.5, 0.5], [1, 1, 0], [1, 0, 0.5]])]),
)
values(
    "converting_between_integers",
    lambda tf, x: [
        tf.image.convert_image_dtype(x, tf.uint16),
        tf.image.convert_image_dtype(tf.image.convert_image_dtype(x, tf.int32), tf.int8),
        tf.image.convert_image_dtype(tf.to_float(x) / 100 - 0.5, tf.uint8, saturate=True),
    ],
    BYTES,
)
op(
    "edges",
    lambda tf, x: [tf.image.total_variation(x), *tf.image.image_gradients(x), tf.image.sobel_edges(x[:1])],
    IMAGES,
)


@case(rtol=1e-3)
def likeness(tf, session):
    a = tf.constant(rand(2, 23, 26, 2, low=0))
    b = a * 0.8 + rand(2, 23, 26, 2, seed=1, low=0, high=0.2)
    scores = [tf.image.psnr(a, b, 1), tf.image.ssim(a, b, 1), tf.image.ssim(a[0], b[0], 2, 4, 1.0)]
    scores.append(tf.image.ssim_multiscale(a, b, 1, [0.2, 0.3, 0.5], 5))
    with session() as sess:
        return sess.run([scores, tf.gradients(scores[1], b)[0][0, 10, :4]])


values(
    "non_max_suppression",
    lambda tf, boxes, scores: [
        tf.image.non_max_suppression(boxes, scores, 5),
        tf.image.non_max_suppression(boxes[:, ::-1], scores, 3, 0.1, 0.55),
        tf.image.non_max_suppression_padded(boxes, scores, 5, pad_to_max_output_size=True),
        tf.image.non_max_suppression_with_scores(boxes, scores, 6, 0.5, 0.1, 0.5),
        tf.image.non_max_suppression_overlaps(rand(6, 6), scores, 4, 0.3),
    ],
    BOXES,
    SCORES,
)
CROPS = floats([[0.1, 0.2, 0.8, 0.9], [0.9, -0.3, 0.2, 0.6]])
op(
    "crop_and_resize",
    lambda tf, x, boxes: tf.image.crop_and_resize(x, boxes, [1, 0], [2, 3], "bilinear", 7),
    IMAGES,
    CROPS,
)
values("crop_to_nearest", lambda tf, x: tf.image.crop_and_resize(x, CROPS, [1, 0], [1, 3], "nearest"), IMAGES)
values(
    "drawing_boxes", lambda tf: tf.image.draw_bounding_boxes(tf.fill([1, 5, 5, 3], 0.25), CROPS[None] - [0, 0.3, 0, 0])
)


@case
def sampled_boxes_keep_to_their_limits(tf, session):
    begin, size, _ = tf.image.sample_distorted_bounding_box(
        [40, 50, 3], [[[0.5, 0.5, 1.0, 1.0]]], 1, min_object_covered=0.5, area_range=[0.2, 0.5]
    )
    with session() as sess:
        starts, sizes = np.array([sess.run([begin, size]) for _ in range(40)]).transpose(1, 2, 0)
    areas, ends = sizes[0] * sizes[1], starts + sizes
    covered = (ends[0] - np.maximum(starts[0], 20)) * (ends[1] - np.maximum(starts[1], 25))
    inside = (ends[0] <= 40) & (ends[1] <= 50) & (areas >= 400) & (areas <= 1000) & (covered >= 250)
    return bool(inside.all()), len(set(areas)) > 10, starts[2, 0], sizes[2, 0]


op(
    "patches",
    lambda tf, x: [
        tf.extract_image_patches(x, [1, 2, 2, 1], [1, 2, 1, 1], [1, 1, 2, 1], padding) for padding in ("SAME", "VALID")
    ],
    IMAGES,
)
values(
    "volume_patches",
    lambda tf, x: tf.extract_volume_patches(x[None], [1, 2, 2, 1, 1], [1, 1, 1, 2, 1], "VALID"),
    IMAGES,
)
op(
    "morphology",
    lambda tf, x, k: [f(x, k, [1, 1, 2, 1], [1, 2, 1, 1], "SAME") for f in (tf.nn.dilation2d, tf.nn.erosion2d)],
    IMAGES,
    rand(2, 2, 1, seed=4),
)
