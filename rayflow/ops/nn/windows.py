"""The arguments and the shape rule that convolution and pooling share."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph.shapes import Size
from rayflow.graph.tensors import Tensor
from rayflow.kernels.nn import windows

# For each number of spatial axes, the order with the channels last, which is the default, and with them first.
_FORMATS = {1: ("NWC", "NCW"), 2: ("NHWC", "NCHW"), 3: ("NDHWC", "NCDHW")}


def checked_format(data_format: str | bytes | None, spatial: int = 2) -> str:
    """The order of a batch's axes, of which `spatial` are neither the batch nor the channels."""
    last, first = _FORMATS[spatial]
    data_format = data_format.decode() if isinstance(data_format, bytes) else data_format
    if data_format not in (None, last, first):
        raise ValueError(f"data_format must be {last!r} or {first!r}, not {data_format!r}.")
    return data_format or last


def format_like(data_format: str | None, spatial: int) -> str:
    """The format for `spatial` axes that has the channels where `data_format` has."""
    if data_format is not None and not any(data_format in pair for pair in _FORMATS.values()):
        raise ValueError(f"data_format must be one of {list(_FORMATS[spatial])}, not {data_format!r}.")
    return _FORMATS[spatial][(data_format or "").startswith("NC")]


def spatial_count(*tensors: Tensor) -> int:
    """How many spatial axes a batch has, from the first of it and its filter whose rank is known."""
    rank = next((tensor.shape.ndims for tensor in tensors if tensor.shape.ndims is not None), None)
    if rank is None or rank - 2 not in _FORMATS:
        raise ValueError(f"The input must be known to have rank 3, 4 or 5, but has shape {tensors[0].shape}.")
    return rank - 2


def spatial_axes(data_format: str) -> list[int]:
    """The axes that are neither the batch nor the channels."""
    return [axis for axis, letter in enumerate(data_format) if letter not in "NC"]


def for_each_axis(value: Any, what: str, data_format: str) -> tuple[int, ...]:
    """A positive number for each axis, from one for all the spatial axes, one for each of those, or one for each."""
    given = [operator.index(item) for item in ([value] if np.ndim(value) == 0 else value)] if value is not None else [1]
    rank = len(data_format)
    if len(given) not in (1, rank - 2, rank) or min(given) < 1:
        counts = " or ".join(map(str, sorted({1, rank - 2, rank})))
        raise ValueError(f"{what} must be {counts} positive integers, not {value!r}.")
    if len(given) < rank:
        spatial = itertools.cycle(given)
        given = [1 if letter in "NC" else next(spatial) for letter in data_format]
    if given[0] != 1:
        raise ValueError(f"{what} must be 1 for the batch axis, but is {value!r}.")
    return tuple(given)


def within_channels(value: Any, what: str, data_format: str) -> tuple[int, ...]:
    """`for_each_axis`, for a window that stays at one place along the channels."""
    numbers = for_each_axis(value, what, data_format)
    if numbers[data_format.index("C")] != 1:
        raise ValueError(f"{what} must be 1 for the channel axis of {data_format} images, but is {value!r}.")
    return numbers


def as_one_row(value: Any, what: str, data_format: str) -> tuple[int, ...]:
    """`within_channels` for sequences, as it is for the images of one row that they are."""
    numbers = list(within_channels(value, what, data_format))
    numbers.insert(data_format.index("W"), 1)
    return tuple(numbers)


def named_padding(padding: Any) -> str:
    """The padding of an op that takes no amounts."""
    padding = padding.decode() if isinstance(padding, bytes) else padding
    if not isinstance(padding, str) or padding not in ("SAME", "VALID"):
        raise ValueError(f"padding must be 'SAME' or 'VALID', not {padding!r}. For other amounts use tf.pad first.")
    return padding


def padding_attrs(padding: Any, data_format: str) -> dict[str, Any]:
    """The attributes for "SAME", "VALID" or a pair of amounts for each of the four axes."""
    if isinstance(padding, (str, bytes)):
        return {"padding": named_padding(padding), "explicit_paddings": ()}
    amounts = np.asarray(padding)
    if amounts.shape != (4, 2) or amounts.min() < 0 or amounts[[0, data_format.index("C")]].any():
        raise ValueError(
            "padding must be 'SAME', 'VALID' or a pair of amounts for each axis, "
            f"with [0, 0] for the batch and the channels, not {padding!r}."
        )
    return {"padding": "EXPLICIT", "explicit_paddings": tuple(map(operator.index, amounts.flat))}


def stops(
    size: Size, window: Size, axis: int, strides: Sequence[int], dilation: int, padding: str, explicit: Sequence[int]
) -> Size:
    """How many positions a window has along an axis, if that is known."""
    if padding == "SAME":
        window = 1  # It makes no difference, and need not be known.
    if size is None or window is None:
        return None
    count = windows.slide(size, window, strides[axis], dilation, windows.padding_of(axis, padding, explicit)).stops
    if size and not count:
        raise ValueError(f"A window of {window} does not fit in {size}. Use SAME padding or a smaller window")
    return count
