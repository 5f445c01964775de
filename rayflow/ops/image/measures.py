"""Edges in images, and how alike two images are."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math, nn
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.image.colors import convert_image_dtype
from rayflow.ops.image.shapes import as_image, height_and_width, requiring

__all__ = ["image_gradients", "psnr", "sobel_edges", "ssim", "ssim_multiscale", "total_variation"]

_IMAGE_AXES = [-3, -2, -1]
# From Wang, Simoncelli and Bovik, "Multiscale structural similarity for image quality assessment".
_SCALE_WEIGHTS = (0.0448, 0.2856, 0.3001, 0.2363, 0.1333)


def _differences(images: Tensor) -> tuple[Tensor, Tensor]:
    return images[..., 1:, :, :] - images[..., :-1, :, :], images[..., 1:, :] - images[..., :-1, :]


def total_variation(images: Any, name: str | None = None) -> Tensor:
    """For each image, the sum of the distances between neighbouring pixels."""
    with name_scope(name, "total_variation", [images]):
        down, across = _differences(as_image(images))
        return math.reduce_sum(abs(down), _IMAGE_AXES) + math.reduce_sum(abs(across), _IMAGE_AXES)


def image_gradients(image: Any) -> tuple[Tensor, Tensor]:
    """For a batch, how much more the pixel below is, and the one to the right. At the far edges that is 0."""
    image = convert_to_tensor(image)
    image.shape.assert_has_rank(4)
    down, across = _differences(image)
    return array.pad(down, [[0, 0], [0, 1], [0, 0], [0, 0]]), array.pad(across, [[0, 0], [0, 0], [0, 1], [0, 0]])


def _filtered(images: Tensor, filters: np.ndarray) -> Tensor:
    """Each channel of a batch under each of the filters, which have shape [height, width, count]."""
    one_channel = convert_to_tensor(filters[:, :, None], images.dtype)
    return nn.depthwise_conv2d(images, array.tile(one_channel, [1, 1, array.shape(images)[3], 1]), [1] * 4, "VALID")


def sobel_edges(image: Any) -> Tensor:
    """For a batch, Sobel's vertical and horizontal derivatives, on a new last axis."""
    image, down = convert_to_tensor(image), np.outer([-1, 0, 1], [1, 2, 1])
    padded = array.pad(image, [[0, 0], [1, 1], [1, 1], [0, 0]], "REFLECT")
    edges = _filtered(padded, np.stack([down, down.T], -1))
    return array.reshape(edges, array.concat([array.shape(image), [2]], 0))


def _comparable(a: Any, b: Any, max_val: Any) -> list[Tensor]:
    """Two images and their value for white, in float32."""
    a, b = convert_to_tensor(a), convert_to_tensor(b)
    a.shape.with_rank_at_least(3)[-3:].assert_is_compatible_with(b.shape.with_rank_at_least(3)[-3:])
    return [convert_image_dtype(x, dtypes.float32) for x in (a, b, math.cast(max_val, a.dtype))]


def psnr(a: Any, b: Any, max_val: Any, name: str | None = None) -> Tensor:
    """The peak signal-to-noise ratio of each pair of images, in decibels."""
    with name_scope(name, "PSNR", [a, b]):
        a, b, white = _comparable(a, b, max_val)
        error = math.reduce_mean(math.squared_difference(a, b), _IMAGE_AXES)
        return (2 * math.log(white) - math.log(error)) * (10 / np.log(10))


def _similarities(a: Tensor, b: Tensor, white: Tensor, size: int, sigma: float, k1: float, k2: float) -> list[Tensor]:
    """For each image and channel: SSIM, and its factor for contrast and structure alone."""
    bell = np.exp(-0.5 * ((np.arange(size) - (size - 1) / 2) / sigma) ** 2)
    bell /= bell.sum()

    def blurred(images: Tensor) -> Tensor:
        sizes = array.shape(images)
        batch = array.reshape(images, array.concat([[-1], sizes[-3:]], 0))
        result = _filtered(_filtered(batch, bell[:, None, None]), bell[None, :, None])
        return array.reshape(result, array.concat([sizes[:-3], array.shape(result)[1:]], 0))

    if a.shape.ndims is not None:
        message = f"Images must be at least filter_size, {size}, high and wide at every scale."
        a = requiring(a, *[(side >= size, message) for side in height_and_width(a)])
    mean_a, mean_b = blurred(a), blurred(b)
    cross, squares = 2 * mean_a * mean_b, math.square(mean_a) + math.square(mean_b)
    c1, c2 = math.square(k1 * white), math.square(k2 * white)
    structure = (2 * blurred(a * b) - cross + c2) / (blurred(math.square(a) + math.square(b)) - squares + c2)
    return [math.reduce_mean(x, [-3, -2]) for x in ((cross + c1) / (squares + c1) * structure, structure)]


def ssim(
    img1: Any,
    img2: Any,
    max_val: Any,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """The structural similarity of each pair of images, as the mean over their channels."""
    with name_scope(None, "SSIM", [img1, img2]):
        a, b, white = _comparable(img1, img2, max_val)
        return math.reduce_mean(_similarities(a, b, white, filter_size, filter_sigma, k1, k2)[0], -1)


def _halved(images: Tensor) -> Tensor:
    sizes = array.shape(images)
    batch = nn.avg_pool(array.reshape(images, array.concat([[-1], sizes[-3:]], 0)), 2, 2, "SAME")
    return array.reshape(batch, array.concat([sizes[:-3], array.shape(batch)[1:]], 0))


def ssim_multiscale(
    img1: Any,
    img2: Any,
    max_val: Any,
    power_factors: Sequence[float] = _SCALE_WEIGHTS,
    filter_size: int = 11,
    filter_sigma: float = 1.5,
    k1: float = 0.01,
    k2: float = 0.03,
) -> Tensor:
    """`ssim` over as many halvings of the images as there are `power_factors`, which weigh them."""
    with name_scope(None, "MS-SSIM", [img1, img2]):
        a, b, white = _comparable(img1, img2, max_val)
        factors = []
        for scale, power in enumerate(power_factors, 1):
            whole, structure = _similarities(a, b, white, filter_size, filter_sigma, k1, k2)
            factors.append(nn.relu(whole if scale == len(power_factors) else structure) ** power)
            a, b = _halved(a), _halved(b)
        return math.reduce_mean(math.reduce_prod(array.stack(factors), 0), -1)
