"""What the image functions share: each takes one image, [height, width, channels], or a batch of them."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph.defaults import control_dependencies
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, checks
from rayflow.ops.basic import identity
from rayflow.ops.build import convert_to_tensor


def as_image(image: Any) -> Tensor:
    """A tensor of three or four axes. As in TF1, one of unknown rank is taken for a single image."""
    image = convert_to_tensor(image, name="image")
    if image.shape.ndims is None:
        return array.ensure_shape(image, [None] * 3)
    if image.shape.ndims not in (3, 4):
        raise ValueError(f"An image has 3 axes, and a batch of images 4, but {image.name} has shape {image.shape}.")
    return image


def on_batch(image: Any, function: Callable[[Tensor], Tensor]) -> Tensor:
    """What a function of batches makes of an image or a batch."""
    image = as_image(image)
    if image.shape.ndims == 4:
        return function(image)
    return array.squeeze(function(array.expand_dims(image, 0)), [0])


def height_and_width(image: Tensor) -> list[Any]:
    """Each as an int if it is known, and otherwise as a tensor."""
    known = image.shape.as_list()
    return [array.shape(image)[axis] if known[axis] is None else known[axis] for axis in (-3, -2)]


def requiring(image: Tensor, *claims: tuple[Any, str]) -> Tensor:
    """The image, if each claim holds. One that is not a tensor is checked at once."""
    assertions = []
    for holds, message in claims:
        if isinstance(holds, Tensor):
            assertions.append(checks.Assert(holds, [message]))
        elif not holds:
            raise ValueError(message)
    with control_dependencies(assertions):
        return identity(image) if assertions else image
