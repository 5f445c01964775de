"""What the layers do with their arguments."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from rayflow.graph.tensors import Operand, Tensor
from rayflow.ops import array, control
from rayflow.ops.array import size_along
from rayflow.ops.static import get_static_value
from rayflow.ops.variables.initializers import Ones, Zeros

ONES, ZEROS = Ones(), Zeros()


def constant_value(pred: Any) -> bool | None:
    """A switch's position if it is known while the graph is built, or else None."""
    if not isinstance(pred, Operand) and pred not in (True, False):
        raise TypeError(f"Expected a bool, or a tensor or Variable that holds one, not {pred!r}.")
    value = get_static_value(pred)
    return None if value is None else bool(value)


def smart_cond(pred: Any, true_fn: Any = None, false_fn: Any = None, name: str | None = None) -> Any:
    """`tf.cond`, which builds only one branch if `pred` is known already."""
    if not callable(true_fn) or not callable(false_fn):
        raise TypeError("true_fn and false_fn must be callable.")
    known = constant_value(pred)
    if known is None:
        return control.cond(pred, true_fn, false_fn, name=name)
    return true_fn() if known else false_fn()


def _whole(size: Any) -> int:
    """Programs compute sizes with `/`, which gave integers in Python 2."""
    return int(size) if isinstance(size, float) and size.is_integer() else operator.index(size)


def normalize_tuple(value: Any, n: int, name: str) -> tuple[int, ...]:
    """`n` positive integers, from as many or from one."""
    try:
        sizes = tuple(map(_whole, [value] * n if np.ndim(value) == 0 else value))
    except TypeError:
        sizes = ()
    if len(sizes) != n or min(sizes) < 1:
        raise ValueError(f"{name} must be a positive integer or {n} of them, not {value!r}.")
    return sizes


def _one_of(value: Any, name: str, choices: Sequence[str]) -> str:
    if not isinstance(value, str) or value.lower() not in choices:
        raise ValueError(f"{name} must be one of {list(choices)}, not {value!r}.")
    return value.lower()


def normalize_padding(value: Any, also: Sequence[str] = ()) -> str:
    """A layer's padding, in lower case."""
    return _one_of(value, "padding", ("valid", "same", *also))


def normalize_data_format(value: Any) -> str:
    """Where a layer's channels are."""
    return _one_of("channels_last" if value is None else value, "data_format", ("channels_last", "channels_first"))


def in_format(data_format: str, batch: Any, spatial: Sequence[Any], channels: Any) -> list[Any]:
    """Something for each axis, in the order of the axes."""
    return [batch, channels, *spatial] if data_format == "channels_first" else [batch, *spatial, channels]


def spatial_part(data_format: str, for_each_axis: Sequence[Any]) -> Sequence[Any]:
    """The items that are for neither the batch nor the channels."""
    return for_each_axis[2:] if data_format == "channels_first" else for_each_axis[1:-1]


def convert_data_format(data_format: str, ndim: int) -> str:
    """A layer's data format as the ops spell it, such as NHWC."""
    return "".join(in_format(data_format, "N", "DHW"[2 - ndim :], "C"))


def all_sizes(x: Tensor) -> list[Any]:
    """`size_along` each axis."""
    return [size_along(x, axis) for axis in range(len(x.shape))]


def as_images(function: Callable[[Tensor], Tensor], sequences: Tensor, data_format: str) -> Tensor:
    """Apply a function of images to sequences, as images of one row."""
    axis = 2 if data_format == "channels_first" else 1
    return array.squeeze(function(array.expand_dims(sequences, axis)), [axis])
