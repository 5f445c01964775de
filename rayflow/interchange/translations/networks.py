"""The ops of neural networks and of images."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from rayflow.graph.tensors import Tensor
from rayflow.interchange.translations.table import RENAMED, known, translate_each, translates
from rayflow.ops import array, image, math, nn, quantization, sampling, text
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor, make
from rayflow.ops.gradients import gradients
from rayflow.ops.nn import ctc, patches  # noqa: F401
from rayflow.ops.parsing import images

RENAMED |= {"BiasAddV1": "BiasAdd"}

translate_each(
    AdjustContrastv2=image.adjust_contrast,
    AdjustHue=image.adjust_hue,
    AdjustSaturation=image.adjust_saturation,
    DecodeBmp=lambda contents, *, channels: images.decode_bmp(contents, channels),
    DecodeGif=images.decode_gif,
    Dilation2D=lambda x, filter, *, strides, rates, padding: nn.dilation2d(x, filter, strides, rates, padding),
    DrawBoundingBoxes=image.draw_bounding_boxes,
    ExtractJpegShape=lambda contents, *, output_type: images.extract_jpeg_shape(contents, output_type),
    ExtractVolumePatches=lambda x, *, ksizes, strides, padding: patches.extract_volume_patches(
        x, ksizes, strides, padding
    ),
    HSVToRGB=image.hsv_to_rgb,
    InTopK=lambda predictions, targets, *, k: nn.in_top_k(predictions, targets, k),
    NonMaxSuppression=lambda *inputs, iou_threshold: image.non_max_suppression(*[*inputs, iou_threshold]),
    NonMaxSuppressionV2=image.non_max_suppression,
    NonMaxSuppressionV3=image.non_max_suppression,
    RGBToHSV=image.rgb_to_hsv,
    RandomGamma=lambda shape, alpha, *, seed2: sampling.random_gamma(shape, alpha, None, alpha.dtype, seed2 or None),
    RandomPoissonV2=lambda shape, rate, *, dtype, seed2: sampling.random_poisson(rate, shape, dtype, seed2 or None),
    StaticRegexFullMatch=lambda strings, *, pattern: text.regex_full_match(strings, pattern),
)


@translates("NonMaxSuppressionV4")
def _suppress_padded(*inputs: Any, pad_to_max_output_size: bool) -> tuple[Tensor, Tensor]:
    return image.non_max_suppression_padded(*inputs, pad_to_max_output_size)  # type: ignore[call-arg]


@translates("CropAndResize")
def _crop(x: Tensor, boxes: Tensor, owners: Tensor, size: Tensor, *, method: str, extrapolation_value: float) -> Tensor:
    return image.crop_and_resize(x, boxes, owners, size, method, extrapolation_value)


def _gradient(function: Callable[[Tensor], Tensor], x: Tensor, gradient: Tensor) -> Tensor:
    x = stop_gradient(x)
    return convert_to_tensor(gradients(function(x), x, gradient)[0])


@translates("CropAndResizeGradImage")
def _crop_image_gradient(gradient: Tensor, boxes: Tensor, owners: Tensor, shape: Tensor, **attrs: Any) -> Tensor:
    size, blank = array.shape(gradient)[1:3], array.zeros(shape, attrs["T"])
    return _gradient(lambda x: image.crop_and_resize(x, boxes, owners, size, attrs["method"]), blank, gradient)


@translates("CropAndResizeGradBoxes")
def _crop_boxes_gradient(gradient: Tensor, x: Tensor, boxes: Tensor, owners: Tensor) -> Tensor:
    return _gradient(lambda moved: image.crop_and_resize(x, moved, owners, array.shape(gradient)[1:3]), boxes, gradient)


@translates("Dilation2DBackpropInput")
def _dilation_gradient(
    x: Tensor, filter: Tensor, gradient: Tensor, *, strides: Any, rates: Any, padding: str
) -> Tensor:
    return _gradient(lambda other: nn.dilation2d(other, filter, strides, rates, padding), x, gradient)


@translates("Dilation2DBackpropFilter")
def _filter_gradient(x: Tensor, filter: Tensor, gradient: Tensor, *, strides: Any, rates: Any, padding: str) -> Tensor:
    return _gradient(lambda other: nn.dilation2d(x, other, strides, rates, padding), filter, gradient)


@translates("DecodeAndCropJpeg")
def _decode_part(contents: Tensor, window: Tensor, *, channels: int, ratio: int) -> Tensor:
    return images.decode_and_crop_jpeg(contents, window, channels, ratio)


@translates("BatchNormWithGlobalNormalization")
def _normalize(*inputs: Any, variance_epsilon: float, scale_after_normalization: bool) -> Tensor:
    x, mean, variance, offset, scale = inputs
    scale = scale if scale_after_normalization else None
    return nn.batch_normalization(x, mean, variance, offset, scale, variance_epsilon)


def _pooling_by_inputs(op_type: str) -> None:
    @translates(f"{op_type}V2")
    def pool(*inputs: Tensor, padding: str, data_format: str) -> Tensor:
        ksize, strides = (tuple(known(tensor)) for tensor in inputs[-2:])
        layout: dict[str, Any] = {"padding": padding, "explicit_paddings": (), "data_format": data_format}
        return make(op_type, *inputs[:-2], ksize=ksize, strides=strides, **layout)


for _op_type in ("MaxPool", "MaxPoolGrad"):
    _pooling_by_inputs(_op_type)


@translates("FusedPadConv2D")
def _pad_and_convolve(x: Tensor, borders: Tensor, filter: Tensor, *, mode: str, strides: Any, padding: str) -> Tensor:
    return nn.conv2d(array.pad(x, borders, mode), filter, strides, padding)


@translates("FusedResizeAndPadConv2D")
def _resize_first(x: Tensor, size: Tensor, *rest: Tensor, resize_align_corners: bool, **attrs: Any) -> Tensor:
    resized = math.cast(image.resize_bilinear(x, size, resize_align_corners), attrs.pop("T"))
    return _pad_and_convolve(resized, *rest, **attrs)


@translates("MaxPoolWithArgmax")
def _pool_with_places(x: Tensor, *, ksize: Any, strides: Any, padding: str, **attrs: Any) -> Any:
    options = {key: attrs[key] for key in ("Targmax", "include_batch_in_index")}
    return nn.max_pool_with_argmax(x, ksize, strides, padding, **options)


@translates("MaxPoolGradWithArgmax")
def _unpool(
    x: Tensor, gradient: Tensor, places: Tensor, *, ksize: Any, strides: Any, padding: str, **attrs: Any
) -> Any:
    return _gradient(lambda other: nn.max_pool(other, ksize, strides, padding), x, gradient)


@translates("FakeQuantWithMinMaxVars", "FakeQuantWithMinMaxVarsPerChannel")
def _round_between(x: Tensor, low: Tensor, high: Tensor, *, num_bits: int, narrow_range: bool) -> Tensor:
    return quantization.fake_quant_with_min_max_vars(x, low, high, num_bits, narrow_range)


@translates("FakeQuantWithMinMaxArgs")
def _round(x: Tensor, *, min: float, max: float, num_bits: int, narrow_range: bool) -> Tensor:
    return quantization.fake_quant_with_min_max_args(x, min, max, num_bits, narrow_range)


@translates("StaticRegexReplace")
def _replace(strings: Tensor, *, pattern: str, rewrite: str, replace_global: bool) -> Tensor:
    return text.regex_replace(strings, pattern, rewrite, replace_global)


@translates("LSTMBlockCell")
def _lstm_step(*inputs: Tensor, forget_bias: float, cell_clip: float, use_peephole: bool) -> list[Tensor]:
    x, cell, hidden, weights, *peepholes, bias = inputs
    into, new, forget, out = array.split(math.matmul(array.concat([x, hidden], 1), weights) + bias, 4, 1)
    if use_peephole:
        into, forget = into + cell * peepholes[0], forget + cell * peepholes[1]
    into, new, forget = math.sigmoid(into), math.tanh(new), math.sigmoid(forget + forget_bias)
    cell = new * into + cell * forget
    cell = math.clip_by_value(cell, -cell_clip, cell_clip) if cell_clip > 0 else cell
    out, squashed = math.sigmoid(out + cell * peepholes[2] if use_peephole else out), math.tanh(cell)
    return [into, cell, forget, out, new, squashed, squashed * out]
