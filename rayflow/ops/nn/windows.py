"""The arguments and the shape rule that convolution and pooling share."""

from __future__ import annotations

import operator
from collections.abc import Sequence
from typing import Any

import numpy as np

from rayflow.graph.shapes import Size
from rayflow.kernels import windows


def checked_format(data_format: str | None) -> str:
    """The order of an image batch's axes."""
    if data_format not in (None, "NHWC", "NCHW"):
        raise ValueError(f"data_format must be 'NHWC' or 'NCHW', not {data_format!r}.")
    return data_format or "NHWC"


def for_each_axis(value: Any, what: str, data_format: str) -> tuple[int, ...]:
    """A positive number for each of the four axes, from one for both height and width, one for each, or all four."""
    given = [operator.index(item) for item in ([value] if np.ndim(value) == 0 else value)] if value is not None else [1]
    if len(given) not in (1, 2, 4) or min(given) < 1:
        raise ValueError(f"{what} must be 1, 2 or 4 positive integers, not {value!r}.")
    if len(given) < 4:
        given = [{"H": given[0], "W": given[-1]}.get(letter, 1) for letter in data_format]
    if given[0] != 1:
        raise ValueError(f"{what} must be 1 for the batch axis, but is {value!r}.")
    return tuple(given)


def padding_attrs(padding: Any, data_format: str) -> dict[str, Any]:
    """The attributes for "SAME", "VALID" or a pair of amounts for each of the four axes."""
    if isinstance(padding, bytes):
        padding = padding.decode()
    if isinstance(padding, str) and padding in ("SAME", "VALID"):
        return {"padding": padding, "explicit_paddings": ()}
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
