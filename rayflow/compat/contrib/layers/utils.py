"""The collections that contrib's layers put their Variables and outputs in."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from rayflow.graph.defaults import GraphKeys, add_to_collections, get_collection, get_default_graph
from rayflow.graph.shapes import TensorShape
from rayflow.graph.tensors import Tensor
from rayflow.layers.utils import constant_value, normalize_tuple, smart_cond
from rayflow.ops.variables import VariableScope, variable_scope

__all__ = [
    "collect_named_outputs",
    "constant_value",
    "convert_collection_to_dict",
    "get_variable_collections",
    "last_dimension",
    "smart_cond",
    "two_element_tuple",
]

_OLD_NAMES = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}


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


def data_format_of(given: str | None) -> str:
    """A format such as NHWC, as `tf.layers` spells it."""
    if given not in (None, "NWC", "NCW", "NHWC", "NCHW", "NDHWC", "NCDHW"):
        raise ValueError(f"data_format must be such as 'NHWC' or 'NCHW', not {given!r}.")
    return "channels_first" if given and given.startswith("NC") else "channels_last"


@contextmanager
def layer_scope(
    scope: Any, default_name: str, inputs: Any, reuse: Any, variables_collections: Any, renames: bool = False
) -> Iterator[VariableScope]:
    """A layer's variable scope. Its Variables join the model Variables, with `renames` under contrib's names."""

    def get(getter: Callable[..., Any], name: str, *args: Any, collections: Any = None, **kwargs: Any) -> Any:
        prefix, slash, own = name.rpartition("/")
        if prefix != opened.name:  # It belongs to something that the layer calls.
            return getter(name, *args, collections=collections, **kwargs)
        own = _OLD_NAMES.get(own, own) if renames else own
        asked = get_variable_collections(variables_collections, "weights" if own.endswith("weights") else own)
        collections = [GraphKeys.GLOBAL_VARIABLES, GraphKeys.MODEL_VARIABLES, *(collections or ()), *(asked or ())]
        return getter(prefix + slash + own, *args, collections=[*dict.fromkeys(collections)], **kwargs)

    with variable_scope(scope, default_name, [inputs], reuse=reuse, custom_getter=get) as opened:
        yield opened


def finished(outputs: Tensor, scope: VariableScope, activation_fn: Any, outputs_collections: Any) -> Tensor:
    """A layer's outputs, activated and collected."""
    return collect_named_outputs(outputs_collections, scope.name, activation_fn(outputs) if activation_fn else outputs)
