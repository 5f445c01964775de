"""The calls that TF1's API makes from the graph to the packages built on it, which fill these in."""

from collections.abc import Callable
from typing import Any

# What a tensor's Python operators build, by the method's name without underscores: "add", "getitem".
operators: dict[str, Callable[..., Any]] = {}
