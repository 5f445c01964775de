"""`slim.model_analyzer`."""

from collections.abc import Iterable
from typing import Any

__all__ = ["analyze_vars"]


def analyze_vars(variables: Iterable[Any], print_info: bool = False) -> tuple[int, int]:
    """How many elements and how many bytes these Variables hold. With `print_info`, a line for each is printed."""
    elements = size = 0
    for variable in variables:
        count = variable.shape.num_elements() or 0
        elements, size = elements + count, size + count * variable.dtype.size
        if print_info:
            print(f"{variable.name} {variable.dtype.name} {variable.shape}: {count} elements")
    if print_info:
        print(f"In all: {elements} elements, {size} bytes")
    return elements, size
