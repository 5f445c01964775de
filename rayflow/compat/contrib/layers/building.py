"""What contrib's layers share while they are built."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from rayflow.compat.contrib.layers.utils import collect_named_outputs, get_variable_collections
from rayflow.graph.defaults import GraphKeys
from rayflow.graph.tensors import Tensor
from rayflow.ops.variables import VariableScope, variable_scope

_OLD_NAMES = {
    "kernel": "weights",
    "bias": "biases",
    "depthwise_kernel": "depthwise_weights",
    "pointwise_kernel": "pointwise_weights",
}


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
