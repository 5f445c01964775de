"""Rounding floats as quantizing would, for training. Gradients pass straight through. These load on first use."""

from __future__ import annotations

from typing import Any

from rayflow.graph import dtypes
from rayflow.graph.defaults import name_scope
from rayflow.graph.tensors import Tensor
from rayflow.ops import array, math
from rayflow.ops.basic import stop_gradient
from rayflow.ops.build import convert_to_tensor

__all__ = ["fake_quant_with_min_max_args", "fake_quant_with_min_max_vars", "fake_quant_with_min_max_vars_per_channel"]


def fake_quant_with_min_max_vars(
    inputs: Any, min: Any, max: Any, num_bits: int = 8, narrow_range: bool = False, name: str | None = None
) -> Tensor:
    """Each element at the nearest of `2 ** num_bits` levels from about `min` to about `max`, one of which is 0."""
    if not 2 <= num_bits <= 16:
        raise ValueError(f"num_bits must be from 2 to 16, not {num_bits}.")
    with name_scope(name, "FakeQuant", [inputs, min, max]) as scope:
        x, low, high = (convert_to_tensor(value, dtypes.float32) for value in (inputs, min, max))
        steps = 2.0**num_bits - 1 - bool(narrow_range)
        spacing = (high - low) / steps
        below_zero = math.floor(math.clip_by_value(math.div_no_nan(-low, spacing), 0, steps) + 0.5)
        first, last = -below_zero * spacing, (steps - below_zero) * spacing
        level = math.floor(math.div_no_nan(math.clip_by_value(x, first, last) - first, spacing) + 0.5)
        source = array.where_v2(x < first, low, array.where_v2(x > last, high, x))
        return math.add(stop_gradient((level - below_zero) * spacing), source - stop_gradient(source), name=scope)


fake_quant_with_min_max_vars_per_channel = fake_quant_with_min_max_vars


def fake_quant_with_min_max_args(
    inputs: Any, min: float = -6, max: float = 6, num_bits: int = 8, narrow_range: bool = False, name: Any = None
) -> Tensor:
    """`fake_quant_with_min_max_vars`, for fixed bounds."""
    return fake_quant_with_min_max_vars(inputs, min, max, num_bits, narrow_range, name)
