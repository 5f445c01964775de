"""`contrib.layers.utils`, with which programs write layers of their own."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Mapping
from typing import Any

from rayflow.graph.defaults import add_to_collections, get_collection, get_default_graph
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.layers.utils import constant_value, normalize_tuple, smart_cond

__all__ = [
    "collect_named_outputs",
    "constant_value",
    "convert_collection_to_dict",
    "get_variable_collections",
    "last_dimension",
    "smart_cond",
    "two_element_tuple",
]


def collect_named_outputs(collections: Any, alias: str, outputs: Any) -> Any:
    """Put `outputs` in collections, under a name that `convert_collection_to_dict` will give it."""
    if collections:
        outputs.aliases = [*getattr(outputs, "aliases", ()), alias.removesuffix("/")]
        add_to_collections(collections, outputs)
    return outputs


def convert_collection_to_dict(collection: Any, clear_collection: bool = False) -> OrderedDict[str, Tensor]:
    """The outputs in a collection, by the names of the layers that made them."""
    outputs = get_collection(collection)
    if clear_collection:
        get_default_graph().clear_collection(collection)
    return OrderedDict((alias, y) for y in outputs for alias in getattr(y, "aliases", [y.name.removesuffix(":0")]))


def get_variable_collections(variables_collections: Any, name: str) -> Any:
    """The collections for one Variable, from a list for all or a dict by name."""
    return variables_collections.get(name) if isinstance(variables_collections, Mapping) else variables_collections


def last_dimension(shape: TensorShape, min_rank: int = 1) -> int:
    """The size of the last axis, which must be known."""
    if shape.ndims is None or shape.ndims < min_rank or shape[-1].value is None:
        raise ValueError(f"Expected {min_rank} axes or more, the last of a known size, but the shape is {shape}.")
    return shape[-1].value


def two_element_tuple(int_or_tuple: Any) -> tuple[int, ...]:
    """A height and a width, from both or from one number."""
    return normalize_tuple(int_or_tuple, 2, "int_or_tuple")
