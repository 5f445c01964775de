"""The helpers for a graph's inputs, name scopes and resources."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import rayflow as tf
from rayflow.graph.defaults import graph_of


def convert_n_to_tensor(values: Sequence[Any], dtype: Any = None, name: str | None = None) -> list[tf.Tensor]:
    """`tf.convert_to_tensor` of each."""
    return [tf.convert_to_tensor(value, dtype, name and f"{name}_{at}") for at, value in enumerate(values)]


def get_name_scope() -> str:
    """The default graph's current name scope."""
    return tf.get_default_graph().get_name_scope()


def prepend_name_scope(name: str, import_scope: str | None) -> str:
    """An op's or a tensor's name as it is within a scope."""
    return f"{import_scope.rstrip('/')}/{name}" if import_scope else name


def strip_name_scope(name: str, export_scope: str | None) -> str:
    """An op's or a tensor's name without the scope that it starts with."""
    return name.removeprefix(export_scope.rstrip("/") + "/") if export_scope else name


def get_graph_from_inputs(op_input_list: Sequence[Any], graph: Any = None) -> tf.Graph:
    """`graph`, or else that of the inputs, or else the default one."""
    return graph or graph_of(op_input_list)


def shared_resources() -> list[Any]:
    """The resources that a library has put in the collection RESOURCES."""
    return tf.get_collection(tf.GraphKeys.RESOURCES)


def local_resources() -> list[Any]:
    """The resources that a library has put in the collection LOCAL_RESOURCES."""
    return tf.get_collection(tf.GraphKeys.LOCAL_RESOURCES)


def initialize_resources(resource_list: Sequence[Any], name: str = "init") -> tf.Operation:
    """An op that runs each resource's `create`."""
    return tf.group(*[resource.create for resource in resource_list], name=name)
