"""The default graph, and TF1's functions that act on it."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

from rayflow.graph import stacks
from rayflow.graph.graph import Graph
from rayflow.graph.tensors import Operand, Operation

_global_graph = Graph()


class GraphKeys:
    """The names of the standard collections."""

    GLOBAL_VARIABLES = VARIABLES = "variables"
    LOCAL_VARIABLES = "local_variables"
    METRIC_VARIABLES = "metric_variables"
    MODEL_VARIABLES = "model_variables"
    TRAINABLE_VARIABLES = "trainable_variables"
    TRAINABLE_RESOURCE_VARIABLES = "trainable_resource_variables"
    MOVING_AVERAGE_VARIABLES = "moving_average_variables"
    CONCATENATED_VARIABLES = "concatenated_variables"
    SUMMARIES = "summaries"
    QUEUE_RUNNERS = "queue_runners"
    TABLE_INITIALIZERS = "table_initializer"
    ASSET_FILEPATHS = "asset_filepaths"
    REGULARIZATION_LOSSES = "regularization_losses"
    SAVERS = "savers"
    SAVEABLE_OBJECTS = "saveable_objects"
    WEIGHTS = "weights"
    BIASES = "biases"
    ACTIVATIONS = "activations"
    UPDATE_OPS = "update_ops"
    LOSSES = "losses"
    RESOURCES = "resources"
    LOCAL_RESOURCES = "local_resources"
    INIT_OP = "init_op"
    LOCAL_INIT_OP = "local_init_op"
    READY_OP = "ready_op"
    READY_FOR_LOCAL_INIT_OP = "ready_for_local_init_op"
    SUMMARY_OP = "summary_op"
    GLOBAL_STEP = "global_step"
    EVAL_STEP = "eval_step"
    TRAIN_OP = "train_op"


def get_default_graph() -> Graph:
    """The graph that this thread's new ops join."""
    items = stacks.graphs.items
    return items[-1] if items else _global_graph


def reset_default_graph() -> None:
    """Replace the global default graph with an empty one."""
    global _global_graph
    if stacks.graphs.items:
        raise AssertionError("reset_default_graph() cannot be used inside `with graph.as_default()` or `with sess`.")
    _global_graph = Graph()


def graph_of(values: Iterable[Any]) -> Graph:
    """The graph of the first of `values` that has one, or else the default graph."""
    for value in values:
        if isinstance(value, (list, tuple)) and value:
            value = value[0]
        if isinstance(value, Operand):
            return value._as_tensor().graph
        if isinstance(value, Operation):
            return value.graph
    return get_default_graph()


@contextmanager
def name_scope(name: str | None, default_name: str | None = None, values: Any = None) -> Iterator[str]:
    """Prefix the names of new ops with `name`, or else `default_name`, in the graph that `values` belong to."""
    if default_name is not None and not isinstance(default_name, str):
        raise TypeError("default_name must be a string. To pass tensors, use `values=`.")
    if name is None and default_name is None and values is not None:
        raise ValueError("name_scope needs a name or a default_name.")
    graph = graph_of(values if isinstance(values, (list, tuple)) else ())
    with graph.as_default(), graph.name_scope(default_name if name is None else name) as scope:
        yield scope


def op_scope(values: Any, name: str | None, default_name: str | None = None) -> AbstractContextManager[str]:
    """`name_scope`, with the arguments in their order before TF 1.0."""
    return name_scope(name, default_name, values)


def init_scope() -> AbstractContextManager[None]:
    """Make new ops outside every cond, loop and control dependency."""
    return get_default_graph()._scopes.changed(region=None, control_inputs=())


def device(device_name_or_function: Any) -> AbstractContextManager[None]:
    """Ask for a device for new ops. See `Graph.device`."""
    return get_default_graph().device(device_name_or_function)


def colocate_with(op: Any, ignore_existing: bool = False) -> AbstractContextManager[None]:
    """Put new ops on the device that `op` gets."""
    return graph_of([op]).colocate_with(op, ignore_existing)


def control_dependencies(control_inputs: Iterable[Any] | None) -> AbstractContextManager[None]:
    """Make new ops wait for these. See `Graph.control_dependencies`."""
    return get_default_graph().control_dependencies(control_inputs)


def container(container_name: str) -> AbstractContextManager[str]:
    """Put new Variables, queues and readers in a container. See `Graph.container`."""
    return get_default_graph().container(container_name)


def add_to_collection(name: Any, value: Any) -> None:
    """Append `value` to a collection of the default graph."""
    get_default_graph().add_to_collection(name, value)


def add_to_collections(names: str | Iterable[Any], value: Any) -> None:
    """Append `value` once to each of these collections of the default graph."""
    get_default_graph().add_to_collections(names, value)


def get_collection(key: Any, scope: str | None = None) -> list[Any]:
    """A copy of a collection of the default graph. See `Graph.get_collection`."""
    return get_default_graph().get_collection(key, scope)


def get_collection_ref(key: Any) -> list[Any]:
    """The list that is a collection of the default graph."""
    return get_default_graph().get_collection_ref(key)
