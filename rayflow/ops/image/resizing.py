"""Images at another resolution."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes, shapes
from rayflow.graph.defaults import name_scope
from rayflow.graph.registry import Sample, define_op
from rayflow.graph.shapes import Sizes
from rayflow.graph.tensors import Operation, Tensor, attrs_of, sizes_of
from rayflow.ops import array, math
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.image.cropping import pad_to_bounding_box
from rayflow.ops.image.shapes import as_image, height_and_width, on_batch
from rayflow.ops.static import constant_value

__all__ = [
    "ResizeMethod", "resize", "resize_area", "resize_bicubic", "resize_bilinear", "resize_image_with_pad",
    "resize_images", "resize_nearest_neighbor",
]  # fmt: skip


def _resized(images: Tensor, size: Tensor, **attrs: Any) -> Sizes:
    batch, _, _, channels = shapes.with_rank(sizes_of(images), 4)
    return batch, *shapes.with_rank(array.shape_from_tensor(size), 2), channels


def _size_of(images: Tensor) -> Tensor:
    return array.shape(images)[1:3]


def _smooth_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    images = op.inputs[0]
    return [make(f"{op.type}Grad", gradient, images, **attrs_of(op)) if images.dtype.is_floating else None, None]


def _smooth_second_gradient(op: Operation, gradient: Tensor) -> list[Tensor | None]:
    return [make(op.type.removesuffix("Grad"), gradient, _size_of(op.inputs[0]), **attrs_of(op)), None]


def _transposed_by(op_type: str) -> Any:
    return lambda op, gradient: [make(op_type, gradient, _size_of(op.inputs[0]), **attrs_of(op)), None]


def _samples(second: Any) -> list[Sample]:
    ways = (False, False), (True, False), (False, True)
    return [Sample((2, 3, 4, 2), second, align_corners=align, half_pixel_centers=half) for align, half in ways]


for _op_type in ("ResizeBilinear", "ResizeBicubic"):
    define_op(
        _op_type,
        "T int32",
        types=dtypes.REALS,
        dtype=dtypes.float32,
        shape=_resized,
        gradient=_smooth_gradient,
        samples=_samples([5, 3]),
    )
    define_op(
        f"{_op_type}Grad",
        "float32 T",
        types=dtypes.FLOATS,
        shape=lambda gradient, images, **attrs: shapes.with_rank(sizes_of(images), 4),
        gradient=_smooth_second_gradient,
        samples=_samples((2, 5, 3, 2)),
    )
for _op_type, _transpose in (
    ("ResizeNearestNeighbor", "ResizeNearestNeighborGrad"),
    ("ResizeNearestNeighborGrad", "ResizeNearestNeighbor"),
):
    define_op(
        _op_type,
        "T int32",
        types=dtypes.REALS,
        shape=_resized,
        gradient=_transposed_by(_transpose),
        samples=_samples([5, 3]),
    )
define_op(
    "ResizeArea",
    "T int32",
    types=dtypes.REALS,
    dtype=dtypes.float32,
    shape=_resized,
    gradient=None,
    samples=[Sample((2, 3, 4, 2), [2, 5], align_corners=False)],
)


def _resize(op_type: str, images: Any, size: Any, align_corners: bool, half_pixel: bool, name: str | None) -> Tensor:
    if align_corners and half_pixel:
        raise ValueError("align_corners and half_pixel_centers cannot both be True.")
    return make(
        op_type, images, size, align_corners=bool(align_corners), half_pixel_centers=bool(half_pixel), name=name
    )


def resize_bilinear(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch at `size`, [height, width], in float32, by linear interpolation."""
    return _resize("ResizeBilinear", images, size, align_corners, half_pixel_centers, name)


def resize_bicubic(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch at `size`, in float32, by cubic interpolation."""
    return _resize("ResizeBicubic", images, size, align_corners, half_pixel_centers, name)


def resize_nearest_neighbor(
    images: Any, size: Any, align_corners: bool = False, name: str | None = None, half_pixel_centers: bool = False
) -> Tensor:
    """A batch at `size`, in its own dtype, with each pixel copied from the nearest."""
    return _resize("ResizeNearestNeighbor", images, size, align_corners, half_pixel_centers, name)


def resize_area(images: Any, size: Any, align_corners: bool = False, name: str | None = None) -> Tensor:
    """A batch at `size`, in float32, with each pixel the mean of the area that it covers."""
    return make("ResizeArea", images, size, align_corners=bool(align_corners), name=name)


class ResizeMethod:
    """The methods of `resize_images`."""

    BILINEAR = 0
    NEAREST_NEIGHBOR = 1
    BICUBIC = 2
    AREA = 3


_METHODS: dict[Any, Any] = {
    key: function
    for number, (word, function) in enumerate(
        {
            "bilinear": resize_bilinear,
            "nearest": resize_nearest_neighbor,
            "bicubic": resize_bicubic,
            "area": resize_area,
        }.items()
    )
    for key in (number, word)
}


def _fitted(old: list[Any], target: Tensor) -> Tensor:
    """The largest size within `target` that has the proportions of `old`, not yet rounded."""
    size = math.to_float(array.stack(old))
    return size * math.reduce_min(math.to_float(target) / size)


def resize_images(
    images: Any,
    size: Any,
    method: Any = ResizeMethod.BILINEAR,
    align_corners: bool = False,
    preserve_aspect_ratio: bool = False,
    name: str | None = None,
) -> Tensor:
    """An image or a batch at `size`. As in TF1, what is known to have that size already keeps its dtype."""
    if method not in _METHODS:
        raise ValueError(f"The resize method must be one of tf.image.ResizeMethod, not {method!r}.")
    with name_scope(name, "resize", [images, size]):
        if convert_to_tensor(images).shape.ndims is None:
            raise ValueError(
                "Resizing needs to know whether it has one image or a batch. Give the rank with set_shape."
            )
        images = as_image(images)
        try:
            size = convert_to_tensor(size, dtypes.int32, name="size")
            size.shape.assert_is_compatible_with([2])
        except (TypeError, ValueError):
            raise ValueError(f"size must be two int32s, [height, width], not {size!r}.") from None
        old = images.shape.as_list()[-3:-1]
        if preserve_aspect_ratio:
            target = constant_value(size)
            if target is None or None in old:
                size = math.to_int32(math.round(_fitted(height_and_width(images), size)))
            else:
                size = convert_to_tensor([round(side * min(target / old)) for side in old])
        if None not in old and array.known_integers(size) == tuple(old):
            return images
        return on_batch(images, lambda batch: _METHODS[method](batch, size, align_corners))


resize = resize_images


def resize_image_with_pad(
    image: Any, target_height: Any, target_width: Any, method: Any = ResizeMethod.BILINEAR, align_corners: bool = False
) -> Tensor:
    """An image or a batch, as large as fits without distortion, in the middle of a black one of the target's size."""
    with name_scope(None, "resize_image_with_pad", [image]):
        image, target = as_image(image), array.stack([target_height, target_width])
        old = math.to_float(array.stack(height_and_width(image)))
        fitted = old / math.reduce_max(old / math.to_float(target))
        top, left = array.unstack(math.maximum(math.to_int32((math.to_float(target) - fitted) / 2), 0))
        resized = resize_images(image, math.to_int32(fitted), method, align_corners)
        return pad_to_bounding_box(resized, top, left, target_height, target_width)
