"""Flipping and turning images."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array
from rayflow.ops.build import convert_to_tensor
from rayflow.ops.control import switch_case
from rayflow.ops.image.shapes import as_image
from rayflow.ops.random import random_uniform
from rayflow.ops.static import constant_value

__all__ = [
    "flip_left_right", "flip_up_down", "random_flip_left_right", "random_flip_up_down", "rot90", "transpose",
    "transpose_image",
]  # fmt: skip

_ROWS, _COLUMNS = -3, -2


def flip_left_right(image: Any) -> Tensor:
    """The mirror image of an image, or of each in a batch."""
    with name_scope(None, "flip_left_right", [image]):
        return array.reverse(as_image(image), [_COLUMNS])


def flip_up_down(image: Any) -> Tensor:
    """An image, or each in a batch, with its rows in reverse."""
    with name_scope(None, "flip_up_down", [image]):
        return array.reverse(as_image(image), [_ROWS])


def _random_flip(image: Any, axis: int, seed: int | None, name: str) -> Tensor:
    with name_scope(None, name, [image]):
        image = as_image(image)
        flips = random_uniform(array.shape(image)[:-3], seed=seed) < 0.5
        return array.where(flips, array.reverse(image, [axis]), image)


def random_flip_left_right(image: Any, seed: int | None = None) -> Tensor:
    """`flip_left_right` half of the time, for each image on its own."""
    return _random_flip(image, _COLUMNS, seed, "random_flip_left_right")


def random_flip_up_down(image: Any, seed: int | None = None) -> Tensor:
    """`flip_up_down` half of the time, for each image on its own."""
    return _random_flip(image, _ROWS, seed, "random_flip_up_down")


def transpose(image: Any, name: str | None = None) -> Tensor:
    """An image, or each in a batch, with its rows as columns."""
    with name_scope(name, "transpose", [image]) as scope:
        image = as_image(image)
        return array.transpose(image, [1, 0, 2] if len(image.shape) == 3 else [0, 2, 1, 3], name=scope)


transpose_image = transpose


def rot90(image: Any, k: Any = 1, name: str | None = None) -> Tensor:
    """An image, or each in a batch, after `k` quarter turns counterclockwise."""
    with name_scope(name, "rot90", [image, k]):
        image, k = as_image(image), convert_to_tensor(k, dtypes.int32, "k")
        k.shape.assert_has_rank(0)
        turns = [
            lambda: image,
            lambda: transpose(flip_left_right(image)),
            lambda: array.reverse(image, [_ROWS, _COLUMNS]),
            lambda: flip_left_right(transpose(image)),
        ]
        known = constant_value(k)
        return switch_case(k % 4, turns) if known is None else turns[int(known) % 4]()
